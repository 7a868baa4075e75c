#!/usr/bin/env python3
"""Draws every cell of the sweep in run.py's JSON file."""

import argparse
import math
from pathlib import Path

from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from results import Run

# By formula and short axis, the speed-up at each size.
Rows = dict[str, dict[str, float]]
PANELS = 2


def rows_of(run: Run) -> Rows:
    rows: Rows = {}
    for result in run.family("sweep/"):
        row, _, column = result.name.removeprefix("sweep/").partition("=")
        rows.setdefault(row.replace("/", ", "), {})[column] = result.speed_up() or 0
    return rows


def draw(axes: Axes, rows: Rows, columns: list[str], height: int) -> None:
    for y, cells in enumerate(rows.values()):
        for column, ratio in cells.items():
            x = columns.index(column)
            # Any loss shows as red, and blue is deepest at 8 times.
            shade = 0.5 + math.log2(ratio) / 6 if ratio >= 1 else 0.4 * ratio
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=colormaps["RdBu"](min(shade, 0.95))))
            ink = "white" if abs(shade - 0.5) > 0.3 else "black"
            axes.text(x, y, f"{ratio:.{2 if ratio < 1 else 1}f}", ha="center", va="center", color=ink)
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(height - 0.5, -0.5))
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, metavar="JSON")
    parser.add_argument("-o", "--output", type=Path, default=Path("out/sweep.svg"), help=".svg or .png")
    arguments = parser.parse_args()

    run = Run.load(arguments.run)
    rows = list(rows_of(run).items())
    if not rows:
        parser.error("that run has no cell of the sweep")
    columns = list(dict.fromkeys(column for _, cells in rows for column in cells))
    height = math.ceil(len(rows) / PANELS)
    rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "tileroll"})
    figure = Figure(figsize=(9.5, 0.18 * height + 0.7), layout="constrained")
    figure.suptitle(f"Speed against eager PyTorch, by the size of one axis: {run.machine['device']}", fontweight="bold")
    for panel, axes in enumerate(figure.subplots(1, PANELS)):
        draw(axes, dict(rows[panel * height :][:height]), columns, height)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.output, dpi=150, metadata={"Date": None})


if __name__ == "__main__":
    main()
