"""PyTorch's meaning of the operators that the language does not have as they are."""

import math
from collections.abc import Callable
from typing import Any

import sympy
import torch

from .call import Call
from .graph import Op
from .sizes import Size, are_equal, is_symbolic
from .tape import Term, Unsupported


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


def reshaped(a: Call, x: Term, old: tuple[Size, ...], new: tuple[Size, ...]) -> Term:
    """Run by run of axes, which tells the generator more about the sizes than one `reshape` would."""
    if old == new:
        return x
    if ones := [axis for axis, size in enumerate(old) if size == 1]:
        x = x.squeeze(*ones)
    left, wanted = ([size for size in shape if size != 1] for shape in (old, new))
    axis = 0
    while left and wanted:
        pairs = ((i, j) for i in range(1, len(left) + 1) for j in range(1, len(wanted) + 1))
        runs = ((i, j) for i, j in pairs if are_equal(math.prod(left[:i]), math.prod(wanted[:j])))
        merged, split = next(runs, (len(left), len(wanted)))
        if (merged == len(left)) != (split == len(wanted)):
            merged, split = len(left), len(wanted)
        x = x.flatten(axis, axis + merged - 1) if merged > 1 else x
        x = x.unflatten(axis, a.sizes(wanted[:split])) if split > 1 else x
        left, wanted, axis = left[merged:], wanted[split:], axis + split
    if left or wanted:
        return x.reshape(a.sizes(new))
    for axis, size in enumerate(new):
        x = x.unsqueeze(axis) if size == 1 else x
    return x


def expanded(a: Call, x: Term, shape: tuple[Size, ...]) -> Term:
    if shape == a.out.shape:
        return x
    padded = (1,) * (a.out.rank - len(shape)) + shape
    return x.expand([a.tape.scalar(new) if old == 1 else -1 for old, new in zip(padded, a.out.shape, strict=True)])


def broadcast_in_dim(a: Call) -> Term:
    sizes = dict(zip(a.broadcast_dimensions, a.layout("a").shape, strict=True))
    shape = tuple(sizes.get(axis, 1) for axis in range(a.out.rank))
    return expanded(a, reshaped(a, a.a, a.layout("a").shape, shape), shape)


def _position(place: Size, size: Size) -> Size:
    """Counted from the start and clamped, as a slice's bound is."""
    if not is_symbolic(place) and not is_symbolic(size):
        return min(max(place + size * (place < 0), 0), size)
    if place == 0:
        return 0
    is_negative = sympy.Lt(place, 0)
    require(is_negative in (sympy.true, sympy.false), "the sign of a slice's start is not known")
    return sympy.Min(sympy.Max(place + size if is_negative else place, 0), size)


def _span(a: Call, length: Size) -> tuple[Any, Any]:
    """The start and the extent of a slice that has `length` elements."""
    start = _position(a.start or 0, a.layout().shape[a.dim])
    return a.tape.scalar(start), a.tape.scalar((length - 1) * a.step + 1)


def _along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def sliced(a: Call) -> Term:
    x: Term = a.self
    if a.out.shape == a.layout().shape:
        return x
    x = x.narrow(a.dim, *_span(a, a.out.shape[a.dim]))
    return x if a.step == 1 else x[_along(a.axis(), slice(None, None, a.step))]


def with_slice(a: Call) -> Term:
    start, extent = _span(a, a.layout("src").shape[a.dim])
    x: Term = a.self
    return x.with_item(_along(a.axis(), slice(start, a.tape.call("add", start, extent), a.step)), a.src)


def checked(a: Call, index: Term, size: Any, wraps: bool = False) -> Term:
    """The language reads 0 and writes nothing where PyTorch raises an error, or counts from the end."""
    index = index.long()
    index = (index < 0).where(index + size, index) if wraps else index
    a.refuse((index < 0) | (index >= size), "index out of range")
    return index


def _with_an_axis(a: Call, name: str) -> Any:
    return a.operand(name).unsqueeze(0) if isinstance(a.raw(name), Op) and not a.layout(name).rank else a.operand(name)


def along(a: Call, function: Callable[[Term, Term], Term]) -> Term:
    """Of a tensor and indices into its axis `dim`. One that has no axes counts as one element."""
    x = _with_an_axis(a, "self")
    result = function(x, checked(a, _with_an_axis(a, "index"), x.size(a.dim)))
    return result if a.out.rank else result.reshape([])


