"""Turns clusters into steps. Independent clusters that do the same work become the items of one list."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from .. import _core
from .._shapes import buffers_of
from .fusion import Cluster
from .lowering import Lowering
from .tape import Tape, program_of

# A product over a list is another kernel to compile, which a few items do not repay.
_LEAST_HEAVY_ITEMS = 4


@dataclass(eq=False)
class Step:
    """One program to launch, with a tape for each item; or with no tapes, an op that no kernel computes."""

    clusters: list[Cluster]
    tapes: list[Tape] = field(default_factory=list)

    @property
    def program(self) -> _core.Program:
        return program_of(self.tapes[0].recording(), len(self.tapes) > 1)


def _record(clusters: list[Cluster]) -> Tape:
    tape = Tape()
    for cluster in clusters:
        lowering = Lowering(tape, cluster.ops)
        for op in cluster.ops:
            lowering.term(op)
        for op in cluster.stored:
            lowering.store(op)
    return tape


def _is_list(step: Step) -> bool:
    least = _LEAST_HEAVY_ITEMS if step.clusters[0].heavy else 2
    # A list cannot hold another.
    if len(step.tapes) < least or step.clusters[0].has("_grouped_mm"):
        return False
    return all(buffer.is_list for buffer in buffers_of(step.program))


def _steps_of_level(clusters: list[Cluster]) -> list[Step]:
    steps = [Step([cluster]) for cluster in clusters if not cluster.is_kernel]
    alike: dict[object, Step] = defaultdict(lambda: Step([]))
    for cluster in clusters:
        if cluster.is_kernel and cluster.stored:
            tape = _record([cluster])
            step = alike[tape.recording(), cluster.stored[0].tensor.device]
            step.clusters.append(cluster)
            step.tapes.append(tape)

    equally_long: dict[object, list[Step]] = defaultdict(list)
    for step in alike.values():
        if not _is_list(step):
            steps += [Step([cluster], [tape]) for cluster, tape in zip(step.clusters, step.tapes, strict=True)]
        elif step.clusters[0].heavy:
            steps.append(step)
        else:
            equally_long[len(step.tapes), step.clusters[0].stored[0].tensor.device].append(step)
    # Lists of one length are most likely one loop's work, and share a launch.
    for lists in equally_long.values():
        items = zip(*(step.clusters for step in lists), strict=True)
        tapes = lists[0].tapes if len(lists) == 1 else [_record(list(item)) for item in items]
        steps.append(Step([cluster for step in lists for cluster in step.clusters], tapes))
    return steps


def find_steps(clusters: list[Cluster]) -> list[Step]:
    """In an order in which they can run."""
    return [step for _, level in groupby(clusters, lambda each: each.level) for step in _steps_of_level(list(level))]
