"""Plain operations on two million elements, with each symbolic axis in turn made short, beside eager PyTorch."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import tileroll
import torch
from harness import Contest, Workloads, bytes_of, compare
from results import MIXED, Result
from settings import Settings
from torch import Tensor

SIZES = (1, 2, 3, 7, 20, 129)
_TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "u8": torch.uint8}
# How the first input lies in memory: a view of a tensor that `make` gives for any shape.
_VIEWS: dict[str, Callable[[Callable[..., Tensor], list[int]], Tensor]] = {
    "": lambda make, shape: make(*shape),
    "transposed": lambda make, shape: make(*shape[:-2], shape[-1], shape[-2]).mT,
    "sliced": lambda make, shape: make(*shape[:-1], shape[-1] + 5)[..., 2:-3],
    "stepped": lambda make, shape: make(*shape[:-1], 2 * shape[-1])[..., ::2],
}


@dataclass(frozen=True)
class Formula:
    name: str
    # Each letter in brackets is an axis: "x[MN] b[N]".
    inputs: str
    # Both tileroll and PyTorch read it.
    text: str
    type: str = "f32"
    view: str = ""

    def shapes(self) -> dict[str, str]:
        return dict(re.findall(r"(\w+)\[(\w+)]", self.inputs))

    def axes(self) -> list[str]:
        return list(dict.fromkeys("".join(self.shapes().values())))


FORMULAS = [
    Formula("transpose", "x[MN]", "x.T"),
    Formula("batched_transpose", "x[BMN]", "x.mT"),
    Formula("swap_outer", "x[ABC]", "x.permute(1, 0, 2)"),
    Formula("reverse_axes", "x[ABC]", "x.permute(2, 1, 0)"),
    Formula("to_channels_last", "x[NCHW]", "x.permute(0, 2, 3, 1)"),
    Formula("from_channels_last", "x[NHWC]", "x.permute(0, 3, 1, 2)"),
    Formula("add_bias", "x[MN] b[N]", "x + b"),
    Formula("scale_rows", "x[MN] s[M]", "x * s[:, None]"),
    Formula("add_channels", "x[NCL] b[C]", "x + b[:, None]"),
    Formula("outer", "a[M] b[N]", "a[:, None] * b"),
    Formula("sum_rows", "x[MN]", "x.sum(1)"),
    Formula("sum_columns", "x[MN]", "x.sum(0)"),
    Formula("sum_middle", "x[ABC]", "x.sum(1)"),
    Formula("sum_channels", "x[NCL]", "x.sum((0, 2))"),
    Formula("softmax_rows", "x[MN]", "torch.softmax(x, 1)"),
    Formula("softmax_columns", "x[MN]", "torch.softmax(x, 0)"),
    Formula("softmax_middle", "x[ABC]", "torch.softmax(x, 1)"),
    Formula("cat_rows", "x[MN] z[MN]", "torch.cat([x, z], 0)"),
    Formula("cat_columns", "x[MN] z[MN]", "torch.cat([x, z], 1)"),
    Formula("stack_last", "x[MN] z[MN]", "torch.stack([x, z], 2)"),
    Formula("batched_transpose_u8", "x[BMN]", "x.mT", "u8"),
    Formula("batched_transpose_bf16", "x[BMN]", "x.mT", "bf16"),
    Formula("add_bias_bf16", "x[MN] b[N]", "x + b", "bf16"),
    Formula("sum_rows_bf16", "x[MN]", "x.sum(1)", "bf16"),
    Formula("softmax_rows_bf16", "x[MN]", "torch.softmax(x, 1)", "bf16"),
    Formula("add_bias_transposed", "x[MN] b[N]", "x + b", view="transposed"),
    Formula("add_bias_sliced", "x[MN] b[N]", "x + b", view="sliced"),
    Formula("add_bias_stepped", "x[MN] b[N]", "x + b", view="stepped"),
    Formula("sum_rows_transposed", "x[MN]", "x.sum(1)", view="transposed"),
    Formula("sum_rows_sliced", "x[MN]", "x.sum(1)", view="sliced"),
    Formula("product", "x[MK] w[KN]", "x @ w"),
]


@cache
def _kernel(formula: Formula, is_list: bool) -> Any:
    prefix = "list " * is_list + formula.type
    inputs = {name: f"{prefix}[{', '.join(axes)}]" for name, axes in formula.shapes().items()}
    return tileroll.compile(f"inputs: {inputs}\ncompute: |\n  y = {formula.text}\noutputs: [y]\n")


def _inputs(settings: Settings, formula: Formula, short: str, size: int, elements: int) -> dict[str, Tensor]:
    others = max(round((elements / size) ** (1 / (len(formula.axes()) - 1))), 1)

    def make(*shape: int) -> Tensor:
        values = settings.random(*shape)
        return (values.abs() * 100 if formula.type == "u8" else values).to(_TYPES[formula.type])

    return {
        name: _VIEWS[formula.view if name == "x" else ""](make, [size if axis == short else others for axis in axes])
        for name, axes in formula.shapes().items()
    }


def _cell(name: str, settings: Settings, formula: Formula, short: str, sizes: tuple[int, ...]) -> Result:
    elements = settings.size(1 << 21, 1 << 25, 1 << 10) // len(sizes)
    items = [_inputs(settings, formula, short, size, elements) for size in sizes]
    is_list = len(items) > 1
    arguments = {key: [item[key] for item in items] for key in items[0]} if is_list else items[0]
    ours = partial(_kernel(formula, is_list), **arguments)
    function = eval(f"lambda {', '.join(items[0])}: {formula.text}")

    def eager(item: dict[str, Tensor]) -> Tensor:
        result: Tensor = function(**item)
        # `contiguous` would move nothing where an axis of 1 makes the view row-major. That is a plain copy.
        is_row_major_view = result._is_view() and result.is_contiguous()
        return result.view(-1).clone().view(result.shape) if is_row_major_view else result.contiguous()

    expected = ours()
    contest = Contest(name, settings, ours, bytes_of(list(arguments.values()), expected))
    # PyTorch's own f32 sums of a million terms are no closer than this.
    tolerance = 2e-2 if formula.type == "bf16" else 2e-3
    contest.add(
        "eager", lambda: lambda: [eager(item) for item in items], lambda work: compare(expected, work(), tolerance)
    )
    return contest.run(settings.seconds / 10, sample=2e-3)


def workloads(settings: Settings) -> Workloads:
    columns = {str(size): (size,) for size in SIZES} | {MIXED: SIZES}
    for formula in FORMULAS[:: 10 if settings.tiny else 1]:
        for short in formula.axes():
            for column, sizes in list(columns.items())[:: 3 if settings.quick or settings.tiny else 1]:
                name = f"sweep/{formula.name}/{short}={column}"
                yield name, partial(_cell, name, settings, formula, short, sizes)
