"""`@tileroll.kernel`: a Python function becomes a description for each kind of arguments that it is called with."""

import inspect
import json
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple, overload

from . import _core
from ._kernel import Explanation, Kernel, Plan, as_yaml, call_operator
from ._kinds import Kind, declarations_of, declare, fingerprint, kind_of, size_name
from ._recipe import Recipe
from ._translation import Line, Translation, literal

_MOST_REMEMBERED_CALLS = 1024


class _Form(NamedTuple):
    """The function for some kinds of arguments."""

    kernel: Kernel
    # The arguments that are inputs and not constants, with their positions.
    inputs: tuple[tuple[str, int], ...]
    # The position among the outputs of the one result, or those of a tuple of them.
    results: int | tuple[int, ...] | None


def _returned(results: Any, outputs: list[Any]) -> Any:
    if results is None:
        return None
    return outputs[results] if isinstance(results, int) else tuple([outputs[k] for k in results])


class Function:
    """A Python function that runs as a kernel. `kernel` makes one.

    Its methods take the arguments of a call. Without them, they refer to the latest call.
    """

    def __init__(self, function: FunctionType, inplace: tuple[str, ...], options: Recipe) -> None:
        if not isinstance(function, FunctionType):
            raise _core.Error(f"a kernel is made from a function, not from {type(function).__name__}")
        update_wrapper(self, function)
        self._function = function
        self._signature = inspect.signature(function)
        self._names = tuple(self._signature.parameters)
        self._defaults = {name: p.default for name, p in self._signature.parameters.items() if p.default is not p.empty}
        if unknown := [name for name in inplace if name not in self._names]:
            raise _core.Error(f"`inplace` names '{unknown[0]}', which is not an argument of '{function.__name__}'")
        self._inplace = inplace
        self._options = options
        self._declarations = declarations_of(function)
        self._are_declared = [name in self._declarations for name in self._names]
        self._by_call: dict[Any, tuple[tuple[int, ...], dict[Any, _Form]]] = {}
        self._programs: dict[bytes, _core.Program] = {}
        self._kernels: dict[bytes, Kernel] = {}
        self._latest: _Form | None = None
        self._key = str(id(self))
        _functions[self._key] = self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self._names):
            args = self._in_order(args, kwargs)
        torch = sys.modules.get("torch")
        if torch is not None and torch.compiler.is_compiling():
            return self._call_compiling(args)
        kernel, inputs, results = self._form_for(args)
        outputs = kernel._run({name: args[k] for name, k in inputs}, {})
        return outputs[0] if results == 0 else _returned(results, outputs)

    def _call_compiling(self, args: tuple[Any, ...]) -> Any:
        kinds = tuple([kind_of(value) for value in args])
        # Passing on an int's value makes torch.compile specialise to it.
        values = (
            tuple([int(value) if kind == _INT else None for kind, value in zip(kinds, args, strict=True)])
            if _needs_values(self._key, kinds)
            else None
        )
        operator, inputs, results = _traced_form(self._key, kinds, values)
        return _returned(results, call_operator(operator, {name: args[k] for name, k in inputs}))

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(args) :]
        given = [
            kwargs[name] if name in kwargs else self._defaults[name]
            for name in rest
            if name in kwargs or name in self._defaults
        ]
        if len(args) + len(given) != len(self._names) or any(name not in rest for name in kwargs):
            if self._names[:1] == ("self",):
                raise _core.Error("a method cannot be a kernel: make it a function, and pass it the tensors of `self`")
            self._signature.bind(*args, **kwargs)
        return (*args, *given)

    def _form_for(self, args: tuple[Any, ...]) -> _Form:
        try:
            call = tuple(map(fingerprint, args, self._are_declared))
            fixed, forms = self._by_call.get(call) or self._remember(call, args)
        except (TypeError, AttributeError):
            # Symbolic sizes cannot be hashed, nor can some arguments that deserve a better message.
            fixed, forms = self._constant_ints(tuple(map(kind_of, args)), args), {}
        values = tuple([args[k] for k in fixed]) if fixed else ()
        if (form := forms.get(values)) is None:
            form = forms[values] = self._form(_with_constants(tuple(map(kind_of, args)), fixed, args))
        self._latest = form
        return form

    def _remember(self, call: Any, args: tuple[Any, ...]) -> tuple[tuple[int, ...], dict[Any, _Form]]:
        if len(self._by_call) >= _MOST_REMEMBERED_CALLS:
            self._by_call.clear()
        return self._by_call.setdefault(call, (self._constant_ints(tuple(map(kind_of, args)), args), {}))

    def _works(self, kinds: tuple[Kind, ...]) -> bool:
        with suppress(_core.Error):
            self._describe(kinds)
            return True
        return False

    def _constant_ints(self, kinds: tuple[Kind, ...], values: Any) -> tuple[int, ...]:
        """The positions of the ints that cannot be inputs, such as a `dim` or the count of a loop."""
        fixed = [k for k, kind in enumerate(kinds) if kind == _INT]
        if not fixed or self._works(kinds):
            return ()
        for position in list(fixed):
            if self._works(_with_constants(kinds, [k for k in fixed if k != position], values)):
                fixed.remove(position)
        return tuple(fixed)

    @cached_property
    def _translation(self) -> Translation:
        return Translation(self._function, self._inplace)

    def _form(self, kinds: tuple[Kind, ...]) -> _Form:
        recipe, results = self._describe(kinds)
        if recipe.text not in self._kernels:
            self._kernels[recipe.text] = Kernel(*recipe)
        inputs = tuple((name, k) for k, name in enumerate(self._names) if kinds[k][0] != "constant")
        return _Form(self._kernels[recipe.text], inputs, results)

    def _describe(self, kinds: tuple[Kind, ...]) -> tuple[Recipe, Any]:
        errors = []
        for count in self._translation.counts():
            try:
                recipe, names = self._with_fewest_ones(kinds, count)
            except _core.Error as error:
                errors.append(error)
                continue
            places = tuple(map(self._programs[recipe.text].outputs.index, names))
            return recipe, places[0] if count < 0 else places or None
        raise errors[0]

    def _with_fewest_ones(self, kinds: tuple[Kind, ...], count: int) -> tuple[Recipe, list[str]]:
        """An axis of size 1 stays symbolic unless it has to broadcast."""
        shaped = [(name, kind) for name, kind in zip(self._names, kinds, strict=True) if kind[0] in ("tensor", "list")]
        all_ones = {size_name(name, axis) for name, kind in shaped for axis, is_one in enumerate(kind[2]) if is_one}
        ones: set[str] = set()
        while True:
            recipe, names = self._recipe(kinds, count, ones)
            try:
                if recipe.text not in self._programs:
                    self._programs[recipe.text] = recipe.program()
                more = _core.doubtful_ones(self._programs[recipe.text], all_ones - ones)
            except _core.Error:
                if not (more := all_ones - ones):
                    raise
            if not more:
                return recipe, names
            ones |= more

    def _recipe(self, kinds: tuple[Kind, ...], count: int, ones: set[str]) -> tuple[Recipe, list[str]]:
        origin = self._translation.origin
        inputs, constants = [], []
        stars: dict[Any, str] = {}
        for name, kind in zip(self._names, kinds, strict=True):
            if kind[0] != "constant":
                inputs.append(f"  {_key(name)}: {declare(name, kind, self._declarations.get(name), ones, stars)}")
            elif (constant := literal(kind[1])) is not None:
                constants.append(f"  {name} = {constant}")
            else:
                raise _core.Error(
                    f"{origin[0]}: '{name}' is of type {_name_of(type(kind[1]))}; "
                    "pass a tensor, a number, a list of either, or a constant such as None or a dtype"
                )
        statements, names = self._translation.compute(count)
        written = [name for name in self._inplace if kinds[self._names.index(name)][0] != "constant"]
        head = [f"name: {_key(self._function.__name__)}", "inputs:", *inputs, "compute: |", *constants]
        lines = [Line(text, origin) for text in head] + [Line("  " + text, place) for text, place in statements]
        outputs = ", ".join(map(_key, dict.fromkeys(names + written)))
        lines.append(Line(f"outputs: [{outputs}]", lines[-1].origin))
        text = "".join(line.text + "\n" for line in lines)
        return self._options._replace(text=text.encode(), origins=tuple(line.origin for line in lines)), names

    def _chosen(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Kernel, dict[str, Any]]:
        if args or kwargs:
            args = self._in_order(args, kwargs)
            form = self._form_for(args)
            return form.kernel, {name: args[k] for name, k in form.inputs}
        return (self._latest or self._annotated_form()).kernel, {}

    def _annotated_form(self) -> _Form:
        kinds: list[Kind] = []
        for name in self._names:
            if not self._declarations.get(name, "[").startswith("["):
                kinds.append(("scalar", ""))
            elif name in self._defaults:
                kinds.append(kind_of(self._defaults[name]))
            else:
                raise _core.Error(f"the type of '{name}' is not known yet: call the kernel first, or annotate it")
        return self._form(tuple(kinds))

    def plan(self, /, *args: Any, **kwargs: Any) -> Plan:
        """As `Kernel.plan`. Launching it gives what a call would, with no gradient."""
        args = self._in_order(args, kwargs)
        kernel, inputs, results = self._form_for(args)
        try:
            bound = kernel._function.plan({name: args[k] for name, k in inputs}, {})
            return Plan(kernel._function, bound, partial(_returned, results))
        except _core.Error as error:
            raise kernel._recipe.relocated(error) from None

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """As `Kernel.source`."""
        return self._chosen(args, kwargs)[0].source()

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """As `Kernel.explain`."""
        kernel, inputs = self._chosen(args, kwargs)
        return kernel.explain(**inputs)

    def tune(self, /, *args: Any, seconds: float = 60, **kwargs: Any) -> str:
        """As `Kernel.tune`, for calls with these kinds of arguments, which must be given."""
        kernel, inputs = self._chosen(self._in_order(args, kwargs), {})
        return kernel.tune(seconds=seconds, **inputs)

    def export(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> list[Path]:
        """As `Kernel.export`."""
        return self._chosen(args, kwargs)[0].export(folder)

    @property
    def description(self) -> str:
        """As YAML."""
        return self._chosen((), {})[0].description

    @property
    def compiled(self) -> int:
        """How many times calls without gradients have started a compiler."""
        return sum(each.compiled for each in self._kernels.values())

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = self._function.__qualname__
        if getattr(sys.modules.get(self._function.__module__), name, None) is self:
            return name
        return Function, (self._function, self._inplace, self._options)

    def __repr__(self) -> str:
        return f"<tileroll.kernel {self._function.__name__!r}>"


_INT = ("scalar", "int")
_functions: weakref.WeakValueDictionary[str, Function] = weakref.WeakValueDictionary()


def _key(name: str) -> str:
    return json.dumps(name) if name.lower() == "null" else name


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")


def _with_constants(kinds: tuple[Kind, ...], positions: Any, values: Any) -> tuple[Kind, ...]:
    return tuple(("constant", values[k]) if k in positions else kind for k, kind in enumerate(kinds))


def _needs_values(key: str, kinds: tuple[Kind, ...]) -> bool:
    return not _functions[key]._works(kinds)


def _traced_form(key: str, kinds: tuple[Kind, ...], values: Any) -> tuple[Any, ...]:
    function = _functions[key]
    form = function._latest = function._form(_with_constants(kinds, function._constant_ints(kinds, values), values))
    return form.kernel._as_operator, form.inputs, form.results


# As torch.compiler.assume_constant_result, which needs PyTorch.
for _constant in (_needs_values, _traced_form):
    vars(_constant)["_dynamo_marked_constant"] = True


@overload
def kernel(function: Callable[..., Any], /, **options: Any) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Callable[..., Any]], Function]: ...
def kernel(  # type: ignore[misc]
    function: Any = None,
    /,
    *,
    inplace: Iterable[str] = (),
    target: str | None = None,
    arch: str | None = None,
    schedule: Mapping[str, Any] | None = None,
    check_indices: bool = False,
) -> Any:
    """Makes a kernel of a function that is written for one item. Given lists, it runs on all their items at once.

    `inplace` names the arguments that it writes. The other options are those of `load`.
    """
    written = (inplace,) if isinstance(inplace, str) else tuple(inplace)
    options = Recipe(b"", b"<kernel>", target or "", arch or "", as_yaml(schedule), bool(check_indices), True)
    decorate = partial(Function, inplace=written, options=options)
    return decorate if function is None else decorate(function)
