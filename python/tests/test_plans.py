"""Plans, the plans that calls keep, and life in a training loop."""

import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tileroll
import torch
from tileroll import Kernel
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.data import DataLoader


def test_a_plans_scalars_change_and_last(scale: Kernel) -> None:
    x = torch.ones(2)
    plan = scale.plan(x=x, a=2)
    assert plan().y.tolist() == [2, 2]
    assert plan(a=torch.tensor(3.0)).y.tolist() == [3, 3]
    x += 1
    assert plan().y.tolist() == [6, 6]
    with pytest.raises(tileroll.Error, match="no scalar 'b'"):
        plan(a=7, b=1)
    assert plan().y.tolist() == [6, 6]


def test_a_calls_scalars_do_not_last(axpy: Kernel) -> None:
    x, y = [torch.ones(1)], [torch.zeros(1)]
    axpy(x=x, y=y, a=10)
    assert axpy(x=x, y=y)[0].item() == 12


def test_a_call_plans_only_when_something_changed(axpy: Kernel) -> None:
    def plans_for(x: torch.Tensor, y: torch.Tensor) -> int:
        before, expected = axpy._function.plans_made, y + 2 * x
        axpy(x=[x], y=[y])
        assert torch.equal(y, expected)
        return axpy._function.plans_made - before

    x, y = torch.arange(49.0).reshape(7, 7), torch.zeros(7, 7)
    assert plans_for(x, y) == 1
    assert plans_for(x.detach(), y) == 0
    assert plans_for(x.T, y) == 1
    assert plans_for(x[:3], y[:3]) == 1
    assert plans_for(x + 1, y) == 1
    assert plans_for(x, y) == 0
    with pytest.raises(tileroll.Error, match="i32"):
        axpy(x=[x.view(torch.int32)], y=[y])
    others = [torch.ones(size) for size in range(100)]
    assert all(plans_for(other, torch.zeros_like(other)) for other in others[50:])
    assert plans_for(x, y) == 1


def test_calls_that_allocate_on_the_cpu_keep_few_plans(scale: Kernel) -> None:
    """Each plan that stays can make malloc move the next output to new memory."""
    x = torch.ones(1 << 20)
    addresses = {scale(x=x, a=1).y.data_ptr() for _ in range(100)}
    assert len(addresses) < 20


def test_a_call_keeps_no_tensor_alive(scale: Kernel) -> None:
    for x in (torch.ones(3), np.ones(3, np.float32)):
        x = x + 1
        references = [weakref.ref(x), weakref.ref(scale(x=x, a=1).y)]
        del x
        assert [reference() for reference in references] == [None, None]


def test_a_plan_keeps_its_memory_alive(scale: Kernel) -> None:
    x = torch.ones(3)
    storage = StorageWeakRef(x.untyped_storage())
    plan = scale.plan(x=x, a=2)
    x.data = torch.zeros(3)
    del x
    assert not storage.expired() and plan().y.tolist() == [2, 2, 2]
    del plan
    assert storage.expired()


@pytest.mark.parametrize("planned", [False, True])
def test_autograd_hears_of_writes(axpy: Kernel, planned: bool) -> None:
    x, y = torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.ones(2))
    plan = axpy.plan(x=[x], y=[y])
    read, written = x.square().sum(), y.square().sum()
    plan() if planned else axpy(x=[x], y=[y])
    read.backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        written.backward()


def test_inference_mode(axpy: Kernel) -> None:
    with torch.inference_mode():
        assert axpy(x=[torch.ones(1)], y=[torch.ones(1)])[0].item() == 3
        plan = axpy.plan(x=[torch.ones(1)], y=[torch.ones(1)])
    assert plan()[0].item() == 3


def test_100000_tensors_are_one_launch(axpy: Kernel) -> None:
    x = np.arange(300_000, dtype=np.float32).reshape(-1, 3)
    y = np.zeros_like(x)
    plan = axpy.plan(x=list(x), y=list(y))
    plan()
    assert plan.launches == 1 and np.array_equal(y, 2 * x)


def test_threads_share_a_kernel(scale: Kernel) -> None:
    x = torch.ones(1000)

    def work(a: int) -> bool:
        return all(scale(x=x, a=a).y.eq(a).all() for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))


def test_a_launch_releases_the_gil(scale: Kernel) -> None:
    plan = scale.plan(x=np.ones(1 << 20, np.float32), a=1)
    go, ran = threading.Event(), threading.Event()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=lambda: go.wait() and ran.set()).start()
        go.set()
        deadline = time.monotonic() + 10
        while not ran.is_set() and time.monotonic() < deadline:
            plan()
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_forked_data_loader_workers(scale: Kernel) -> None:
    def collate(batch: list[int]) -> float:
        # Large enough for threads, and NumPy does not limit them as PyTorch does in a worker.
        return float(scale(x=np.ones(1 << 20, np.float32), a=batch[0]).y.mean())

    assert collate([7]) == 7
    loader = DataLoader(range(4), num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=60)
    assert list(loader) == [0, 1, 2, 3]
