"""The processor time of a first result from an empty cache: tileroll's own, and its compiler's."""

import os
import resource
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import tileroll
import torch
import torch.nn.functional as F
from harness import Mismatch, Workloads, compare
from results import OURS, Result
from settings import Settings
from torch import Tensor

# The declarations of the inputs, the statements that make y, the inputs, and PyTorch's y.
Case = tuple[dict[str, str], list[str], dict[str, Tensor], Tensor]


def _double(settings: Settings) -> Case:
    x = settings.random(1000)
    return {"x": "f32[N]"}, ["y = x * 2"], {"x": x}, x * 2


def _transposed_layer_norm(settings: Settings) -> Case:
    x, w, b = settings.random(96, 64).T, settings.random(96), settings.random(96)
    statements = [
        "centred = x - x.mean(-1, keepdim=True)",
        "y = centred * rsqrt(x.var(-1, keepdim=True, correction=0) + 1e-5) * w + b",
    ]
    inputs = {"x": x, "w": w, "b": b}
    return {"x": "f32[M, N]", "w": "f32[N]", "b": "f32[N]"}, statements, inputs, F.layer_norm(x, [96], w, b)


def _bf16_rms_norm(settings: Settings) -> Case:
    x, w = settings.random(64, 96, dtype=torch.bfloat16), settings.random(96, dtype=torch.bfloat16)
    statement = "y = (x * rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * w).to(x.dtype)"
    return {"x": "f32|bf16[M, N]", "w": "f32|bf16[N]"}, [statement], {"x": x, "w": w}, F.rms_norm(x, [96], w, 1e-6)


def _attention(settings: Settings) -> Case:
    x = settings.random(2, 64, 32) / 4
    return {"x": "f32[B, T, D]"}, ["y = softmax(x @ x.mT, -1) @ x"], {"x": x}, torch.softmax(x @ x.mT, -1) @ x


def _newton_schulz(settings: Settings, steps: int) -> Case:
    g = settings.random(16, 48)
    y = g / (g.norm() + 1e-7)
    for _ in range(steps):
        gram = y @ y.T
        y = 3.4445 * y + (-4.775 * gram + 2.0315 * gram @ gram) @ y
    step = ["gram = y @ y.T", "y = 3.4445 * y + (-4.775 * gram + 2.0315 * gram @ gram) @ y"]
    return {"g": "f32[M, N]"}, ["y = g / (norm(g) + 1e-7)", *steps * step], {"g": g}, y


def _cat(settings: Settings, count: int) -> Case:
    inputs = {f"x{i}": settings.random(i + 1, 8) for i in range(count)}
    declarations = {name: f"f32[M{name}, N]" for name in inputs}
    return declarations, [f"y = cat([{', '.join(inputs)}])"], inputs, torch.cat(list(inputs.values()))


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _first_result(name: str, settings: Settings, make: Callable[[Settings], Case]) -> Result:
    declarations, statements, inputs, expected = make(settings)
    text = f"inputs: {declarations}\ncompute: |\n" + "".join(f"  {each}\n" for each in statements) + "outputs: [y]\n"
    samples = []
    for _ in range(1 if settings.quick or settings.tiny else 3):
        # OpenMP's threads spin for a while after PyTorch's work.
        time.sleep(0.3)
        with TemporaryDirectory() as folder, patch.dict(os.environ, TILEROLL_CACHE_DIR=folder):
            start = _processor_seconds()
            kernel: Any = tileroll.compile(text)
            result = kernel(**inputs)
            samples.append(_processor_seconds() - start)
        if kernel.compiled == 0:
            raise Mismatch("the cache was not cold")
        compare(result, expected, 2e-2 if expected.dtype == torch.bfloat16 else 1e-3)
    return Result(name, {OURS: samples}, notes=["processor time, from an empty cache"])


def workloads(settings: Settings) -> Workloads:
    cases: dict[str, Callable[[Settings], Case]] = {
        "double": _double,
        "transposed_layer_norm": _transposed_layer_norm,
        "bf16_rms_norm": _bf16_rms_norm,
        "attention": _attention,
        "newton_schulz_1": partial(_newton_schulz, steps=1),
        "newton_schulz_5": partial(_newton_schulz, steps=5),
        "cat_40": partial(_cat, count=40),
    }
    for name, make in cases.items():
        yield f"compile/{name}", partial(_first_result, f"compile/{name}", settings, make)
