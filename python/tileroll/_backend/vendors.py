"""When a vendor's library is faster than a generated kernel. docs/compile.md gives the reason for each rule."""

import math
from functools import cache
from pathlib import Path

import torch

from .graph import Op, Symbols


@cache
def _is_intel() -> bool:
    return "GenuineIntel" in Path("/proc/cpuinfo").read_text()


def _product_is_generated(op: Op, symbols: Symbols) -> bool:
    *batch, rows, columns = map(symbols.typical, op.tensor.shape)
    depth = symbols.typical(op.arguments["mat2"].tensor.shape[-2])
    is_small = rows * columns * depth <= 64**3
    if op.tensor.device.type != "cpu":
        return not op.tensor.dtype.is_floating_point or (is_small and math.prod(batch) == 1)
    # With few rows it is bound by memory. Otherwise MKL and oneDNN are ahead only on their maker's processors.
    return is_small or min(rows, columns) <= 16 or not op.tensor.dtype.is_floating_point or not _is_intel()


def convolution_is_generated(input: torch.Size, weight: torch.Size) -> bool:
    return weight[1] == 1 and input[1] > 1 or math.prod(input) * weight[0] <= 1 << 14


def why_vendor_is_faster(op: Op, symbols: Symbols) -> str:
    """Empty if it is not."""
    if op.layout and op.name in ("mm", "bmm", "addmm") and not _product_is_generated(op, symbols):
        return "the vendor's product is faster at this size"
    if op.name == "_grouped_mm" and op.tensor.device.type != "cpu":
        return "the vendor's grouped product is faster"
    if op.name == "convolution":
        shapes = (torch.Size(map(symbols.typical, op.arguments[name].tensor.shape)) for name in ("input", "weight"))
        return "" if convolution_is_generated(*shapes) else "the vendor's convolution is faster at this size"
    if op.name == "convolution_backward":
        return "the vendor's convolution is faster"
    if op.name.startswith("_scaled_dot_product") and not op.name.endswith("for_cpu"):
        return "the vendor's attention is faster"
    return ""
