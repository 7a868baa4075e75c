"""Adam and AdamW."""

from typing import Any

import torch
from torch import Tensor

from .._decorator import Function, kernel
from ._base import Batch, Group, ListOptimizer, stored
from ._clipping import Item


@kernel(inplace=["p", "m", "v", "peak", "ema"])
def adam(
    p: Item, g: Item, m: Item, v: Item, peak: Item, ema: Item, scale: Tensor | None,
    lr: float, beta1: float, beta2: float, eps: float, weight_decay: float, step: float, ema_decay: float, seed: int,
    decays: bool, decoupled: bool, maximize: bool, stochastic: bool,
) -> None:  # fmt: skip
    gradient = g if scale is None else g * scale
    gradient = -gradient if maximize else gradient
    if decoupled:
        p *= 1 - lr * weight_decay
    elif decays:
        gradient = gradient + weight_decay * p
    mean = beta1 * m + (1 - beta1) * gradient
    square = beta2 * v + (1 - beta2) * gradient * gradient
    m[...] = stored(mean, m, stochastic, seed)
    v[...] = stored(square, v, stochastic, seed + 1)
    if peak is not None:
        square = torch.maximum(peak, square)
        peak[...] = square
    p -= lr / (1 - beta1**step) * mean / (square.sqrt() * (1 - beta2**step) ** -0.5 + eps)
    if ema is not None:
        ema += (1 - ema_decay) * (p - ema)


class _Adam(ListOptimizer):
    _counts_steps = True

    def _state_names(self, group: Group) -> list[str]:
        return ["exp_avg", "exp_avg_sq", "max_exp_avg_sq"][: 3 if group["amsgrad"] else 2]

    def _update(self, batch: Batch) -> tuple[Function, dict[str, Any]]:
        group = batch.group
        is_decoupled = bool(group.get("decoupled_weight_decay", isinstance(self, AdamW)))
        return adam, {
            "m": batch.tensors("exp_avg"),
            "v": batch.tensors("exp_avg_sq"),
            "peak": batch.tensors("max_exp_avg_sq", group["amsgrad"]),
            "beta1": float(group["betas"][0]),
            "beta2": float(group["betas"][1]),
            "eps": float(group["eps"]),
            "weight_decay": float(group["weight_decay"]),
            "step": float(batch.states[0]["step"]) + 1,
            "decays": bool(group["weight_decay"]) and not is_decoupled,
            "decoupled": is_decoupled,
            "maximize": bool(group["maximize"]),
        }


class Adam(_Adam, torch.optim.Adam):
    """As `torch.optim.Adam`."""


class AdamW(_Adam, torch.optim.AdamW):
    """As `torch.optim.AdamW`."""