def subscripts(a: Call, check: bool = True) -> list[Any]:
    kinds = [index.tensor.dtype for index in a.raw("indices") if index]
    require(torch.bool not in kinds and torch.uint8 not in kinds, "a mask makes its size depend on the data")

    def subscript(axis: int, index: Term) -> Term:
        size = a.self.size(axis)
        return checked(a, index, size, wraps=True) if check else (index < 0).where(index + size, index)

    return [index if index is None else subscript(axis, index) for axis, index in enumerate(a.indices)]


def indexed(a: Call, check: bool) -> Term:
    x: Term = a.self
    return x[[slice(None) if index is None else index for index in subscripts(a, check)]]


def index_put(a: Call, check: bool) -> Term:
    x: Term = a.self
    values = a.tensor("values", a.out.dtype)
    mask, *others = a.raw("indices")
    if mask and mask.tensor.dtype == torch.bool and not others and a.layout("values").count == 1:
        where: Term = a.indices[0][(..., *[None] * (a.out.rank - mask.tensor.rank))]
        return where.where(x + values.reshape([]) if a.accumulate else values.reshape([]), x)
    return x.index_put(subscripts(a, check), values, a.accumulate)


def scatter(a: Call, function: str, *arguments: Any, **keywords: Any) -> Term:
    source = _with_an_axis(a, next(name for name in ("src", "source", "value") if a.raw(name) is not None))
    return along(a, lambda x, index: a.tape.call(function, x, a.dim, index, source, *arguments, **keywords))


def diagonal(a: Call) -> Term:
    first, second = a.axis("dim1"), a.axis("dim2")
    x: Term = a.self.permute([*(axis for axis in range(a.layout().rank) if axis not in (first, second)), first, second])
    places = a.tape.call("arange", a.tape.scalar(a.out.shape[-1]))
    return x[..., places + a.tape.scalar(max(-a.offset, 0)), places + a.tape.scalar(max(a.offset, 0))]


def cast(a: Call, name: str) -> Term:
    x: Term = getattr(a, name)
    to = a.out.dtype
    if not (
        a.layout(name).dtype.is_floating_point and a.is_integral and to != torch.bool and a.out.device.type == "cpu"
    ):
        return x.to(to)
    # An x86 processor gives the lowest integer for NaN and for what does not fit, and narrower types wrap from there.
    wide = torch.int64 if to in (torch.int64, torch.uint8) else torch.int32
    lowest = torch.iinfo(wide).min
    x = x.to(torch.promote_types(a.layout(name).dtype, torch.float32))
    return (x < -float(lowest)).where(x.to(wide), lowest).to(to)


def divisor(a: Call) -> Any:
    if not isinstance(a.other, Term):
        require(not a.is_integral or a.other != 0, "it divides an integer by zero")
        return a.other if a.is_integral and not is_symbolic(a.other) else a.operand("other")
    if a.is_integral and a.out.device.type == "cpu":
        a.refuse(a.other.eq(0), "ZeroDivisionError")
    return a.other


def fmod(a: Call) -> Term:
    x: Term = a.tensor("self", a.out.dtype)
    y = divisor(a)
    if a.is_integral:
        return x.sub(x.div(y, rounding_mode="trunc").mul(y))
    return x.abs().remainder(a.tensor("other", a.out.dtype).abs()).copysign(x)


def hypot(a: Call) -> Term:
    x, y = a.tensor("self", a.out.dtype).abs(), a.tensor("other", a.out.dtype).abs()
    large, small = x.maximum(y), x.minimum(y)
    scaled = large * (1 + (small / large).square()).sqrt()
    return (x.isinf() | y.isinf()).where(math.inf, small.eq(0).where(large, scaled))


def arange(a: Call, start: Any, step: Any) -> Term:
    require(not a.is_integral or float not in (type(start), type(step)), "it counts integers from or by a float")
    places = a.tape.call("arange", *a.sizes())
    exact = places if a.is_integral else places.double()
    return exact.mul(a.tape.scalar(step)).add(a.tape.scalar(start)).to(a.out.dtype)


def full(a: Call, name: str) -> Term:
    value = a.raw(name)
    if a.is_integral and isinstance(value, float):
        require(math.isfinite(value), "it fills integers with a number that is not finite")
        value = int(value) if a.out.dtype != torch.bool else bool(value)
    return a.tape.call("full", a.sizes(), a.tape.scalar(value), dtype=a.out.dtype)


