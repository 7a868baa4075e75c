import pytest
import tileroll
import torch
import torch.nn.functional as functional
from torch.testing import assert_close


def gradients(y, inputs):
    weights = torch.linspace(-1, 2, y.numel(), dtype=y.dtype).reshape(y.shape)
    return torch.autograd.grad((y * weights).sum(), inputs, materialize_grads=True)


def kinks(x):
    return torch.stack(
        [
            x.relu(), x.abs(), x.clamp(0, 3), torch.maximum(x, x.flip(0)), functional.relu6(x), functional.hardtanh(x),
            functional.hardsigmoid(x), functional.logsigmoid(x), functional.leaky_relu(x), x**2.0, (x * 100).sigmoid(),
            (x * 0).norm().expand(x.shape),
        ]
    )  # fmt: skip


def ties(x):
    pooled = functional.max_pool1d(x[None], 3, 2)[0]
    return torch.cat([(2 * x).amax(0)[None], x.max(0).values[None], x.min()[None], x.cummax(0).values, pooled])


def zeros_in_products(x):
    return torch.cat([x.prod()[None], x[:3].prod()[None], x.cumprod(0)])


def detached(x):
    return x - x.detach() + x.detach()[None].T[:, 0] * x + x.data.sum() + (x.round() - x).detach()


def padded(x):
    return functional.embedding(torch.arange(5) % 3, x.view(3, 3), padding_idx=-1)


def absorbed(x):
    return (x + 1e30).logsumexp(0)[None] + x.logsumexp(0)


@pytest.mark.parametrize("function", [kinks, ties, zeros_in_products, detached, padded, absorbed])
def test_ties_and_subgradients_are_those_of_pytorch(function):
    x = torch.tensor([-3.0, 0, 1, 6, 6, 3, 0, -1, -3], requires_grad=True)
    assert_close(gradients(tileroll.kernel(function)(x), x), gradients(function(x), x))


def test_only_the_inputs_that_ask_get_gradients_and_shared_ones_sum_over_a_list():
    def layer(x, w, b):
        return torch.tanh(x @ w + b)

    xs = [torch.randn(n, 6, requires_grad=n != 2) for n in (3, 0, 2, 17)]
    w, b = torch.randn(6, 5, requires_grad=True), torch.randn(5)
    wanted = [xs[0], xs[3], w]
    assert_close(
        gradients(torch.cat(tileroll.kernel(layer)(xs, w, b)), wanted),
        gradients(torch.cat([layer(x, w, b) for x in xs]), wanted),
    )


def test_dropout_drops_the_same_elements_on_the_way_back():
    @tileroll.kernel
    def drop(x, seed):
        return functional.dropout(x, 0.5, seed=seed)

    x = torch.ones(7, 40).T.requires_grad_()
    y = drop(x, 5)
    y.sum().backward()
    assert 0 < y.count_nonzero() < y.numel()
    assert torch.equal(x.grad, y)


@tileroll.kernel
def attend(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def test_attention_keeps_only_the_statistics_of_rows():
    inputs = [torch.randn(2, 100, 16, requires_grad=True) for _ in range(3)]
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(t.numel()) or t, lambda t: t):
        y = attend(*inputs)
    assert max(kept) == inputs[0].numel()
    assert_close(gradients(y, inputs), gradients(attend.__wrapped__(*inputs), inputs), atol=1e-4, rtol=1e-4)


def rms_norm(x, weight):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def embed(tokens, table, positions):
    return table[tokens] + positions


def self_attention(x, qkv):
    q, k, v = (x @ qkv).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4).unbind(0)
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


def feed_forward(x, up, down):
    return functional.gelu(x @ up) @ down


def loss_of(x, table, labels):
    return functional.cross_entropy((x @ table.T).flatten(0, 1), labels.flatten())


def test_a_small_gpt_trains_to_the_losses_of_pytorch():
    def train(wrap, optim, clip):
        parts = [wrap(each) for each in (embed, rms_norm, self_attention, feed_forward, loss_of)]
        torch.manual_seed(0)
        shapes = [(50, 32), (24, 32), *[(32,), (32, 96), (32,), (32, 64), (64, 32)] * 2]
        table, positions, *layers = weights = [(0.2 * torch.randn(shape)).requires_grad_() for shape in shapes]
        tokens = (torch.randint(50, (4, 1)) + 3 * torch.arange(25)) % 50
        optimizer, losses = optim.AdamW(weights, lr=1e-2), []
        for _ in range(30):
            x = parts[0](tokens[:, :-1], table, positions)
            for first, qkv, second, up, down in (layers[:5], layers[5:]):
                x = x + parts[2](parts[1](x, first), qkv)
                x = x + parts[3](parts[1](x, second), up, down)
            loss = parts[4](x, table, tokens[:, 1:])
            optimizer.zero_grad()
            loss.backward()
            clip(weights, 1.0)
            optimizer.step()
            losses.append(loss.item())
        return losses

    ours = train(tileroll.kernel, tileroll.optim, tileroll.optim.clip_grad_norm_)
    assert ours == pytest.approx(train(lambda f: f, torch.optim, torch.nn.utils.clip_grad_norm_), rel=1e-3)
    assert ours[-1] < ours[0] / 10


def test_each_item_of_a_mixed_list_gets_a_gradient_of_its_own_type():
    @tileroll.kernel
    def squares(x):
        return x * x

    xs = [torch.tensor([1.001], dtype=each, requires_grad=True) for each in (torch.bfloat16, torch.float32)]
    sum(y.sum() for y in squares(xs)).backward()
    for x in xs:
        assert torch.equal(x.grad, 2 * x.detach())
