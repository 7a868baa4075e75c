"""Plans whose tensors change after planning."""

from collections.abc import Callable

import numpy as np
import pytest
import tileroll
import torch
from tileroll import Kernel

SIZE = 1 << 16


def free_and_regrow(x: torch.Tensor) -> None:
    """As FSDP does. Another tensor takes the memory meanwhile."""
    values, storage = x.clone(), x.untyped_storage()
    size = storage.nbytes()
    storage.resize_(0)
    other = torch.full_like(values, 7)
    storage.resize_(size)
    x.copy_(values)
    del other


def assign_data(x: torch.Tensor) -> None:
    x.data = x.clone()


MOVES = {
    "share_memory_": torch.Tensor.share_memory_,
    "free and regrow": free_and_regrow,
    "grow the storage": lambda x: x.untyped_storage().resize_(8 * SIZE),
    "resize_ and back": lambda x: x.resize_(2 * SIZE).resize_(SIZE),
    "set_": lambda x: x.set_(x.clone()),
    "set_ with strides": lambda x: x.set_(x.repeat_interleave(2)[::2]),
    "data": assign_data,
    "swap_tensors": lambda x: torch.utils.swap_tensors(x, x.clone()),
}


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_a_plan_follows_its_tensors(axpy: Kernel, move: Callable[[torch.Tensor], None]) -> None:
    x, y = [torch.ones(3), torch.ones(SIZE)], [torch.zeros(3), torch.zeros(SIZE)]
    plan = axpy.plan(x=iter(x), y=y)
    plan(a=10)
    move(y[1])
    assert plan()[1] is y[1] and y[1].eq(20).all()
    move(x[1])
    x[1].fill_(2)
    plan(a=1)
    assert y[0].eq(21).all() and y[1].eq(22).all()


def test_a_plan_follows_its_own_outputs_and_keeps_its_scalars() -> None:
    kernel = tileroll.compile("inputs: {x: 'list f32[n]', k: list int}\ncompute: y = x * k\noutputs: [y]")
    factors = [2, 3]
    plan = kernel.plan(x=[torch.ones(2), torch.ones(1)], k=factors)
    y = plan()
    factors[1] = 9
    y[1].share_memory_().zero_()
    assert plan() is y and [each.tolist() for each in y] == [[2, 2], [3]]


def test_a_plan_waits_for_freed_storage_to_come_back(axpy: Kernel) -> None:
    x, y = torch.ones(SIZE), torch.zeros(SIZE)
    plan = axpy.plan(x=[x[1:]], y=[y[1:]])
    for size in (0, 2 * SIZE):
        x.untyped_storage().resize_(size)
        with pytest.raises(tileroll.Error, match="have changed since .*item 0 of 'x' .*freed or shrunk"):
            plan(a=5)
    assert not y.any()
    x.untyped_storage().resize_(4 * SIZE)
    x.fill_(3)
    assert plan()[0].eq(6).all()


def assign_integers(x: torch.Tensor) -> None:
    x.data = x.view(torch.int32)


@pytest.mark.parametrize(
    "change", [lambda y: y.resize_(2, 2), lambda y: y.resize_(99), torch.Tensor.t_, assign_integers]
)
def test_a_plan_refuses_tensors_that_no_longer_fit(axpy: Kernel, change: Callable[[torch.Tensor], None]) -> None:
    y = torch.zeros(2, 3)
    plan = axpy.plan(x=[torch.ones(2, 3)], y=[y])
    change(y)
    with pytest.raises(tileroll.Error, match="have changed since .*'y' has"):
        plan()
    assert not y.flatten()[:4].any()


def test_a_plan_follows_a_resized_array(axpy: Kernel) -> None:
    x, y = np.ones(3, np.float32), np.zeros(3, np.float32)
    plan = axpy.plan(x=[x], y=[y])
    y.resize(SIZE, refcheck=False)
    with pytest.raises(tileroll.Error, match="have changed"):
        plan()
    x.resize(SIZE, refcheck=False)
    assert plan()[0].sum() == 6
