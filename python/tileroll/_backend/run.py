"""Steps that are launched together, and the memory that they use."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from .. import _core
from .._libraries import gpu_of, library_of
from .graph import Op, Symbols
from .lists import Step
from .lowering import Place
from .sizes import Layout, Size, evaluator, symbols_in
from .tape import TYPES


class Options(NamedTuple):
    """Of `torch.compile`. By default the target follows the tensors."""

    target: str = ""
    arch: str = ""


class Compilation(NamedTuple):
    kernel: _core.Kernel
    size: int
    start: Callable[[], None]


class OperandError(IndexError, RuntimeError):
    """PyTorch raises one or the other, depending on the operator."""


kernel_for = lru_cache(maxsize=4096)(_core.Kernel)
_kept = threading.local()


def _memory(device: torch.device, size: int, purpose: str) -> torch.Tensor:
    """Fresh pages cost a CPU more than the work on them, so each thread keeps its largest. A GPU has a cache."""
    if device.type != "cpu" or purpose == "tables":
        return torch.empty(size, dtype=torch.uint8, device=device)
    if len(kept := getattr(_kept, purpose, ())) < size:
        setattr(_kept, purpose, kept := torch.empty(size + size // 4, dtype=torch.uint8, device=device))
    assert isinstance(kept, torch.Tensor)
    return kept


def places_of(step: Step) -> list[Place]:
    return [place for tape in step.tapes for place in tape.tensors.values() if isinstance(place, Place)]


def _assign_slots(steps: Sequence[Step], temporaries: Collection[Op], symbols: Symbols) -> dict[Op, int]:
    """A temporary takes the free slot that is nearest in size, and frees it after its last step."""
    used = [dict.fromkeys(base for base, _ in places_of(step) if base in temporaries) for step in steps]
    last_use = {base: place for place, bases in enumerate(used) for base in bases}
    slots: dict[Op, int] = {}
    capacities: list[int] = []
    free: dict[int, list[int]] = {}
    for place, bases in enumerate(used):
        for base in (base for base in bases if base not in slots):
            size = symbols.typical(base.tensor.count) * base.tensor.dtype.itemsize
            if (nearest := min(free, key=lambda capacity: abs(capacity - size), default=None)) is None:
                slots[base] = len(capacities)
                capacities.append(size)
                continue
            slot = slots[base] = free[nearest].pop()
            capacities[slot] = max(nearest, size)
            if not free[nearest]:
                del free[nearest]
        for base in (base for base in bases if last_use[base] == place):
            free.setdefault(capacities[slots[base]], []).append(slots[base])
    return slots


class Run:
    """Called with `inputs` and then the values of `symbols`, it returns new tensors for `outputs`."""

    def __init__(
        self, steps: Sequence[Step], inputs: list[Op], outputs: list[Op], symbols: Symbols, options: Options
    ) -> None:
        self.__name__ = "run_kernels"
        tensors = [*inputs, *outputs]
        bases = {base for step in steps for base, _ in places_of(step)}
        self._device = places_of(steps[0])[0].layout.device
        self._library = library_of(torch.empty(0))
        self._gpu = None if self._device.type == "cpu" else gpu_of(torch, self._device)
        self._inputs = len(inputs)
        self._sizes: dict[tuple[type, Size], int] = {}
        self._messages = [m for step in steps for t in step.tapes for m in t.tensors.values() if isinstance(m, str)]

        # After the tensors come the flags that stand for errors, if there are any, and then the slots.
        layouts = [op.tensor._replace(offset=0) for op in tensors]
        if self._messages:
            layouts.append(Layout(torch.bool, self._device, (len(self._messages),), (1,), 0))
        number_of = {op: number for number, op in enumerate(tensors)}
        slots = _assign_slots(steps, bases - number_of.keys(), symbols)
        number_of.update((op, len(layouts) + slot) for op, slot in slots.items())
        flags = (Layout(torch.bool, self._device, (), (), flag) for flag in range(len(self._messages)))

        def located(place: Place | str) -> tuple[Any, ...]:
            if isinstance(place, str):
                return self._described(len(tensors), next(flags))
            return self._described(number_of[place.base], place.layout)

        target = options.target or _target_of(self._device)
        kernels = [kernel_for(step.program, target, options.arch, self._gpu[1] if self._gpu else 0) for step in steps]
        self._kernels = list(zip(kernels, (len(step.tapes[0].recording().steps) for step in steps), strict=True))
        described = []
        for kernel, step in zip(kernels, steps, strict=True):
            items = [{name: located(place) for name, place in tape.tensors.items()} for tape in step.tapes]
            scalars = {name: [self._number(t.scalars[name]) for t in step.tapes] for name in step.tapes[0].scalars}
            described.append(
                (kernel, {name: [item[name] for item in items] for name in items[0]}, scalars, self._gpu is None)
            )
        self._layouts = [self._described(number, layout) for number, layout in enumerate(layouts)]
        self._types = [layout.dtype for layout in layouts]
        self._sequence = _core.Sequence(self._layouts, described, partial(_memory, self._device))

        sizes = [size for _, size in self._sizes]
        self.symbols = sorted(symbols_in(sizes), key=str)
        self._evaluate = evaluator(self.symbols, sizes)
        self._latest: tuple[Any, ...] = (None,)

    def _number(self, size: Size) -> int:
        return self._sizes.setdefault((type(size), size), len(self._sizes))

    def _described(self, base: int, layout: Layout) -> tuple[Any, ...]:
        shape, strides = ([self._number(size) for size in each] for each in (layout.shape, layout.strides))
        return base, self._number(layout.offset), TYPES[layout.dtype], shape, strides

    def compilations(self, hints: dict[Any, Any]) -> list[Compilation]:
        """For each step, of what the traced sizes need."""
        if not hints.keys() >= set(self.symbols):
            return []
        numbers = self._evaluate(*(hints[symbol] for symbol in self.symbols))
        steps = enumerate(self._kernels)
        return [Compilation(*kernel, partial(self._sequence.prepare, step, numbers)) for step, kernel in steps]

    def _allocator(self, tensor: int, numbers: tuple[Any, ...]) -> Callable[[], torch.Tensor]:
        shape, strides = ([numbers[index] for index in each] for each in self._layouts[tensor][3:])
        return partial(torch.empty_strided, shape, strides, dtype=self._types[tensor], device=self._device)

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        tensors, values = list(arguments[: self._inputs]), arguments[self._inputs :]
        latest = self._latest
        if latest[0] != values:
            numbers = self._evaluate(*values)
            allocators = [self._allocator(tensor, numbers) for tensor in range(self._inputs, len(self._layouts))]
            latest = self._latest = (values, numbers, allocators)
        _, numbers, allocators = latest
        results = [allocate() for allocate in allocators]
        tensors += results
        stream = self._library.stream(self._gpu) if self._gpu else 0
        while (odd := self._sequence.launch(tensors, numbers, stream, torch.get_num_threads())) >= 0:
            # Some of PyTorch's kernels choose other strides than the graph says.
            tensors[odd] = self._allocator(odd, numbers)().copy_(tensors[odd])
        if self._messages:
            self._raise_errors(results.pop())
        return results

    def _raise_errors(self, flags: torch.Tensor) -> None:
        if self._device.type != "cpu":
            torch._assert_async(~flags.any(), "an index is out of range")
        elif True in (found := flags.tolist()):
            raise OperandError(self._messages[found.index(True)])


def _target_of(device: torch.device) -> str:
    return {"cpu": "cpu", "cuda": "amd" if torch.version.hip else "nvidia", "xpu": "sycl"}[device.type]
