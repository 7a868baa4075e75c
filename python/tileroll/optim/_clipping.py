"""The norm of a list of gradients, which may be on several devices or sharded among processes."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, Any

import torch
from torch import Tensor, distributed

from .._decorator import kernel

# One tensor of a list, with any number of axes.
Item = Annotated[Tensor, "[*S]"]


def local(tensors: list[Any]) -> list[Tensor]:
    """This process's shards, if they are DTensors. The list must be of one kind."""
    return [each._local_tensor for each in tensors] if hasattr(tensors[0], "_local_tensor") else tensors


@kernel
def total_of(g: Item, power: tuple[float], wide: torch.dtype) -> Tensor:
    size = g.to(wide).abs()
    if power[0] == math.inf:
        return torch.stack(size.amax().clamp(min=0)).amax()  # type: ignore[arg-type]
    return torch.stack((size ** power[0]).sum()).sum()  # type: ignore[arg-type]


@kernel(inplace=["g"])
def rescale(g: Item, scale: Tensor) -> None:
    g *= scale


def sharding_of(tensor: Any) -> tuple[Any, ...]:
    return (tensor.device_mesh, tensor.placements) if hasattr(tensor, "_local_tensor") else ()


def _alike(gradients: list[Tensor]) -> Iterable[list[Any]]:
    groups = defaultdict(list)
    for g in gradients:
        groups[g.device if type(g) is Tensor else (g.device, *sharding_of(g))].append(g)
    return groups.values()


def total_norm(gradients: list[Tensor], power: float) -> Tensor:
    totals = []
    for group in _alike(gradients):
        wide = torch.float64 if torch.float64 in {g.dtype for g in group} else torch.float32
        placements = getattr(group[0], "placements", ())
        if any(placement.is_partial() for placement in placements):
            raise ValueError("a gradient is still a partial sum: redistribute it before clipping")
        total = total_of(local(group), (power,), wide)
        for axis, placement in enumerate(placements):
            if not placement.is_replicate():
                how = distributed.ReduceOp.MAX if power == math.inf else distributed.ReduceOp.SUM
                distributed.all_reduce(total, how, group[0].device_mesh.get_group(axis))
        totals.append(total.to(gradients[0].device))
    return torch.stack(totals).amax() if power == math.inf else torch.stack(totals).sum() ** (1 / power)


def clipping_scale(norm: Tensor, max_norm: float) -> Tensor:
    return torch.clamp(max_norm / (norm + 1e-6), max=1.0)


@torch.no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """As `torch.nn.utils.clip_grad_norm_`, for a `norm_type` above 0. The norm of DTensors is a plain tensor."""
    if not float(norm_type) > 0:
        raise ValueError(f"norm_type must be greater than 0, not {norm_type}")
    given = [parameters] if isinstance(parameters, Tensor) else parameters
    gradients = [g for p in given if (g := p.grad) is not None]
    if not gradients:
        return torch.tensor(0.0)
    norm = total_norm(gradients, float(norm_type))
    if error_if_nonfinite and not norm.isfinite():
        raise RuntimeError(f"the gradients' norm of order {norm_type} is non-finite, so it cannot be clipped")
    scale = clipping_scale(norm, float(max_norm))
    for group in _alike(gradients):
        # On the host, finding that there is nothing to do is free.
        if not (scale.is_cpu and scale == 1):
            rescale(local(group), scale.to(group[0].device))
    return norm