def cat(a: Call) -> Term:
    pieces = [term for term, op in zip(a.tensors, a.raw("tensors"), strict=True) if op.tensor.count != 0]
    return a.tape.call("cat", [piece.to(a.out.dtype) for piece in pieces], a.dim)


def addmm(a: Call) -> Term:
    require(not a.is_integral or float not in (type(a.alpha), type(a.beta)), "it scales integers by a float")
    product: Term = (a.mat1 @ a.mat2) * a.operand("alpha")
    return product if a.beta == 0 else product + a.self * a.operand("beta")


def grouped_mm(a: Call) -> Term:
    require(a.offs is not None and a.bias is None, "it has no offsets, or has a bias")
    require((a.layout().rank, a.layout("mat2").rank) == (2, 3), "its groups are not runs of rows")
    counts = a.offs - a.offs.pad([1, -1])
    return a.tape.call("cat", a.self.split(counts) @ a.mat2.unbind())


def convolution(a: Call) -> Term:
    require(not a.transposed and len(a.layout("weight").shape) in (3, 4), "it is transposed, or has three dimensions")
    # One channel in a group is known as such from the weight.
    groups = a.input.size(1) if a.layout("weight").shape[1] == 1 else a.tape.scalar(a.groups)
    function = f"conv{a.layout('weight').rank - 2}d"
    return a.tape.call(function, a.input, a.weight, a.bias, a.stride, a.padding, a.dilation, groups)


def max_pool(a: Call) -> tuple[Term, None]:
    require(not a.uses(1), "the places of the maxima are needed")
    return a.fitted(a.self.max_pool2d(a.kernel_size, a.stride or None, a.padding, a.dilation, a.ceil_mode)), None


def average_pool(a: Call) -> Term:
    require(a.divisor_override is None and not a.is_integral, "it has a divisor of its own, or averages integers")
    x: Term = a.self
    return x.avg_pool2d(a.kernel_size, a.stride or None, a.padding, a.ceil_mode, a.count_include_pad)


def attention(a: Call) -> tuple[Term, Term]:
    require(a.dropout_p == 0, "its dropout draws from PyTorch's generator")
    query, key, value = a.query, a.key, a.value
    shares_heads = a.layout("query").shape[1] != a.layout("key").shape[1]
    if shares_heads:
        groups = a.sizes([a.layout("key").shape[1], a.layout("query").shape[1] // a.layout("key").shape[1]])
        scores = (query.unflatten(1, groups) @ key.unsqueeze(2).transpose(-1, -2)).flatten(1, 2)
    else:
        scores = query @ key.transpose(-1, -2)
    scores = scores * (a.tape.call("rsqrt", query.size(-1)) if a.scale is None else a.operand("scale"))
    if a.is_causal:
        queries, keys = (a.tape.call("arange", each.size(-2)) for each in (query, key))
        scores = (keys <= queries[:, None]).where(scores, -math.inf)
    scores = scores if a.attn_mask is None else scores + a.attn_mask
    top = scores.amax(-1, True)
    top = top.masked_fill(top.eq(-math.inf), 0)
    weights = (scores - top).exp()
    total = weights.sum(-1, True)
    total = total.masked_fill(total.eq(0), 1)
    weights = weights / total
    result = (weights.unflatten(1, groups) @ value.unsqueeze(2)).flatten(1, 2) if shares_heads else weights @ value
    return result, (top + total.log()).squeeze(-1)


def search_sorted(a: Call) -> Term:
    sequence: Term = a.sorted_sequence
    if a.sorter is not None:
        sequence = sequence.gather(-1, checked(a, a.sorter, sequence.size(-1)))
    return sequence.searchsorted(a.operand("self"), right=a.right or a.side == "right")


def next_after(a: Call) -> Term:
    x, toward = a.tensor("self", a.out.dtype), a.tensor("other", a.out.dtype)
    bits = getattr(torch, f"int{8 * a.out.dtype.itemsize}")
    # From zero, the step is away from the zero that has the sign of the direction.
    start = x.eq(0).where(x.copysign(toward), x).to(a.out.dtype).view(bits)
    stepped = (start + (x.eq(0) | (toward > x).eq(x > 0)).where(1, -1)).to(bits).view(a.out.dtype)
    return (x.isnan() | toward.isnan()).where(math.nan, x.eq(toward).where(toward, stepped))
