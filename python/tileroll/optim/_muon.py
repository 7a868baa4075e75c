"""Muon: momentum, made orthogonal by Newton-Schulz steps."""

import math
from typing import Annotated, Any

from torch import Tensor
from torch.optim.optimizer import ParamsT

from .._decorator import Function, kernel
from ._base import Batch, Group, ListOptimizer, Scales, stored

Matrix = Annotated[Tensor, "[M, N]"]


def orthogonal(update: Tensor, coefficients: tuple[float, float, float], steps: int, eps: float) -> Tensor:
    a, b, c = coefficients
    x: Tensor = update.bfloat16()
    x = (x / x.norm().bfloat16().clamp(min=eps)).bfloat16()
    for _ in range(steps):
        gram = (x @ x.T).bfloat16()
        x = (a * x + (b * gram + c * (gram @ gram)).bfloat16() @ x).bfloat16()
    return x


@kernel(inplace=["p", "velocity", "ema"])
def muon(
    p: Matrix, g: Matrix, velocity: Matrix, ema: Matrix, scale: Tensor | None,
    lr: float, momentum: float, weight_decay: float, eps: float, ema_decay: float, seed: int,
    coefficients: tuple[float, float, float], steps: int,
    nesterov: bool, tall: bool, like_adamw: bool, stochastic: bool,
) -> None:  # fmt: skip
    gradient = g if scale is None else g * scale
    moved = velocity + (1 - momentum) * (gradient - velocity)
    velocity[...] = stored(moved, velocity, stochastic, seed)
    update = gradient + momentum * (moved - gradient) if nesterov else moved
    # The Gram matrix of the shorter side is the smaller one.
    update = orthogonal(update.T, coefficients, steps, eps).T if tall else orthogonal(update, coefficients, steps, eps)
    rows, columns = p.shape
    ratio = 0.2 * math.sqrt(max(rows, columns)) if like_adamw else math.sqrt(max(1.0, rows / columns))
    p[...] = p * (1 - lr * weight_decay) - lr * ratio * update
    if ema is not None:
        ema += (1 - ema_decay) * (p - ema)


class Muon(ListOptimizer):
    """As `torch.optim.Muon`, for matrices alone."""

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.7750, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
        **options: Any,
    ) -> None:
        defaults: dict[str, Any] = {"lr": lr, "weight_decay": weight_decay, "momentum": momentum, "ns_steps": ns_steps}
        for name, value in defaults.items():
            if not value >= 0:
                raise ValueError(f"{name} cannot be {value}")
        if adjust_lr_fn not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"adjust_lr_fn must be 'original' or 'match_rms_adamw', not {adjust_lr_fn!r}")
        defaults |= {"nesterov": nesterov, "ns_coefficients": ns_coefficients, "eps": eps, "adjust_lr_fn": adjust_lr_fn}
        super().__init__(params, defaults, **options)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        if others := [p for p in param_group["params"] if p.ndim != 2]:
            self.param_groups.pop()
            raise ValueError(f"Muon takes only matrices, not {list(others[0].shape)}: give the rest to AdamW")

    def _state_names(self, group: Group) -> list[str]:
        return ["momentum_buffer"]

    def _kind_of(self, p: Tensor) -> bool:
        return p.shape[0] > p.shape[1]

    def _update(self, batch: Batch) -> tuple[Function, dict[str, Any]]:
        group = batch.group
        return muon, {
            "velocity": batch.tensors("momentum_buffer"),
            "momentum": float(group["momentum"]),
            "weight_decay": float(group["weight_decay"]),
            "eps": float(group["eps"]),
            "coefficients": tuple(group["ns_coefficients"]),
            "steps": group["ns_steps"],
            "nesterov": bool(group["nesterov"]),
            "tall": self._kind_of(batch.parameters[0]),
            "like_adamw": group["adjust_lr_fn"] == "match_rms_adamw",
        }

    def _run(self, batch: Batch, scales: Scales) -> None:
        if not hasattr(batch.parameters[0], "full_tensor"):
            return super()._run(batch, scales)
        # A shard of a matrix cannot be made orthogonal, so each process updates all of it and keeps its own part.
        from torch.distributed.tensor import distribute_tensor  # noqa: PLC0415

        function, arguments = self._call_for(batch, scales)
        shards: dict[str, list[Any]] = {"p": batch.parameters, "g": [p.grad for p in batch.parameters]}
        for name, key in (("velocity", "momentum_buffer"), ("ema", "ema")):
            if arguments[name] is not None:
                shards[name] = [state[key] for state in batch.states]
        whole = {name: [each.full_tensor() for each in tensors] for name, tensors in shards.items()}
        function(**arguments | whole)
        del shards["g"]
        for name, tensors in shards.items():
            for shard, full in zip(tensors, whole[name], strict=True):
                shard[...] = distribute_tensor(full, shard.device_mesh, shard.placements, src_data_rank=None)
        return None
