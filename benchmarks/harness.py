"""Checks the contenders of one workload against each other, then times them in turns."""

import ctypes
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import libraries
import torch
from results import COPIES, MULTIPLY_ADDS, OURS, Result
from settings import Settings
from torch import Tensor

Work = Callable[[], Any]
Workloads = Iterator[tuple[str, Callable[[], Result]]]

# A sample is as many calls as take this long.
_SAMPLE_SECONDS = {"cpu": 10e-3, "cuda": 1e-3}
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 25


class Mismatch(Exception):
    pass


def flatten(tensors: Any) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else [each for part in tensors for each in flatten(part)]


def bytes_of(*tensors: Any) -> int:
    return sum(tensor.nbytes for tensor in flatten(tensors))


def _same_bytes(a: Tensor, b: Tensor) -> bool:
    word = torch.int64 if a.nbytes % 8 == 0 else torch.uint8
    return torch.equal(a.reshape(-1).view(word), b.reshape(-1).view(word))


def compare(ours: Any, theirs: Any, tolerance: float = 0) -> None:
    """Byte for byte, or within a tolerance that is both relative and absolute."""
    for number, (a, b) in enumerate(zip(flatten(ours), flatten(theirs), strict=True)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            raise Mismatch(f"tensor {number} is {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}")
        if a.numel() == 0 or _same_bytes(a, b):
            continue
        pieces = zip(a.reshape(-1).split(1 << 22), b.reshape(-1).split(1 << 22), strict=True)
        if not tolerance or not all(torch.allclose(x.float(), y.float(), tolerance, tolerance) for x, y in pieces):
            raise Mismatch(f"tensor {number} differs")


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}".replace("|", "/")


@dataclass
class Contest:
    name: str
    settings: Settings
    ours: Work
    # What the work must move and compute.
    bytes: int = 0
    operations: int = 0
    # On a GPU: whether the host's time counts. Otherwise the device never waits for it.
    host_time: bool = False
    # On the CPU, a plain read of the bytes is then timed as well as the limit.
    only_reads: bool = False
    notes: list[str] = field(default_factory=list)
    _others: dict[str, Work] = field(default_factory=dict)
    _peers: list[str] = field(default_factory=list)

    def add(self, name: str, prepare: Callable[[], Work], check: Callable[[Work], None], is_peer: bool = True) -> None:
        """A contender that cannot run here is left out with a note. One that disagrees fails the workload."""
        try:
            work = prepare()
            check(work)
        except Mismatch as error:
            raise Mismatch(f"against {name}, {error}") from None
        except Exception as error:
            self.notes.append(f"{name} did not run ({first_line(error)})")
            return
        self._others[name] = work
        self._peers += [name] * is_peer

    def run(self, seconds: float | None = None, sample: float = math.inf) -> Result:
        if not self._peers:
            raise RuntimeError("no peer ran, so nothing checked the result: " + "; ".join(self.notes))
        if self.settings.on_gpu:
            self.notes.append("host time included" if self.host_time else "device time")
        seconds, sample = seconds or self.settings.seconds, min(sample, _SAMPLE_SECONDS[self.settings.device])
        # The copies have rounds of their own. They push the inputs out of the cache, and the contender that came next
        # would take a dozen calls to fetch them back for all the others.
        samples = self._take_turns({OURS: self.ours, **self._others}, seconds * 3 / 4, sample)
        samples |= self._take_turns(self._limits(), seconds / 4, sample)
        return Result(self.name, samples, self._peers, self.bytes, self.operations, self.notes)

    def _take_turns(self, works: dict[str, Work], seconds: float, sample: float) -> dict[str, list[float]]:
        on_device = self.settings.on_gpu and not self.host_time
        clock = _device_seconds if on_device else _wall_seconds
        # The checks have warmed everything up, so on the CPU a long first call is already a sample.
        start = time.perf_counter()
        first = {name: _wall_seconds(work, 1) for name, work in works.items()}
        samples = {name: [taken] if taken >= sample and not on_device else [] for name, taken in first.items()}
        calls = {name: math.ceil(sample / taken) for name, taken in first.items()}
        for done in range(1, _MOST_ROUNDS + 1):
            is_late = time.perf_counter() - start > seconds
            for name, work in works.items():
                if not is_late or len(samples[name]) < _FEWEST_ROUNDS:
                    if calls[name] > 1 and not self.settings.on_gpu:
                        clock(work, calls[name])
                    samples[name].append(clock(work, calls[name]))
            if is_late and done >= _FEWEST_ROUNDS:
                break
        return samples

    def _limits(self) -> dict[str, Work]:
        if not self.bytes:
            return {}
        half = max(self.bytes // 128 * 64, 64)
        to, source = (self.settings.buffer(name, max(half, 1 << 20)) for name in ("copy to", "copy from"))
        if self.settings.on_gpu:
            to, source = to[:half], source[:half]
            to.copy_(source)
            return {COPIES[0]: lambda: to.copy_(source)}

        def on_threads(function: str, amount: int) -> Work:
            library = libraries.limits()
            arguments = (library[function], libraries.address(to), libraries.address(source), ctypes.c_int64(amount))
            return lambda: library.on_threads(*arguments)

        works = {COPIES[0]: on_threads("plain_copy", half), COPIES[1]: on_threads("streaming_copy", half)}
        works |= {"plain read": on_threads("plain_read", half)} if self.only_reads else {}
        return works | ({MULTIPLY_ADDS: on_threads("multiply_add", self.operations)} if self.operations else {})


def _synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _wall_seconds(work: Work, calls: int) -> float:
    _synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    _synchronize()
    return (time.perf_counter() - start) / calls


def _device_seconds(work: Work, calls: int) -> float:
    """The GPU spins while the host queues the calls, which then run back to back as a graph's would."""
    cycles_a_second = 2e9
    queueing = 1.5 * calls * _wall_seconds(work, 1)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(int(queueing * cycles_a_second))
    start.record()
    for _ in range(calls):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3 / calls


def writes(expected: Sequence[Tensor], outputs: Sequence[Tensor], tolerance: float = 0) -> Callable[[Work], None]:
    """The check of a contender that fills `outputs`."""

    def check(work: Work) -> None:
        for output in outputs:
            output.fill_(-7)
        work()
        compare(expected, outputs, tolerance)

    return check
