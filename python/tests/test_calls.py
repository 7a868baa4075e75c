"""Arguments, results and errors."""

import pickle
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest
import tileroll
import torch
from tileroll import Kernel


@pytest.mark.parametrize("options", [{}, {"target": "emulate", "arch": "sm_90", "schedule": {"workgroups": 3}}])
def test_yolo_head_matches_pytorch(examples: Path, options: dict[str, Any]) -> None:
    torch.manual_seed(0)
    pred = [torch.randn(2, 255, side, side, dtype=torch.float64) for side in (2, 5)]
    expected = torch.cat([level.permute(0, 2, 3, 1).reshape(2, -1, 85) for level in pred], dim=1)
    expected[..., :2].sigmoid_()
    head = tileroll.load(examples / "yolo_head.yaml", **options)
    result = head(pred=pred, stride=[32, 16])
    torch.testing.assert_close(result.preds, expected)
    assert result.strides.tolist() == [32] * 12 + [16] * 75
    assert head(pred=pred, stride=np.array([4, 2])).strides.tolist() == [4] * 12 + [2] * 75
    with pytest.raises(tileroll.Error, match="equally long"):
        head(pred=pred, stride=[32])
    if options:
        assert head.plan(pred=pred, stride=[32, 16]).workgroups == 3


def test_in_place_outputs_are_the_callers_tensors(axpy: Kernel) -> None:
    x, y = [torch.ones(3), np.ones(2, np.float32)], [torch.zeros(3), np.zeros(2, np.float32)]
    result = axpy(x=iter(x), y=tuple(y))
    assert result[0] is y[0] and result[1] is y[1]
    assert [each.tolist() for each in y] == [[2, 2, 2], [2, 2]]


def test_empty_lists_and_tensors(axpy: Kernel, scale: Kernel) -> None:
    assert axpy(x=[], y=[]) == []
    assert scale(x=torch.empty(0, 3), a=1).y.shape == (0, 3)
    assert scale(x=np.empty((0, 3), np.float32), a=1).y.shape == (0, 3)


def test_numpy_arrays_of_any_strides(scale: Kernel) -> None:
    base = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)
    for x in (base, base.T, base[::-1, ::-2], np.broadcast_to(base[0], (5, 4)), base[0, 0, ...]):
        y, positive = scale(x=x, a=3)
        np.testing.assert_array_equal(y, 3 * x, strict=True)
        np.testing.assert_array_equal(positive, x > 0, strict=True)


def test_outputs_keep_the_inputs_memory_format(scale: Kernel) -> None:
    x = torch.rand(2, 64, 30, 30).to(memory_format=torch.channels_last)
    assert scale(x=x, a=1).y.stride() == x.stride()
    y = scale(x=x.numpy(), a=1).y
    assert y.strides == x.numpy().strides and np.array_equal(y, x.numpy())


def test_types_that_numpy_lacks() -> None:
    kernel = tileroll.compile("inputs:\n  x: bf16[N]\ncompute: |\n  y = x.to(f8e4m3)\noutputs: [y]")
    x = np.array([1.5, 1000], ml_dtypes.bfloat16)
    x.flags.writeable = False
    y = kernel(x=x)
    assert y.dtype == ml_dtypes.float8_e4m3fn and y.tolist() == [1.5, 448]
    y = kernel(x=torch.tensor([1.5, 1000], dtype=torch.bfloat16))
    assert y.dtype == torch.float8_e4m3fn and y.tolist() == [1.5, 448]


