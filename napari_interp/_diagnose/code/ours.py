"""A convention or a convolution as calls of our own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._diagnose.code.others import grid_code, map_coordinates_call, targets, zoom_call
from napari_interp._diagnose.code.snippet import call, literal, setting_y
from napari_interp._diagnose.code.steps import interpolate_options, pipeline_lines
from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.faults.convolver import NUMPY_PADDINGS
from napari_interp._diagnose.pipeline import Axis, Pipeline, Resizing
from napari_interp._diagnose.prediction.axes import unchanged
from napari_interp._diagnose.prediction.resizing import line_indices
from napari_interp._diagnose.scene import Form
from napari_interp._kernels.sampling import ROUNDINGS

_GRID_MODES: dict[tuple[str, float], str] = {
    ("linear", 0): "bilinear",
    ("nearest", 0): "nearest",
    ("cubic", -0.75): "bicubic",
    ("spline", 3): "spline",
}
_CONV_PADDINGS = {"zeros": None, "mirror": "reflect", "border": "replicate", "circular": "circular"}


def as_pipeline(form: Form, convention: Convention) -> Pipeline:
    """Give a resize as a pipeline, in which each axis has its own line."""
    added, plain = 3 - form.axes, replace(convention, factors=None, ties=(), clip="", fill=0.0)
    axes = [unchanged(place, 1) for place in range(added)]
    for place, (length, count) in enumerate(zip(form.lengths, form.counts), added):
        factor, line = convention.factors[place] if convention.factors else None, None
        if factor not in (None, count / length) or convention.coordinates == "pytorch_corners":
            first, second = line_indices(replace(plain, arithmetic=""), length, count, factor, np.arange(2.0))
            line = float(first), float(second - first)
        ties = convention.ties[place] if convention.ties else ()
        axes.append(Axis(place, length, count, plain, (0, length), count, line=line, ties=ties))
    return Pipeline(Resizing(tuple(axes), convention.fill, (0, 1, 2) if convention.clip == "volume" else ()))


def _resize_lines(form: Form, convention: Convention) -> Iterator[list[str]]:
    clip = ["y = np.clip(y, x.min(), x.max())"] * (convention.clip == "tensor")
    if convention.clip != "volume" and not convention.ties:
        for options in interpolate_options(form, convention):
            yield from (
                [setting_y("functional.interpolate", "x", **target, **options), *clip]
                for target in targets(form, convention)
            )
    yield from (lines + clip for lines in pipeline_lines(form, as_pipeline(form, convention)))
    # Only SciPy's own zoom gives the fill at a last sample that rounding pushes outside.
    for zoom in ("napari_interp.ndimage.zoom", "scipy.ndimage.zoom"):
        if line := zoom_call(zoom, form, convention):
            yield [line]
    if convention.picks:
        yield ["y = x", *_taking_lines(form, convention)]


def _taking_lines(form: Form, convention: Convention) -> Iterator[str]:
    """List the voxels that a nearest resize copies, where a tool's own rounding errors chose them."""
    for place, (length, count) in enumerate(zip(form.lengths, form.counts)):
        axis = place + 3 - form.axes
        factor = convention.factors[axis] if convention.factors else None
        indices = line_indices(convention, length, count, factor, np.arange(count))
        voxels = ROUNDINGS[convention.rounding](indices).clip(0, length - 1).astype(int)
        for row, voxel in convention.ties[axis] if convention.ties else ():
            voxels[row] = voxel
        yield setting_y("np.take", "y", voxels, axis=2 + place)


def grid_options(convention: Convention) -> dict[str, Any] | None:
    """Give the options with which `grid_sample` follows a convention, if it can."""
    mode = _GRID_MODES.get((convention.kernel, convention.order or convention.cubic_a))
    corners, padding = convention.coordinates == "centres", convention.edge
    if padding.startswith("clamp"):
        padding = "border"
    elif padding == ("mirror" if corners else "symmetric"):
        padding = "reflection"
    rounding = None if convention.rounding in ("", "round_half_even") else convention.rounding
    options = {
        "mode": mode,
        "padding_mode": padding,
        "align_corners": corners,
        "fill": convention.fill or None,
        "rounding": rounding,
    }
    return {name: value for name, value in options.items() if value is not None} if mode else None


def _grid_lines(form: Form, convention: Convention) -> Iterator[list[str]]:
    if line := map_coordinates_call("napari_interp.ndimage.map_coordinates", form, convention):
        yield [line]
    if form.axes == 1 or not (options := grid_options(convention)):
        return
    points, size = grid_code(convention), (*form.leading, *form.counts)
    corners = convention.identity == "centres"
    if form.grid == "theta":
        points = call("functional.affine_grid", "grid.astype('float64')", size, align_corners=corners)
    elif convention.identity == "voxels":
        points += f" + np.moveaxis(np.indices({literal(form.counts)})[::-1], 0, -1)"
    elif convention.identity:
        theta = f"np.eye({form.axes}, {form.axes + 1})[None]"
        points += f" + {call('functional.affine_grid', theta, (1, *size[1:]), align_corners=corners)}"
    lines, name = ([], "grid") if points == "grid" else ([f"points = {points}"], "points")
    if convention.coordinates == "voxels":
        lines.append(f"points = (2 * {name}.astype('float64') + 1) / {literal(form.lengths[::-1])} - 1")
        name = "points"
    yield [*lines, setting_y("functional.grid_sample", "x", name, **options)]


def convention_lines(form: Form, convention: Convention) -> Iterator[list[str]]:
    """Give ways to write a convention, the plainest first. None of them has been run."""
    return _grid_lines(form, convention) if form.grid else _resize_lines(form, convention)


def convolution_lines(form: Form, guess: Convolving, has_bias: bool) -> Iterator[list[str]]:
    added = tuple(range(2, 5 - form.axes))
    source, weight = (
        f"np.expand_dims({name}, {literal(added)})" if added else name for name in ("x", "weight")
    )
    if guess.flipped:
        weight = call("np.flip", weight, tuple(2 + axis for axis in guess.flipped))
    lines, padding, mode = [], guess.before, _CONV_PADDINGS.get(guess.edge)
    if not guess.is_padded_evenly or guess.edge not in _CONV_PADDINGS or guess.fill:
        widths = ((0, 0), (0, 0), *zip(guess.before, guess.after))
        padded = call(
            "np.pad", source, widths, mode=NUMPY_PADDINGS[guess.edge], constant_values=guess.fill or None
        )
        lines = [f"padded = {padded}"]
        source, padding, mode = "padded", (0, 0, 0), None
    arrays = [source, weight, *["bias"] * (has_bias and not guess.drops_bias)]
    options = {"stride": guess.stride, "padding": padding, "dilation": guess.dilation, "groups": guess.groups}
    squeeze = f".squeeze({literal(added)})" * bool(added)
    yield [*lines, f"y = {call('functional.conv3d', *arrays, **options, padding_mode=mode)}{squeeze}"]
