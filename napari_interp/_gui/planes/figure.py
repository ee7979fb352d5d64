"""Save the panes as a picture of any size, or a series of them as a movie."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtCore import QRect
from qtpy.QtGui import QColor, QImage, QPainter

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._gui.planes.overlay import draw_overlay
from napari_interp._gui.planes.state import State
from napari_interp._gui.qt.images import as_image, as_pixels
from napari_interp._io.atomic import replacing
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.scene import Painter, Scene

SIDE_LIMITS = (200, 8000)
_FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".jpg": "JPEG", ".jpeg": "JPEG"}
_PLAIN_PIXELS = 360
"""The size of pane in which letters and lines are as on screen. In others they keep the proportion."""


@dataclass(frozen=True, eq=False)
class Figure:
    """Panes in a row, or in a column if the figure is tall. Each holds all that it shows on screen."""

    size: tuple[int, int]
    cells: dict[str, tuple[int, int, Plane]]
    """The left, the top and the plane of each pane."""
    scale: float

    @classmethod
    def of(cls, planes: dict[str, Plane], width: int, height: int) -> "Figure":
        is_row = width >= height
        edges = np.linspace(0, width if is_row else height, len(planes) + 1).round().astype(int).tolist()
        cells = {}
        for (name, plane), start, stop in zip(planes.items(), edges, edges[1:]):
            if is_row:
                cells[name] = start, 0, plane.resized(stop - start, height)
            else:
                cells[name] = 0, start, plane.resized(width, stop - start)
        return cls(
            (width, height), cells, min(min(plane.size) for *_, plane in cells.values()) / _PLAIN_PIXELS
        )

    def pictures(self, scene: Scene, progress: Progress) -> dict[str, Array]:
        """Sample each pane's picture. This reads voxels, so a worker calls it."""
        pictures: dict[str, Array] = {}
        for name, (*_, plane) in self.cells.items():
            pictures[name] = Painter().picture(
                scene, plane, max(1, round(self.scale)), lambda: progress(len(pictures) / len(self.cells))
            )
        return pictures

    def assembled(self, pictures: dict[str, Array], state: State) -> Array:
        """Put the pictures together with their letters. This needs Qt, so the GUI thread calls it."""
        image = QImage(*self.size, QImage.Format.Format_RGB32)
        painter = QPainter(image)
        for name, (left, top, plane) in self.cells.items():
            cell = QRect(left, top, *plane.size)
            painter.drawImage(cell, as_image(pictures[name]))
            painter.save()
            painter.setClipRect(cell)
            painter.translate(left, top)
            painter.scale(self.scale, self.scale)
            draw_overlay(painter, state, name, _in_units_of(plane, self.scale))
            painter.restore()
            if left or top:
                rule = round(max(self.scale, 1))
                painter.fillRect(
                    left, top, rule if left else cell.width(), rule if top else cell.height(), QColor("grey")
                )
        painter.end()
        return as_pixels(image)


def _in_units_of(plane: Plane, scale: float) -> Plane:
    """The same plane in larger pixels. Their number is rounded, so the centre moves to keep the corner."""
    size = round(plane.size[0] / scale), round(plane.size[1] / scale)
    centre = plane.to_patient(size[0] * scale / 2, size[1] * scale / 2)
    return replace(plane, centre=centre, mm_per_pixel=plane.mm_per_pixel * scale, size=size)


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"a figure cannot be saved as '{path.name}'; end its name with .png, .tif or .jpg")
    return _FORMATS[path.suffix.lower()]


def write_figure(pixels: Array, path: Path) -> None:
    with replacing(path) as partial:
        Image.fromarray(pixels[..., :3]).save(partial, format_of(path))
