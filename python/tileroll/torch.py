"""Registers the back end "tileroll" for `torch.compile`, and the operators that exported programs use."""

from collections.abc import Callable
from typing import Any

from torch._dynamo.backends import registry

from . import _backend
from . import _operators as _operators
from ._backend.report import Report

__all__ = ["Report", "explain"]


def explain(model: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Report:
    """Compiles the model and calls it once. The report lists what fused, and what fell back to PyTorch and why."""
    return _backend.explain(model, arguments, keywords)


# The package's entry point may have done so.
if "tileroll" not in registry._COMPILER_FNS:
    registry.register_backend(_backend.tileroll)
