"""OpenBLAS, and the C++ in native/, which is compiled when first needed and kept in the user's cache."""

import ctypes
import hashlib
import os
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from torch import Tensor

HERE = Path(__file__).resolve().parent
BuildError = subprocess.CalledProcessError


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tileroll-benchmarks"


def _build(sources: Sequence[Path], *flags: str) -> ctypes.CDLL:
    key = hashlib.sha256(b"".join(source.read_bytes() for source in sources) + " ".join(flags).encode()).hexdigest()
    folder = cache_folder()
    library = folder / f"{sources[0].stem}-{key[:16]}.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = library.with_suffix(f".{os.getpid()}")
        compiler = os.environ.get("CXX", "c++")
        subprocess.run([compiler, "-O2", "-shared", "-fPIC", sources[0], "-o", partial, *flags], check=True)
        partial.replace(library)
    return ctypes.CDLL(str(library))


@cache
def limits() -> ctypes.CDLL:
    sources = [HERE / "native/limits.cc", HERE.parent / "client/limits.inc"]
    return _build(sources, "-march=native", "-ffp-contract=fast", "-fopenmp")


@cache
def _onednn() -> ctypes.CDLL:
    prefix = Path(sys.prefix)
    paths = [f"-isystem{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    library = _build([HERE / "native/onednn.cc"], *paths, "-ldnnl")
    library.describe.restype = ctypes.c_char_p
    library.make_batch.restype = ctypes.c_void_p
    library.add_reorder.restype = library.add_product.restype = ctypes.c_bool
    return library


def describe_onednn() -> str:
    return str(_onednn().describe().decode().replace("cpu_isa_", ""))


@cache
def _openblas() -> ctypes.CDLL:
    library = ctypes.CDLL(os.environ.get("OPENBLAS_LIBRARY", "libopenblas.so.0"))
    library.openblas_get_config.restype = library.openblas_get_corename.restype = ctypes.c_char_p
    return library


# OpenBLAS names its kernels after processors.
_OPENBLAS_VECTORS = {"haswell": "avx2", "zen": "avx2"} | dict.fromkeys(
    ("skylakex", "cooperlake", "sapphirerapids"), "avx512"
)


def describe_openblas() -> str:
    library = _openblas()
    version, core = library.openblas_get_config().decode().split()[1], library.openblas_get_corename().decode()
    threads = ("no threads", "its own threads", "OpenMP")[library.openblas_get_parallel()]
    return f"{version}, {core} kernels, {_OPENBLAS_VECTORS.get(core.lower(), 'neither AVX2 nor AVX-512')}, {threads}"


def openblas_products(groups: Sequence[tuple[Tensor, ...]], threads: int) -> Callable[[], object]:
    """c = a @ b for each (a, b, c), all f32 and row-major."""
    library = _openblas()
    library.openblas_set_num_threads(threads)
    row_major, as_it_is, one, zero = 101, 111, ctypes.c_float(1), ctypes.c_float(0)
    calls = []
    for a, b, c in groups:
        (m, k), n = a.shape, b.size(1)
        calls.append((row_major, as_it_is, as_it_is, m, n, k, one, address(a), k, address(b), n, zero, address(c), n))
    return lambda: [library.cblas_sgemm(*arguments) for arguments in calls]


def address(tensor: Tensor | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


def _array(numbers: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(numbers))(*numbers)


class OneDnn:
    """Reused primitives, a call of oneDNN for each."""

    def __init__(self) -> None:
        self._library = _onednn()
        self._batch = ctypes.c_void_p(self._library.make_batch())
        self._tensors: list[Tensor | None] = []
        weakref.finalize(self, self._library.free_batch, self._batch)

    def add_reorder(self, source: Tensor, to: Tensor, tag: str | None = None, scale: Tensor | None = None) -> None:
        """`to` is in the format `tag`, or else has the shape of `source`."""
        self._tensors += [source, to, scale]
        shape = (source.dim(), _array(source.shape), _array(source.stride()), _array(to.stride()))
        memory = (address(source), address(to), address(scale))
        if not self._library.add_reorder(self._batch, *shape, tag and tag.encode(), *memory):
            raise RuntimeError("oneDNN has no such reorder")

    def add_product(self, a: Tensor, b: Tensor, c: Tensor) -> None:
        self._tensors += [a, b, c]
        sizes = map(ctypes.c_int64, (*c.shape, a.size(1)))
        if not self._library.add_product(self._batch, *sizes, address(a), address(b), address(c)):
            raise RuntimeError("oneDNN has no such product")

    def __call__(self) -> None:
        self._library.run_batch(self._batch)
