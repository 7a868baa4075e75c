"""Tensors that have no memory, or less than they claim, and the tracers that make them."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest
import tileroll
import torch
from tileroll import Kernel
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode


def resized(size: int) -> torch.Tensor:
    x = torch.ones(1 << 20)
    view = x[1000:]
    x.untyped_storage().resize_(size)
    return view


def fake() -> torch.Tensor:
    with FakeTensorMode():
        return torch.ones(1 << 20)[1000:]


class Wrapper(torch.Tensor):
    """As quantising libraries make them: a shape and an offset, and no memory."""

    def __new__(cls) -> Any:
        return torch.Tensor._make_wrapper_subclass(cls, (1 << 20,), (1,), 1000)

    @classmethod
    def __torch_dispatch__(cls, *arguments: Any) -> Any:
        raise NotImplementedError


MAKERS = {
    "freed": (lambda: resized(0), "freed or shrunk: it has 0 of 4194304 bytes"),
    "shrunk": (lambda: resized((4 << 20) - 1), "freed or shrunk: it has 4194303 of"),
    "fake": (fake, "FakeTensor, with no memory"),
    "meta": (lambda: torch.ones(9, device="meta")[1:], "meta tensor"),
    "wrapper": (Wrapper, "Wrapper with no memory of its own"),
    "zeros": (lambda: torch._efficientzerotensor(9)[1:], "no memory|0 of"),
    "coo": (lambda: torch.ones(9).to_sparse(), "sparse_coo"),
    "csr": (lambda: torch.ones(3, 3).to_sparse_csr(), "sparse_csr"),
    "mkldnn": (lambda: torch.ones(9).to_mkldnn(), "mkldnn"),
    "nested": (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]), "nested"),
    "jagged": (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged), "nested"),
    "functional": (lambda: torch._to_functional_tensor(torch.ones(9)[1:]), "functionalize"),
    "lazy": (torch.nn.parameter.UninitializedParameter, "uninitialized"),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", MAKERS)
def test_a_tensor_without_its_memory_is_refused(scale: Kernel, axpy: Kernel, kind: str) -> None:
    make, message = MAKERS[kind]
    for call in (
        lambda bad: scale(x=bad, a=1),
        lambda bad: scale.plan(x=bad, a=1),
        lambda bad: scale(x=torch.ones(1), a=1, out={"y": bad}),
        lambda bad: axpy(x=[torch.ones(1)], y=[bad]),
    ):
        with pytest.raises(tileroll.Error, match=f"'[xy]' .*({message})"):
            call(make())


def test_storage_that_shrinks_between_two_calls_is_noticed(axpy: Kernel) -> None:
    x, y = torch.ones(64), torch.zeros(64)
    axpy(x=[x], y=[y])

    def frees_x() -> Iterator[torch.Tensor]:
        x.untyped_storage().resize_(0)
        yield y

    with pytest.raises(tileroll.Error, match="item 0 of 'x' .*freed"):
        axpy(x=[x], y=frees_x())


def test_a_scalar_without_its_memory_is_refused(scale: Kernel) -> None:
    freed = torch.ones(9)[8]
    freed.untyped_storage().resize_(0)
    for bad in (freed, fake()[0]):
        with pytest.raises(tileroll.Error, match="'a' cannot be read"):
            scale(x=torch.ones(1), a=bad)


def test_a_dtensor_is_refused_and_its_local_part_accepted(scale: Kernel) -> None:
    from torch.distributed.tensor import DeviceMesh, DTensor, Shard
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    try:
        x = DTensor.from_local(torch.ones(8)[2:], DeviceMesh("cpu", [0, 1]), [Shard(0)])
        with pytest.raises(tileroll.Error, match=r"DTensor .*to_local\(\)"):
            scale(x=x, a=2)
        assert scale(x=x.to_local(), a=2).y.tolist() == [2] * 6
    finally:
        torch.distributed.destroy_process_group()


def test_subclasses_with_memory_are_accepted(scale: Kernel) -> None:
    class Plain(torch.Tensor):
        pass

    class Intercepting(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
            with torch._C._DisableTorchDispatch():
                return function(*arguments, **options or {})

    for kind in (Plain, Intercepting, torch.nn.Parameter):
        x = torch.Tensor._make_subclass(kind, torch.ones(5)[2:])
        assert scale(x=x, a=2).y.tolist() == scale.plan(x=x, a=2)().y.tolist() == [2] * 3


@pytest.mark.parametrize("planned", [False, True])
def test_a_write_does_not_reach_a_lazy_clone(axpy: Kernel, planned: bool) -> None:
    x, y = [torch.ones(3)], [torch.zeros(3)]
    launch = axpy.plan(x=x, y=y) if planned else lambda: axpy(x=x, y=y)
    clone = y[0]._lazy_clone()
    launch()
    assert y[0].tolist() == [2] * 3 and clone.tolist() == [0] * 3


@pytest.mark.parametrize("transform", [torch.func.vmap, torch.func.grad, torch.func.functionalize])
def test_the_wrappers_of_torch_func_are_refused(scale: Kernel, transform: Callable[..., Any]) -> None:
    with pytest.raises(tileroll.Error, match="wrapped by a transform"):
        transform(lambda x: scale(x=x[1:], a=2).y.sum())(torch.ones(3, 4))


class Calls(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: torch.Tensor) -> Any:
        return self.function(x)


TRACERS = {
    "real": lambda f, x: make_fx(f)(x),
    "fake": lambda f, x: make_fx(f, tracing_mode="fake")(x),
    "symbolic": lambda f, x: make_fx(f, tracing_mode="symbolic")(x),
    "pre_dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "export": lambda f, x: torch.export.export(Calls(f), (x,), strict=False),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_tracers_that_would_leave_the_kernel_out_are_refused(scale: Kernel, tracer: str) -> None:
    plan = scale.plan(x=torch.ones(3), a=2)
    for function in (lambda x: scale(x=x, a=2).y, lambda x: scale.plan(x=x, a=2) and x, lambda x: x + plan().y):
        with pytest.raises(tileroll.Error, match="cannot record"):
            TRACERS[tracer](function, torch.ones(3))


def test_modes_that_do_not_trace(scale: Kernel) -> None:
    x = torch.ones(3)
    with FlopCounterMode(display=False), torch.device("cpu"):
        assert scale(x=x, a=2).y.tolist() == [2] * 3
    with FakeTensorMode(), pytest.raises(tileroll.Error, match="FakeTensorMode"):
        scale(x=x, a=2)


class Old(torch.Tensor):
    """As in PyTorch 2.5, which has neither the exchange API nor versions of DLPack."""

    __dlpack_c_exchange_api__ = None

    def __dlpack__(self, stream: Any = None) -> Any:
        return torch.utils.dlpack.to_dlpack(self)


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"])
def test_8_bit_floats_need_no_support_from_dlpack(monkeypatch: pytest.MonkeyPatch, name: str) -> None:
    def to_dlpack(tensor: torch.Tensor) -> Any:
        if tensor.is_floating_point() and tensor.element_size() == 1:
            raise RuntimeError("float8 types are not supported by dlpack")
        return torch._C._to_dlpack(tensor)

    monkeypatch.setattr(torch.utils.dlpack, "to_dlpack", to_dlpack)
    kernel = tileroll.compile(
        "inputs: {x: 'f8e4m3|f8e5m2|f8e4m3fnuz|f8e5m2fnuz[n]'}\ncompute: y = x.float()\noutputs: [y]"
    )
    x = torch.tensor([9, 1.5, -3]).to(getattr(torch, f"float8_{name}"))[1:]
    assert kernel(x=x.as_subclass(Old)).tolist() == [1.5, -3]
    x = x.as_subclass(Old)
    x.untyped_storage().resize_(2)
    with pytest.raises(tileroll.Error, match="freed or shrunk"):
        kernel(x=x)
