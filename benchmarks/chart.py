#!/usr/bin/env python3
"""Draws the speed-ups in run.py's JSON files, a panel for each."""

import argparse
import statistics
from fnmatch import fnmatch
from pathlib import Path

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from results import Run

FASTER, SLOWER, INK = "#2166ac", "#b2182b", "#444444"
Bar = tuple[str, float, float | None]


def bars_of(run: Run, skipped: list[str]) -> list[Bar]:
    """A name, the speed-up and the share of the limit. A row that tileroll loses cannot be skipped.

    Each family of rows becomes its geometric mean and its slowest.
    """
    grouped = {result.name for rows in run.families().values() for result in rows}
    bars = [
        (result.name.replace("/", ", "), speed_up, result.share_of_limit())
        for result in run.results
        if (speed_up := result.speed_up())
        and result.name not in grouped
        and (speed_up < 1 or not any(fnmatch(result.name, pattern + "*") for pattern in skipped))
    ]
    for name, rows in run.families().items():
        mean = statistics.geometric_mean(result.speed_up() or 0 for result in rows)
        share = statistics.geometric_mean(result.share_of_limit() or 0 for result in rows)
        bars.append((f"{len(rows)} {name}, geometric mean", mean, share))
        slowest = min(rows, key=lambda result: result.speed_up() or 0)
        lost = sum((result.speed_up() or 0) < 1 for result in rows)
        bars.append((f"the slowest of the {name} ({lost} lose)", slowest.speed_up() or 0, slowest.share_of_limit()))
    return sorted(bars, key=lambda bar: bar[1])


def draw(axes: Axes, run: Run, bars: list[Bar]) -> None:
    names, ratios = [bar[0] for bar in bars], [bar[1] for bar in bars]
    colours = [FASTER if ratio >= 1 else SLOWER for ratio in ratios]
    axes.barh(names, [ratio - 1 for ratio in ratios], left=1, height=0.7, color=colours)
    for row, (_, ratio, share) in enumerate(bars):
        label = f"{ratio:.{2 if ratio < 3 else 1}f}×" + (f"  ({share:.0%} of the limit)" if share else "")
        axes.annotate(label, (max(ratio, 1), row), (4, 0), textcoords="offset points", va="center", color=INK)
    axes.set_xscale("log")
    low, high = min(*ratios, 1) / 1.2, max(*ratios, 2)
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low <= tick <= high * 1.5]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_xlim(low, high * (high / low) ** 0.45)
    axes.set_ylim(-0.6, len(bars) - 0.4)
    axes.minorticks_off()
    axes.tick_params(left=False)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel("speed against the fastest peer")
    axes.set_title(f"{run.machine['device']}, PyTorch {run.machine['PyTorch']}", loc="left", fontweight="bold")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="JSON")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME", help="rows to leave out, unless they lose")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/benchmarks.svg"), help=".svg or .png")
    arguments = parser.parse_args()

    panels = [(run, bars) for run in map(Run.load, arguments.runs) if (bars := bars_of(run, arguments.skip))]
    if not panels:
        parser.error("no workload there has a peer")
    rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "tileroll"})
    heights = [0.22 * len(bars) + 0.9 for _, bars in panels]
    figure = Figure(figsize=(8.5, sum(heights)), layout="constrained")
    for axes, panel in zip(
        figure.subplots(len(panels), squeeze=False, height_ratios=heights).flat, panels, strict=True
    ):
        draw(axes, *panel)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.output, dpi=150, metadata={"Date": None})


if __name__ == "__main__":
    main()
