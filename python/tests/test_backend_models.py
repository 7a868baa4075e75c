"""Real architectures under torch.compile(backend="tileroll"), with random weights, against eager."""

import copy

import pytest
import tileroll.torch
import torch

transformers = pytest.importorskip("transformers")
torchvision = pytest.importorskip("torchvision")

SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 96}
LLAMA = SIZES | {"intermediate_size": 80, "num_key_value_heads": 2}
CONFIGS = {
    "llama": LLAMA,
    "mixtral": LLAMA | {"num_local_experts": 4, "experts_implementation": "eager"},
    "bert": SIZES | {"intermediate_size": 80, "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0},
    "gpt2": SIZES | {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0},
}


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    torch.manual_seed(0)


def language_model(name):
    maker = transformers.AutoModelForMaskedLM if name == "bert" else transformers.AutoModelForCausalLM
    return maker.from_config(transformers.AutoConfig.for_model(name, **CONFIGS[name]))


def assert_trains_alike(model, result_of, tolerance=1e-4):
    twin = copy.deepcopy(model)
    results = [result_of(each) for each in (torch.compile(model, backend="tileroll"), twin)]
    torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)
    for result in results:
        result.square().mean().backward()
    gradients = [{name: p.grad for name, p in each.named_parameters()} for each in (model, twin)]
    torch.testing.assert_close(*gradients, rtol=tolerance, atol=tolerance)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_transformer_has_eagers_loss_and_gradients(name):
    tokens = torch.randint(96, (3, 21))
    mask = (torch.arange(21) < torch.tensor([[21], [9], [15]])).long()
    assert_trains_alike(
        language_model(name).train(), lambda model: model(tokens, attention_mask=mask, labels=tokens).loss
    )


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_llama_generates_eagers_tokens(cache):
    model = language_model("llama").eval()
    prompt = torch.randint(96, (2, 7))
    options = {"max_new_tokens": 6, "do_sample": False, "cache_implementation": cache, "disable_compile": True}
    expected = model.generate(prompt, **options)
    model.forward = torch.compile(model.forward, backend="tileroll")
    assert torch.equal(model.generate(prompt, **options), expected)


def test_llama_needs_nothing_of_pytorch_and_its_layers_share_kernels():
    def report(layers):
        config = transformers.AutoConfig.for_model("llama", **LLAMA | {"num_hidden_layers": layers})
        with torch.no_grad():
            model = transformers.AutoModelForCausalLM.from_config(config).eval()
            return tileroll.torch.explain(model, torch.randint(96, (1, 12)))

    shallow, deep = report(2), report(4)
    assert deep.fallbacks == []
    assert deep.kernels == shallow.kernels
    assert len(deep.fused) > len(shallow.fused)


def test_resnet_has_eagers_results_gradients_and_statistics():
    model = torchvision.models.ResNet(torchvision.models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=10).double()
    images = torch.randn(4, 3, 64, 64, dtype=torch.float64)
    assert_trains_alike(model, lambda each: each(images), 1e-8)
    with torch.no_grad():
        torch.testing.assert_close(torch.compile(model.eval(), backend="tileroll")(images), model(images))
