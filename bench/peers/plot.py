"""Draws a benchmark's points as SVG: `plot.py lines|ratios POINTS SVG`.

POINTS is a CSV file. For `lines`, a row has a panel's title, its two axes, a series, x and y. For
`ratios`, it has a piece of work, a set of data, how many times faster Sworn was, and the target.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

COLUMNS = 3
MARKERS = "os*^DvXP"
# Text stays text, which keeps the file small, and equal figures give equal files.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sworn", "font.size": 8}
HOLLOW: dict[str, Any] = {"fillstyle": "none", "markersize": 5}

Series = dict[str, list[tuple[float, float]]]


def lines(rows: list[list[str]]) -> Figure:
    panels: dict[tuple[str, str, str], Series] = defaultdict(lambda: defaultdict(list))
    for title, across, up, name, x, y in rows:
        panels[title, across, up][name].append((float(x), float(y)))
    height = -(-len(panels) // COLUMNS)
    figure = Figure(figsize=(9.5, 2.3 * height), layout="constrained")
    for place, ((title, across, up), series) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(height, COLUMNS, place, title=title, xlabel=across, ylabel=up)
        for marker, (name, points) in zip(MARKERS, series.items(), strict=False):
            xs, ys = zip(*points, strict=True)
            axes.plot(xs, ys, marker=marker, label=name, linewidth=1, **HOLLOW)
        if max(xs) >= 100 * min(xs):
            axes.set(xscale="log", yscale="log")
            axes.minorticks_off()
        else:
            axes.set(xticks=xs, ylim=(0, None))
        axes.xaxis.set_major_formatter("{x:,.7g}")
        axes.yaxis.set_major_formatter("{x:,.7g}")
    legend = figure.axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=len(MARKERS), frameon=False)
    return figure


def ratios(rows: list[list[str]]) -> Figure:
    figure = Figure(figsize=(9.5, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Sworn's speed, as a multiple of the peer's")
    for marker, data in zip(MARKERS, dict.fromkeys(row[1] for row in rows), strict=False):
        own = [(float(ratio), work) for work, name, ratio, _ in rows if name == data]
        axes.plot(*zip(*own, strict=True), marker, label=data, **HOLLOW)
    targets = {(float(target), work) for work, _, _, target in rows}
    axes.plot(*zip(*sorted(targets), strict=True), "k|", markersize=14, label="Target")
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", linewidth=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def main(kind: str, points: str, file: str) -> None:
    rows = list(csv.reader(Path(points).read_text().splitlines()))
    with rc_context(STYLE):
        figure = {"lines": lines, "ratios": ratios}[kind](rows)
        figure.savefig(file, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
