import collections
import math
import pickle
import subprocess
import warnings

import numpy as np
import pytest
import tileroll
import torch
import torch.nn.functional as functional
from torch import Tensor
from torch.testing import assert_close

SCALE = 1.5


@tileroll.kernel
def rms_norm(x, weight, eps=1e-6):
    """A docstring is no statement."""
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight


@tileroll.kernel(inplace=["y"])
def axpy(y, x, a):
    y += a * x


def softened(x, cap=30.0):
    return cap * torch.tanh(x / cap)


def test_types_ranks_and_lists_come_from_the_call():
    w = torch.randn(7)
    for x in (torch.randn(7), torch.randn(2, 3, 7), torch.randn(4, 7).double()):
        assert_close(rms_norm(x, w.to(x.dtype)), functional.rms_norm(x, [7], w.to(x.dtype), 1e-6))
    xs = [torch.randn(n, 7) for n in (3, 0, 1)]
    assert_close(rms_norm(xs, weight=w, eps=0.5), [functional.rms_norm(x, [7], w, 0.5) for x in xs])


def test_lists_may_mix_ranks_and_types():
    ys = [torch.ones(()), torch.ones(2, 3).half(), torch.ones(5)]
    assert axpy(ys, [torch.ones_like(y) for y in ys], 2) is None
    assert all((y == 3).all() for y in ys)


@pytest.mark.parametrize(
    "items",
    [
        [("float32", 1.001), ("bfloat16", 1e30)],
        [("float16", 1.001), ("bfloat16", 1e30)],
        [("float64", 1 + 1e-12), ("float32", 1.001), ("float16", 1.0)],
        [("int8", -100), ("uint8", 200)],
        [("int64", 1 << 40), ("int16", -3), ("int32", 1 << 20)],
        [("int32", (1 << 30) + 1), ("float32", 0.5)],
    ],
)
def test_no_item_of_a_mixed_list_is_rounded_to_the_type_of_another(items):
    @tileroll.kernel(inplace=["x"])
    def copy_and_keep(x):
        x *= 1
        return x + 0

    xs = [torch.full((3,), value, dtype=getattr(torch, name)) for name, value in items]
    expected = [x.tolist() for x in xs]
    assert [y.tolist() for y in copy_and_keep(xs)] == expected
    assert [x.tolist() for x in xs] == expected


def test_no_call_reuses_the_constants_of_another():
    @tileroll.kernel
    def affine(x, c):
        return x * c[0] + c[1]

    x, pair = torch.arange(3), collections.namedtuple("Pair", "a b")
    for c in ((2, 1), (2.0, 1.0), torch.Size([3, 4]), torch.Size([5, 6]), pair(1.0, 2.0), pair(3.0, 4.0)):
        torch.testing.assert_close(affine(x, c), x * c[0] + c[1])


def test_a_list_of_numbers_keeps_their_kind():
    @tileroll.kernel
    def times(x, c):
        return x * c

    for x, c in ((torch.arange(3), np.int64(2)), (torch.arange(3) > 0, True), (torch.arange(3), 0.5)):
        torch.testing.assert_close(times([x], [c])[0], x * c)


@pytest.mark.parametrize("columns", [6, 3, 0])
def test_a_slice_of_one_element_broadcasts(columns):
    def relative(x):
        return (x - x[:, :1]) * x[:, -1:] + x[:, 2:3] * x[:1]

    x = torch.randn(4, columns, requires_grad=True)
    ours, theirs = tileroll.kernel(relative)(x), relative(x)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours.square().sum(), x), torch.autograd.grad(theirs.square().sum(), x)
    )
    with pytest.raises(tileroll.Error, match="the slice is empty, and the other size is 2"):
        tileroll.kernel(relative)(torch.randn(4, 2))


def test_misplaced_arguments_are_named():
    class Model:
        @tileroll.kernel
        def forward(self, x):
            return x + 1

    @tileroll.kernel
    def scaled(x, c: "[*S]"):  # noqa: F821
        return x * c

    with pytest.raises(tileroll.Error, match="a method cannot be a kernel"):
        Model().forward(torch.ones(2))
    with pytest.raises(tileroll.Error, match="'c' is annotated as a tensor"):
        scaled(torch.ones(2), 2.0)


def test_numpy_arrays_serve_too():
    y = np.ones(4, np.float32)
    axpy(y, y.copy(), 0.5)
    assert y.tolist() == [1.5] * 4


def test_only_an_axis_of_one_that_broadcasts_compiles_again():
    add = tileroll.kernel(plus)
    for shape in ((3, 4), (1, 9), (1, 1), (6, 1)):
        a, b = torch.randn(shape), torch.randn(shape)
        assert_close(add(a, b), a + b)
    assert len(add._kernels) == 1
    a, b = torch.randn(3, 1), torch.randn(1, 4)
    assert_close(add(a, b), a + b)
    assert "f32[A_0, 1]" in add.description


