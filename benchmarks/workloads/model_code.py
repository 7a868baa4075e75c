"""Scans, sorts, scatters and windows, on short rows, long rows and one long vector. The peer is eager PyTorch."""

from functools import partial

import tileroll
import torch
import torch.nn.functional as F
from harness import Contest, Workloads, bytes_of, compare
from results import Result
from settings import Settings

# Each is the text of both contenders. `i` indexes a row of `x`, `r` picks one for each row, and `w` is a filter.
_FORMULAS = {
    "cumsum": "torch.cumsum(x, 1)",
    "topk": "torch.topk(x, min(50, N // 8), dim=1).values",
    "sort": "torch.sort(x, dim=1, stable=True).indices",
    "index_add": "torch.index_add(x, 0, r, x) if M > 1 else torch.index_add(x[0], 0, i[0], x[0])[None]",
    "bincount": "torch.bincount(i.flatten(), minlength=N)",
    "depthwise": "F.conv1d(x[None], w, padding=3, groups=M)",
    "pooling": "F.max_pool1d(x[None], 3, 2, padding=1)",
}
_DECLARATIONS = {"x": "f32[M, N]", "i": "i64[M, N]", "r": "i64[M]", "w": "f32[M, 1, 4]"}


def _formula(name: str, settings: Settings, text: str, rows: int, length: int) -> Result:
    by_rows, _, along = text.partition(" if M > 1 else ")
    text = along if along and rows == 1 else by_rows
    tensors = {
        "x": settings.random(rows, length),
        "i": torch.randint(length, (rows, length), device=settings.device),
        "r": torch.randint(rows, (rows,), device=settings.device),
        "w": settings.random(rows, 1, 4),
    }
    code = compile(text, name, "eval")
    inputs = {key: tensor for key, tensor in tensors.items() if key in code.co_names}
    declarations = {key: _DECLARATIONS[key] for key in inputs}
    kernel = tileroll.compile(f"inputs: {declarations}\ncompute: |\n  y = {text}\noutputs: [y]\n")
    expected = kernel(**inputs)
    contest = Contest(name, settings, partial(kernel, **inputs), bytes_of(list(inputs.values()), expected))
    names = {"torch": torch, "F": F, "M": rows, "N": length, **inputs}
    contest.add("eager", lambda: partial(eval, code, names), lambda work: compare(expected, work(), 1e-2))
    return contest.run()


def _append(name: str, settings: Settings, slots: int) -> Result:
    cache = torch.zeros(slots, 128, dtype=torch.bfloat16, device=settings.device)
    new = settings.random(32, 128, dtype=torch.bfloat16)
    slot = torch.randperm(slots, device=settings.device)[:32]
    inputs = "{cache: 'bf16[S, D]', new: 'bf16[T, D]', slot: 'i64[T]'}"
    kernel = tileroll.compile(f"inputs: {inputs}\ncompute: cache[slot] = new\noutputs: [cache]\n")
    plan = kernel.plan(cache=cache, new=new, slot=slot)
    plan()
    contest = Contest(name, settings, plan)
    contest.add("eager", lambda: partial(cache.index_copy_, 0, slot, new), lambda _: compare(cache[slot], new))
    return contest.run()


def workloads(settings: Settings) -> Workloads:
    elements = settings.size(1 << 21, 1 << 25, 1 << 14)
    for kind, text in _FORMULAS.items():
        for shape, length in {"short": 64, "long": 8192, "vector": elements}.items():
            name = f"model_code/{kind}/{shape}"
            yield name, partial(_formula, name, settings, text, elements // length, length)
    yield "model_code/topk/logits", partial(_formula, "model_code/topk/logits", settings, _FORMULAS["topk"], 1, 150_000)
    for slots in (1000, settings.size(1_000_000, 1_000_000, 2000)):
        yield f"model_code/append/{slots}", partial(_append, f"model_code/append/{slots}", settings, slots)
