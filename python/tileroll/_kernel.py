"""The public API. The work for each tensor is done in `_core`."""

import html
import json
import os
import sys
import warnings
from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from . import _core
from ._libraries import eagerly, is_traced, refuse_tracing
from ._recipe import Recipe
from ._shapes import buffers_of

_Pack = Callable[[list[Any]], Any]
_SEQUENCES = (list, tuple)


class Plan:
    """A kernel bound to tensors, which it keeps alive and follows if their memory moves. `Kernel.plan` makes one."""

    def __init__(self, function: _core.Function, bound: _core.BoundPlan, pack: _Pack) -> None:
        self._function = function
        self._bound = bound
        self._outputs = pack(bound.results)

    def __call__(self, /, **scalars: Any) -> Any:
        """Launches on the current stream, and returns the outputs: the same tensors each time.

        Scalars that are neither lists nor sizes can be given new values, which last.
        """
        return eagerly(Plan._launch)(self, scalars)

    def _launch(self, scalars: dict[str, Any]) -> Any:
        refuse_tracing()
        while not self._bound.launch(scalars):
            self._bound = self._plan_again()
        return self._outputs

    def _plan_again(self) -> _core.BoundPlan:
        try:
            return self._function.plan(*self._bound.arguments())
        except _core.Error as error:
            raise type(error)(f"the plan's tensors have changed since it was made: {error}") from None

    @property
    def launches(self) -> int:
        """Kernel launches in one call."""
        return self._bound.launches

    @property
    def tiles(self) -> int:
        """The tiles of all those launches."""
        return self._bound.tiles

    @property
    def workgroups(self) -> int:
        """The most workgroups, or threads on the CPU, in one launch."""
        return self._bound.workgroups


class Explanation(str):
    """What the generator decided, as text. A notebook shows the page that steps through the transforms."""

    __slots__ = ("page",)
    page: Callable[[], str]

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.page())}" style="width: 100%; height: 80vh; border: 0"></iframe>'


class Kernel:
    """A description, compiled for each device when it first meets it. `load` and `compile` make one."""

    def __init__(self, *recipe: Any) -> None:
        self._use(Recipe(*recipe))

    def _use(self, recipe: Recipe) -> None:
        program = recipe.program()
        buffers = buffers_of(program)
        self._function = recipe.function(program)
        self._recipe = recipe
        self._program = program
        self._name = program.name
        self._pack = _packer(tuple(program.outputs))
        self._tensor_inputs = [buffer.name for buffer in buffers if buffer.is_input]
        self._has_gradient = recipe.differentiable and not any(b.is_input and b.is_output for b in buffers)
        self._should_warn = any(not b.is_input and b.types[0].startswith(("f", "bf")) for b in buffers)
        roles = tuple((b.name, "input" if b.is_input else "list output" if b.is_list else "output") for b in buffers)
        self._as_operator = (recipe.as_json(), roles, tuple(program.outputs)) if recipe.differentiable else None

    def __call__(self, /, *, out: Any = None, sizes: Any = None, **inputs: Any) -> Any:
        """Runs on the inputs, and returns the one output or a named tuple of them.

        `out` maps outputs to their storage, and `sizes` gives the sizes that no shape does.
        """
        if self._as_operator is None:
            return eagerly(Kernel._call)(self, inputs, out, sizes)
        storage = _sort_options(inputs, out, sizes)
        return self._pack(self._run(inputs, storage))

    def plan(self, /, *, out: Any = None, sizes: Any = None, **inputs: Any) -> Plan:
        """Does all of a call's work but the launch."""
        return eagerly(Kernel._plan)(self, inputs, out, sizes)

    def _call(self, inputs: dict[str, Any], out: Any, sizes: Any) -> Any:
        refuse_tracing()
        results = self._function.call(inputs, _sort_options(inputs, out, sizes))
        if self._should_warn and (torch := sys.modules.get("torch")) and self._wants_gradient(torch, inputs):
            self._warn_of_no_gradient("load it with differentiable=True")
        return self._pack(results)

    def _run(self, inputs: dict[str, Any], out: dict[str, Any]) -> list[Any]:
        """As an operator where PyTorch needs to know of it, and otherwise directly, which is several times as fast."""
        if torch := sys.modules.get("torch"):
            if is_traced(torch) or (self._has_gradient and self._wants_gradient(torch, inputs)):
                return self._run_as_operator(inputs, out)
            if self._should_warn and not self._has_gradient and self._wants_gradient(torch, inputs):
                self._warn_of_no_gradient("a kernel that writes in place has none")
        try:
            return self._function.call(inputs, out)
        except _core.Error as error:
            raise self._recipe.relocated(error) from None

    def _run_as_operator(self, inputs: dict[str, Any], out: dict[str, Any]) -> list[Any]:
        if out:
            raise _core.Error("`out` cannot be given while PyTorch records gradients or a graph")
        assert self._as_operator is not None
        return call_operator(self._as_operator, inputs)

    def _wants_gradient(self, torch: Any, inputs: dict[str, Any]) -> bool:
        if torch.is_grad_enabled():
            for name in self._tensor_inputs:
                value = inputs.get(name)
                if isinstance(value, _SEQUENCES):
                    if any(getattr(each, "requires_grad", False) for each in value):
                        return True
                elif getattr(value, "requires_grad", False):
                    return True
        return False

    def _warn_of_no_gradient(self, advice: str) -> None:
        self._should_warn = False
        warnings.warn(
            f"an input of '{self._name}' requires a gradient, which stops at this kernel: {advice}. "
            "If that is intended, detach the input or use torch.no_grad()",
            stacklevel=4,
        )

    def _plan(self, inputs: dict[str, Any], out: Any, sizes: Any) -> Plan:
        refuse_tracing()
        return Plan(self._function, self._function.plan(inputs, _sort_options(inputs, out, sizes)), self._pack)

    def _job(self) -> _core.Job:
        return _core.Job(self._program, self._recipe.target or "auto", self._recipe.arch, self._recipe.schedule)

    def source(self) -> str:
        """The generated source, for the kernel's target, or else for this machine."""
        return self._job().source()

    def explain(self, /, **inputs: Any) -> Explanation:
        """The launches, tiles and loops that were chosen. With inputs, the page also draws their tiles."""
        job = self._job()
        explanation = Explanation(job.explanation())
        explanation.page = lambda: job.page(_on_host(inputs))
        return explanation

    def tune(self, /, *, seconds: float = 60, **inputs: Any) -> str:
        """Searches for the fastest schedule on copies of the inputs, and uses it from now on. Returns it as YAML."""
        block = self._job().tuned(_on_host(inputs), seconds)
        keys = dict(line.strip().split(": ", 1) for line in block.splitlines()[1:])
        self._use(self._recipe._replace(schedule=keys, is_tuned=True))
        return block

    def export(self, folder: str | os.PathLike[str], name: str | None = None) -> list[Path]:
        """Writes a C header and a source that need no tileroll, and returns their paths."""
        files = self._job().exported(name or self._name)
        Path(folder).mkdir(parents=True, exist_ok=True)
        for file, text in files.items():
            Path(folder, file).write_text(text, encoding="utf-8")
        return [Path(folder, file) for file in files]

    @property
    def description(self) -> str:
        """As YAML."""
        return self._recipe.text.decode("utf-8-sig", errors="replace")

    @property
    def name(self) -> str:
        """The description's name."""
        return self._name

    @property
    def compiled(self) -> int:
        """How many times it has started a compiler: 0 from a warm cache."""
        return self._function.compiled

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, tuple(self._recipe)

    def __repr__(self) -> str:
        return f"<tileroll.Kernel {self._name!r}>"


