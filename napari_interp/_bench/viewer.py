"""What the viewer's user waits for: its start, the three planes, and the table of labels."""

import math
import subprocess
import sys
import time
from functools import partial

import numpy as np
import SimpleITK as sitk

from napari_interp._bench.budgets import SCAN
from napari_interp._bench.measuring import Lines, Scale, disagreement, heading, ms, row, run_python
from napari_interp._measure.change import measure_change
from napari_interp._measure.table import measure
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.resizing import resample
from napari_interp._spatial.volume import Volume

_LATTICE = (4, 5, 5)
_WINDOWS = ((1366, 768), (1920, 1080))
_DEMO = """
import os, sys, time
import napari
from napari_interp._cli.main import run_program

def run():
    first = time.time()
    from napari_interp._gui.planes.timing import finish_demo
    finish_demo()
    print(first, time.time(), flush=True)
    os._exit(0)

napari.run, sys.argv = run, ["napari-interp", "view", "--demo"]
sys.exit(run_program())
"""
"""The command itself, which reaches napari's event loop once its first picture is on screen."""
_EMPTY = """
import os, time
import napari
from qtpy.QtWidgets import QApplication

viewer = napari.Viewer()
QApplication.processEvents()
print(time.time(), flush=True)
os._exit(0)
"""
_MOMENTS = ("The demo's first picture, in three planes", "The demo's whole tour", "An empty napari")
_TURNS = {"patient planes": 0, "oblique planes": 25}


def _scan_and_mask(scale: Scale) -> tuple[Volume, Volume]:
    """Return noise, and a mask of 100 ellipsoids that touch and fill about half of it."""
    shape, affine = scale.shape(*SCAN), assumed_affine((1, 0.7, 0.7))
    z, y, x = (
        cells * (index + 0.5) / n for index, n, cells in zip(np.indices(shape, sparse=True), shape, _LATTICE)
    )
    numbers = np.arange(1, 1 + math.prod(_LATTICE), dtype=np.uint8).reshape(_LATTICE)
    is_inside = (z % 1 - 0.5) ** 2 < 0.25 - (y % 1 - 0.5) ** 2 - (x % 1 - 0.5) ** 2
    labels = numbers[z.astype(int), y.astype(int), x.astype(int)] * is_inside
    return Volume(scale.ct(*SCAN), affine), Volume(labels, affine, "labels")


def _simple_itk_means(image: sitk.Image, mask: sitk.Image) -> list[float]:
    statistics = sitk.LabelStatisticsImageFilter()
    statistics.SetUseHistograms(False)
    statistics.Execute(image, mask)
    return [statistics.GetMean(label) for label in sorted(statistics.GetLabels()) if label]


def labels(scale: Scale) -> Lines:
    scan, mask = _scan_and_mask(scale)
    ours = partial(measure, mask, scan)
    theirs = partial(_simple_itk_means, *(sitk.GetImageFromArray(volume.data) for volume in (scan, mask)))
    if not np.allclose(ours()["mean"], theirs()):
        raise disagreement("SimpleITK's table differs from ours")
    coarse_scan, coarse_mask = (resample(volume, spacing=1.5) for volume in (scan, mask))
    change = partial(measure_change, mask, coarse_mask, images=(scan, coarse_scan))
    yield from heading(f"100 labels on {scale.text(*SCAN)} int16", "Ours, ms", "SimpleITK, ms")
    yield row("the table", *map(ms, scale.race(ours, theirs)))
    on_coarse_mask = scale.seconds(partial(measure, coarse_mask, scan))
    yield row("the table, with the mask on a 1.5 mm grid", ms(on_coarse_mask), "-")
    yield row("what resampling to 1.5 mm changed", ms(scale.seconds(change)), "-")


def _not_timed(stderr: str) -> str:
    cause = (stderr.strip().splitlines() or ["it crashed"])[-1]
    return f"Not timed. This section needs Qt and a display. The last message was: {cause}"


def _seconds_to(script: str) -> list[float]:
    """Return the seconds from the start of a process to each of the times that it prints."""
    start = time.time()
    return [float(word) - start for word in run_python("-c", script).splitlines()[-1].split()]


def window(scale: Scale) -> Lines:
    # A window cannot be made smaller, so a quick run opens only one.
    scripts, count = ([_DEMO], 1) if scale.quick else ([_DEMO, _EMPTY], 5)
    try:
        rounds = [[taken for script in scripts for taken in _seconds_to(script)] for _ in range(count)]
    except subprocess.CalledProcessError as error:
        yield _not_timed(error.stderr)
        return
    best = np.min(rounds, 0)
    yield from heading("From the start of the process", "s", "Times an empty napari")
    for name, seconds in zip(_MOMENTS, best):
        yield row(name, f"{seconds:.1f}", "-" if scale.quick else f"{seconds / best[-1]:.1f}")


def planes(scale: Scale) -> Lines:
    """Time the three planes in a process of their own, because Qt ends one that has no display."""
    flags = ["--quick"] if scale.quick else []
    try:
        return run_python("-m", __name__, *flags).splitlines()
    except subprocess.CalledProcessError as error:
        return [_not_timed(error.stderr)]


def _planes_in_a_window(scale: Scale) -> Lines:
    from napari_interp._gui.planes.timing import TimedWindow

    timed = TimedWindow(*_scan_and_mask(scale))
    title = f"A move on {scale.text(*SCAN)} with its mask, ms"
    count = 2 if scale.quick else 200
    yield from heading(title, "Window", "Pane", "Drawn", "On screen", "An empty repaint")
    for size in _WINDOWS[:1] if scale.quick else _WINDOWS:
        for name, degrees in _TURNS.items():
            pane = timed.arrange(size, degrees)
            usual, slow = np.percentile(list(timed.moves(count)), (50, 95), axis=0)
            times = [f"{ms(median)} ({ms(tail)})" for median, tail in zip(usual, slow)]
            empty = ms(float(np.median(list(timed.empty_repaints(count // 2)))))
            yield row(name, *(f"{width}x{height}" for width, height in (size, pane)), *times, empty)
    timed.close()


if __name__ == "__main__":
    print(*_planes_in_a_window(Scale("--quick" in sys.argv)), sep="\n")