class Foreign:
    """The tensor of a library that has only the first version of DLPack."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, stream: Any = None) -> Any:
        return self._array.__dlpack__()


def test_other_libraries_need_only_dlpack(scale: Kernel) -> None:
    x, y, positive = np.ones(2, np.float32), np.zeros(2, np.float32), np.zeros(2, bool)
    scale(x=Foreign(x), a=4, out={"y": Foreign(y), "positive": Foreign(positive)})
    assert y.tolist() == [4, 4]
    with pytest.raises(tileroll.Error, match="give them in `out`"):
        scale(x=Foreign(x), a=4)


def test_out_supplies_some_of_the_storage(scale: Kernel) -> None:
    y = torch.zeros(4)
    result = scale(x=torch.ones(4), a=5, out={"y": y})
    assert result.y is y and y.tolist() == [5] * 4 and result.positive.all()


def test_sizes_give_what_shapes_do_not() -> None:
    kernel = tileroll.compile("inputs:\n  x: f32[A, B]\ncompute: |\n  y = x\noutputs: [y]\nlayouts: {x: aB4b}")
    x = torch.arange(8.0).reshape(1, 2, 4)
    assert kernel(x=x, sizes={"B": 5}).tolist() == [[0, 1, 2, 3, 4]]
    assert kernel(x=x, sizes={"B": 6}).shape == (1, 6)
    with pytest.raises(tileroll.Error, match="`sizes`"):
        kernel(x=x)


def test_inputs_may_have_the_names_of_options() -> None:
    text = "inputs:\n  out: i64[N]\n  sizes: int\n  self: int\ncompute: |\n  y = out * sizes + self\noutputs: [y]"
    assert tileroll.compile(text)(out=torch.tensor([1, 2]), sizes=2**40, self=1).tolist() == [2**40 + 1, 2**41 + 1]


@pytest.mark.parametrize("a", [3, 3.0, np.float32(3), np.int8(3), np.array([3.0]), torch.tensor(3.0)])
def test_kinds_of_scalar(scale: Kernel, a: Any) -> None:
    assert scale(x=torch.ones(1), a=a).y.item() == 3


def test_kernels_and_results_can_be_pickled(scale: Kernel) -> None:
    result = pickle.loads(pickle.dumps(scale))(x=np.ones(1, np.float32), a=2)
    assert pickle.loads(pickle.dumps(result)).y.tolist() == [2]


READ_ONLY = np.broadcast_to(np.float32(0), (1,))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xx": []}, "no input 'xx'"),
        ({"x": [torch.ones(1)]}, "equally long"),
        ({"x": torch.ones(2, 1)}, "'x' must be a list of tensors"),
        ({"x": [torch.ones(1), None]}, "item 1 of 'x' must be a tensor, not NoneType"),
        ({"x": [torch.ones(1), torch.ones(2)]}, "item 1 of input 'y' has shape"),
        ({"x": [torch.ones(1), torch.ones(1).double()]}, "has type f64"),
        ({"x": [torch.ones(1), torch.ones(1).cfloat()]}, "complex64"),
        ({"x": [torch.ones(1), np.ones(1, ">f4")]}, "cannot be read through DLPack"),
        ({"x": [torch.ones(1), torch.ones(1).to_sparse()]}, "cannot be read through DLPack"),
        ({"x": [torch.ones(1), torch.ones(1, device="meta")]}, "item 1 of 'x'"),
        ({"x": [torch.ones(1), torch.ones(1).cfloat().conj().imag]}, "resolve_neg"),
        ({"a": "2"}, "'a' must be a number"),
        ({"a": torch.ones(2)}, "not 2 values"),
        ({"a": torch.ones((), device="meta")}, "move it to the CPU"),
        ({"a": 10**400}, "64 bits"),
        ({"out": {"y": []}}, "in place"),
        ({"out": {"z": []}}, "no output 'z'"),
    ],
)
def test_bad_arguments_write_nothing(axpy: Kernel, change: dict[str, Any], message: str) -> None:
    y = [torch.zeros(1), torch.zeros(1)]
    with pytest.raises(tileroll.Error, match=message):
        axpy(**{"x": [torch.ones(1), torch.ones(1)], "y": y} | change)
    assert not any(y)


def test_outputs_must_be_writable_and_apart(axpy: Kernel) -> None:
    x = torch.ones(1)
    with pytest.raises(tileroll.Error, match="read-only"):
        axpy(x=[x], y=[READ_ONLY])
    with pytest.raises(tileroll.Error, match="overlaps"):
        axpy(x=[x], y=[x])


def test_bad_descriptions_and_options(examples: Path, tmp_path: Path) -> None:
    with pytest.raises(tileroll.Error, match=r"(?s)kernel.yaml:4:7.*'sigmoid'"):
        tileroll.compile("inputs:\n  x: f32[N]\ncompute: |\n  y = sigmod(x)\noutputs: [y]")
    with pytest.raises(tileroll.Error, match="absent.yaml"):
        tileroll.load(tmp_path / "absent.yaml")
    (tmp_path / "bytes.yaml").write_bytes(b"in\xffputs: 1")
    with pytest.raises(tileroll.Error, match="bytes.yaml"):
        tileroll.load(tmp_path / "bytes.yaml")
    with pytest.raises(tileroll.Error, match="'workgroups'"):
        tileroll.load(examples / "adamw.yaml", schedule={"workgroup": 2})
    with pytest.raises(tileroll.Error, match="emulate"):
        tileroll.load(examples / "adamw.yaml", target="emulat")


def test_a_call_inside_torch_compile_runs_eagerly() -> None:
    kernel = tileroll.compile("inputs: {x: 'f32[n]'}\ncompute: |\n  y = 2 * x\noutputs: [y]")
    plan = kernel.plan(x=torch.ones(1))
    compiled = torch.compile(lambda x: kernel(x=x + 1) + plan(), backend="eager")
    for size in (3, 3, 5):
        x = torch.randn(size)
        assert torch.equal(compiled(x), 2 * (x + 1) + 2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torch_jit_trace_is_refused() -> None:
    kernel = tileroll.compile("inputs: {x: 'f32[n]'}\ncompute: |\n  y = 2 * x\noutputs: [y]")
    with pytest.raises(tileroll.Error, match="cannot record"):
        torch.jit.trace(lambda x: kernel(x=x), torch.ones(3))


def test_a_seed_may_have_all_64_bits() -> None:
    statement = "y = x.to(bf16, rounding='stochastic', seed={})"
    text = "inputs: {{x: 'f32[n]', s: int = 0}}\ncompute: |\n  {}\noutputs: [y]"
    x, seed = torch.randn(256), 2**63 + 1
    given = tileroll.compile(text.format(statement.format("s")))
    assert torch.equal(given(x=x, s=seed), tileroll.compile(text.format(statement.format(seed)))(x=x))
    assert not torch.equal(given(x=x, s=seed), given(x=x, s=1))
