"""Kernels for lists of tensors, generated from a PyTorch function or from a few lines of YAML.

@tileroll.kernel
def rms_norm(x, weight, eps=1e-6):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight
"""

import importlib as _importlib
from types import ModuleType as _ModuleType

from . import _libraries as _libraries
from ._core import EnvironmentError, Error
from ._core import version as _version
from ._decorator import kernel
from ._kernel import Kernel, Plan, compile, load

__all__ = ["EnvironmentError", "Error", "Kernel", "Plan", "compile", "kernel", "load"]
__version__: str = _version


def __getattr__(name: str) -> _ModuleType:
    """`optim` imports PyTorch, so it waits until it is asked for."""
    if name == "optim":
        return _importlib.import_module("tileroll.optim")
    raise AttributeError(f"module 'tileroll' has no attribute {name!r}")