def call_operator(kernel: Any, inputs: dict[str, Any]) -> list[Any]:
    from ._operators import call  # noqa: PLC0415

    return call(kernel[0], kernel[1], kernel[2], inputs)


def _on_host(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _on_host(each) for name, each in value.items()}
    if isinstance(value, _SEQUENCES):
        return [_on_host(each) for each in value]
    return value.detach().cpu() if hasattr(value, "cpu") else value


def load(
    file: str | os.PathLike[str],
    *,
    target: str | None = None,
    arch: str | None = None,
    schedule: Mapping[str, Any] | None = None,
    check_indices: bool = False,
    differentiable: bool = False,
) -> Kernel:
    """Reads a description from a file.

    `target` is "cpu", "amd", "nvidia", "sycl", or "emulate" with an `arch`; by default it follows each call's tensors.
    `schedule` overrides keys of the description's. With `check_indices`, an index out of range raises `Error`.
    A `differentiable` kernel has gradients, and is an operator to PyTorch's compiler and tracers.
    """
    try:
        with Path(file).open("rb") as stream:
            text = stream.read(_MORE_THAN_ANY_DESCRIPTION)
    except (OSError, ValueError) as error:
        raise _core.Error(f"cannot read the description: {error}") from None
    return Kernel(
        text, os.fsencode(file), target or "", arch or "", as_yaml(schedule), bool(check_indices), bool(differentiable)
    )


def compile(
    text: str,
    *,
    target: str | None = None,
    arch: str | None = None,
    schedule: Mapping[str, Any] | None = None,
    check_indices: bool = False,
    differentiable: bool = False,
) -> Kernel:
    """As `load`, from the description's text."""
    return Kernel(
        text.encode(errors="replace"),
        b"kernel.yaml",
        target or "",
        arch or "",
        as_yaml(schedule),
        bool(check_indices),
        bool(differentiable),
    )


_MORE_THAN_ANY_DESCRIPTION = 1 << 26


def as_yaml(schedule: Mapping[str, Any] | None) -> dict[str, str]:
    if not isinstance(schedule, Mapping | None):
        raise _core.Error('`schedule` must be a mapping, such as {"workgroups": 4}')
    return {
        key: value if isinstance(value, str) else json.dumps(value, default=str)
        for key, value in (schedule or {}).items()
    }


def _sort_options(inputs: dict[str, Any], out: Any, sizes: Any) -> dict[str, Any]:
    """Adds `sizes` to `inputs` and returns `out`. Either is an input of that name unless it is a mapping."""
    if sizes is not None:
        given = sizes if isinstance(sizes, Mapping) else {"sizes": sizes}
        if twice := inputs.keys() & given.keys():
            raise _core.Error(f"'{min(twice)}' is given both as an input and in `sizes`")
        inputs.update(given)
    if out is None:
        return {}
    if isinstance(out, Mapping):
        return dict(out)
    inputs["out"] = out
    return {}


@cache
def _packer(names: tuple[str, ...]) -> _Pack:
    if len(names) == 1:
        return lambda results: results[0]
    fields = namedtuple("fields", names, rename=True)  # type: ignore[misc]

    class Outputs(fields):
        __slots__ = ()

        # A data loader's workers send their results through pickle, which could not find this class by name.
        def __reduce__(self) -> tuple[Any, ...]:
            return _unpickle_outputs, (names, list(self))

    return lambda results: Outputs(*results)


def _unpickle_outputs(names: tuple[str, ...], values: list[Any]) -> Any:
    return _packer(names)(values)
