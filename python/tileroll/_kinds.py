"""What of a call's arguments decides its description, and their declarations there."""

import numbers
import re
from contextlib import suppress
from operator import attrgetter
from types import FunctionType
from typing import Any

from ._core import Error
from ._libraries import TYPE_NAMES
from ._translation import literal

# ("tensor" or "list", types, for each axis whether it is 1), ("ragged list", types, ranks), ("scalar", declaration) or
# ("constant", value). These are plain tuples, which torch.compile can treat as constants.
Kind = tuple[Any, ...]

_TYPES = {long: short for short, long in TYPE_NAMES.items()}
_FLOAT8 = {short for short in TYPE_NAMES if short.startswith("f8")}
# The other types whose values each can hold, narrowest first. Only an i64 beside a float may be rounded.
_HOLDS = {
    "u8": {"bool"},
    "i8": {"bool"},
    "i16": {"bool", "u8", "i8"},
    "i32": {"bool", "u8", "i8", "i16"},
    "i64": {"bool", "u8", "i8", "i16", "i32"},
    "f32": {"bool", "u8", "i8", "i16", "f16", "bf16", *_FLOAT8},
    "f64": set(TYPE_NAMES),
}
_DECLARATION = re.compile(r"(?!(list|tuple)\[)(list +)?[a-z0-9|]*\[.*\]|list +(int|float|bool)")
_dtype = attrgetter("dtype")


def declarations_of(function: FunctionType) -> dict[str, str]:
    """The annotations that are declarations: "bf16[*B, D]", also inside `Annotated`."""
    found = {}
    for name, given in function.__annotations__.items():
        annotation = given
        if isinstance(given, str) and not _DECLARATION.fullmatch(given):
            with suppress(Exception):
                annotation = eval(given, function.__globals__)
        for each in getattr(annotation, "__metadata__", [annotation]):
            if isinstance(each, str) and _DECLARATION.fullmatch(each):
                found[name] = each
    return found


def is_tensor(value: Any) -> bool:
    return not isinstance(value, (int, float)) and hasattr(value, "__dlpack__")


def kind_of(value: Any) -> Kind:
    if is_tensor(value):
        return "tensor", (value.dtype,), _ones([value])
    if isinstance(value, (list, tuple)) and len(value) > 0 and is_tensor(value[0]):
        if not all(is_tensor(each) for each in value):
            raise Error("a list must hold only tensors, or only numbers")
        types, ranks = tuple([each.dtype for each in value]), tuple([len(each.shape) for each in value])
        return ("list", types, _ones(value)) if min(ranks) == max(ranks) else ("ragged list", types, ranks)
    if isinstance(value, list):
        if not value:
            return "ragged list", ("float32",), ()
        if all(isinstance(each, bool) for each in value):
            return "scalar", "list bool"
        return "scalar", "list " + (
            "int" if all(isinstance(each, (int, numbers.Integral)) for each in value) else "float"
        )
    if isinstance(value, bool) or not isinstance(value, (int, float, numbers.Real)):
        return "constant", value
    return "scalar", "int" if isinstance(value, (int, numbers.Integral)) else "float"


def _ones(tensors: Any) -> tuple[bool, ...]:
    ones = [True] * len(tensors[0].shape)
    for tensor in tensors:
        for axis, size in enumerate(tensor.shape):
            if size != 1:
                ones[axis] = False
    return tuple(ones)


def fingerprint(value: Any, is_declared: bool = False) -> Any:
    """Quicker than `kind_of`, and equal only for arguments of one kind."""
    kind = type(value)
    if kind is float or kind is int:
        return kind
    if (shape := getattr(value, "shape", None)) is not None:
        return value.dtype, shape
    if not isinstance(value, (list, tuple)):
        return kind, value
    if is_declared and value and is_tensor(value[0]):
        return frozenset(map(_dtype, value))
    if isinstance(value, tuple) and (constant := literal(value)):
        return constant
    return kind, *map(fingerprint, value)


def types_of(name: str, kind: Kind) -> str:
    """Every item is read as the first type, so that is one which holds the values of all the others."""
    names = sorted({str(each).removeprefix("torch.") for each in set(kind[1])})
    if unknown := [each for each in names if each not in _TYPES]:
        raise Error(f"'{name}' has the type {unknown[0]}, which kernels do not have")
    types = [_TYPES[each] for each in names]
    holders = (each for each in (*types, *_HOLDS) if set(types) <= {each, *_HOLDS.get(each, ())})
    return "|".join(dict.fromkeys([next(holders), *types]))


def declare(name: str, kind: Kind, annotation: str | None, ones: set[str], stars: dict[Any, str]) -> str:
    """Sizes are named for their argument and axis, and are 1 if they are among `ones`. Lists whose ranks vary in the
    same way share the `*S` in `stars`."""
    if kind[0] == "scalar":
        if kind[1] and annotation and "[" in annotation:
            raise Error(f"'{name}' is annotated as a tensor, {annotation}, but was given a number")
        return annotation or str(kind[1])
    prefix = "" if kind[0] == "tensor" else "list "
    if annotation:
        typed = types_of(name, kind) + annotation if annotation.startswith("[") else annotation
        return typed if typed.startswith("list ") else prefix + typed
    if kind[0] == "ragged list":
        axes = ["*" + stars.setdefault(kind[2], size_name(name, "axes"))]
    else:
        axes = ["1" if size_name(name, axis) in ones else size_name(name, axis) for axis in range(len(kind[2]))]
    return f"{prefix}{types_of(name, kind)}[{', '.join(axes)}]"


def size_name(name: str, axis: int | str) -> str:
    return f"{name.upper()}_{axis}" if name.islower() else f"{name}_size_{axis}"