def plus(a, b):
    return a + b


def test_constants_helpers_and_other_kernels_are_seen():
    shift = 2

    def layer(x, w):
        h: Tensor = softened(rms_norm(x, w) * SCALE) + shift * math.pi
        return functional.silu(h), h.argmax(-1)

    x, w = torch.randn(3, 5), torch.randn(5)
    assert_close(tileroll.kernel(layer)(x, w), layer(x, w))


def test_an_int_is_a_constant_only_where_it_must_be():
    def powers(x, dim, count, offset, negate=False):
        for _ in range(count):
            x = x * x + offset
        if negate:
            return -x.sum(dim)
        return x.sum(dim)

    kernel, x = tileroll.kernel(powers), torch.rand(3, 4)
    for arguments in ((0, 1, 1), (0, 1, 2), (1, 2, 3, True)):
        assert_close(kernel(x, *arguments), powers(x, *arguments))
    assert len(kernel._kernels) == 2


def test_a_call_may_give_a_tuple():
    def best(x):
        return torch.topk(x, 2)

    x = torch.randn(3, 9)
    assert_close(tileroll.kernel(best)(x), tuple(best(x)))


def test_annotations_fix_the_declarations():
    @tileroll.kernel
    def twice(x: "bf16[*B, D]"):  # noqa: F722, F821
        return 2 * x

    assert "x: bf16[*B, D]" in twice.description
    assert tileroll.compile(twice.description)(x=torch.ones(2, 2, 3).bfloat16()).sum() == 24
    with pytest.raises(tileroll.Error, match="bf16"):
        twice(torch.ones(3))


def loops(x):
    while x.sum() > 1:
        x = x / 2
    return x


def misspelt(x):
    y = x + 1

    return torch.sigmod(y)


TABLE = torch.ones(3)


def captures(x):
    return x + TABLE


def calls_misspelt(x):
    return misspelt(x) * 2


@pytest.mark.parametrize(
    ("function", "culprit", "offset", "advice"),
    [
        (loops, loops, 1, "for"),
        (misspelt, misspelt, 3, "sigmoid"),
        (calls_misspelt, misspelt, 3, "sigmoid"),
        (captures, captures, 1, "pass it as an argument"),
    ],
)
def test_errors_point_into_this_file(function, culprit, offset, advice):
    with pytest.raises(tileroll.Error) as raised:
        tileroll.kernel(function)(torch.ones(3))
    assert f"{__file__}:{culprit.__code__.co_firstlineno + offset}:" in str(raised.value)
    assert advice in str(raised.value)
    assert "<kernel>" not in str(raised.value)


def test_sizes_that_do_not_fit_name_the_line():
    with pytest.raises(tileroll.Error, match=rf"test_decorator\.py:{plus.__code__.co_firstlineno + 1}: .*3 and 4"):
        tileroll.kernel(plus)(torch.ones(3), torch.ones(4))


def test_bad_functions_and_arguments_are_refused():
    scope = {}
    exec("def hidden(x):\n    return x + 1", scope)
    with pytest.raises(tileroll.Error, match="cannot be found"):
        tileroll.kernel(scope["hidden"])(torch.ones(3))
    with pytest.raises(tileroll.Error, match="lambda"):
        tileroll.kernel(lambda x: x)(torch.ones(3))
    with pytest.raises(tileroll.Error, match="'z'"):
        tileroll.kernel(inplace=["z"])(plus)
    with pytest.raises(tileroll.Error, match="of type dict"):
        tileroll.kernel(plus)(torch.ones(3), {})
    with pytest.raises(TypeError, match="weight"):
        rms_norm(torch.ones(3))


def test_a_kernel_without_a_gradient_warns_once(scale):
    kernel, x = pickle.loads(pickle.dumps(scale)), torch.ones(3, requires_grad=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with torch.no_grad():
            kernel(x=x, a=2)
        assert not caught
        kernel(x=x, a=2)
        kernel(x=x, a=2)
    assert ["differentiable=True" in str(each.message) for each in caught] == [True]


def test_source_explanation_tuning_and_export(tmp_path):
    kernel, x, w = tileroll.kernel(rms_norm.__wrapped__, target="cpu"), torch.randn(64, 32), torch.randn(32)
    assert "weight_data" in kernel.source(x, w)
    explanation = kernel.explain(x, w)
    assert "launch" in explanation
    assert "&lt;svg" in explanation._repr_html_()
    assert kernel.tune(x, w, seconds=0.5).startswith("schedule:")
    assert_close(kernel(x, w), functional.rms_norm(x, [32], w, 1e-6))
    source, header = kernel.export(tmp_path / "out")
    assert "rms_norm" in header.read_text()
    subprocess.run(["c++", "-std=c++17", "-fopenmp", "-march=native", "-fsyntax-only", source], check=True)


def test_it_pickles_by_name():
    assert pickle.loads(pickle.dumps(rms_norm)) is rms_norm
