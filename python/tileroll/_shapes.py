"""A program's interface, and its outputs' shapes from sizes that may be symbolic."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from . import _core
from ._libraries import TYPE_NAMES


class Buffer(NamedTuple):
    name: str
    is_input: bool
    is_output: bool
    is_list: bool
    types: list[str]
    # Each size is a number, a symbol's name, or a tuple of an operation and its operands.
    shape: list[Any]
    type_from: int


def buffers_of(program: _core.Program) -> list[Buffer]:
    return [Buffer(*fields) for fields in _core.interface_of(program)[0]]


def _is_star(size: Any) -> bool:
    return isinstance(size, tuple) and size[0] == "star"


def _operations(torch: Any) -> dict[str, Callable[..., Any]]:
    return {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "pow")} | {
        "div": operator.truediv,
        "floor_div": lambda a, b: a // b if b != 0 else 0,
        "mod": lambda a, b: a % b if b != 0 else 0,
        "min": torch.sym_min,
        "max": torch.sym_max,
        "less": operator.lt,
        "less_equal": operator.le,
        "equal": operator.eq,
        "not_equal": operator.ne,
        "and": operator.and_,
        "or": operator.or_,
        "not": operator.not_,
        "select": lambda condition, a, b: a if condition else b,
        "to_int": torch.sym_int,
        "to_float": torch.sym_float,
        "sqrt": torch.sym_sqrt,
        "floor": lambda a: a // 1,
        "ceil": lambda a: -(-a // 1),
    }


class Sizes:
    """The symbols of one call with PyTorch's tensors. It checks nothing: the real call does."""

    def __init__(self, program: _core.Program, inputs: dict[str, Any], torch: Any) -> None:
        fields, self._equations, defaults, items = _core.interface_of(program)
        self._buffers = [Buffer(*each) for each in fields]
        self._given = defaults | inputs
        self._torch = torch
        self._operations = _operations(torch)
        self._solving: set[str] = set()
        lengths = [len(value) for value in inputs.values() if isinstance(value, list)]
        self._items = lengths[0] if lengths else 0 if items is None else int(self._value(items, 0))

    def new_outputs(self, device: Any) -> list[Any]:
        """Empty tensors for all the items of the outputs that are not in place."""
        return [
            self._torch.empty(self._shape(buffer, item), dtype=self._type(buffer, item), device=device)
            for buffer in self._buffers
            if not buffer.is_input
            for item in range(self._items if buffer.is_list else 1)
        ]

    def _input(self, name: str, item: int) -> Any:
        value = self._given[name]
        return value[item] if isinstance(value, list) else value

    def _type(self, buffer: Buffer, item: int) -> Any:
        if buffer.type_from >= 0:
            return self._input(self._buffers[buffer.type_from].name, item).dtype
        return getattr(self._torch, TYPE_NAMES[buffer.types[0]])

    def _shape(self, buffer: Buffer, item: int) -> list[Any]:
        parts = (self._star(size, item) if _is_star(size) else [self._value(size, item)] for size in buffer.shape)
        return [size for part in parts for size in part]

    def _star(self, star: Any, item: int) -> list[Any]:
        buffer = next(each for each in self._buffers if star in each.shape)
        shape, first = self._input(buffer.name, item).shape, buffer.shape.index(star)
        return list(shape[first : first + len(shape) - len(buffer.shape) + 1])

    def _symbol(self, name: str, item: int) -> Any:
        if name in self._given:
            return self._input(name, item)
        if any(("star", name) in buffer.shape for buffer in self._buffers):
            return reduce(operator.mul, self._star(("star", name), item), 1)
        for symbol, number, axis, coefficient, rest in self._equations:
            if symbol != name or name in self._solving:
                continue
            buffer = self._buffers[number]
            follows_star = any(map(_is_star, buffer.shape[:axis]))
            size = self._input(buffer.name, item).shape[axis - len(buffer.shape) if follows_star else axis]
            self._solving.add(name)
            try:
                return (size - self._value(rest, item)) // self._value(coefficient, item)
            except _core.Error:
                continue
            finally:
                self._solving.remove(name)
        raise _core.Error(f"no shape gives the size '{name}': give it in `sizes`")

    def _value(self, tree: Any, item: int) -> Any:
        if not isinstance(tree, tuple):
            return self._symbol(tree, item) if isinstance(tree, str) else tree
        name, *operands = tree
        if name in ("item_count", "item_index"):
            return self._items if name == "item_count" else item
        if name in ("item_sum", "item_offset", "item_max"):
            values = [self._value(operands[0], k) for k in range(item if name == "item_offset" else self._items)]
            return reduce(self._torch.sym_max if name == "item_max" else operator.add, values, 0)
        if name not in self._operations:
            raise _core.Error(f"a size that is worked out with {name} cannot be traced: pass it as an int")
        values = [self._value(operand, item) for operand in operands]
        return reduce(self._operations[name], values) if name in _CHAINS else self._operations[name](*values)


_CHAINS = {"add", "mul", "and", "or", "min", "max"}
