"""The small layers of a model, beside PyTorch's own operators and torch.compile. All allocate their outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import tileroll
import torch
import torch.nn.functional as F
from harness import Contest, Workloads, bytes_of, compare
from results import Result
from settings import Settings

aten = torch.ops.aten


@dataclass
class Layer:
    inputs: dict[str, str]
    statements: list[str]
    outputs: str
    peer: Callable[..., Any]


_MATRIX = "f32[M, N]"
LAYERS = {
    "softmax": Layer({"x": _MATRIX}, ["y = softmax(x, -1)"], "y", lambda x: x.softmax(-1)),
    "softmax_backward": Layer(
        {"g": _MATRIX, "y": _MATRIX},
        ["dx = y * (g - (g * y).sum(-1, keepdim=True))"],
        "dx",
        lambda g, y: aten._softmax_backward_data(g, y, -1, y.dtype),
    ),
    "layer_norm": Layer(
        {"x": _MATRIX, "w": "f32[N]", "b": "f32[N]"},
        ["y = (x - x.mean(-1, keepdim=True)) * rsqrt(x.var(-1, keepdim=True, correction=0) + 1e-5) * w + b"],
        "y",
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
    ),
    "layer_norm_backward": Layer(
        {"g": _MATRIX, "x": _MATRIX, "w": "f32[N]", "mean": "f32[M, 1]", "rstd": "f32[M, 1]"},
        [
            "normed = (x - mean) * rstd",
            "h = g * w",
            "dx = rstd * (h - h.mean(-1, keepdim=True) - normed * (h * normed).mean(-1, keepdim=True))",
            "dw = (g * normed).sum(0)",
            "db = g.sum(0)",
        ],
        "dx, dw, db",
        lambda g, x, w, mean, rstd: aten.native_layer_norm_backward(g, x, w.shape, mean, rstd, w, w, [True] * 3),
    ),
    "batch_statistics": Layer(
        {"x": "f32[B, C, H, W]"},
        ["variance = x.var((0, 2, 3), correction=0)", "average = x.mean((0, 2, 3))"],
        "variance, average",
        lambda x: torch.var_mean(x, (0, 2, 3), correction=0),
    ),
    "argmax": Layer({"x": _MATRIX}, ["y = x.argmax(-1)"], "y", lambda x: x.argmax(-1)),
    "gelu": Layer({"x": _MATRIX}, ["y = gelu(x)"], "y", lambda x: F.gelu(x)),
    "embedding": Layer(
        {"table": _MATRIX, "ids": "i64[M]"}, ["y = table[ids]"], "y", lambda table, ids: F.embedding(ids, table)
    ),
}


def _layer(name: str, settings: Settings, layer: Layer) -> Result:
    sizes = {"M": settings.size(8192, 65536, 16), "N": 1000, "B": settings.size(32, 256, 1), "C": 64, "H": 56, "W": 56}
    inputs = {}
    for key, declaration in layer.inputs.items():
        shape = [sizes.get(axis, 1) for axis in declaration[4:-1].split(", ")]
        is_index = declaration.startswith("i64")
        inputs[key] = torch.randperm(shape[0], device=settings.device) if is_index else settings.random(*shape)
    statements = "".join(f"  {each}\n" for each in layer.statements)
    kernel = tileroll.compile(f"inputs: {layer.inputs}\ncompute: |\n{statements}outputs: [{layer.outputs}]\n")
    expected = kernel(**inputs)
    contest = Contest(name, settings, partial(kernel, **inputs), bytes_of(list(inputs.values()), expected))
    peers = {"eager": layer.peer}
    if settings.use_compile:
        peers["torch.compile"] = torch.compile(layer.peer, dynamic=False, fullgraph=True)
    for peer, function in peers.items():
        contest.add(peer, partial(partial, function, **inputs), lambda work: compare(expected, work(), 1e-2))
    return contest.run()


def workloads(settings: Settings) -> Workloads:
    for name, layer in LAYERS.items():
        yield f"layer/{name}", partial(_layer, f"layer/{name}", settings, layer)
