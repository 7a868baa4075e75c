"""What DLPack does not say about a tensor library: how it allocates, and its streams, threads and autograd.

`_core` calls these. The host is None where a GPU is asked for. No library is imported before its tensors come.
"""

import importlib
import math
import numbers
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from ._core import Error, device_number

Shape = tuple[int, ...]
# A shape, strides in elements that leave no gaps, and the type's name in descriptions.
Wanted = tuple[Shape, Shape, str]
# "cuda", which is also ROCm, or "xpu", with the number that DLPack gives it.
Gpu = tuple[str, int]
Allocator = Callable[[], list[Any]]
_Function = TypeVar("_Function", bound=Callable[..., Any])

TYPE_NAMES = {
    "bool": "bool",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
}
_NOT_IN_NUMPY = {name for name in TYPE_NAMES.values() if name.startswith(("bfloat", "float8"))}


class Library:
    """Any library that has DLPack. Its outputs come from its array API namespace, if it has one."""

    def __init__(self, module: Any) -> None:
        self._module = module

    def export(self, tensor: Any) -> tuple[Any, str]:
        """A capsule of a tensor that refused `__dlpack__(max_version=...)`, and its type if that differs."""
        return tensor.__dlpack__(), ""

    def allocator(self, wanted: list[Wanted], gpu: Gpu | None) -> Allocator:
        """A function that returns new tensors. They may have other strides, but the same ones every time."""
        module = self._module
        if module is None:
            raise Error("the inputs' library has no array API to allocate outputs with: give them in `out`")
        if lacking := [name for _, _, name in wanted if not hasattr(module, TYPE_NAMES[name])]:
            raise Error(f"the inputs' library has no type {lacking[0]}: give that output in `out`")
        return lambda: [module.empty(shape, dtype=getattr(module, TYPE_NAMES[name])) for shape, _, name in wanted]

    def threads(self) -> int:
        """0 is OpenMP's count."""
        return 0

    def stream(self, gpu: Gpu) -> int:
        """0 is the default stream, for which `__dlpack__` has made the tensors ready."""
        return 0

    def scratch(self, size: int, gpu: Gpu) -> Any:
        """A tensor of that many bytes, or None to leave it to the driver."""
        return None

    def is_capturing(self, gpu: Gpu) -> bool:
        """Whether the current stream's work is going into a graph."""
        return False

    def aliases(self, tensors: list[Any]) -> list[Any]:
        """Tensors that keep the present memory of these, whatever is later assigned to them."""
        return list(tensors)

    def tracked(self, results: list[Any]) -> list[Any]:
        """The tensors, among results that may be lists, whose writes autograd must hear of."""
        return []


class NumPy(Library):
    """NumPy, with `ml_dtypes` for the types that it lacks."""

    def export(self, tensor: Any) -> tuple[Any, str]:
        if tensor.dtype.name not in _NOT_IN_NUMPY:
            return super().export(tensor)
        bits = tensor.view(f"u{tensor.itemsize}")
        options = {} if bits.flags.writeable else {"max_version": (1, 0)}
        return bits.__dlpack__(**options), tensor.dtype.name

    def allocator(self, wanted: list[Wanted], gpu: Gpu | None) -> Allocator:
        makers = [self._maker(*each) for each in wanted]
        return lambda: [make() for make in makers]

    def _maker(self, shape: Shape, strides: Shape, name: str) -> Callable[[], Any]:
        numpy, dtype = self._module, self._dtype(TYPE_NAMES[name])
        byte_strides = [stride * dtype.itemsize for stride in strides]
        size = math.prod(shape) * dtype.itemsize
        if size == 0:
            return lambda: numpy.empty(shape, dtype)
        if size < _WORTH_ALIGNING:
            return lambda: numpy.ndarray(shape, dtype, strides=byte_strides)

        # NumPy aligns to 16 bytes, and streaming stores want whole cache lines.
        def aligned() -> Any:
            memory = numpy.empty(size + _CACHE_LINE, numpy.uint8)
            return numpy.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE, byte_strides)

        return aligned

    def _dtype(self, name: str) -> Any:
        if name in _NOT_IN_NUMPY:
            try:
                importlib.import_module("ml_dtypes")
            except ImportError:
                raise Error(f"NumPy has no {name}: install ml_dtypes") from None
        return self._module.dtype(name)


