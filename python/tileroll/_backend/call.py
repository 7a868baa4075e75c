"""What a row of the table of operators is given."""

from collections.abc import Callable
from typing import Any

import torch

from .graph import Op, leaves
from .sizes import Layout, is_symbolic
from .tape import Tape, Term


class Call:
    """Its attributes are the operator's arguments, by their names in PyTorch's schema, and None for other names."""

    def __init__(self, op: Op, lowering: Any) -> None:
        self._op, self._lowering = op, lowering
        self.tape: Tape = lowering.tape

    def __getattr__(self, name: str) -> Any:
        return self._terms(self._op.arguments.get(name))

    def _terms(self, value: Any) -> Any:
        if isinstance(value, Op):
            return self._lowering.term(value)
        return [self._terms(each) for each in value] if isinstance(value, list | tuple) else value

    @property
    def out(self) -> Layout:
        """The result, or the first of them."""
        layout: Layout = self._lowering.layout(self._op) or Layout.of(self._op.node.meta["val"][0])
        return layout

    @property
    def is_integral(self) -> bool:
        return not self.out.dtype.is_floating_point

    def raw(self, name: str) -> Any:
        return self._op.arguments.get(name)

    def layout(self, name: str = "self") -> Layout:
        layout: Layout = self._lowering.layout(self.raw(name))
        return layout

    def uses(self, result: int) -> bool:
        """Whether anything needs that one of several results."""
        return any(user.args[1] == result and user.users for user in self._op.node.users)

    def operand(self, name: str) -> Any:
        """A tensor or a scalar. A number is an input of the kernel, so that other numbers compile nothing."""
        value = getattr(self, name)
        return value if value is None or isinstance(value, Term) else self.tape.scalar(value)

    def operands(self, keep_numbers: bool = False) -> list[Any]:
        """The arguments that are tensors or scalars, in order."""
        names = [name for name, value in self._op.arguments.items() if not isinstance(value, str | None)]
        kept = [keep_numbers and not is_symbolic(self.raw(name)) for name in names]
        return [getattr(self, name) if keep else self.operand(name) for name, keep in zip(names, kept, strict=True)]

    def sizes(self, sizes: Any = None) -> list[Any]:
        """By default the result's."""
        return [self.tape.scalar(size) for size in (self.out.shape if sizes is None else sizes)]

    def axis(self, name: str = "dim", of: str = "self") -> int:
        axis: int = self.raw(name) % max(self.layout(of).rank, 1)
        return axis

    def axes(self, name: str = "dim") -> Any:
        return [*leaves(self.raw(name))] if self.raw(name) not in (None, [], ()) else None

    def fitted(self, term: Term) -> Term:
        """With the result's axes of size 1 known as such, so that they broadcast."""
        for axis, size in enumerate(self.out.shape):
            term = term.squeeze(axis).unsqueeze(axis) if size == 1 else term
        return term

    def tensor(self, name: str, dtype: torch.dtype) -> Term:
        """A tensor or a number, as a tensor of that type."""
        term: Term = self.operand(name)
        return term.to(dtype) if isinstance(self.raw(name), Op) else self.tape.call("tensor", term, dtype=dtype)

    def refuse(self, condition: Term, message: str) -> None:
        """Makes it an error if the condition holds anywhere."""
        self._lowering.refuse(condition, f"{self._op.name}: {message}")


Rule = Callable[[Call], Any]
