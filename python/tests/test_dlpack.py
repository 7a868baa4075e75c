"""DLPack's rules for streams and read-only tensors, with a library that is neither PyTorch nor NumPy."""

import ctypes
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tileroll
from tileroll import _libraries

INCREMENT = "inputs:\n  x: f32[N]\ncompute: |\n  x += 1\noutputs: [x]"
CUDA = 2
# Where things are in a DLManagedTensorVersioned.
TENSOR_OFFSET, TENSOR_BYTES, DEVICE_TYPE_OFFSET = 32, 48, 40

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def borrow(tensor: "Foreign", result: int) -> int:
    ctypes.memmove(result, tensor.address + TENSOR_OFFSET, TENSOR_BYTES)
    return 0


BORROW = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(borrow)
EXCHANGE_NAME = b"dlpack_exchange_api"
EXCHANGE = (ctypes.c_void_p * 7)(1 | 3 << 32, 0, 0, 0, 0, ctypes.cast(BORROW, ctypes.c_void_p), 0)


class Foreign:
    """Offers both ways to read it, and notes the streams for which it is made ready."""

    __dlpack_c_exchange_api__ = new_capsule(EXCHANGE, EXCHANGE_NAME, None)

    def __init__(self, array: Any, device_type: int = 1) -> None:
        self.capsule = array.__dlpack__(max_version=(1, 0))
        self.address = capsule_pointer(self.capsule, b"dltensor_versioned")
        self.streams: list[int | None] = []
        ctypes.c_int32.from_address(self.address + DEVICE_TYPE_OFFSET).value = device_type

    def __dlpack__(self, stream: int | None = None, max_version: Any = None) -> Any:
        self.streams.append(stream)
        return self.capsule


def test_a_read_only_tensor_is_not_written() -> None:
    kernel, x = tileroll.compile(INCREMENT), np.zeros(3, np.float32)
    kernel(x=Foreign(x))
    x.flags.writeable = False
    with pytest.raises(tileroll.Error, match="read-only"):
        kernel(x=Foreign(x))
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize(("stream", "asked"), [(0, [None]), (4096, [None, 4096])])
def test_a_gpu_tensor_is_made_ready_for_the_stream_of_the_launch(
    monkeypatch: pytest.MonkeyPatch, stream: int, asked: list[int | None], planned: bool
) -> None:
    # As when other tensors are PyTorch's. With no driver, nothing is launched on the pretended memory.
    monkeypatch.setattr(_libraries.Library, "stream", lambda self, gpu: stream)
    monkeypatch.setenv("TILEROLL_CUDA", "/absent/libcuda.so")
    kernel, x = tileroll.compile(INCREMENT), Foreign(np.zeros(3, np.float32), CUDA)
    with pytest.raises(tileroll.EnvironmentError, match="TILEROLL_CUDA"):
        kernel.plan(x=x) if planned else kernel(x=x)
    assert x.streams == asked


STAND_IN = Path(tileroll.__file__).parents[2] / "test/libgpu_stand_in.so"


@pytest.mark.skipif(not STAND_IN.exists(), reason="the C++ tests' stand-in for a GPU has not been built")
@pytest.mark.parametrize("planned", [False, True])
def test_a_launch_is_ordered_both_ways_with_another_librarys_streams(
    monkeypatch: pytest.MonkeyPatch, planned: bool
) -> None:
    monkeypatch.setenv("TILEROLL_CUDA", str(STAND_IN))
    call_numbered = ctypes.CDLL(str(STAND_IN)).standInCall
    call_numbered.argtypes, call_numbered.restype = [ctypes.c_size_t], ctypes.c_char_p
    kernel, x = tileroll.compile(INCREMENT), Foreign(np.zeros(3, np.float32), CUDA)
    try:
        plan = kernel.plan(x=x)
    except tileroll.EnvironmentError as error:
        pytest.skip(str(error))
    x.streams.clear()
    plan() if planned else kernel(x=x)
    assert x.streams == [None]
    assert list(takewhile(bool, map(call_numbered, count())))[-2:] == [b"launch@0", b"waitForStream@0"]
