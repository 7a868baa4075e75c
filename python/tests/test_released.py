"""Calls written against the first release, commit 2bd6224. They must keep working, so do not edit them."""

import pickle
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tileroll
import torch
from tileroll import Kernel

STEP = """
name: step
inputs:
  p: list f32|bf16[*S]
  g: list f32[*S]
  decay: list float
  lr: float = 0.5
  flip: bool = False
compute: |
  p = p * decay - where(flip, -lr, lr) * g
  totals = stack(g.sum())
outputs: [p, totals]
"""
DOUBLE = "inputs:\n  x: f32[M, N]\n  a: int = 2\ncompute: |\n  y = a * x\noutputs: [y]\n"

# Pickles of `tileroll.compile(DOUBLE, target="cpu", schedule={"workgroups": 2})`, and of a result.
PICKLED_KERNEL = (
    b"\x80\x04\x95\x9a\x00\x00\x00\x00\x00\x00\x00\x8c\x10tileroll._kernel\x94\x8c\x06Kernel"
    b"\x94\x93\x94(CHinputs:\n  x: f32[M, N]\n  a: int "
    b"= 2\ncompute: |\n  y = a * x\noutputs: [y"
    b"]\n\x94C\x0bkernel.yaml\x94\x8c\x03cpu\x94\x8c\x00\x94}\x94\x8c\nworkgrou"
    b"ps\x94\x8c\x012\x94st\x94R\x94."
)
PICKLED_RESULT = (
    b"\x80\x04\x95K\x00\x00\x00\x00\x00\x00\x00\x8c\x10tileroll._kernel\x94\x8c\x11_unpic"
    b"kle_outputs\x94\x93\x94\x8c\x01p\x94\x8c\x06totals\x94\x86\x94]\x94(]\x94K\x01a]"
    b"\x94K\x02ae\x86\x94R\x94."
)


@pytest.fixture(scope="module")
def step() -> Kernel:
    return tileroll.compile(STEP)


@pytest.fixture(scope="module")
def double() -> Kernel:
    return tileroll.compile(DOUBLE)


def test_names(step: Kernel) -> None:
    assert {"EnvironmentError", "Error", "Kernel", "Plan", "compile", "load"} <= set(tileroll.__all__)
    assert isinstance(tileroll.__version__, str) and issubclass(tileroll.EnvironmentError, tileroll.Error)
    assert isinstance(step, tileroll.Kernel) and step.name == "step" and "step" in repr(step)
    assert isinstance(step.compiled, int)


def test_a_call_over_lists(step: Kernel) -> None:
    p = [torch.nn.Parameter(torch.ones(2, 3)), torch.ones(4, dtype=torch.bfloat16), torch.ones(0)]
    g = (torch.ones(3, 2).T, np.ones(4, np.float32), torch.ones(0))
    result = step(p=p, g=iter(g), decay=[2, 4, 1], lr=torch.tensor(1.0))
    assert result._fields == ("p", "totals") and result.p[0] is p[0] and result[1].tolist() == [6, 4, 0]
    assert p[0].eq(1).all() and p[1].eq(3).all()
    step(p=p, g=g, decay=np.float32(1), flip=True)
    assert p[0].eq(1.5).all() and p[1].eq(3.5).all()


def test_a_call_with_numpy(step: Kernel, double: Kernel) -> None:
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(double(x=x[::-1]), 2 * x[::-1], strict=True)
    p = np.ones(2, ml_dtypes.bfloat16)
    assert step(p=[p], g=[x[0, 1:]], decay=np.array([3.0])).p[0].tolist() == [2.5, 2]


def test_out_and_sizes(double: Kernel) -> None:
    y = torch.zeros(1, 2)
    assert double(x=torch.ones(1, 2), a=3, out={"y": y}, sizes={"N": 2}) is y and y.tolist() == [[3, 3]]


def test_another_library_through_dlpack(double: Kernel) -> None:
    class Foreign:
        def __init__(self, array: np.ndarray) -> None:
            self.array = array

        def __dlpack__(self, stream: None = None) -> object:
            return self.array.__dlpack__()

    y = np.zeros((1, 1), np.float32)
    double(x=Foreign(y + 4), out={"y": Foreign(y)})
    assert y.item() == 8


def test_a_plan(double: Kernel) -> None:
    x = torch.ones(2, 2)
    plan = double.plan(x=x, a=3)
    assert isinstance(plan, tileroll.Plan) and plan.launches == 1 and plan.tiles >= 1 and plan.workgroups >= 1
    y = plan()
    assert y.eq(3).all() and plan(a=5) is y
    x += 1
    assert plan().eq(10).all()
    x.data = torch.zeros(2, 2)
    del x
    assert plan().eq(10).all()


def test_a_call_keeps_no_tensor_alive(double: Kernel) -> None:
    x = torch.ones(1, 1)
    double(x=x)
    reference = weakref.ref(x)
    del x
    assert reference() is None


def test_load_and_its_options(tmp_path: Path) -> None:
    (file := tmp_path / "double.yaml").write_text(DOUBLE)
    x = torch.ones(300, 300)
    for options in ({"target": "auto"}, {"target": "cpu", "schedule": {"skip": ["unroll"]}}):
        assert tileroll.load(str(file), **options)(x=x).eq(2).all()
    plan = tileroll.load(file, target="emulate", arch="sm_90", schedule={"workgroups": 3}).plan(x=x)
    assert plan.workgroups == 3 and plan().eq(2).all()


def test_new_sizes_need_no_compiler(double: Kernel) -> None:
    double(x=torch.ones(2, 2))
    compiled = double.compiled
    assert double(x=torch.ones(1, 100_000)).eq(2).all() and double.compiled == compiled


def test_pickles(double: Kernel) -> None:
    for kernel in (pickle.loads(PICKLED_KERNEL), pickle.loads(pickle.dumps(double))):
        assert kernel(x=torch.ones(1, 1)).item() == 2
    assert pickle.loads(PICKLED_RESULT).totals == [2]


def test_beside_autograd_and_torch_compile(step: Kernel, double: Kernel) -> None:
    p = torch.ones(2, requires_grad=True)
    loss = p.square().sum()
    step(p=[p], g=[torch.ones(2)], decay=1)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    assert torch.compile(lambda x: double(x=x + 1) + 1, backend="eager")(torch.ones(1, 1)).item() == 5


def test_errors(double: Kernel, monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    for wrong in (
        lambda: double(x=torch.ones(3)),
        lambda: double(z=1),
        lambda: double.plan(x=torch.ones(1, 1))(M=2),
        lambda: tileroll.compile("inputs: 3"),
        lambda: tileroll.load(tmp_path / "absent.yaml"),
    ):
        with pytest.raises(tileroll.Error):
            wrong()
    monkeypatch.setenv("TILEROLL_CXX", str(tmp_path / "absent"))
    with pytest.raises(tileroll.EnvironmentError):
        tileroll.compile(DOUBLE)(x=torch.ones(1, 1))
