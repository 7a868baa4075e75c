"""Decides for each op whether a kernel or PyTorch computes it."""

from functools import lru_cache
from typing import Any

import torch

from .. import _core
from .graph import Kind, Op, Symbols, leaves, link_users
from .lowering import Lowering
from .operators import CONSTANTS, OPERATORS
from .sizes import SYMBOLIC, Layout, size_of, symbols_in
from .tape import TYPES, Recording, Tape, Unsupported, program_of
from .vendors import why_vendor_is_faster

# From this many on, the operands or the users of one op are better found as a list than fused with it.
MANY = 9
_NO_WORK = ("empty", "new_empty", "prims.empty", "sym_", "_assert", "_local_scalar_dense", "_functional_assert")


def is_supported(tensor: torch.Tensor) -> bool:
    is_float8 = tensor.dtype.is_floating_point and tensor.dtype.itemsize == 1
    return tensor.dtype in TYPES and not is_float8 and tensor.layout == torch.strided and not tensor.is_nested


def has_effects(op: Op) -> bool:
    """Whether it must run, and in its turn."""
    if op.node.op != "call_function":
        return op.node.op == "output"
    is_seeded = op.is_seeded and "attention" not in op.name
    is_foreign = getattr(op.node.target, "namespace", "aten") not in ("aten", "prims")
    return is_seeded or is_foreign or op.node.is_impure()


@lru_cache(maxsize=4096)
def _why_language_refuses(recording: Recording) -> str:
    try:
        program_of.__wrapped__(recording, False)
    except _core.Error as error:
        return str(error)
    return ""


def _why_not_generated(op: Op, symbols: Symbols) -> str:
    if op.name not in OPERATORS:
        return why_vendor_is_faster(op, symbols) or (
            "it draws from PyTorch's generator" if op.is_seeded else "the language has no such operation"
        )
    results: list[Any] = [each for each in leaves(op.node.meta.get("val")) if each is not None]
    given: list[Any] = [each.node.meta.get("val") for each in op.operands]
    if not results or not all(isinstance(each, torch.Tensor) for each in [*results, *given]):
        return "it works on something other than tensors"
    for tensor in [*results, *given]:
        if not is_supported(tensor):
            return f"a tensor is {tensor.dtype if tensor.layout == torch.strided else tensor.layout}"
        if tensor.is_neg() or tensor._is_zerotensor():
            return "a tensor is lazily negated or zero"
        if tensor.device != results[0].device or tensor.device.type not in ("cpu", "cuda", "xpu"):
            return f"it involves the device {tensor.device}"
    if op.arguments.get("pin_memory") or (op.name == "copy_" and op.operands[0].node.op != "placeholder"):
        return "its result lies in special memory"
    if OPERATORS[op.name][0] is Kind.VIEW:
        if results[0].dtype != given[0].dtype:
            return "it changes the type"
    elif any(Layout.of(each).is_broadcast for each in results):
        return "the elements of its result share memory"
    if not symbols.are_known_without(op, op.symbols()):
        return "its size depends on the data"
    if not op.symbols().union(*(each.symbols() for each in op.operands)) <= symbols.sources.keys():
        return "the graph does not say what its sizes are"
    return why_vendor_is_faster(op, symbols) or _why_lowering_fails(op, results)


def _why_lowering_fails(op: Op, results: list[torch.Tensor]) -> str:
    tape = Tape()
    try:
        terms = Lowering(tape, [op], alone=True).term(op)
    except Unsupported as error:
        return str(error)
    for term, result in zip(leaves(terms), results, strict=False):
        if term is not None:
            tape.output(term.to(result.dtype), None)
    return _why_language_refuses(tape.recording())


def _does_work(op: Op) -> bool:
    value = op.node.meta.get("val")
    is_view = getattr(op.node.target, "is_view", False) or op.name == "getitem"
    is_number = isinstance(value, (*SYMBOLIC, int, float))
    return op.node.op == "call_function" and not (is_view or is_number or op.name.startswith(_NO_WORK))


def is_size_query(op: Op, symbols: Symbols) -> bool:
    """Its value follows from the symbols, so its tensor need not exist."""
    if op.name not in ("sym_size", "sym_numel", "sym_stride", "sym_storage_offset"):
        return False
    return symbols.are_known_without(op, symbols_in([size_of(op.node.meta["val"])]))


def is_empty(op: Op) -> bool:
    is_fresh = op.node.op == "call_function" and op.owner is op and op.name != "getitem" and not has_effects(op)
    return is_fresh and op.name[0] != "<" and op.layout is not None and op.layout.count == 0


def _decide(op: Op, symbols: Symbols) -> None:
    if op.name == "getitem":
        op.kind = op.operands[0].kind if op.operands[0].is_computed else Kind.TORCH
        return
    operands = op.operands
    if is_size_query(op, symbols) or (is_empty(op) and symbols.are_known_without(op, op.symbols())):
        op.operands = []
        return
    op.operands = list(dict.fromkeys(each for each in leaves(list(op.arguments.values())) if isinstance(each, Op)))
    reason = _why_not_generated(op, symbols) if op.node.op == "call_function" else "it is given"
    if reason:
        op.operands = operands
        op.reason = reason if _does_work(op) else ""
        return
    op.kind = OPERATORS[op.name][0]
    if op.name in CONSTANTS:
        op.operands = []
    elif op.name == "copy":
        op.operands = [op.arguments["src"]]
    elif op.name == "copy_":
        op.home = (op.operands[0], 0)


def _readers(op: Op) -> list[Op]:
    return [
        reader for user in op.users for reader in (_readers(user) if user.kind in (Kind.VIEW, Kind.INLINE) else [user])
    ]


def _as_join(cat: Op) -> list[Op]:
    """Gives each piece an op that stores it in its place, and so fuses with whatever computes that piece."""
    axis, start = cat.arguments["dim"], 0
    stores = []
    for piece in cat.arguments["tensors"]:
        if piece.tensor.count != 0:
            layout = cat.tensor._replace(shape=piece.tensor.shape)
            home = (cat, start * cat.tensor.strides[axis])
            stores.append(Op("copy", cat.node, {"src": piece}, layout, Kind.LIGHT, operands=[piece], home=home))
            start += piece.tensor.shape[axis]
    cat.kind, cat.operands = Kind.JOIN, stores
    return stores


def classify(ops: list[Op], symbols: Symbols) -> list[Op]:
    """Returns the ops that are needed, in order."""
    for op in ops:
        _decide(op, symbols)
    needed = {op for op, _, _ in symbols.sources.values()}
    for op in reversed(ops):
        if op in needed or op.node.op == "placeholder" or has_effects(op):
            needed.update([op, *op.operands])
    ops = [op for op in ops if op in needed]
    link_users(ops)

    is_anything_written = any(op.is_mutating for op in ops)
    result: list[Op] = []
    for op in reversed(ops):
        readers = _readers(op) if op.kind is Kind.INLINE or op.name == "cat" else []
        if op.kind is Kind.INLINE:
            # A copy of an input must be taken before that is overwritten.
            may_change = is_anything_written and op.operands and op.operands[0].owner.node.op == "placeholder"
            if may_change or any(reader.kind is Kind.TORCH for reader in readers):
                op.kind = Kind.LIGHT
        result.append(op)
        if op.name == "cat" and op.kind is Kind.LIGHT:
            is_fused = any(reader.kind is Kind.LIGHT for reader in readers)
            if len(op.arguments["tensors"]) >= MANY or not is_fused:
                result += reversed(_as_join(op))
    result.reverse()
    link_users(result)
    return result
