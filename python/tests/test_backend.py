"""torch.compile(backend="tileroll") keeps PyTorch's meaning, finds lists, and says what it did."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor

import operator_samples
import pytest
import tileroll.torch
import torch
import torch.nn.functional as F
from tileroll._backend import operators
from torch.utils import _pytree as pytree


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    torch.manual_seed(0)


def compiled(function, **options):
    return torch.compile(function, backend="tileroll", **options)


def assert_as_eager(function, *inputs, **options):
    """In its results, their strides, and what becomes of its inputs."""
    ours, theirs = (pytree.tree_map_only(torch.Tensor, torch.clone, inputs) for _ in range(2))
    results = compiled(function, **options)(*ours), function(*theirs)
    torch.testing.assert_close(*results, equal_nan=True, check_stride=True)
    torch.testing.assert_close(ours, theirs, equal_nan=True)


def binaries(caplog):
    return [record for record in caplog.records if record.name == "tileroll"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_views_broadcasts_and_reductions(dynamic):
    def function(x, w):
        heads = (x * w).unflatten(-1, (2, -1)).transpose(1, 2)
        halves = heads.chunk(2, -1)
        turned = torch.cat([-halves[1], halves[0]], -1)
        return turned.softmax(-1), turned[:, 1, 1::2].sum(0), x.mT.diagonal(1, 1, 2) + 1, x.flip(1).flatten(1).var(1)

    assert_as_eager(function, torch.randn(3, 7, 12), torch.randn(12), dynamic=dynamic)


def test_results_alias_what_they_alias_in_eager():
    def function(x):
        y = x + 1
        return y, y[1:], x.t(), x.clone()

    x = torch.randn(4, 5)
    y, part, view, copy = compiled(function)(x)
    assert part.data_ptr() == y[1].data_ptr() and view.data_ptr() == x.data_ptr() != copy.data_ptr()


def swap(a, b):
    kept = a.clone()
    a.copy_(b)
    b.copy_(kept)


def shift(a, b):
    a[1:] = a[:-1].clone()
    return a.sum(0) + b


def read_before_write(a, b):
    product = a @ b
    a.mul_(2).t().add_(b)
    return product, a + 1


def append(a, b):
    a[torch.tensor([4, -6])] = b[:2]
    return b @ a


@pytest.mark.parametrize("function", [swap, shift, read_before_write, append])
def test_inputs_are_written_as_in_eager(function):
    assert_as_eager(function, torch.randn(6, 6), torch.randn(6, 6).t())


def test_negative_indices_count_from_the_end_and_others_out_of_range_raise():
    x = torch.randn(5, 3)
    pick, embed = compiled(lambda x, i: x[i] + 1), compiled(F.embedding)
    assert torch.equal(pick(x, torch.tensor([-1, -5, 4])), x[[4, 0, 4]] + 1)
    for wrong in (5, -6):
        with pytest.raises(IndexError, match="out of range"):
            pick(x, torch.tensor([0, wrong, 1]))
    with pytest.raises(IndexError, match="embedding"):
        embed(torch.tensor([-1]), x)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.int16, torch.uint8, torch.bool])
def test_casts_of_nan_and_of_large_numbers_are_pytorchs(dtype):
    assert_as_eager(lambda x: x.to(dtype), torch.tensor([math.nan, math.inf, -math.inf, 1e30, -3.7, 300.5, 70000.0]))


def test_integer_division_by_zero_raises():
    divide = compiled(lambda a, b: a // b)
    assert divide(torch.tensor([7, -7]), torch.tensor([2, 2])).tolist() == [3, -4]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        divide(torch.tensor([7, -7]), torch.tensor([2, 0]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_new_shapes_need_no_new_kernel(dynamic, caplog):
    function = compiled(lambda x, w: F.layer_norm(x, w.shape, w).sin().mean(0), dynamic=dynamic)
    function(torch.randn(40, 50), torch.randn(50))
    with caplog.at_level(logging.DEBUG, "tileroll"):
        for rows, width in ((41, 50), (64, 64), (100, 300)):
            x, w = torch.randn(rows, width), torch.randn(width)
            torch.testing.assert_close(function(x, w), F.layer_norm(x, w.shape, w).sin().mean(0))
    assert binaries(caplog) == []


def test_sizes_that_depend_on_the_data():
    function = compiled(lambda x: (x[x > 0] * 2).exp().sum() + x.nonzero().float().cos().sum(), fullgraph=True)
    for x in (torch.randn(30), -torch.ones(30), torch.eye(1, 30)[0]):
        torch.testing.assert_close(function(x), (x[x > 0] * 2).exp().sum() + x.nonzero().float().cos().sum())


def test_slices_whose_bounds_are_data():
    def pieces(x, ends):
        return [piece * 2 for piece in torch.tensor_split(x, ends, 1)]

    assert_as_eager(pieces, torch.randn(3, 9), torch.tensor([2, 5]), fullgraph=True)


def test_an_integer_range_by_floats_is_pytorchs():
    assert_as_eager(lambda x: x + torch.arange(0.1, -7.9, -4.0, dtype=torch.int64), torch.ones(2))


def yolo_head(maps, strides):
    rows, steps = [], []
    for pred, stride in zip(maps, strides, strict=True):
        row = pred.permute(0, 2, 3, 1).reshape(pred.size(0), -1, 85).clone()
        row[..., :2] = row[..., :2].sigmoid()
        rows.append(row)
        steps.append(torch.full((row.size(1),), stride))
    return torch.cat(rows, 1), torch.cat(steps)


@pytest.mark.parametrize(("batch", "sides"), [(1, [10, 20, 40]), (2, range(2, 14))])
def test_a_loop_over_feature_maps_is_one_list(batch, sides):
    maps, strides = [torch.randn(batch, 255, side, side + 1) for side in sides], [8 * side for side in sides]
    assert_as_eager(yolo_head, maps, strides)
    report = tileroll.torch.explain(yolo_head, maps, strides)
    assert report.fallbacks == [] and [each.items for each in report.fused] == [len(maps)]


@pytest.mark.parametrize("foreach", [False, True])
def test_an_optimizers_code_does_not_grow_with_its_parameters(foreach):
    def report(count):
        ours = [torch.randn([3 + k, 2, 2][: 1 + k % 3], requires_grad=True) for k in range(count)]
        theirs = copy_of(ours)
        for p, twin in zip(ours, theirs, strict=True):
            p.grad = twin.grad = torch.randn_like(p)
        optimizer, peer = (torch.optim.AdamW(each, foreach=foreach) for each in (ours, theirs))
        torch._dynamo.reset()
        found = tileroll.torch.explain(optimizer.step)
        peer.step()
        torch.testing.assert_close(ours, theirs)
        assert found.fallbacks == []
        return [each.operators for each in found.fused]

    assert report(10) == report(30)


def copy_of(parameters):
    return [p.detach().clone().requires_grad_() for p in parameters]


def test_attention_by_its_formula_is_one_program():
    def attention(q, k, v):
        return (torch.tanh(q @ k.mT / 8) * 3).softmax(-1) @ v

    inputs = [torch.randn(2, 3, 16, 8) for _ in range(3)]
    assert_as_eager(attention, *inputs)
    assert len(tileroll.torch.explain(attention, *inputs).fused) == 1


def test_a_grouped_product_reads_its_offsets_on_the_device():
    def experts(x, w, offsets):
        return torch._grouped_mm(x, w, offsets)

    inputs = torch.randn(40, 16).bfloat16(), torch.randn(3, 16, 8).bfloat16(), torch.tensor([7, 7, 40]).int()
    assert_as_eager(experts, *inputs)
    assert tileroll.torch.explain(experts, *inputs).fallbacks == []


def test_what_falls_back_is_listed_with_its_reason():
    def function(x):
        return torch.linalg.det(x.exp()) + torch.rand_like(x).lt(2)

    assert_as_eager(function, torch.randn(3, 3))
    report = tileroll.torch.explain(function, torch.randn(3, 3, requires_grad=True))
    assert "because the language has no such operation" in str(report) and "(backward)" in str(report)
    assert ("aten.rand_like.default", "it draws from PyTorch's generator") in [each[1:] for each in report.fallbacks]


def test_dropout_draws_what_eager_draws():
    def function(x):
        return F.dropout(x.sin(), 0.3) + F.dropout(x, 0.6)

    x, results = torch.randn(200), []
    for each in (compiled(function), function):
        torch.manual_seed(1)
        results.append(each(x))
    torch.testing.assert_close(*results)


def test_a_fault_is_raised_with_its_graph(monkeypatch):
    kind, _ = operators.OPERATORS["tan"]
    monkeypatch.setitem(operators.OPERATORS, "tan", (kind, lambda a: 1 / 0))
    with pytest.raises(Exception, match=r"(?s)a fault of tileroll.*aten\.tan"):
        compiled(torch.tan)(torch.randn(3))


def test_threads_share_a_compiled_function():
    function = compiled(lambda x: ((x @ x.T).relu() @ x).sum(1), dynamic=True)
    inputs = [torch.randn(5 + k, 3 + k).double() for k in range(16)]
    function(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(inputs * 8, pool.map(function, inputs * 8), strict=True):
            torch.testing.assert_close(result, ((x @ x.T).relu() @ x).sum(1))


def test_a_gpus_kernels_give_the_same_on_the_emulator():
    def function(x, w, labels):
        return F.cross_entropy(F.gelu(x @ w), labels)

    inputs = torch.randn(9, 16), torch.randn(16, 20), torch.randint(20, (9,))
    assert_as_eager(function, *inputs, options={"target": "emulate", "arch": "sm_90"})
    with pytest.raises(Exception, match="no option 'tile'"):
        compiled(torch.sin, options={"tile": 4})(torch.ones(2))


@pytest.mark.parametrize("part", range(3))
def test_a_slice_of_pytorchs_operator_samples(part):
    dtype = list(operator_samples.TYPES.values())[part]
    results = {
        op.full_name: operator_samples.check(op, sample)
        for op in list(operator_samples.operators().values())[part::13]
        for sample in operator_samples.samples_of(op, dtype, count=1, seed=0)
    }
    checked = {name: result[0] for name, result in results.items() if result}
    assert len(checked) > 15 and not any(checked.values()), checked
