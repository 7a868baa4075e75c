"""Shapes and strides, as Python's ints or as sympy's expressions of a graph's symbols."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch.utils._sympy.functions import Max
from torch.utils._sympy.printers import PythonPrinter

Size = Any
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def size_of(value: Any) -> Size:
    if not isinstance(value, SYMBOLIC):
        return value
    return _plain(value.node.expr)


def _plain(size: Size) -> Size:
    if isinstance(size, sympy.logic.boolalg.BooleanAtom):
        return bool(size)
    if isinstance(size, sympy.Number):
        return int(size) if size.is_Integer else float(size)
    return size


def is_symbolic(size: Size) -> bool:
    return isinstance(size, sympy.Basic)


def are_equal(a: Size, b: Size) -> bool:
    """Whatever the symbols are."""
    return bool(a == b or ((is_symbolic(a) or is_symbolic(b)) and sympy.expand(a - b) == 0))


def symbols_in(sizes: Iterable[Size]) -> set[Any]:
    return {symbol for size in sizes if is_symbolic(size) for symbol in size.free_symbols}


def evaluator(symbols: Sequence[Any], sizes: Sequence[Size]) -> Callable[..., tuple[Any, ...]]:
    """A function from the symbols' values to the sizes'."""
    names = {symbol: sympy.Symbol(f"s{place}", **symbol.assumptions0) for place, symbol in enumerate(symbols)}
    printer: Any = PythonPrinter()
    texts = [printer.doprint(size.xreplace(names)) if is_symbolic(size) else repr(size) for size in sizes]
    source = f"lambda {', '.join(map(str, names.values()))}: ({''.join(text + ', ' for text in texts)})"
    function: Callable[..., tuple[Any, ...]] = eval(source, {"math": math, "torch": torch, "inf": math.inf})
    return function


def _stride_of(value: Any) -> Size:
    # PyTorch writes max(1, n) for n, which differs only where the tensor is empty.
    stride = size_of(value)
    if is_symbolic(stride) and stride.has(Max):
        return _plain(stride.replace(lambda e: isinstance(e, Max) and e.args[0] == 1, lambda e: Max(*e.args[1:])))
    return stride


class Layout(NamedTuple):
    """What a graph knows of a tensor."""

    dtype: torch.dtype
    device: torch.device
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        shape, strides = tuple(map(size_of, tensor.shape)), tuple(map(_stride_of, tensor.stride()))
        return Layout(tensor.dtype, tensor.device, shape, strides, size_of(tensor.storage_offset()))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def count(self) -> Size:
        return math.prod(self.shape)

    @property
    def is_broadcast(self) -> bool:
        return any(size != 1 and stride == 0 for size, stride in zip(self.shape, self.strides, strict=True))

    def dense_order(self) -> tuple[int, ...] | None:
        """The axes from the outermost in memory, if the elements leave no gaps. Those of size 1 keep their places."""
        left = [axis for axis, size in enumerate(self.shape) if size != 1]
        found, step = [], 1
        while left:
            axis = next((axis for axis in reversed(left) if are_equal(self.strides[axis], step)), None)
            if axis is None:
                return None
            left.remove(axis)
            found.append(axis)
            step *= self.shape[axis]
        return tuple(axis if size == 1 else found.pop() for axis, size in enumerate(self.shape))

    def in_memory_order(self) -> tuple["Layout", tuple[int, ...]]:
        order = self.dense_order() or tuple(range(self.rank))
        shape, strides = (tuple(each[axis] for axis in order) for each in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides), order

    def flat(self) -> "Layout":
        return self._replace(shape=(self.count,), strides=(1,)) if self.shape else self

    def is_like(self, other: "Layout") -> bool:
        """Whether each element is at the same distance from the first."""
        pairs = zip(self.shape, self.strides, other.strides, strict=True)
        return self.shape == other.shape and all(size == 1 or are_equal(a, b) for size, a, b in pairs)

    def sizes(self) -> tuple[Size, ...]:
        return (*self.shape, *self.strides, self.offset)
