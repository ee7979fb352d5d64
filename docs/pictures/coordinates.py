"""The plots of align_corners, padding and interpolation. The package computes every position and value."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pictures.drawing import save

from napari_interp import Volume, resize
from napari_interp.functional import grid_sample

_VOXELS = np.array([1.0, 4, 2, 3])
_COLOURS = {False: "tab:blue", True: "tab:orange"}


def _sampled(values: np.ndarray, x: np.ndarray, padding_mode: str, aligned: bool) -> np.ndarray:
    grid = np.stack([x, 0 * x, 0 * x], axis=-1).reshape(1, 1, 1, -1, 3)
    return grid_sample(values.reshape(1, 1, 1, 1, -1), grid, "bilinear", padding_mode, aligned).ravel()


def _indices(x: np.ndarray, aligned: bool) -> np.ndarray:
    """A ramp gives back the index that it is read at, and two points inside it fix the line."""
    near = np.array([-0.5, 0.5])
    ramp = np.arange(float(len(_VOXELS)))
    return np.polyval(np.polyfit(near, _sampled(ramp, near, "border", aligned), 1), x)


def _align_corners() -> Figure:
    figure, marks = Figure(figsize=(10, 2.8), layout="constrained"), np.linspace(-1, 1, 5)
    of_grid, of_resize = figure.subplots(1, 2, sharey=True)
    for aligned, colour in _COLOURS.items():
        height = 0.3 if aligned else 0.7
        of_grid.plot(at := _indices(marks, aligned), [height] * len(marks), "o", color=colour)
        for index, mark in zip(at, marks):
            of_grid.text(index, height + 0.07, f"{mark:g}", ha="center", color=colour)
        line = Volume(_VOXELS[None, None], np.eye(4))
        step, first = resize(line, size=(1, 1, 8), align_corners=aligned).affine[2, 2:]
        of_resize.plot(first + step * np.arange(8), [height] * 8, "o", color=colour)
    for axes, title in ((of_grid, "normalised coordinates"), (of_resize, "the outputs of a resize to 8")):
        axes.bar(range(len(_VOXELS)), 1, width=1, color="0.94", edgecolor="0.75")
        axes.set(title=title, xlabel="input index", xticks=range(len(_VOXELS)), ylim=(0, 1))
    of_grid.set_yticks([0.7, 0.3], [f"align_corners={aligned}" for aligned in _COLOURS])
    return figure


def _padding() -> Figure:
    figure, x = Figure(figsize=(10, 2.8), layout="constrained"), np.linspace(-3.2, 3.2, 1281)
    for axes, mode in zip(figure.subplots(1, 3, sharey=True), ("zeros", "border", "reflection")):
        axes.bar(range(len(_VOXELS)), _VOXELS, width=1, color="0.92", edgecolor="0.75")
        for aligned, colour in _COLOURS.items():
            style = {"color": colour, "linestyle": "--" if aligned else "-"}
            values = _sampled(_VOXELS, x, mode, aligned)
            axes.plot(_indices(x, aligned), values, label=f"align_corners={aligned}", **style)
        axes.set(title=mode, xlabel="input index", xlim=(-3, 6), xticks=range(-3, 7), ylim=(-0.2, 5.4))
    figure.axes[0].legend(loc="upper left", frameon=False, fontsize=8)
    return figure


def _interpolations() -> Figure:
    figure, edge = Figure(figsize=(10, 2.6), layout="constrained"), np.repeat([-1000.0, 40], 4)
    for axes, name in zip(figure.subplots(1, 4, sharey=True), ("nearest", "linear", "cubic", "spline")):
        result = resize(Volume(edge[None, None], np.eye(4)), size=(1, 1, 400), interpolation=name)
        step, first = result.affine[2, 2:]
        axes.plot(first + step * np.arange(400), result.data.ravel())
        axes.plot(edge, "o", color="0.3", markersize=4)
        axes.set(title=name, xlabel="input index", xticks=range(len(edge)))
    figure.axes[0].set_ylabel("HU")
    return figure


def make(folder: Path) -> None:
    save(_align_corners(), folder / "align-corners.png")
    save(_padding(), folder / "padding.png")
    save(_interpolations(), folder / "interpolations.png")
