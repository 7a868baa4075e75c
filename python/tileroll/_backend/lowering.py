"""Records the ops of one kernel on a tape."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch

from .call import Call
from .graph import Kind, Op
from .operators import CONSTANTS, COPIES, OPERATORS, POINTWISE, REDUCTIONS
from .sizes import Layout
from .tape import Tape, Term


class Place(NamedTuple):
    """A tensor that a kernel reads or writes. The layout's offset counts from the first element of `base`."""

    base: Op
    layout: Layout


def place_of(op: Op) -> Place:
    root = op.root
    base, offset = root.home or (root, 0)
    return Place(base, op.tensor._replace(offset=op.tensor.offset - root.tensor.offset + offset))


def _are_shapeless(members: Sequence[Op]) -> bool:
    """Whether they do the same to tensors of any shape, so that all can be seen as having one axis or none."""
    tensors: list[Layout] = []
    for op in members:
        is_total = op.name in REDUCTIONS and op.layout and not op.layout.shape and not op.arguments.get("dim")
        if not (is_total or op.name in POINTWISE or op.name in COPIES or op.name in ("full", "full_like")):
            return False
        for operand in op.operands:
            is_filled = operand.kind is Kind.INLINE and operand.name in CONSTANTS and operand.name != "arange"
            if operand.kind in (Kind.VIEW, Kind.INLINE) and not is_filled and not _is_stored_view(operand, members):
                return False
        tensors += [each.tensor for each in (op, *op.operands) if each.tensor.shape]
    return all(each.is_like(tensors[0]) for each in tensors) and (not tensors or tensors[0].dense_order() is not None)


def _is_stored_view(op: Op, members: Collection[Op]) -> bool:
    if op.kind is not Kind.VIEW or op.root.kind is Kind.INLINE or op.root in members:
        return False
    is_written = any(user.name == "copy_" and user in members for user in op.root.users)
    return not is_written and op.tensor.dense_order() is not None


class Lowering:
    """Tensors are declared as they lie in memory, and permuted inside, so that the kernel sees them as row-major."""

    def __init__(self, tape: Tape, members: Sequence[Op], alone: bool = False) -> None:
        """With `alone`, every operand is an input."""
        self.tape = tape
        self._members = set(members)
        self._alone = alone
        self._is_flat = not alone and _are_shapeless(members)
        self._terms: dict[Op, Any] = {}
        self._inputs: dict[Place, tuple[str, Term]] = {}

    def layout(self, op: Op) -> Layout | None:
        return op.layout.flat() if op.layout and self._is_flat else op.layout

    def term(self, op: Op) -> Any:
        if op not in self._terms:
            is_free = op.kind in (Kind.VIEW, Kind.INLINE) and not _is_stored_view(op, self._members)
            self._terms[op] = (
                self._compute(op) if op in self._members or (is_free and not self._alone) else self._read(op)
            )
        return self._terms[op]

    def _compute(self, op: Op) -> Any:
        result = OPERATORS[op.name][1](Call(op, self))
        # A cast to a narrow float would round it, which can wait until it is stored.
        is_narrow = op.layout and op.layout.dtype in (torch.float16, torch.bfloat16)
        return result.to(op.layout.dtype) if op.layout and not is_narrow else result

    def _in_memory(self, op: Op) -> tuple[Place, tuple[int, ...]]:
        base, layout = Place(op, op.tensor) if self._alone else place_of(op)
        layout, order = (layout.flat() if self._is_flat else layout).in_memory_order()
        return Place(base, layout), order

    def _declare(self, place: Place) -> tuple[str, Term]:
        if place not in self._inputs:
            self._inputs[place] = self.tape.tensor(place.layout.dtype, place.layout.shape, place)
        return self._inputs[place]

    def _read(self, op: Op) -> Term:
        place, order = self._in_memory(op)
        return _permuted(self._declare(place)[1], tuple(order.index(axis) for axis in range(len(order))))

    def store(self, op: Op) -> None:
        place, order = self._in_memory(op)
        name = self._inputs[place][0] if place in self._inputs else None
        self.tape.output(_permuted(self.term(op).to(op.tensor.dtype), order), place, name)

    def refuse(self, condition: Term, message: str) -> None:
        self.tape.output(condition.any(), message)


def _permuted(term: Term, order: tuple[int, ...]) -> Term:
    return term if order == tuple(range(len(order))) else term.permute(order)
