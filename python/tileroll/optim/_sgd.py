"""Stochastic gradient descent."""

from typing import Any

import torch
from torch import Tensor

from .._decorator import Function, kernel
from ._base import Batch, Group, ListOptimizer, stored
from ._clipping import Item


@kernel(inplace=["p", "velocity", "ema"])
def sgd(
    p: Item, g: Item, velocity: Item, ema: Item, scale: Tensor | None,
    lr: float, momentum: float, dampening: float, weight_decay: float, ema_decay: float, seed: int,
    decays: bool, nesterov: bool, maximize: bool, stochastic: bool,
) -> None:  # fmt: skip
    gradient = g if scale is None else g * scale
    gradient = -gradient if maximize else gradient
    if decays:
        gradient = gradient + weight_decay * p
    if velocity is not None:
        moved = momentum * velocity + (1 - dampening) * gradient
        velocity[...] = stored(moved, velocity, stochastic, seed)
        gradient = gradient + momentum * moved if nesterov else moved
    p -= lr * gradient
    if ema is not None:
        ema += (1 - ema_decay) * (p - ema)


class SGD(ListOptimizer, torch.optim.SGD):
    """As `torch.optim.SGD`."""

    def _state_names(self, group: Group) -> list[str]:
        return ["momentum_buffer"] if group["momentum"] else []

    def _update(self, batch: Batch) -> tuple[Function, dict[str, Any]]:
        group = batch.group
        return sgd, {
            "velocity": batch.tensors("momentum_buffer", group["momentum"]),
            "momentum": float(group["momentum"]),
            # The first gradient becomes the velocity as it is.
            "dampening": 0.0 if batch.is_new else float(group["dampening"]),
            "weight_decay": float(group["weight_decay"]),
            "decays": bool(group["weight_decay"]),
            "nesterov": bool(group["nesterov"]),
            "maximize": bool(group["maximize"]),
        }
