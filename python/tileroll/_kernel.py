"""The public API. The work for each tensor is done in `_core`."""

import json
import os
from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from . import _core
from ._libraries import eagerly, refuse_tracing

_Pack = Callable[[list[Any]], Any]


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


class Kernel:
    """A description, compiled for each device when it first meets it. `load` and `compile` make one."""

    def __init__(
        self, text: bytes, file: bytes, target: str, arch: str, schedule: dict[str, str], check_indices: bool = False
    ) -> None:
        program = _core.Program.parse(text, file)
        self._recipe = (text, file, target, arch, schedule, check_indices)
        self._name = program.name
        self._function = _core.Function(program, "" if target == "auto" else target, arch, schedule, check_indices)
        self._pack = _packer(tuple(program.outputs))

    def __call__(self, /, *, out: Any = None, sizes: Any = None, **inputs: Any) -> Any:
        """Runs on the inputs, and returns the one output or a named tuple of them.

        `out` maps outputs to their storage, and `sizes` gives the sizes that no shape does.
        """
        return eagerly(Kernel._call)(self, inputs, out, sizes)

    def plan(self, /, *, out: Any = None, sizes: Any = None, **inputs: Any) -> Plan:
        """Does all of a call's work but the launch."""
        return eagerly(Kernel._plan)(self, inputs, out, sizes)

    def _call(self, inputs: dict[str, Any], out: Any, sizes: Any) -> Any:
        refuse_tracing()
        return self._pack(self._function.call(inputs, _sort_options(inputs, out, sizes)))

    def _plan(self, inputs: dict[str, Any], out: Any, sizes: Any) -> Plan:
        refuse_tracing()
        return Plan(self._function, self._function.plan(inputs, _sort_options(inputs, out, sizes)), self._pack)

    @property
    def name(self) -> str:
        """The description's name."""
        return self._name

    @property
    def compiled(self) -> int:
        """How many times it has started a compiler: 0 from a warm cache."""
        return self._function.compiled

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, self._recipe

    def __repr__(self) -> str:
        return f"<tileroll.Kernel {self._name!r}>"


def load(
    file: str | os.PathLike[str],
    *,
    target: str | None = None,
    arch: str | None = None,
    schedule: Mapping[str, Any] | None = None,
    check_indices: bool = False,
) -> Kernel:
    """Reads a description from a file.

    `target` is "cpu", "amd", "nvidia", or "emulate" with an `arch`; by default it follows each call's tensors.
    `schedule` overrides keys of the description's. With `check_indices`, an index out of range raises `Error`.
    """
    try:
        with Path(file).open("rb") as stream:
            text = stream.read(_MORE_THAN_ANY_DESCRIPTION)
    except (OSError, ValueError) as error:
        raise _core.Error(f"cannot read the description: {error}") from None
    return Kernel(text, os.fsencode(file), target or "", arch or "", _as_yaml(schedule), bool(check_indices))


def compile(
    text: str,
    *,
    target: str | None = None,
    arch: str | None = None,
    schedule: Mapping[str, Any] | None = None,
    check_indices: bool = False,
) -> Kernel:
    """As `load`, from the description's text."""
    return Kernel(
        text.encode(errors="replace"), b"kernel.yaml", target or "", arch or "", _as_yaml(schedule), bool(check_indices)
    )


_MORE_THAN_ANY_DESCRIPTION = 1 << 26


def _as_yaml(schedule: Mapping[str, Any] | None) -> dict[str, str]:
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
        return itemgetter(0)
    fields = namedtuple("fields", names, rename=True)  # type: ignore[misc]

    class Outputs(fields):
        __slots__ = ()

        # A data loader's workers send their results through pickle, which could not find this class by name.
        def __reduce__(self) -> tuple[Any, ...]:
            return _unpickle_outputs, (names, list(self))

    return Outputs._make


def _unpickle_outputs(names: tuple[str, ...], values: list[Any]) -> Any:
    return _packer(names)(values)
