"""Derived backward passes, the optimizers as users call them, and the host's time for a decorated function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tileroll
import torch
import torch.nn.functional as F
from harness import Contest, Workloads, bytes_of, compare
from results import Result
from settings import Settings
from tileroll import optim
from torch import Tensor


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w


def cross_entropy(x: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(x, labels, reduction="none")


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def rms_norm_by_hand(g: Tensor, x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    scale = torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)
    normed = x * scale
    return scale * (g * w - normed * (g * w * normed).mean(-1, keepdim=True)), (g * normed).sum(0)


def cross_entropy_by_hand(g: Tensor, x: Tensor, labels: Tensor) -> Tensor:
    return (x.softmax(1) - (torch.arange(x.size(1)) == labels[:, None]).float()) * g[:, None]


def _backward(
    name: str, settings: Settings, function: Callable[..., Tensor], by_hand: Any, shapes: list[Any]
) -> Result:
    floats = [settings.random(*shape).requires_grad_() for shape in shapes]
    labels = [torch.randint(shapes[0][1], shapes[0][:1], device=settings.device)] if len(shapes) == 1 else []

    def backward_of(y: Tensor) -> Callable[[], Any]:
        return partial(torch.autograd.grad, y, floats, g, retain_graph=True)

    with torch.enable_grad():
        ours, theirs = tileroll.kernel(function)(*floats, *labels), function(*floats, *labels)
    g = settings.random(*ours.shape)
    expected = backward_of(ours)()
    contest = Contest(name, settings, backward_of(ours), bytes_of(floats, g, list(expected)))
    contest.add("eager", lambda: backward_of(theirs), lambda work: compare(expected[0], work()[0], 1e-2))
    if by_hand:
        written = partial(tileroll.kernel(by_hand), g, *(each.detach() for each in floats), *labels)
        contest.add(
            "by hand",
            lambda: written,
            lambda work: compare(expected[0], work()[0] if len(floats) > 1 else work(), 1e-2),
        )
    return contest.run()


def _step(name: str, settings: Settings, kind: str, shapes: list[Any], **options: Any) -> Result:
    ours = [settings.random(*shape) for shape in shapes]
    theirs = [p.clone() for p in ours]
    for p, twin in zip(ours, theirs, strict=True):
        p.grad = twin.grad = settings.random(*p.shape)
    optimizer, peer = getattr(optim, kind)(ours), getattr(torch.optim, kind)(theirs, **options)
    optimizer.step()
    peer.step()
    first = [p.clone() for p in (ours[-1], theirs[-1])]
    contest = Contest(name, settings, optimizer.step)
    contest.add("fused" if options else "eager", lambda: peer.step, lambda _: compare(first[0], first[1], 1e-2))
    return contest.run()


def _call(name: str, settings: Settings) -> Result:
    x, w = settings.random(4, 64), settings.random(64)
    ours = partial(tileroll.kernel(rms_norm), x, w)
    contest = Contest(name, settings, ours)
    contest.add("eager", lambda: partial(F.rms_norm, x, [64], w, 1e-6), lambda work: compare(ours(), work(), 1e-4))
    return contest.run()


def workloads(settings: Settings) -> Workloads:
    rows, length = settings.size(2048, 16384, 16), settings.size(1024, 4096, 32)
    backward: dict[str, Any] = {
        "rms_norm": (rms_norm, rms_norm_by_hand, [(rows, 2048), (2048,)]),
        "cross_entropy": (cross_entropy, cross_entropy_by_hand, [(rows // 16, 32000)]),
        "attention": (attention, None, [(1, 4, length, 64)] * 3),
    }
    for name, arguments in backward.items():
        yield f"training/backward/{name}", partial(_backward, f"training/backward/{name}", settings, *arguments)
    # Without bf16 instructions, PyTorch takes minutes for a layer of GPT-2.
    width = settings.size(192, 768, 16)
    lists: dict[str, tuple[str, list[Any]]] = {
        **{f"adamw/{model}": ("AdamW", shapes) for model, shapes in settings.models.items()},
        "adamw/small": ("AdamW", [(64 + k % 200,) for k in range(1000)]),
        "muon/layer": ("Muon", [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]),
        "muon/small": ("Muon", [(64, 64 + k) for k in range(settings.size(64, 64, 2))]),
    }
    for name, (kind, shapes) in lists.items():
        options = {"fused": True} if kind == "AdamW" else {}
        yield f"training/{name}", partial(_step, f"training/{name}", settings, kind, shapes, **options)
    yield "training/call", partial(_call, "training/call", settings)
