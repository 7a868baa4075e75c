"""The nodes of an FX graph, with what the back end has decided about each."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import torch
from torch import fx

from .sizes import SYMBOLIC, Layout, Size, is_symbolic, size_of, symbols_in


class Kind(Enum):
    TORCH = auto()
    """An input, or PyTorch runs it."""
    VIEW = auto()
    """Kernels read it from its operand's memory, or index their way through it."""
    INLINE = auto()
    """So cheap that each kernel that needs it computes it: a constant tensor, a range, a copy."""
    LIGHT = auto()
    """Fuses with its neighbours."""
    HEAVY = auto()
    """Has a kernel to itself, which the same operator in other surroundings shares: a product, a sort, a scatter."""
    JOIN = auto()
    """A `cat` whose pieces are stored straight into it."""


@dataclass(eq=False, repr=False, slots=True)
class Op:
    name: str
    node: fx.Node
    # By the names in the operator's schema. A tensor is an Op, and a symbolic number is an expression.
    arguments: dict[str, Any]
    # None unless its result is a strided tensor.
    layout: Layout | None
    kind: Kind = Kind.TORCH
    # Why PyTorch runs it, if that takes a kernel of PyTorch's.
    reason: str = ""
    operands: list["Op"] = field(default_factory=list)
    users: list["Op"] = field(default_factory=list)
    # The tensor in whose memory it is stored, if not its own, and how far from that one's first element.
    home: tuple["Op", Size] | None = None

    @property
    def tensor(self) -> Layout:
        assert self.layout is not None
        return self.layout

    @property
    def is_computed(self) -> bool:
        return self.kind in (Kind.LIGHT, Kind.HEAVY)

    @property
    def is_seeded(self) -> bool:
        return torch.Tag.nondeterministic_seeded in getattr(self.node.target, "tags", ())

    @property
    def is_mutating(self) -> bool:
        return getattr(getattr(self.node.target, "_schema", None), "is_mutable", False)

    @property
    def root(self) -> "Op":
        """What it is a view of."""
        while self.kind is Kind.VIEW:
            self = self.operands[0]
        return self

    @property
    def owner(self) -> "Op":
        """The same, through the views that PyTorch makes too."""
        while self.operands and (getattr(self.node.target, "is_view", False) or self._is_piece_of_view()):
            self = self.operands[0]
        return self

    def _is_piece_of_view(self) -> bool:
        return self.name == "getitem" and getattr(self.operands[0].node.target, "is_view", False)

    def sources(self) -> list["Op"]:
        """The operands that are not free, and those of the ones that are."""
        found: dict[Op, None] = {}
        for operand in self.operands:
            found.update(dict.fromkeys(operand.sources() if operand.kind in (Kind.VIEW, Kind.INLINE) else [operand]))
        return list(found)

    def symbols(self) -> set[Any]:
        return symbols_in([*leaves(list(self.arguments.values())), *(self.layout.sizes() if self.layout else ())])


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for each in value:
            yield from leaves(each)
    else:
        yield value


def _name_of(node: fx.Node) -> str:
    target = node.target
    if isinstance(target, torch._ops.OpOverload):
        name: str = target.overloadpacket.__name__
        return name if target.namespace == "aten" else f"{target.namespace}.{name}"
    return "getitem" if target is operator.getitem else f"<{getattr(target, '__name__', node.op)}>"


def _arguments_of(node: fx.Node) -> dict[str, Any]:
    if not isinstance(node.target, torch._ops.OpOverload):
        return dict(zip(("self", "index"), node.args, strict=True)) if node.target is operator.getitem else {}
    declared = node.target._schema.arguments
    given = dict(zip((each.name for each in declared), node.args, strict=False)) | dict(node.kwargs)
    return {each.name: given.get(each.name, each.default_value) for each in declared}


def read_graph(graph: fx.Graph) -> list[Op]:
    ops: dict[fx.Node, Op] = {}

    def converted(node: fx.Node) -> Any:
        value = node.meta.get("val")
        return size_of(value) if isinstance(value, (*SYMBOLIC, int, float)) else ops[node]

    for node in graph.nodes:
        value = node.meta.get("val")
        is_strided = isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested
        arguments = dict(fx.node.map_arg(_arguments_of(node), converted))
        ops[node] = Op(_name_of(node), node, arguments, Layout.of(value) if is_strided else None)
        ops[node].operands = [ops[each] for each in node.all_input_nodes]
    return list(ops.values())


def link_users(ops: list[Op]) -> None:
    for op in ops:
        op.users = []
        for operand in op.operands:
            operand.users.append(op)


class Symbols:
    """Where each symbol's value first appears while a graph runs, and its value when the graph was traced."""

    def __init__(self, ops: list[Op]) -> None:
        # An op, and how to ask its result: by no method, or by one such as `size` with its arguments.
        self.sources: dict[Any, tuple[Op, str, tuple[int, ...]]] = {}
        self.hints: dict[Any, Any] = {}
        for op in ops:
            value = op.node.meta.get("val")
            if isinstance(value, torch.Tensor) and op.layout:
                for axis in range(value.ndim):
                    self._note(value.size(axis), op, "size", axis)
                    self._note(value.stride(axis), op, "stride", axis)
                self._note(value.storage_offset(), op, "storage_offset")
            else:
                self._note(value, op, "")
        # Those that no input gives, and that therefore depend on the data.
        self.late = {symbol for symbol, (op, _, _) in self.sources.items() if op.node.op != "placeholder"}

    def _note(self, value: Any, op: Op, method: str, *arguments: int) -> None:
        symbol = size_of(value)
        if is_symbolic(symbol) and symbol.is_Symbol and symbol not in self.sources:
            self.sources[symbol] = (op, method, arguments)
            if value.node.has_hint():
                self.hints[symbol] = value.node.hint

    def are_known_without(self, op: Op, symbols: set[Any]) -> bool:
        return all(symbol in self.sources and self.sources[symbol][0] is not op for symbol in symbols)

    def typical(self, size: Size) -> int:
        """For choices that affect only the speed."""
        unknown = 64
        if not is_symbolic(size):
            return int(size)
        return int(size.subs({symbol: self.hints.get(symbol, unknown) for symbol in size.free_symbols}))
