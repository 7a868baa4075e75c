"""Decompositions of pooling and its gradients into sums and maxima of gathered windows, an axis at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .rewrites import aten, decomposes


class _Windows(NamedTuple):
    """Along one axis. `places` and `inside` have a row for each window, and `counts` has what its mean divides by."""

    places: Tensor
    inside: Tensor
    counts: Tensor


def _adaptive(x: Tensor, counts: Sequence[int]) -> list[_Windows]:
    def along(size: int, count: int) -> _Windows:
        number = torch.arange(count, device=x.device)[:, None]
        start, end = number * size // count, ((number + 1) * size + count - 1) // count
        places = start + torch.arange((size + count - 1) // count + 1, device=x.device)
        return _Windows(places.clamp_max(size - 1), places < end, (end - start)[:, 0])

    return [along(size, count) for size, count in zip(x.shape[-len(counts) :], counts, strict=True)]


def _regular(x: Tensor, axes: int, *options: Any, ceil_mode: bool, counts_padding: bool = True) -> list[_Windows]:
    """The options are the kernel's size, the stride, the padding and the dilation."""

    def along(size: int, length: int, stride: int, padding: int, dilation: int) -> _Windows:
        count = torch._meta_registrations.pooling_output_shape(size, length, padding, stride, dilation, ceil_mode)
        starts = torch.arange(count, device=x.device)[:, None] * stride - padding
        places = starts + torch.arange(length, device=x.device) * dilation
        inside = (places >= 0) & (places < size)
        counted = places < size + padding if counts_padding else inside
        return _Windows(places.clamp(0, size - 1), inside, counted.sum(1))

    given = [[each] if isinstance(each, int) else each or options[0] for each in options]
    return [along(size, *(each[axis % len(each)] for each in given)) for axis, size in enumerate(x.shape[-axes:])]


def _wide(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def _laid_out_as(x: Tensor, result: Tensor) -> Tensor:
    return result.contiguous(memory_format=torch._prims_common.suggest_memory_format(x))


def _mean(x: Tensor, windows: list[_Windows], divisor: int | None = None, gradient: Tensor | None = None) -> Any:
    """Or, given the `gradient` of that mean, the gradient of x."""
    if not x.is_floating_point() or x.numel() == 0:
        return NotImplemented
    result = _wide(x if gradient is None else gradient)
    for size, (places, inside, counts) in zip(x.shape[-len(windows) :], windows, strict=True):
        result = result.movedim(-len(windows), -1)
        if gradient is None:
            result = torch.where(inside, aten._unsafe_index(result, _along_last(result, places)), 0).sum(-1)
            result = result if divisor else result / counts
        else:
            shares = torch.where(inside, (result if divisor else result / counts)[..., None], 0)
            zeros = result.new_zeros([*result.shape[:-1], size])
            result = aten._unsafe_index_put(zeros, _along_last(zeros, places), shares, True)
    return _laid_out_as(x, (result / divisor if divisor else result).to(x.dtype))


def _along_last(x: Tensor, places: Tensor) -> list[Tensor | None]:
    return [*[None] * (x.ndim - 1), places]


def _maximum(x: Tensor, windows: list[_Windows]) -> Any:
    """The last axis goes first, so that of equal elements the first in row-major order wins."""
    if x.numel() == 0:
        return NotImplemented
    sides = x.shape[-len(windows) :]
    values, numbers = x, torch.arange(math.prod(sides), device=x.device).view(sides).expand(x.shape)
    for places, inside, _ in reversed(windows):
        # A place outside the window repeats the first one inside.
        places = torch.where(inside, places, places.gather(1, inside.long().argmax(1, keepdim=True)))
        values, best = aten._unsafe_index(values, _along_last(values, places)).max(-1)
        numbers = aten._unsafe_index(numbers, _along_last(numbers, places)).gather(-1, best[..., None])[..., 0]
        values, numbers = (each.movedim(-1, -len(windows)) for each in (values, numbers))
    return _laid_out_as(x, values), _laid_out_as(x, numbers)


def _scattered(gradient: Tensor, x: Tensor, numbers: Tensor, axes: int) -> Tensor:
    totals = (
        _wide(x.new_zeros(x.shape))
        .flatten(-axes)
        .scatter_add(-1, numbers.flatten(-axes), _wide(gradient).flatten(-axes))
    )
    return _laid_out_as(x, totals.view(x.shape).to(x.dtype))


def _completed(given: tuple[Any, ...], *defaults: Any) -> tuple[Any, ...]:
    return given + defaults[len(given) :]


def _average(axes: int, gradient: Tensor | None, x: Tensor, size: Any, *given: Any) -> Any:
    stride, padding, ceil_mode, counts_padding, divisor = _completed(given, (), 0, False, True, None)
    windows = _regular(x, axes, size, stride, padding, 1, ceil_mode=ceil_mode, counts_padding=counts_padding)
    return _mean(x, windows, divisor, gradient)


@decomposes(aten.max_pool3d_with_indices)
def _max_pool(x: Tensor, size: Any, *given: Any) -> Any:
    stride, padding, dilation, ceil_mode = _completed(given, (), 0, 1, False)
    return _maximum(x, _regular(x, 3, size, stride, padding, dilation, ceil_mode=ceil_mode))


decomposes(aten.avg_pool3d)(lambda *arguments: _average(3, None, *arguments))
decomposes(aten.avg_pool2d_backward)(lambda *arguments: _average(2, *arguments))
decomposes(aten.avg_pool3d_backward)(lambda *arguments: _average(3, *arguments))
decomposes(aten._adaptive_avg_pool3d)(lambda x, counts: _mean(x, _adaptive(x, counts)))
decomposes(aten._adaptive_avg_pool2d_backward)(lambda g, x: _mean(x, _adaptive(x, g.shape[-2:]), None, g))
decomposes(aten._adaptive_avg_pool3d_backward)(lambda g, x: _mean(x, _adaptive(x, g.shape[-3:]), None, g))
decomposes(aten.adaptive_max_pool2d, aten.adaptive_max_pool3d)(lambda x, counts: _maximum(x, _adaptive(x, counts)))
decomposes(aten.adaptive_max_pool2d_backward)(lambda g, x, numbers: _scattered(g, x, numbers, 2))
decomposes(aten.adaptive_max_pool3d_backward)(lambda g, x, numbers: _scattered(g, x, numbers, 3))
decomposes(aten.max_pool3d_with_indices_backward)(lambda g, x, *rest: _scattered(g, x, rest[-1], 3))
