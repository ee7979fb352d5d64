"""Three planes through the worst point of a case, with what was missed and what was added."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from napari_interp._core.arrays import Shape
from napari_interp._measure.dice import Segment
from napari_interp._measure.rows import title_of
from napari_interp._measure.scoring import ScoreTable
from napari_interp._recipes.datasets.pictures import SIDE_PIXELS
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.painting import MaskLook
from napari_interp._render.planes.scene import Mistakes, Painter, Scene, Shown, Source
from napari_interp._spatial.volume import Volume, geometry_of


class Picture(NamedTuple):
    png: str
    """In base64."""
    point: list[float]
    """The pixel of the worst point."""


class WorstPoint(NamedTuple):
    title: str
    hd_mm: float
    ras_mm: list[float]
    pictures: dict[str, Picture]


def worst_point(table: ScoreTable) -> WorstPoint:
    row = table.worst_first[0]
    point, scene = table.worst_points[row], _scene(table, row)
    corners = np.vstack([geometry_of(mask).corners for mask in (table.truth, table.prediction)])
    pictures = {}
    for name, upright in UPRIGHT.items():
        plane = upright.resized(SIDE_PIXELS, SIDE_PIXELS).through(point).fitted(corners)
        file = io.BytesIO()
        Image.fromarray(Painter().picture(scene, plane)[..., :3]).save(file, "PNG")
        pictures[name] = Picture(base64.b64encode(file.getvalue()).decode(), plane.to_pixel(point).tolist())
    return WorstPoint(title_of(table.rows[row].label), table.frame["hd_mm"][row], point.tolist(), pictures)


def _scene(table: ScoreTable, chosen: int) -> Scene:
    pairs = [row.segments if row.at == table.rows[chosen].at else (None, None) for row in table.rows]
    truth = _rows_by_source(table.truth, [pair[0] for pair in pairs])
    prediction = _rows_by_source(table.prediction, [pair[1] for pair in pairs])
    look = MaskLook(lambda values: np.ones((len(values), 4)))
    layers = tuple(Shown(source, look) for source in prediction)
    return Scene(layers, mistakes=Mistakes(truth, prediction, chosen))


def _rows_by_source(mask: Volume, segments: Sequence[Segment | None]) -> dict[Source, dict[int, int]]:
    rows: dict[Shape, dict[int, int]] = defaultdict(dict)
    for row, segment in enumerate(segments):
        if segment:
            rows[segment.item][segment.value] = row
    return {Source("", mask, item): values for item, values in rows.items()}
