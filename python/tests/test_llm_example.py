"""examples/llm against transformers, on small models with random weights."""

import importlib
import json
import sys
from itertools import islice

import pytest
import torch

transformers = pytest.importorskip("transformers")
tokenizers = pytest.importorskip("tokenizers")

SIZES = {"hidden_size": 96, "intermediate_size": 200, "num_hidden_layers": 2, "vocab_size": 211}
HEADS = {"num_attention_heads": 6, "num_key_value_heads": 2, "initializer_range": 0.15}
LLAMA_3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "original_max_position_embeddings": 32}
CONFIGS = {
    "llama": {"attention_bias": True, "rope_parameters": LLAMA_3 | {"low_freq_factor": 1.0, "high_freq_factor": 4.0}},
    "qwen2": {"tie_word_embeddings": True},
}
PROMPTS = [[5, 9, 200], list(range(7, 44)), [3]]


@pytest.fixture
def example(examples, monkeypatch):
    monkeypatch.syspath_prepend(examples / "llm")
    return importlib.import_module("generate")


@pytest.fixture
def run(example, monkeypatch, capsys):
    def status_and_output(*words):
        monkeypatch.setattr(sys, "argv", ["generate.py", "--json", *map(str, words)])
        capsys.readouterr()
        status = example.main()
        printed = capsys.readouterr()
        return status, printed.err if status else json.loads(printed.out)

    return status_and_output


def saved(kind, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES, **HEADS, **CONFIGS[kind], eos_token_id=None)
    model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for vector in (each for each in model.parameters() if each.ndim == 1):
        vector += torch.randn_like(vector) / 4
    model.save_pretrained(folder, max_shard_size="200KB" if kind == "llama" else "1GB")
    return model


def greedy(model, prompt, count):
    return model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)[0, len(prompt) :].tolist()


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_ragged_batch_has_the_tokens_of_transformers(kind, run, tmp_path):
    model = saved(kind, tmp_path)
    words = [word for prompt in PROMPTS for word in ("--tokens", ",".join(map(str, prompt)))]
    assert run(tmp_path, *words, "--new", 20)[1]["tokens"] == [greedy(model, prompt, 20) for prompt in PROMPTS]


@pytest.mark.parametrize(
    "changes",
    [
        {"rope_scaling": {"type": "linear", "factor": 4.0}},
        {"rope_scaling": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 2.0, "high_freq_factor": 2.0}},
        {"original_max_position_embeddings": 8},
    ],
)
def test_an_edited_folder_is_read_as_transformers_reads_it(changes, run, tmp_path):
    # Saving again as one file leaves the index of the shards behind.
    saved("llama", tmp_path).save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text()) | changes
    del config["rms_norm_eps"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    expected = greedy(transformers.AutoModelForCausalLM.from_pretrained(tmp_path), PROMPTS[1], 12)
    assert run(tmp_path, "--tokens", ",".join(map(str, PROMPTS[1])), "--new", 12)[1]["tokens"] == expected


@pytest.mark.parametrize(("weights", "error"), [("bf16", 0.04), ("8", 0.06), ("4", 0.6)])
def test_narrow_weights_give_nearly_the_same_logits(weights, error, example, tmp_path):
    model = saved("qwen2", tmp_path)
    batch = example.Batch(example.checkpoint.load(tmp_path, weights), PROMPTS, 4)
    expected = torch.stack([model(torch.tensor([prompt])).logits[0, -1] for prompt in PROMPTS])
    assert (batch.prefill() - expected).norm() < error * expected.norm()
    # Decoding agrees with a prefill of the same tokens.
    first, second = islice(batch.generate(example.Sampling()), 2)
    logits = example.Batch(batch.model, [[*p, token] for p, token in zip(PROMPTS, first, strict=True)], 1).prefill()
    assert (logits.amax(1) - logits[range(3), second] < 0.1 * logits.std()).all()


def test_sampling_draws_from_the_kept_tokens_by_their_probabilities(example):
    kernels = importlib.import_module("kernels")
    logits = torch.tensor([0.1, 0.4, 0.04, 0.3, 0.16]).log().repeat(20000, 1) * 2
    tokens, positions = torch.zeros(2, 20000, dtype=torch.int64)
    for top_k, top_p, kept in ((4, 1.0, [0.1, 0.4, 0, 0.3, 0.16]), (5, 0.6, [0, 0.4, 0, 0.3, 0])):
        kernels.sample(logits, tokens, positions, 2.0, top_k, top_p, 7)
        shares = tokens.bincount(minlength=5) / len(tokens)
        torch.testing.assert_close(shares, torch.tensor(kept) / sum(kept), rtol=0.06, atol=0)


def test_text_goes_through_the_folders_tokenizer(run, tmp_path):
    model = saved("qwen2", tmp_path)
    assert "tokenizer.json" in run(tmp_path, "--prompt", "w5 w9")[1]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{n}": n for n in range(211)}, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.enable_padding(length=8)
    tokenizer.enable_truncation(1)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    result = run(tmp_path, "--prompt", "w5 w9", "--new", 4)[1]
    assert result["text"] == " ".join(f"w{token}" for token in greedy(model, [5, 9], 4))
    assert result["decode_tokens_per_second"] > 0


def test_refusals_name_their_cause(run, tmp_path):
    assert "config.json" in run(tmp_path, "--tokens", 1)[1]
    saved("qwen2", tmp_path)
    assert "from 0 to 210" in run(tmp_path, "--tokens", "1,211")[1]
    config = json.loads((tmp_path / "config.json").read_text())
    for edited, cause in ((config | {"vocab_size": 300}, "211 rows"), ({"model_type": "llama"}, "num_attention_heads")):
        (tmp_path / "config.json").write_text(json.dumps(edited))
        assert cause in run(tmp_path, "--tokens", 1)[1]
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").write_bytes(b"version https://git-lfs")
    assert "cannot read the weights" in run(tmp_path, "--tokens", 1)[1]
    transformers.GPT2Config().save_pretrained(tmp_path)
    status, message = run(tmp_path, "--tokens", 1)
    assert status == 2 and "'gpt2'" in message and "only Llama and Qwen2" in message
