"""What a run measured, and its two forms: JSON and a Markdown table."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS = "tileroll"
COPIES = ("copy", "streaming copy")
MULTIPLY_ADDS = "multiply-adds"
# The sweep's column for a list with an item of each size.
MIXED = "list"


@dataclass
class Result:
    name: str
    # Seconds for one call, in each round, by contender.
    seconds: dict[str, list[float]] = field(default_factory=dict)
    # The contenders that the speed-up is taken against. Others are only shown.
    peers: list[str] = field(default_factory=list)
    bytes: int = 0
    operations: int = 0
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    def median(self, contender: str) -> float:
        return statistics.median(self.seconds[contender])

    def speed_up(self) -> float | None:
        """Against the fastest peer."""
        return min(map(self.median, self.peers)) / self.median(OURS) if self.peers else None

    def share_of_limit(self) -> float | None:
        """The limit is the faster copy, or the multiply-adds where those take longer."""
        copies = [self.median(name) for name in COPIES if name in self.seconds]
        if not copies:
            return None
        arithmetic = self.median(MULTIPLY_ADDS) if MULTIPLY_ADDS in self.seconds else 0
        return max(min(copies), arithmetic) / self.median(OURS)


@dataclass
class Run:
    machine: dict[str, str]
    results: list[Result] = field(default_factory=list)

    def save(self, file: Path) -> None:
        """Writes the JSON, and the table beside it."""
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self), indent=1) + "\n")
        lines = [self.heading(), *map(table_row, self.results), self.summary()]
        file.with_suffix(".md").write_text("\n".join(lines) + "\n", encoding="utf-8")

    @staticmethod
    def load(file: Path) -> "Run":
        content = json.loads(file.read_text())
        return Run(content["machine"], [Result(**result) for result in content["results"]])

    def heading(self) -> str:
        return (
            "; ".join(f"{key}: {value}" for key, value in self.machine.items())
            + "\n\nMedians, ± half the distance between the quartiles. (N×) is that time over tileroll's.\n\n"
            + "| workload | tileroll | rate | to the fastest peer | of the limit | others | notes |\n"
            + "| --- " * 7
            + "|"
        )

    def family(self, prefix: str) -> list[Result]:
        return [result for result in self.results if result.name.startswith(prefix) and result.peers]

    def families(self) -> dict[str, list[Result]]:
        """Rows too many to show one by one."""
        products = self.family("sweep/product")
        found = {
            "transpositions": self.family("transpose/"),
            "cells of the sweep": [row for row in self.family("sweep/") if row not in products],
            "products of the sweep": products,
        }
        return {name: rows for name, rows in found.items() if rows}

    def summary(self) -> str:
        lines = []
        for name, rows in self.families().items():
            ratios = [row.speed_up() or 0 for row in rows]
            share = statistics.geometric_mean(row.share_of_limit() or 0 for row in rows)
            lines.append(
                f"\n{len(rows)} {name}: a geometric mean of {statistics.geometric_mean(ratios):.2f}× the fastest peer "
                f"and {share:.0%} of the limit. The lowest is {min(ratios):.2f}×; "
                f"{sum(ratio < 1 for ratio in ratios)} are under 1× "
                f"and {sum(ratio < 0.9 for ratio in ratios)} under 0.9×."
            )
        return "\n".join(lines)


def duration(seconds: float) -> str:
    for unit, name in ((1, "s"), (1e-3, "ms")):
        if seconds >= unit * 0.9995:
            return f"{seconds / unit:.3g} {name}"
    return f"{seconds * 1e6:.3g} µs"


def _timing(result: Result, contender: str) -> str:
    samples, median = result.seconds[contender], result.median(contender)
    if len(samples) == 1:
        return f"{duration(median)}, once"
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return f"{duration(median)} ±{(high - low) / 2 / median:.0%}"


def table_row(result: Result) -> str:
    if result.failure:
        return f"| {result.name} | FAILED | | | | | {result.failure} |"
    ours, speed_up, share = result.median(OURS), result.speed_up(), result.share_of_limit()
    amount, unit = (result.operations, "GFLOP/s") if result.operations else (result.bytes, "GB/s")
    others = [name for name in result.seconds if name != OURS]
    cells = [
        result.name,
        _timing(result, OURS),
        f"{amount / ours / 1e9:,.1f} {unit}" if amount else "",
        f"{speed_up:.2f}×" if speed_up else "",
        f"{share:.0%}" if share else "",
        "; ".join(f"{name} {_timing(result, name)} ({result.median(name) / ours:.2f}×)" for name in others),
        "; ".join(result.notes),
    ]
    return f"| {' | '.join(cells)} |"
