"""What the pictures share: rows of slices, and saving in few bytes."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import napari_interp as ni

SOFT_TISSUE = {"cmap": "gray", "vmin": -160, "vmax": 240}
WIDE_WINDOW = {"cmap": "gray", "vmin": -1000, "vmax": 500}
PLANES = ("axial", "coronal", "sagittal")


def diverging(limit: float) -> dict:
    return {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}


def panels(*titles: str, rows: int = 1, height: float = 2.7):
    """A figure, and an empty panel for each title."""
    figure = Figure(figsize=(9.6, height * rows), layout="constrained")
    axes = figure.subplots(rows, len(titles) // rows, squeeze=False).ravel()
    for one, title in zip(axes, titles):
        one.set_title(title, fontsize=10)
        one.set(xticks=[], yticks=[])
    return figure, axes


def show(axes, array, unit: str | None = None, **style) -> None:
    """Draw a 2-D array, with a colour bar if it has a unit."""
    image = axes.imshow(array, interpolation="nearest", **style)
    if unit is not None:
        axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=unit)


def cut(volume: ni.Volume, plane: str, at: float) -> tuple[np.ndarray, list[float]]:
    """The slice nearest to a position in RAS mm, and its extent. Both plotted axes grow as in the viewer."""
    volume, across = ni.reorient(volume, "IPL"), PLANES.index(plane)
    firsts = -volume.affine[2::-1, 3]
    index = round((-at - firsts[across]) / volume.spacing[across])
    starts = firsts - np.divide(volume.spacing, 2)
    stops = starts + np.multiply(volume.shape, volume.spacing)
    down, along = (axis for axis in range(3) if axis != across)
    return np.take(volume.data, index, across), [starts[along], stops[along], stops[down], starts[down]]


def show_slice(axes, volume: ni.Volume, plane: str = "axial", at: float = 3, **style) -> None:
    """Draw an image, or lay a mask over it in colours."""
    array, extent = cut(volume, plane, at)
    if volume.kind == "labels":
        array = np.ma.masked_equal(array, 0)
        style = {"cmap": "tab20", "vmin": -1, "vmax": 19, "alpha": 0.6} | style
    show(axes, array, extent=extent, **(SOFT_TISSUE | style))


def save(picture: Figure | Image.Image, path: Path, width: int = 1600) -> None:
    """Save with a palette of 256 colours, which takes about a third of the bytes."""
    if isinstance(picture, Figure):
        buffer = io.BytesIO()
        picture.savefig(buffer, dpi=100, bbox_inches="tight")
        picture = Image.open(buffer)
    picture = picture.convert("RGB")
    picture.thumbnail((width, 10_000))
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    palette.save(path, optimize=True)
