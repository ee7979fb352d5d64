"""One slice of a comparison as a captioned picture, with no display."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from napari_interp._inspection.compare.panels import Comparison, Row
from napari_interp._inspection.display import COLOURS, PLANES, contrast_of
from napari_interp._kernels.arrays import Array, whole
from napari_interp._kernels.checks import integers, one_of

_CELL, _CAPTION, _GAP = 400, 26, 6


def _coloured(values: Array, limits: tuple[float, float], role: str) -> Any:
    share = np.nan_to_num(
        (values.astype(np.float64) - limits[0]) / (limits[1] - limits[0]), nan=0.5 * (role == "difference")
    )
    stops = np.array(COLOURS[role]) * 255
    channels = [np.interp(share, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    return Image.fromarray(np.stack(channels, axis=-1).astype(np.uint8))


def draw_sheet(
    comparison: Comparison, plane: str, index: int | None, contrast: tuple[float, float] | None
) -> tuple[Any, list[Row]]:
    """The picture and the table of one slice, by default the middle one. The axes must be the viewer's."""
    one_of("plane", plane, PLANES)
    axis, *shown = PLANES[plane]
    geometry = comparison.base.geometry
    (index,) = integers("slice", geometry.shape[axis] // 2 if index is None else index, 1, least=0)
    if index >= geometry.shape[axis]:
        raise ValueError(
            f"slice is {index}, but the {plane} slices of the result run from 0 to {geometry.shape[axis] - 1}"
        )
    box = tuple(
        slice(index, index + 1) if other == axis else part for other, part in enumerate(whole(geometry.shape))
    )
    values = comparison.compute(box, (slice(0, 1),) * (len(comparison.base.shape) - 3))
    limits = comparison.limits(values)
    contrast = contrast or contrast_of(comparison.base, values[comparison.panels[0].name])
    extent = (geometry.spacing * geometry.shape)[shown[::-1]]
    size = tuple(np.maximum(np.rint(extent / extent.max() * _CELL), 1).astype(int).tolist())
    cells = []
    for panel in comparison.panels:
        low, high = limits.get(panel.name, contrast)
        flat = values[panel.name].reshape([geometry.shape[other] for other in shown])
        caption = panel.name if panel.role == "result" else f"{panel.name}  [{low:.3g}, {high:.3g}]"
        cells.append(
            (caption, _coloured(flat, (low, high), panel.role).resize(size, Image.Resampling.NEAREST))
        )
    cells += [(name, Image.fromarray(picture).resize(size)) for name, picture in comparison.pictures.items()]
    return _tiled(cells, comparison.columns, size[1]), comparison.table(values)


def _tiled(cells: list[tuple[str, Any]], columns: int, height: int) -> Any:
    across, down = _CELL + _GAP, height + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * across + _GAP, -(-len(cells) // columns) * down), (38, 41, 48))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for place, (caption, picture) in enumerate(cells):
        left, top = _GAP + place % columns * across, place // columns * down
        draw.text((left + 2, top + 4), caption, "white", font)
        sheet.paste(picture, (left + (_CELL - picture.width) // 2, top + _CAPTION))
    return sheet