_CACHE_LINE = 64
_WORTH_ALIGNING = 1 << 18


class Torch(Library):
    """PyTorch."""

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.c_library: str = module._C.__file__

    def intercepts_operators(self, kind: Any) -> bool:
        return kind.__torch_dispatch__ is not self._module.Tensor.__torch_dispatch__

    def check_memory(self, tensor: Any) -> None:
        """Raises BufferError unless the tensor's elements lie in its storage, as its strides say."""
        torch = self._module
        if tensor.is_nested or tensor.layout != torch.strided:
            kind = "nested" if tensor.is_nested else str(tensor.layout).removeprefix("torch.")
            raise BufferError(f"its layout is {kind}, and only strided tensors are accepted")
        if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(tensor):
            raise BufferError("it is wrapped by a transform such as vmap, grad or functionalize")
        storage = tensor.untyped_storage()
        if storage.device.type == "meta":
            raise BufferError(f"it is a {'meta tensor' if tensor.is_meta else type(tensor).__name__}, with no memory")
        if tensor.numel() == 0:
            return
        last = tensor.storage_offset() + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
        if (needed := (last + 1) * tensor.element_size()) > storage.nbytes():
            raise BufferError(f"its storage was freed or shrunk: it has {storage.nbytes()} of {needed} bytes")
        with suppress(RuntimeError):
            if storage.data_ptr():
                return
        advice = ": pass its to_local()" if hasattr(tensor, "to_local") else ""
        raise BufferError(f"it is a {type(tensor).__name__} with no memory of its own{advice}")

    def export(self, tensor: Any) -> tuple[Any, str]:
        # The DLPack of PyTorch 2.7 and earlier lacks the 8-bit floats.
        name = str(tensor.dtype).removeprefix("torch.")
        if name.startswith("float8") and name in TYPE_NAMES.values():
            return self._module.utils.dlpack.to_dlpack(tensor.detach().view(self._module.uint8)), name
        return self._module.utils.dlpack.to_dlpack(tensor.detach()), ""

    def allocator(self, wanted: list[Wanted], gpu: Gpu | None) -> Allocator:
        torch = self._module
        device = torch.device("cpu") if gpu is None else _torch_device(torch, gpu)
        typed = [(shape, strides, getattr(torch, TYPE_NAMES[name])) for shape, strides, name in wanted]
        empty = torch.empty_strided
        return lambda: [empty(shape, strides, dtype=dtype, device=device) for shape, strides, dtype in typed]

    def threads(self) -> int:
        count: int = self._module.get_num_threads()
        return count

    def stream(self, gpu: Gpu) -> int:
        # The public current_stream() takes longer than a launch.
        current = getattr(self._module._C, f"_{gpu[0]}_getCurrentRawStream")
        handle: int = current(_torch_device(self._module, gpu).index)
        return handle

    def scratch(self, size: int, gpu: Gpu) -> Any:
        return self._module.empty(size, dtype=self._module.uint8, device=_torch_device(self._module, gpu))

    def aliases(self, tensors: list[Any]) -> list[Any]:
        return [each.data if isinstance(each, self._module.Tensor) else each for each in tensors]

    def tracked(self, results: list[Any]) -> list[Any]:
        lists = (result if isinstance(result, list) else [result] for result in results)
        ours = (each for tensors in lists for each in tensors if isinstance(each, self._module.Tensor))
        return [each for each in ours if not each.is_inference()]

    def mark_written(self, tensors: list[Any]) -> None:
        """Without this, a backward pass that saved one of them would silently use the new values."""
        self._module.autograd.graph.increment_version(tensors)

    def is_capturing(self, gpu: Gpu) -> bool:
        return bool(getattr(getattr(self._module, gpu[0]), "is_current_stream_capturing", bool)())

    def finish(self, gpu: Gpu) -> None:
        """Waits for the current stream."""
        if not self.is_capturing(gpu):
            getattr(self._module, gpu[0]).current_stream(_torch_device(self._module, gpu)).synchronize()

    def share_with_stream(self, scratch: Any) -> None:
        """Keeps the allocator from reusing freed memory before the current stream is done with it."""
        scratch.record_stream(getattr(self._module, scratch.device.type).current_stream(scratch.device))


