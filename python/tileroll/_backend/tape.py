"""Calls of the language's functions, recorded with no size in them.

Work that differs only in its sizes and scalars gives equal recordings. So a recording is the key under which kernels
are shared and lists are found, and the builder sees each only once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from .. import _core
from .._libraries import TYPE_NAMES
from .sizes import Size, is_symbolic

TYPES = {getattr(torch, name): short for short, name in TYPE_NAMES.items()}


@dataclass(frozen=True, slots=True)
class _Result:
    step: int


@dataclass(frozen=True, slots=True)
class _Slice:
    start: Any
    stop: Any
    step: Any


@dataclass(frozen=True, slots=True)
class _Literal:
    """As text, since Python takes 1, 1.0 and True for equal, and 0.0 and -0.0."""

    text: str


class Recording(NamedTuple):
    inputs: tuple[tuple[str, str], ...]
    steps: tuple[tuple[str, tuple[Any, ...], tuple[tuple[str, Any], ...]], ...]
    outputs: tuple[tuple[str, int], ...]


def _operator(function: str, reflected: bool = False) -> Callable[["Term", Any], "Term"]:
    return lambda a, b: a.tape.call(function, *((b, a) if reflected else (a, b)))


class Term:
    """A value of the language. Its methods are the language's functions."""

    __slots__ = ("step", "tape")

    def __init__(self, tape: "Tape", step: int) -> None:
        self.tape, self.step = tape, step

    def __getattr__(self, function: str) -> Callable[..., "Term"]:
        return lambda *arguments, **keywords: self.tape.call(function, self, *arguments, **keywords)

    def __getitem__(self, index: Any) -> "Term":
        return self.tape.call("[]", self, index)

    def with_item(self, index: Any, value: Any) -> "Term":
        return self.tape.call("[]=", self, index, value)

    def __neg__(self) -> "Term":
        return self.neg()

    def __invert__(self) -> "Term":
        return self.bitwise_not()

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __mul__ = _operator("sub"), _operator("mul")
    __truediv__, __matmul__ = _operator("div"), _operator("matmul")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __or__ = _operator("bitwise_or")


class Tape:
    def __init__(self) -> None:
        self._inputs: list[tuple[str, str]] = []
        self._steps: list[Any] = []
        self._outputs: list[tuple[str, int]] = []
        # What the recording leaves out, by name: the scalars' values, and whatever the caller knows its tensors by.
        self.scalars: dict[str, Size] = {}
        self.tensors: dict[str, Any] = {}

    def recording(self) -> Recording:
        return Recording(tuple(self._inputs), tuple(self._steps), tuple(self._outputs))

    def call(self, function: str, *arguments: Any, **keywords: Any) -> Term:
        named = tuple((name, _recorded(value)) for name, value in keywords.items() if value is not None)
        self._steps.append((function, _recorded(arguments), named))
        return Term(self, len(self._steps) - 1)

    def _input(self, name: str, declaration: str) -> Term:
        self._inputs.append((name, declaration))
        return self.call("input", name)

    def tensor(self, dtype: torch.dtype, shape: tuple[Size, ...], place: Any) -> tuple[str, Term]:
        """Each axis has a symbol of its own. The generator finds out which are equal."""
        name = f"x{len(self.tensors)}"
        self.tensors[name] = place
        axes = ", ".join("1" if size == 1 else f"{name.upper()}_{axis}" for axis, size in enumerate(shape))
        return name, self._input(name, f"{TYPES[dtype]}[{axes}]")

    def scalar(self, value: Size) -> Any:
        """An input, unless knowing the number lets the generator drop some work."""
        if not is_symbolic(value) and (value in (0, 1, -1) or not math.isfinite(value)):
            return value
        if is_symbolic(value):
            kind = "int" if value.is_integer else "float" if value.is_real else "bool"
        else:
            kind = type(value).__name__
        name = f"a{len(self.scalars)}"
        self.scalars[name] = value
        return self._input(name, kind)

    def output(self, term: Term, place: Any, name: str | None = None) -> None:
        """With an input's name it is in place."""
        name = name or f"y{len(self.tensors)}"
        self.tensors.setdefault(name, place)
        self._outputs.append((name, term.step))


def _recorded(value: Any) -> Any:
    if isinstance(value, Term):
        return _Result(value.step)
    if isinstance(value, list | tuple):
        return tuple(map(_recorded, value))
    if isinstance(value, slice):
        return _Slice(*map(_recorded, (value.start, value.stop, value.step)))
    if is_symbolic(value):
        raise Unsupported("an argument that must be a constant is symbolic")
    return _Literal(repr(value)) if isinstance(value, bool | float) else value


class Unsupported(Exception):
    """Why PyTorch has to run an operator."""


# A kernel is named after its other functions.
_UNREMARKABLE = {
    "input",
    "[]",
    "[]=",
    "to",
    "permute",
    "transpose",
    "squeeze",
    "unsqueeze",
    "flatten",
    "unflatten",
    "size",
}


@lru_cache(maxsize=4096)
def program_of(recording: Recording, over_list: bool) -> _core.Program:
    """Raises `Error` for what the language cannot say."""
    functions = dict.fromkeys(step[0] for step in recording.steps if step[0] not in _UNREMARKABLE)
    builder = _core.Builder(
        "_".join([*functions][:6]) or "copy", [(name, "list " * over_list + text) for name, text in recording.inputs]
    )
    results: list[_core.Value] = []

    def played(value: Any) -> Any:
        if isinstance(value, _Result):
            return results[value.step]
        if isinstance(value, _Slice):
            return slice(played(value.start), played(value.stop), played(value.step))
        if isinstance(value, _Literal):
            return value.text == "True" if value.text in ("True", "False") else float(value.text)
        if isinstance(value, torch.dtype):
            return builder.named(TYPES[value])
        return tuple(map(played, value)) if isinstance(value, tuple) else value

    special: dict[str, Any] = {"input": builder.named, "[]": _core.Value.index, "[]=": _core.Value.with_item}
    for function, arguments, keywords in recording.steps:
        if function in special:
            results.append(special[function](*played(arguments)))
        else:
            results.append(builder.call(function, played(arguments), {key: played(value) for key, value in keywords}))
    return builder.build({name: results[step] for name, step in recording.outputs})
