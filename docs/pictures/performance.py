"""The plot of the float32 operators' speed, drawn from the benchmark page's own table."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pictures.drawing import save

_ROW = re.compile(r"(?m)^\| ([^|]+) \|.*\| ([\d.]+)x \| ([\d.]+)x \|$")


def make(folder: Path) -> None:
    page = (folder.parent / "reference/benchmark.md").read_text(encoding="utf-8")
    names, compiled, alone = zip(*_ROW.findall(page.partition("Section `peers`")[2]))
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(names))
    for shift, ratios, label in ((-0.2, compiled, "compiled"), (0.2, alone, "NumPy alone")):
        bars = axes.barh(places + shift, np.array(ratios, float) - 1, 0.4, left=1, label=label)
        axes.bar_label(bars, [f"{ratio}x" for ratio in ratios], padding=3, fontsize=8)
    axes.axvline(1, color="0.2", linewidth=1)
    axes.set(xscale="log", xlim=(0.25, 25), xlabel="the fastest peer's time / ours (left of 1 is a loss)")
    axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    axes.set_yticks(places, names)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    save(figure, folder / "performance.png")
