"""Pictures with a table, as the HTML that a notebook shows. Nothing here needs Qt."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape, divide_up
from napari_interp._render.display import (
    PLANES,
    coloured,
    first_window,
    own_contrast,
    range_of,
    signed_limits,
)
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.summary import describe
from napari_interp._spatial.volume import Volume

_SIDE = 220
"""A picture's longer side, in pixels."""
_MOST_VOXELS = 1024
"""A longer side of a slice is thinned out, so that a notebook stays small."""


@dataclass(frozen=True, eq=False)
class Slice:
    """One picture. Its role is a key of `display.COLOURS`, or "labels"."""

    caption: str
    values: Array
    limits: tuple[float, float] = (0.0, 1.0)
    role: str = "result"
    extent: tuple[float, float] | None = None
    """The picture's height and width in any unit, if its voxels are not square."""

    def html(self) -> str:
        from PIL import Image

        height, width = self.extent or self.values.shape
        across, down = (max(round(_SIDE * side / max(height, width)), 12) for side in (width, height))
        pixels = coloured(self.values, self.limits, self.role)
        file = io.BytesIO()
        Image.fromarray(pixels).resize((across, down), Image.Resampling.NEAREST).save(file, "PNG")
        encoded = base64.b64encode(file.getvalue()).decode()
        image = f'<img alt="{escape(self.caption)}" src="data:image/png;base64,{encoded}">'
        caption = f'<figcaption style="font-size: smaller">{escape(self.caption)}</figcaption>'
        return f'<figure style="margin: 0; width: {_SIDE}px">{image}{caption}</figure>'


def _row(cells: Sequence[Any], tag: str) -> str:
    style = "text-align: left; white-space: pre-wrap"
    texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="{style}">{escape(text)}</{tag}>' for text in texts) + "</tr>"


def page(
    slices: Sequence[Slice], headings: Sequence[str], rows: Sequence[Sequence[Any]], text: str = ""
) -> str:
    """Put pictures above some text and a table. All words are shown as text, whoever wrote them."""
    figures = "".join(one.html() for one in slices)
    pictures = f'<div style="display: flex; flex-wrap: wrap; gap: 8px">{figures}</div>'
    words = f'<pre style="white-space: pre-wrap">{escape(text)}</pre>' if text else ""
    head = _row(headings, "th") if headings and rows else ""
    body = "".join(_row(row, "td") for row in rows)
    return f"<div>{pictures}{words}<table>{head}{body}</table></div>"


def _thinned(shape: Shape) -> tuple[slice, ...]:
    return tuple(slice(None, None, divide_up(length, _MOST_VOXELS)) for length in shape)


def middle_slice(
    caption: str, volume: Volume, limits: tuple[float, float], role: str, plane: str = "axial"
) -> Slice:
    """Read only the middle slice of the first volume, and turn it as the viewer does."""
    turned, (axis, down, across) = reorient(volume), PLANES[plane]
    shape = turned.shape[-3:]
    index: list[Any] = list(_thinned(shape))
    index[axis] = shape[axis] // 2
    values = np.asarray(turned.data[(0,) * (len(turned.shape) - 3) + tuple(index)])
    extent = shape[down] * turned.spacing[down], shape[across] * turned.spacing[across]
    return Slice(caption, values, limits, role, extent)


def volume_page(volume: Volume) -> str:
    is_labels = volume.kind == "labels"
    limits = (0.0, 1.0) if is_labels else first_window(volume, *range_of(volume))
    role = "labels" if is_labels else "result"
    slices = [middle_slice(plane, volume, limits, role, plane) for plane in PLANES]
    return page(slices, (), list(describe(volume).items()))


def residual_slices(output: Array, residual: Array, voxel: Shape, axes: int) -> tuple[Slice, ...]:
    """Show the plane of a tensor that holds a voxel: the output, what it should be, and their difference."""
    thinned = _thinned(output.shape[3:])
    actual, error = (tensor[voxel[:3] + thinned].astype(np.float32) for tensor in (output, residual))
    expected = actual - error
    limits, reach = own_contrast(expected), signed_limits(error)
    plane = f"N, C, D = {voxel[:3]}" if axes == 3 else f"N, C = {voxel[:2]}"
    return (
        Slice(f"output at {plane}", actual, limits),
        Slice("expected", expected, limits),
        Slice(f"residual ({reach[0]:.3g} to {reach[1]:.3g})", error, reach, "difference"),
    )
