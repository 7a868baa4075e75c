"""Decompositions that PyTorch lacks, or has only in a form that writes in place or depends on strides."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
REWRITES: dict[Any, Callable[..., Any]] = {}


def decomposes(*packets: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        REWRITES.update(dict.fromkeys((packet.default for packet in packets), function))
        return function

    return register


@decomposes(aten.split_with_sizes)
def _split(x: Tensor, sizes: list[int], dim: int = 0) -> list[Tensor]:
    starts = [0]
    for size in sizes:
        starts.append(starts[-1] + size)
    return [aten.slice(x, dim, start, end) for start, end in zip(starts, starts[1:], strict=False)]


def for_each(overload: Any, *arguments: Any, **keywords: Any) -> list[Tensor]:
    name = overload.overloadpacket.__name__.removeprefix("_foreach_")
    count = len(next(each for each in arguments if isinstance(each, list | tuple)))
    columns = [each if isinstance(each, list | tuple) else [each] * count for each in arguments]
    if name in ("addcmul", "addcdiv") and len(columns) > 3:
        return [getattr(aten, name)(x, y, z, value=value) for x, y, z, value in zip(*columns, strict=True)]
    function = {"norm": aten.linalg_vector_norm, "maximum": aten.clamp_min, "minimum": aten.clamp_max}.get(name)
    return [(function or getattr(aten, name))(*row, **keywords) for row in zip(*columns, strict=True)]


@decomposes(aten.select_scatter)
def _select_scatter(x: Tensor, src: Tensor, dim: int, index: int) -> Any:
    start = index + x.size(dim) if index < 0 else index
    return aten.slice_scatter(x, src.unsqueeze(dim), dim, start, start + 1)


@decomposes(aten.diagonal_scatter)
def _diagonal_scatter(x: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    if src.numel() == 0:
        return x.clone()
    matrices = x.movedim((dim1, dim2), (-2, -1))
    rows, columns = (torch.arange(size, device=x.device) for size in matrices.shape[-2:])
    along = (rows - max(-offset, 0)).clamp(0, src.size(-1) - 1)
    result = torch.where(columns - rows[:, None] == offset, src[..., along, None].to(x.dtype), matrices)
    return result.movedim((-2, -1), (dim1, dim2))


@decomposes(aten.masked_scatter)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Any:
    if source.numel() == 0:
        return NotImplemented
    x, mask = torch.broadcast_tensors(x, mask)
    places = (mask.flatten().cumsum(0) - 1).clamp_min(0).view(x.shape)
    return torch.where(mask, source.flatten()[places], x).contiguous()


@decomposes(aten.masked_scatter_backward)
def _masked_scatter_backward(gradient: Tensor, mask: Tensor, sizes: list[int]) -> Any:
    if (result := gradient.new_zeros(sizes)).numel() == 0:
        return result
    mask = mask.expand(gradient.shape).flatten()
    places = (mask.cumsum(0) - 1).clamp_min(0)
    return result.flatten().index_add(0, places, torch.where(mask, gradient.flatten(), 0)).view(sizes)


@decomposes(aten.take)
def _take(x: Tensor, index: Tensor) -> Tensor:
    return x.flatten()[index.flatten()].view(index.shape)


@decomposes(aten.put)
def _put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    return x.flatten().index_put((index.flatten(),), source.flatten(), accumulate).view(x.shape)


@decomposes(aten.addbmm)
def _addbmm(x: Tensor, batch1: Tensor, batch2: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmm(x, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta=beta, alpha=alpha)


@decomposes(aten._efficientzerotensor)
def _zeros(size: list[int], **options: Any) -> Tensor:
    return torch.full(size, 0.0, **options)


@decomposes(aten.replication_pad1d_backward, aten.replication_pad2d_backward, aten.replication_pad3d_backward)
def _replication_pad_backward(gradient: Tensor, x: Tensor, padding: list[int]) -> Tensor:
    for axis, before in zip(range(-1, -4, -1), padding[::2], strict=False):
        places = (torch.arange(gradient.size(axis), device=x.device) - before).clamp(0, x.size(axis) - 1)
        shape = list(gradient.shape)
        shape[axis] = x.size(axis)
        gradient = gradient.new_zeros(shape).index_add(axis, places, gradient)
    return gradient
