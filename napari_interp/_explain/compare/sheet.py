"""One slice of a comparison as a captioned picture, with no display."""

import textwrap
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from napari_interp._core.arguments import integers, one_of
from napari_interp._core.arrays import Array, Box, Shape, box_middle, one_slice
from napari_interp._explain.compare.panels import Comparison, Row
from napari_interp._render.display import PLANES, coloured, contrast_of, looks_like_ct, range_of
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.orientation import VIEWER_ORIENTATION, reorient, turns
from napari_interp._spatial.volume import Volume

_CELL, _CAPTION, _GAP = 400, 26, 6
_WIDEST_CELL = 1024
_NEARBY_SLICES = (0, 1, -1, 2, -2, 3, -3, 4, -4)
_LETTER_PIXELS = 8


def _slice_box(shape: Shape, axis: int, index: int | None, plane: str) -> Box:
    (index,) = integers("slice", shape[axis] // 2 if index is None else index, 1, least=0)
    if index >= shape[axis]:
        raise ValueError(
            f"slice is {index}, but the {plane} slices of the result run from 0 to {shape[axis] - 1}"
        )
    return one_slice(shape, axis, index)


def _counted_slice(comparison: Comparison, axis: int, even: float) -> int:
    """A slice near the middle that the panels of counts do not skip, since such a one would show nothing."""
    shape, first = comparison.base.geometry.shape, (slice(0, 1),) * (len(comparison.base.shape) - 3)

    def reach_even_share(index: int) -> list[bool]:
        values = comparison.compute(one_slice(shape, axis, index), first)
        return [bool(counts.max() >= 0.99 * even) for counts in values.values()]

    return max(((shape[axis] // 2 + step) % shape[axis] for step in _NEARBY_SLICES), key=reach_even_share)


def _upright(values: Array, geometry: Geometry, plane: str) -> Array:
    """One slice as the viewer shows it, whatever order its axes are in."""
    one = Volume(values.reshape(values.shape[-3:]), geometry.affine)
    return reorient(one).data.squeeze(PLANES[plane][0])


def in_likely_unit(comparison: Comparison) -> Comparison:
    return comparison.of_a_ct() if looks_like_ct(*range_of(comparison.base.source)) else comparison


def draw_sheet(
    comparison: Comparison, plane: str, index: int | None, contrast: tuple[float, float] | None
) -> tuple[Any, list[Row]]:
    """The picture and the table of one slice, by default the middle one, of the first volume or channel."""
    one_of("plane", plane, PLANES)
    geometry = comparison.base.geometry
    axis, *shown = _axes(geometry, plane)
    side = _CELL
    if comparison.count_limits:
        index = _counted_slice(comparison, axis, sum(comparison.count_limits) / 2) if index is None else index
        # Counts change from one voxel to the next, so a picture that left some out would show false stripes.
        spacing = geometry.spacing[shown]
        finest = (spacing * np.take(geometry.shape, shown)).max() / spacing.min()
        side = min(round(finest * np.ceil(_CELL / finest)), _WIDEST_CELL)
    place = map_points(geometry.affine, box_middle(_slice_box(geometry.shape, axis, index, plane)))
    cells, rows = [], []
    for part in in_likely_unit(comparison).parts:
        grid = part.base.geometry
        first = (slice(0, 1),) * (len(part.base.shape) - 3)
        nearest = np.clip(np.rint(map_points(grid.world_to_index, place)[axis]), 0, grid.shape[axis] - 1)
        values = part.compute(one_slice(grid.shape, axis, int(nearest)), first)
        cells += _cells(part, values, plane, contrast, side)
        rows += part.table(values)
    sentences = [sentence for part in comparison.parts for sentence in part.sentences]
    return _tiled(cells, comparison.columns, sentences, side), rows


def _axes(geometry: Geometry, plane: str) -> list[int]:
    """The axis that is sliced, the one that runs down, and the one that runs across."""
    return [turns(geometry, VIEWER_ORIENTATION)[shown][0] for shown in PLANES[plane]]


def _cells(
    comparison: Comparison,
    values: dict[str, Array],
    plane: str,
    contrast: tuple[float, float] | None,
    side: int,
) -> list[tuple[str, Any]]:
    geometry, limits = comparison.base.geometry, comparison.limits(values)
    _, down, across = _axes(geometry, plane)
    contrast = contrast or contrast_of(comparison.base, values[comparison.panels[0].name])
    extent = (geometry.spacing * geometry.shape)[[across, down]]
    size = tuple(np.maximum(np.rint(extent / extent.max() * side), 1).astype(int).tolist())
    cells = []
    for panel in comparison.panels:
        low, high = limits.get(panel.name, contrast)
        upright = _upright(values[panel.name], geometry, plane)
        picture = Image.fromarray(coloured(upright, (low, high), comparison.colours_of(panel)))
        scale = f"{low:.3g} to {high:.3g} {comparison.unit_of(panel.role)}".rstrip()
        # The scale of counts is in their sentence.
        caption = panel.caption if panel.role in ("result", "count") else f"{panel.caption} ({scale})"
        cells.append((caption, picture.resize(size, Image.Resampling.NEAREST)))
    return cells + [(name, Image.fromarray(picture)) for name, picture in comparison.pictures.items()]


def _tiled(cells: list[tuple[str, Any]], columns: int, sentences: list[str], side: int) -> Any:
    """Lay out the sheet. Each row has its sentence, then its captions, then its pictures."""
    width = columns * (side + _GAP) + _GAP
    wrapped = [textwrap.wrap(sentence, width // _LETTER_PIXELS) for sentence in sentences]
    above = (max(map(len, wrapped)) + 1) * _CAPTION
    down = above + max(picture.height for _, picture in cells) + _GAP
    sheet = Image.new("RGB", (width, len(sentences) * down), (38, 41, 48))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for row, lines in enumerate(wrapped):
        draw.text((_GAP, row * down + _GAP), "\n".join(lines), "#9fd0ff", font)
    for place, (caption, picture) in enumerate(cells):
        middle = _GAP + place % columns * (side + _GAP) + side // 2
        top = place // columns * down + above
        draw.text((middle, top - _GAP), caption, "white", font, anchor="ms")
        sheet.paste(picture, (middle - picture.width // 2, top))
    return sheet
