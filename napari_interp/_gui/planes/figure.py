"""The panes as a picture of any size, with their letters and a legend."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from qtpy.QtCore import QRect
from qtpy.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._gui.pane3d.overlay import Legend
from napari_interp._gui.qt.images import as_image, as_pixels
from napari_interp._io.atomic import replacing
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.scene import Painter, Scene

SIDE_LIMITS = (200, 8000)
FIGURE_FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF", ".jpg": "JPEG", ".jpeg": "JPEG"}
MOVIE_FORMATS = {".gif": "GIF", ".webp": "WEBP"}
_FRAME_MS = 100
_PLAIN_PIXELS = 360
"""The size of pane in which letters and lines are as on screen. In others they keep the proportion."""
_LEGEND_SHARE = 1 / 3
"""The most of the figure's width that the legend takes."""


@dataclass(frozen=True)
class LegendLayout:
    """Names with their colours, in columns at the right of a figure."""

    entries: Legend
    line: int
    rows: int
    column: int

    @classmethod
    def fitted(cls, entries: Legend, width: int, height: int) -> "LegendLayout":
        """Return the layout with the largest letters that fit."""
        for line in range(max(height // 26, 5), 4, -1):
            metrics, rows = QFontMetrics(_font(line)), height // line - 1
            longest = max((metrics.horizontalAdvance(name) for name, _ in entries), default=0)
            layout = cls(entries, line, rows, longest + 2 * line)
            if layout.width <= _LEGEND_SHARE * width:
                return layout
        raise ValueError(f"a legend of {len(entries)} labels does not fit; hide some, or enlarge the figure")

    @property
    def width(self) -> int:
        return math.ceil(len(self.entries) / self.rows) * self.column

    def draw(self, painter: Any, left: int) -> None:
        line = self.line
        painter.setFont(_font(line))
        painter.setPen(QColor("white"))
        for place, (name, rgba) in enumerate(self.entries):
            x, y = left + place // self.rows * self.column + line // 2, place % self.rows * line + line // 2
            painter.fillRect(x, y + line // 6, 2 * line // 3, 2 * line // 3, QColor.fromRgbF(*rgba[:3]))
            painter.drawText(x + line, y + 3 * line // 4, name)


def _font(line: int) -> Any:
    font = QFont()
    font.setPixelSize(round(0.72 * line))
    return font


@dataclass(frozen=True, eq=False)
class Figure:
    """Panes in the rows and columns that make them largest. Each holds all that it shows on screen."""

    size: tuple[int, int]
    cells: dict[str, tuple[int, int, Plane]]
    """The left, the top and the plane of each pane."""
    scale: float
    legend: LegendLayout

    @classmethod
    def of(cls, planes: dict[str, Plane], width: int, height: int, entries: Legend = ()) -> "Figure":
        legend, count = LegendLayout.fitted(entries, width, height), len(planes)
        room = width - legend.width
        shapes = [(columns, count // columns) for columns in range(count, 0, -1) if count % columns == 0]
        columns, rows = max(shapes, key=lambda shape: min(room / shape[0], height / shape[1]))
        lefts, tops = (
            np.linspace(0, *side).round().astype(int).tolist()
            for side in ((room, columns + 1), (height, rows + 1))
        )
        cells = {}
        for place, (name, plane) in enumerate(planes.items()):
            row, column = divmod(place, columns)
            size = lefts[column + 1] - lefts[column], tops[row + 1] - tops[row]
            cells[name] = lefts[column], tops[row], plane.resized(*size)
        shortest = min(min(plane.size) for *_, plane in cells.values())
        return cls((width, height), cells, shortest / _PLAIN_PIXELS, legend)

    def pictures(self, scene: Scene, progress: Progress) -> dict[str, Array]:
        """Sample the picture of each of the three planes. This reads voxels, so a worker calls it."""
        pictures: dict[str, Array] = {}
        for name in self.cells.keys() & UPRIGHT:
            pictures[name] = Painter().picture(
                scene, self.cells[name][2], max(1, round(self.scale)), lambda: progress(len(pictures) / 3)
            )
        return pictures

    def assembled(self, pictures: dict[str, Array], draw_over: Callable[[Any, str, Plane], None]) -> Array:
        """Put the pictures together with their letters. This needs Qt, so the GUI thread calls it."""
        image = QImage(*self.size, QImage.Format.Format_RGB32)
        image.fill(QColor("black"))
        with QPainter(image) as painter:
            for name, (left, top, plane) in self.cells.items():
                cell, rule = QRect(left, top, *plane.size), round(max(self.scale, 1))
                painter.drawImage(cell, as_image(pictures[name]))
                painter.save()
                painter.setClipRect(cell)
                painter.translate(left, top)
                painter.scale(self.scale, self.scale)
                draw_over(painter, name, _in_units_of(plane, self.scale))
                painter.restore()
                painter.fillRect(left, top, rule if left else 0, cell.height(), QColor("grey"))
                painter.fillRect(left, top, cell.width(), rule if top else 0, QColor("grey"))
            self.legend.draw(painter, self.size[0] - self.legend.width)
        return as_pixels(image)


def _in_units_of(plane: Plane, scale: float) -> Plane:
    """The same plane in larger pixels. Their number is rounded, so the centre moves to keep the corner."""
    size = round(plane.size[0] / scale), round(plane.size[1] / scale)
    centre = plane.to_patient(size[0] * scale / 2, size[1] * scale / 2)
    return replace(plane, centre=centre, mm_per_pixel=plane.mm_per_pixel * scale, size=size)


def format_of(path: Path, formats: Mapping[str, str]) -> str:
    if path.suffix.lower() not in formats:
        raise ValueError(f"this cannot be saved as '{path.name}'; end its name with {', '.join(formats)}")
    return formats[path.suffix.lower()]


def write_figure(pixels: Array, path: Path) -> None:
    with replacing(path) as partial:
        Image.fromarray(pixels[..., :3]).save(partial, format_of(path, FIGURE_FORMATS))


def write_movie(frames: list[Array], path: Path) -> None:
    first, *rest = (Image.fromarray(frame[..., :3]) for frame in frames)
    with replacing(path) as partial:
        kind = format_of(path, MOVIE_FORMATS)
        first.save(partial, kind, save_all=True, append_images=rest, duration=_FRAME_MS, loop=0)