def gpu_of(torch: Any, device: Any) -> Gpu:
    """DLPack counts all of SYCL's devices, and PyTorch only the GPUs that it uses."""
    return device.type, device_number(torch.empty(1, device=device)) if device.type == "xpu" else device.index


@cache
def _torch_device(torch: Any, gpu: Gpu) -> Any:
    if gpu[0] == "cuda":
        return torch.device(*gpu)
    devices = (torch.device("xpu", index) for index in range(torch.xpu.device_count()))
    return next(device for device in devices if gpu_of(torch, device) == gpu)


@cache
def _library(kind: type[Library], module: Any) -> Library:
    return kind(module)


def library_of(tensor: Any) -> Library:
    for kind, name, base in ((Torch, "torch", "Tensor"), (NumPy, "numpy", "ndarray")):
        if (module := sys.modules.get(name)) and isinstance(tensor, getattr(module, base)):
            return _library(kind, module)
    return Library(tensor.__array_namespace__() if hasattr(tensor, "__array_namespace__") else None)


def default_library() -> Library:
    """For a call that has no tensors."""
    if torch := sys.modules.get("torch"):
        return _library(Torch, torch)
    return _library(NumPy, importlib.import_module("numpy"))


def eagerly(function: _Function) -> _Function:
    """`function`, kept from PyTorch's tracers, which cannot see what a kernel does."""
    torch = sys.modules.get("torch")
    if torch is None:
        return function
    if torch._C._is_tracing():
        raise Error("torch.jit.trace cannot record a kernel: call it outside the traced function")
    # Importing it takes a second, and nothing is being compiled until that has happened.
    if "torch._dynamo" not in sys.modules:
        return function
    if function not in _uncompiled:
        _uncompiled[function] = torch.compiler.disable(function)
    hidden: _Function = _uncompiled[function]
    return hidden


_uncompiled: dict[Any, Any] = {}


def refuse_tracing() -> None:
    """The tracers that work by dispatch modes would leave the kernel out of their graph."""
    torch = sys.modules.get("torch")
    if torch is None or not (torch._C._len_torch_dispatch_stack() or torch._C._is_torch_function_mode_enabled()):
        return
    keys = torch._C._TorchDispatchModeKey
    if torch._C._get_dispatch_mode(keys.PROXY) or torch._ops._get_dispatch_mode_pre_dispatch(keys.PROXY):
        raise Error("make_fx and torch.export cannot record a kernel: call it outside the traced function")
    if torch._C._get_dispatch_mode(keys.FAKE):
        raise Error("a kernel cannot run under FakeTensorMode, whose tensors have no memory")


def make_ready(tensor: Any, stream: int) -> None:
    """Has another library order its pending work on a GPU tensor before whatever is next put on `stream`."""
    # DLPack has no way to name a SYCL queue, so the host waits for the tensor's own.
    if queue := getattr(tensor, "sycl_queue", None):
        queue.wait()
        return
    try:
        tensor.__dlpack__(stream=stream or None, max_version=(1, 3))
    except TypeError:
        tensor.__dlpack__(stream=stream or None)


def number_of(name: str, value: Any) -> bool | int | float:
    """A scalar that is not one of Python's own."""
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    values = numbers_of(name, value) if hasattr(value, "tolist") else []
    if len(values) != 1 or not isinstance(values[0], int | float):
        kind = f"{len(values)} values" if len(values) > 1 else type(value).__name__
        raise Error(f"'{name}' must be a number or a CPU tensor of one value, not {kind}")
    return values[0]


def numbers_of(name: str, tensor: Any) -> list[Any]:
    """The values of a tensor on the host."""
    if str(getattr(tensor, "device", "cpu")) != "cpu":
        raise Error(
            f"'{name}' is passed by value, but was given a tensor on {tensor.device}: "
            "move it to the CPU, or declare it as a tensor, such as f32[]"
        )
    if isinstance(library := library_of(tensor), Torch):
        try:
            library.check_memory(tensor)
        except BufferError as error:
            raise Error(f"'{name}' cannot be read: {error}") from None
    return list(tensor.reshape(-1).tolist())


def is_traced(torch: Any) -> bool:
    """Whether something is recording PyTorch's operators, or standing in for them."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._is_tracing()
    )
