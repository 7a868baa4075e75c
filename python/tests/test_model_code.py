"""Scans, sorts, scatters and windows against PyTorch, at sizes that take each of their ways through a row."""

import pytest
import tileroll
import torch
import torch.nn.functional as F

TARGETS = ["cpu", "emulate"]
SHAPES = [(0, 5), (1, 1), (301, 7), (5, 1000), (3, 4097), (1, 70001)]
ALONG_ROWS = {
    "cumsum": "torch.cumsum(x, 1)",
    "cumsum down": "torch.cumsum(x, 0)",
    "cumsum backwards": "torch.cumsum(x.flip(1), 1).flip(1) * 2",
    "cumsum of integers": "torch.cumsum((x * 9).int(), 1)",
    "cumprod": "torch.cumprod(1 + x / 1024, 1)",
    "cummax": "torch.cummax(x, 1).values",
    "cummin's places": "torch.cummin(x, 1).indices",
    "logcumsumexp": "torch.logcumsumexp(x, 1)",
    "sort": "torch.sort(x, dim=1, stable=True).values",
    "argsort": "torch.argsort(x, dim=1, descending=True, stable=True)",
    "argsort down": "torch.argsort(x.double(), dim=0, stable=True)",
    "topk": "torch.topk(x, (x.size(1) + 99) // 100, dim=1).values",
    "least half": "torch.topk(x, (x.size(1) + 1) // 2, dim=1, largest=False).values",
    "searchsorted": "torch.searchsorted(torch.sort(x, dim=1).values, x / 2, right=True)",
    "scatter_add": "torch.scatter_add(x, 1, (x.abs() * 8).long() % x.size(1), x)",
    "scatter_reduce": "torch.scatter_reduce(x, 1, (x.abs() * 8).long() % x.size(1), x, 'amin', include_self=False)",
    "index_add": "torch.index_add(x.T, 0, torch.arange(x.size(1)) // 3, x.T)",
    "bincount": "torch.bincount((x.abs() * 8).long().flatten() % 11, minlength=11)",
    "max_pool1d": "F.max_pool1d(x[:, None], 3, 2, padding=1)",
    "avg_pool2d": "F.avg_pool2d(F.pad(x, (0, 0, 1, 0))[None], 3, 1, padding=1)",
    "depthwise conv1d": "F.conv1d(torch.stack([x, -x], 1), torch.arange(8.0).view(2, 1, 4), padding=3, groups=2)",
}


def eighths(shape):
    """Sums of these are exact, and many are equal."""
    return torch.randint(-40, 40, shape, generator=torch.Generator().manual_seed(1)) / 8


def kernel_of(inputs, text, **options):
    return tileroll.compile(f"inputs: {{{inputs}}}\ncompute: |\n  y = {text}\noutputs: [y]", **options)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ALONG_ROWS)
def test_a_list_of_rows_of_every_length_matches_pytorch(name, target):
    items = [eighths(shape) for shape in SHAPES]
    results = kernel_of("x: 'list f32[M, N]'", ALONG_ROWS[name], target=target)(x=items)
    for x, y in zip(items, results, strict=True):
        expected = eval(ALONG_ROWS[name], {"torch": torch, "F": F, "x": x})
        torch.testing.assert_close(y, expected, rtol=1e-4, atol=1e-5, msg=lambda m, x=x: f"{x.shape}: {m}")


COMPOSED = [
    *(f"torch.{name}(x / 6)" for name in ["tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "atanh", "erfc"]),
    "torch.acosh(x + 7)",
    "torch.log10(x + 7)",
    *(f"F.{name}(x)" for name in ["elu", "mish", "hardswish", "hardsigmoid", "logsigmoid"]),
    *(f"F.{name}(x)" for name in ["hardtanh", "relu6", "normalize"]),
    "torch.prod(x, 1)",
    "torch.tril(x, -1)",
    "torch.triu(x, 2)",
    "x.repeat(2, 1, 3)",
    "x.repeat_interleave(3, dim=0)",
    "torch.einsum('ij,kj,kl->li', x, x, x)",
    "torch.einsum('ii', x[:, :5])",
    "F.linear(x, x, x[:, 0])",
    "F.layer_norm(x, (7,), x[0], x[1])",
    "F.rms_norm(x, (7,), x[0], 1e-3)",
    "F.embedding(x.abs().long() % 5, x)",
    "F.cross_entropy(x, x[:, 0].abs().long())",
    "F.cross_entropy(x, x[:, 0].abs().long(), ignore_index=1, reduction='none', label_smoothing=0.1)",
    "F.one_hot(x.abs().long(), 6)",
    "torch.outer(x[0], x[:, 1])",
    "torch.addcmul(x, x, x[0], value=2)",
    "torch.addcdiv(x, x, x[0] + 9, value=2)",
    "torch.nan_to_num(x.round() / x.trunc(), 3.0)",
    "torch.nan_to_num(x.long())",
    "x[x[:, 0].abs().long() % 5, x[:, 1].abs().long()]",
    "F.conv2d(x[None, None], x[:, None, None, :3].repeat(1, 1, 2, 1), x[:, 0], stride=(1, 2), padding=1, dilation=2)",
]


def test_composed_functions_match_pytorch():
    x = eighths((5, 7)).double()
    statements = "".join(f"  y{i} = {text}\n" for i, text in enumerate(COMPOSED))
    outputs = ", ".join(f"y{i}" for i in range(len(COMPOSED)))
    kernel = tileroll.compile(f"inputs: {{x: 'f64[5, 7]'}}\ncompute: |\n{statements}outputs: [{outputs}]")
    for text, y in zip(COMPOSED, kernel(x=x), strict=True):
        expected = eval(text, {"torch": torch, "F": F, "x": x})
        torch.testing.assert_close(y, expected, msg=lambda message, text=text: f"{text}: {message}")


def test_an_index_out_of_range_is_an_error_on_request():
    inputs = {"x": torch.ones(3), "i": torch.tensor([0, 3, 2, 7])}
    assert kernel_of("x: 'f32[N]', i: 'i64[T]'", "x[i]")(**inputs).tolist() == [1, 0, 1, 0]
    checked = kernel_of("x: 'f32[N]', i: 'i64[T]'", "x[i]", check_indices=True)
    with pytest.raises(tileroll.Error, match=r"3:\d+.*out of range"):
        checked(**inputs)
    assert checked(x=inputs["x"], i=torch.tensor([2, 1])).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("def f(a):\n    return f(a)\n  y = f(x)", "itself|recurs"),
        ("y = x.topk(9).values", "9"),
        ("y = x.unfold(0, 9, 1)", "9"),
    ],
)
def test_what_cannot_work_is_refused_with_its_place(statements, message):
    with pytest.raises(tileroll.Error, match=rf"\d:\d+.*({message})"):
        tileroll.compile(f"inputs: {{x: 'f32[N]'}}\ncompute: |\n  {statements}\noutputs: [y]")(x=torch.ones(4))


@pytest.mark.parametrize("name", ["cumsum", "argsort", "scatter_add", "max_pool1d"])
def test_any_strides_give_the_same_result(name):
    x = eighths((70, 26)).T[::2]
    expected = eval(ALONG_ROWS[name], {"torch": torch, "F": F, "x": x})
    torch.testing.assert_close(kernel_of("x: 'f32[M, N]'", ALONG_ROWS[name])(x=x), expected)
