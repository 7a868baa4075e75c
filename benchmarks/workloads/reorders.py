"""Transpositions and blocked layouts. All write to outputs that exist, and are compared byte for byte."""

import math
from collections.abc import Callable
from functools import cache, partial

import tileroll
import torch
import torch.nn.functional as F
from harness import Contest, Work, Workloads, bytes_of, writes
from libraries import OneDnn
from results import Result
from settings import EXAMPLES, Settings, Shape
from torch import Tensor


@cache
def _permutation(order: Shape) -> tileroll.Kernel:
    axes = ", ".join(f"A{axis}" for axis in range(len(order)))
    return tileroll.compile(f"inputs:\n  x: f32[{axes}]\ncompute: |\n  y = x.permute{order}\noutputs: [y]\n")


def _onednn(
    sources: list[Tensor], outputs: list[Tensor], tag: str | None = None, scale: Tensor | None = None
) -> OneDnn:
    batch = OneDnn()
    for source, output in zip(sources, outputs, strict=True):
        batch.add_reorder(source, output, tag, scale)
    return batch


def _transpose(name: str, settings: Settings, shape: Shape, order: Shape) -> Result:
    size = 4 * math.prod(shape)
    x = settings.buffer("source", size, random=True)[:size].view(torch.float32).view(shape)
    permuted = x.permute(order)
    ours, theirs = (settings.buffer(who, size)[:size].view(x.dtype).view(permuted.shape) for who in ("ours", "theirs"))
    plan = _permutation(order).plan(x=x, out={"y": ours.fill_(7)})
    contest = Contest(name, settings, plan, 2 * size)
    check = writes([plan()], [theirs])
    contest.add("PyTorch", lambda: partial(theirs.copy_, permuted), check)
    if not settings.on_gpu:
        contest.add("oneDNN", partial(_onednn, [permuted], [theirs]), check)
    return contest.run(settings.seconds / 10)


def _to_layout(
    name: str,
    settings: Settings,
    plan: tileroll.Plan,
    sources: list[Tensor],
    tag: str,
    arrange: Callable[[Tensor], Tensor],
    scale: Tensor | None = None,
) -> Result:
    """`arrange` gives PyTorch's view of a source in the layout."""
    ours = plan()
    theirs = [torch.empty_like(tensor) for tensor in ours]

    def pytorch() -> Work:
        return lambda: [output.copy_(arrange(source)) for source, output in zip(sources, theirs, strict=True)]

    contest = Contest(name, settings, plan, bytes_of(sources, ours))
    contest.add("PyTorch", pytorch, writes(ours, theirs))
    if not settings.on_gpu:
        contest.add("oneDNN", partial(_onednn, sources, theirs, tag, scale), writes(ours, theirs))
    return contest.run()


def _blocked_weights(weights: Tensor) -> Tensor:
    outputs, inputs = weights.shape[:2]
    if outputs % 16 or inputs % 16:
        weights = F.pad(weights, (0, 0, 0, 0, 0, -inputs % 16, 0, -outputs % 16))
    blocks = weights.view(weights.size(0) // 16, 16, -1, 16, *weights.shape[2:])
    return blocks.permute(0, 2, 4, 5, 3, 1)


def _weights(name: str, settings: Settings, shapes: list[Shape]) -> Result:
    weights = [settings.random(*shape) for shape in shapes]
    plan = tileroll.load(EXAMPLES / "layouts/conv_weights.yaml").plan(w=weights)
    return _to_layout(name, settings, plan, weights, "OIhw16i16o", _blocked_weights)


def _activations(name: str, settings: Settings, tag: str, quantizes: bool) -> Result:
    x = settings.random(settings.size(32, 128, 1), 256, 56, 56)
    scale = 100.0
    kernel = tileroll.compile(f"""
inputs:
  x: list f32[N, C, H, W]
  scale: float
compute: |
  y = {"round(x * scale).to(i8)" if quantizes else "x"}
outputs: [y]
layouts: {{y: {tag}}}
""")

    def arrange(x: Tensor) -> Tensor:
        x = (x * scale).round_().clamp_(-128, 127) if quantizes else x
        return x.permute(0, 2, 3, 1) if tag == "nhwc" else x.unflatten(1, (-1, 16)).permute(0, 1, 3, 4, 2)

    plan = kernel.plan(x=[x], scale=scale)
    return _to_layout(name, settings, plan, [x], tag, arrange, torch.tensor(scale) if quantizes else None)


def workloads(settings: Settings) -> Workloads:
    for model, shapes in settings.models.items():
        convolutions: list[Shape] = [shape for shape in shapes if len(shape) == 4]
        if convolutions:
            name = f"reorder/{model}_weights"
            yield name, partial(_weights, name, settings, convolutions)
    for name, tag in (("reorder/nhwc", "nhwc"), ("reorder/nChw16c", "nChw16c"), ("reorder/nhwc_i8", "nhwc")):
        yield name, partial(_activations, name, settings, tag, name.endswith("i8"))
    odd_sizes: dict[str, tuple[Shape, Shape]] = {
        "matrix": ((5001, settings.size(4999, 19999, 9)), (1, 0)),
        "batch": ((settings.size(61, 255, 1), 641, 643), (0, 2, 1)),
        "rgb": ((settings.size(96, 768, 1), 3, 227, 227), (0, 2, 3, 1)),
    }
    for name, case in odd_sizes.items():
        yield f"odd/{name}", partial(_transpose, f"odd/{name}", settings, *case)
    for shape, order in settings.transpositions:
        name = f"transpose/{'x'.join(map(str, shape))}:{''.join(map(str, order))}"
        yield name, partial(_transpose, name, settings, shape, order)
