"""Registers the operators that stand for kernels in PyTorch's graphs.

Their arguments are the kernel's recipe, which of its passes to run, and its inputs by name. A pass is "" for the kernel
itself, "forward x w" for one that also returns what "backward x w" needs for the gradients of x and w, or "gradient"
for a backward pass that needs nothing kept. `counts` has the length of each list, and -1 for anything else.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import torch

from . import _core
from ._recipe import recipe_from_json
from ._shapes import Sizes, buffers_of


class _Pass:
    def __init__(self, recipe: str, kind: str) -> None:
        self.recipe = recipe_from_json(recipe)
        self.program = self.recipe.program()
        role, *wanted = kind.split() or [""]
        if wanted:
            self.program = _core.passes_of(self.program, wanted)[role == "backward"]
        elif role:
            self.program = _core.gradient_of(self.program)
        self.buffers = buffers_of(self.program)
        self.new_outputs = [buffer for buffer in self.buffers if not buffer.is_input]
        # A schedule is tuned for the forward pass.
        runs_forward = role in ("", "forward")
        self.function = (self.recipe if runs_forward else self.recipe._replace(schedule={})).function(self.program)

    def run(self, inputs: dict[str, Any], out: dict[str, Any]) -> list[Any]:
        try:
            return self.function.call(inputs, out)
        except _core.Error as error:
            raise self.recipe.relocated(error) from None

    def by_output(self, flat: Sequence[Any]) -> dict[str, Any]:
        groups = regroup(flat, tuple(buffer.is_list for buffer in self.new_outputs))
        return {buffer.name: group for buffer, group in zip(self.new_outputs, groups, strict=True)}


_pass = lru_cache(maxsize=1024)(_Pass)


def flatten(values: Any) -> list[Any]:
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def regroup(flat: Sequence[Any], are_lists: tuple[bool, ...]) -> list[Any]:
    """The reverse of `flatten`, where all lists are equally long."""
    lists = are_lists.count(True)
    items = (len(flat) - len(are_lists) + lists) // max(lists, 1)
    groups, first = [], 0
    for is_list in are_lists:
        groups.append(list(flat[first : first + items]) if is_list else flat[first])
        first += items if is_list else 1
    return groups


def _layout(*groups: dict[str, Any]) -> tuple[str, list[int]]:
    names = ";".join([" ".join(group.keys()) for group in groups])
    return names, [len(value) if isinstance(value, list) else -1 for group in groups for value in group.values()]


def _by_name(names: str, counts: list[int], *groups: Sequence[Any]) -> list[dict[str, Any]]:
    remaining = iter(counts)

    def take(values: Iterator[Any]) -> Any:
        count = next(remaining)
        return next(values) if count < 0 else list(islice(values, count))

    pairs = zip(names.split(";"), map(iter, groups), strict=True)
    return [{name: take(values) for name in group.split()} for group, values in pairs]


def _call(recipe: str, kind: str, tensors: dict[str, Any], scalars: dict[str, Any], operator: Any) -> list[Any]:
    names, counts = _layout(tensors, scalars)
    return list(operator(recipe, kind, names, counts, flatten(tensors.values()), flatten(scalars.values())))


def call(
    recipe: str, roles: tuple[tuple[str, str], ...], outputs: tuple[str, ...], inputs: dict[str, Any]
) -> list[Any]:
    """Runs a kernel as an operator. `roles` says which names are "input", "in place", "output" or "list output"."""
    role_of = dict(roles)
    inputs = {name: list(value) if isinstance(value, (list, tuple)) else value for name, value in inputs.items()}
    tensors = {name: value for name, value in inputs.items() if name in role_of}
    scalars = {name: value for name, value in inputs.items() if name not in role_of}
    for name, value in scalars.items():
        if isinstance(value, torch.Tensor):
            scalars[name] = value.tolist()
    new = [name for name in outputs if name not in tensors]
    are_lists = tuple([role_of[name] == "list output" for name in new])
    if len(new) < len(outputs):
        flat = _call(recipe, "", tensors, scalars, torch.ops.tileroll.new_outputs.default) if new else []
        written = {name: tensors.pop(name) for name in outputs if name not in new}
        written.update(zip(new, regroup(flat, are_lists), strict=True))
        names, counts = _layout(written, tensors, scalars)
        groups = [flatten(group.values()) for group in (written, tensors, scalars)]
        torch.ops.tileroll.call_.default(recipe, names, counts, *groups)
        return [written[name] for name in outputs]

    wanted = _wanting_gradients(tensors)
    kind = "forward " + " ".join(wanted) if wanted and torch.is_grad_enabled() else ""
    flat = _call(recipe, kind, tensors, scalars, torch.ops.tileroll.call.default)
    return regroup(flat, _output_lists(recipe, kind) if kind else are_lists)[: len(outputs)]


def _wanting_gradients(tensors: dict[str, Any]) -> list[str]:
    return [name for name, value in tensors.items() if any(each.requires_grad for each in flatten([value]))]


def _output_lists(recipe: str, kind: str) -> tuple[bool, ...]:
    return tuple(buffer.is_list for buffer in _pass(recipe, kind).new_outputs)


# As torch.compiler.assume_constant_result, which takes a second to import.
_output_lists._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _run(recipe: str, kind: str, names: str, counts: list[int], *groups: list[Any]) -> list[torch.Tensor]:
    tensors, scalars = _by_name(names, counts, *groups)
    # A graph must know the strides beforehand.
    return [each.contiguous() for each in flatten(_pass(recipe, kind).run(tensors | scalars, {}))]


def _allocate(recipe: str, kind: str, names: str, counts: list[int], *groups: list[Any]) -> list[torch.Tensor]:
    tensors, scalars = _by_name(names, counts, *groups)
    device = groups[0][0].device if groups[0] else None
    return Sizes(_pass(recipe, kind).program, tensors | scalars, torch).new_outputs(device)


def _run_in_place(recipe: str, names: str, counts: list[int], *groups: list[Any]) -> None:
    written, tensors, scalars = _by_name(names, counts, *groups)
    kernel = _pass(recipe, "")
    out = {buffer.name: written.pop(buffer.name) for buffer in kernel.new_outputs}
    kernel.run(written | tensors | scalars, out)


def _keep_for_backward(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
    ctx.recipe, ctx.kind, ctx.names, ctx.counts, tensors, ctx.scalars = inputs
    results = list(_pass(ctx.recipe, ctx.kind).by_output(output).values())
    visible = len(_pass(ctx.recipe, "").new_outputs) if ctx.kind.startswith("forward") else len(results)
    kept = flatten(results[visible:])
    ctx.save_for_backward(*tensors, *kept)
    ctx.mark_non_differentiable(*kept)
    ctx.set_materialize_grads(False)
    ctx.inputs = len(tensors)
    ctx.outputs = [(each.shape, each.dtype, each.device) for each in flatten(results[:visible])]


def _backward(ctx: Any, given: list[torch.Tensor | None]) -> tuple[Any, ...]:
    if ctx.kind.startswith(("backward", "gradient")):
        raise _core.Error("a kernel has no second derivative: write that part of the model with PyTorch's operators")
    saved = ctx.saved_tensors
    tensors, scalars = _by_name(ctx.names, ctx.counts, saved[: ctx.inputs], ctx.scalars)
    kind, kept = ctx.kind.replace("forward", "backward", 1), saved[ctx.inputs :]
    # A graph can be run on inputs that want more gradients than those that it was recorded with.
    if not kind or not set(_wanting_gradients(tensors)) <= set(kind.split()[1:]):
        kind, kept = "gradient", ()
    backward, plain = _pass(ctx.recipe, kind), _pass(ctx.recipe, "")
    gradients = [
        torch.zeros((), dtype=dtype, device=device).expand(shape) if gradient is None else gradient
        for gradient, (shape, dtype, device) in zip(given, ctx.outputs, strict=False)
    ]
    floats = {buffer.name for buffer in plain.buffers if all(name.startswith(("f", "bf")) for name in buffer.types)}
    further = flatten(group for name, group in plain.by_output(gradients).items() if name in floats)
    buffers = [buffer for buffer in backward.buffers if buffer.is_input and buffer.name not in tensors]
    groups = regroup([*further, *kept], tuple(buffer.is_list for buffer in buffers))
    inputs = tensors | {buffer.name: group for buffer, group in zip(buffers, groups, strict=True)}

    flat = _call(ctx.recipe, kind, inputs, scalars, torch.ops.tileroll.call.default)
    wanted = kind.split()[1:] or [buffer.name for buffer in plain.buffers if buffer.is_input and buffer.name in floats]
    found = dict(zip(wanted, backward.by_output(flat).values(), strict=True))
    results = flatten(found.get(name, [None] * len(flatten([value]))) for name, value in tensors.items())
    return None, None, None, _no_gradients(ctx.counts), results, _no_gradients(ctx.scalars)


def _no_gradients(numbers: list[Any]) -> Any:
    """PyTorch takes an empty list for one of tensors."""
    return None if numbers else []


_INPUTS = "(str recipe, str kind, str names, int[] counts, Tensor[] tensors, Scalar[] scalars) -> Tensor[]"
_WRITES = "(str recipe, str names, int[] counts, Tensor(a!)[] written, Tensor[] tensors, Scalar[] scalars) -> ()"
_library = torch.library.Library("tileroll", "DEF")  # type: ignore[no-untyped-call, unused-ignore]
for _name, _schema, _real, _fake in (
    ("call", _INPUTS, _run, _allocate),
    ("new_outputs", _INPUTS, lambda *arguments: [each.zero_() for each in _allocate(*arguments)], _allocate),
    ("call_", _WRITES, _run_in_place, lambda *_: None),
):
    torch.library.define(f"tileroll::{_name}", _schema, lib=_library, tags=[torch.Tag.pt2_compliant_tag])
    torch.library.impl(f"tileroll::{_name}", "CompositeExplicitAutograd", _real, lib=_library)
    torch.library.register_fake(f"tileroll::{_name}", _fake, lib=_library)
torch.library.register_autograd("tileroll::call", _backward, setup_context=_keep_for_backward, lib=_library)
