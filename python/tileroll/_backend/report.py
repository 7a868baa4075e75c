"""What the back end did with a model, for people."""

from collections import Counter
from typing import NamedTuple

from .lists import Step


class Fused(NamedTuple):
    """One program of a graph. It takes several launches only where one stage must wait for another."""

    graph: str
    operators: tuple[str, ...]
    items: int


class Fallback(NamedTuple):
    graph: str
    operator: str
    reason: str


class Report:
    """`fused` and `fallbacks` have an entry for each time that one runs. Printing it gives a summary."""

    def __init__(self) -> None:
        self.fused: list[Fused] = []
        self.fallbacks: list[Fallback] = []
        self._graphs: list[str] = []
        self._programs: set[object] = set()

    @property
    def kernels(self) -> int:
        """How many of the programs differ, and so are compiled."""
        return len(self._programs)

    def _add(self, role: str, steps: list[Step]) -> None:
        graph = f"graph {len(self._graphs) + 1} ({role})"
        self._graphs.append(graph)
        for step in steps:
            if step.tapes:
                clusters = step.clusters[:: len(step.tapes)]
                names = tuple(op.name for cluster in clusters for op in cluster.ops if op.name != "getitem")
                self.fused.append(Fused(graph, names, len(step.tapes)))
                self._programs.add(step.program)
            elif (op := step.clusters[0].ops[0]).reason:
                self.fallbacks.append(Fallback(graph, str(op.node.target), op.reason))

    def __str__(self) -> str:
        lines = [f"{len(self.fused)} fused, by {self.kernels} different kernels; {len(self.fallbacks)} fell back"]
        for graph in self._graphs:
            lines.append(graph)
            for (_, names, items), count in Counter(each for each in self.fused if each.graph == graph).items():
                lines.append(f"  {count:4} × fused{f' over a list of {items}' * (items > 1)}: {' '.join(names)}")
            for (_, name, reason), count in Counter(each for each in self.fallbacks if each.graph == graph).items():
                lines.append(f"  {count:4} × fell back: {name}, because {reason}")
        return "\n".join(lines)

    __repr__ = __str__
