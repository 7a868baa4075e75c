"""Puts the CPU's peers in their best form, says what that is, and refuses to race one that is crippled."""

import ctypes
import os
import sys
from pathlib import Path

import libraries
import torch
from settings import Settings


class Crippled(Exception):
    pass


def processor_field(name: str) -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return next((value.strip() for key, _, value in lines if key.strip() == name), "")


def _widest_vectors() -> str:
    """As every peer spells it; empty on a processor with neither."""
    flags = set(processor_field("flags").split())
    return "avx512" if {"avx512bw", "avx512dq", "avx512vl"} <= flags else "avx2" if "avx2" in flags else ""


def _vectors_of_torch_compile() -> str:
    # conda-forge's PyTorch does not link its generated code to SLEEF. Its probe for vector instructions then fails, and
    # it silently generates scalar code. The probe runs in a child process.
    if (sleef := Path(sys.prefix, "lib/libsleef.so")).exists():
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        os.environ["LD_PRELOAD"] = " ".join(filter(None, [str(sleef), os.environ.get("LD_PRELOAD")]))
    # Not the usual cache, which may hold such scalar code.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(libraries.cache_folder() / "inductor")
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not (vectors := pick_vec_isa()):
        raise Crippled("torch.compile would generate scalar code; --no-compile leaves it out")
    return str(vectors)


def _blas_of_pytorch() -> str:
    lines = [line.strip(" -") for line in torch.__config__.show().splitlines()]
    name = "".join(lines).partition("BLAS_INFO=")[2].partition(",")[0] or "unknown"
    return next((line for line in lines if name == "mkl" and "Math Kernel Library Version" in line), name)


def prepare(settings: Settings) -> dict[str, str]:
    """Each peer's instruction set and BLAS. Raises Crippled if one would leave the processor's vectors unused."""
    vectors = {"PyTorch's vectors": torch.backends.cpu.get_cpu_capability().lower()}
    if settings.use_compile:
        vectors["torch.compile's vectors"] = _vectors_of_torch_compile()
    absent = {}
    for name, ask in (("oneDNN", libraries.describe_onednn), ("OpenBLAS", libraries.describe_openblas)):
        try:
            vectors[name] = ask()
        except (OSError, libraries.BuildError):
            absent[name] = "not installed"

    widest = _widest_vectors()
    for name, used in vectors.items():
        if widest not in used and "avx10" not in used:
            raise Crippled(f"{name}: {used}, but the processor has {widest}")
    # MKL takes its best paths only on Intel's processors.
    if absent and processor_field("vendor_id") == "AuthenticAMD":
        absent["warning"] = "on this processor the missing library may multiply faster than these peers"
    return vectors | {"PyTorch's BLAS": _blas_of_pytorch()} | absent
