"""Any guess as calls of our own."""

from collections.abc import Iterator

from napari_interp._diagnose.code.others import (
    grid_code,
    grid_options,
    map_coordinates_code,
    own_places,
    zoom_code,
)
from napari_interp._diagnose.code.snippet import call, literal, setting_y
from napari_interp._diagnose.code.steps import step_lines
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.tool_setup import Shapes
from napari_interp._kernels.edges import NUMPY_PADDINGS

_CONV_PADDINGS = {"zeros": None, "mirror": "reflect", "border": "replicate", "circular": "circular"}


def _grid_lines(shapes: Shapes, guess: Pipeline) -> Iterator[list[str]]:
    yield from ([line] for line in map_coordinates_code(shapes, guess, "napari_interp"))
    if shapes.axes == 1 or not (options := grid_options(guess)):
        return
    convention = guess.sampler
    points, size = grid_code(convention), (*shapes.leading, *shapes.counts)
    corners = convention.identity == "centres"
    if shapes.grid == "theta":
        points = call("functional.affine_grid", "grid.astype('float64')", size, align_corners=corners)
    elif convention.identity == "voxels":
        points += f" + {own_places(shapes)}"
    elif convention.identity:
        theta = f"np.eye({shapes.axes}, {shapes.axes + 1})[None]"
        points += f" + {call('functional.affine_grid', theta, (1, *size[1:]), align_corners=corners)}"
    lines, name = ([], "grid") if points == "grid" else ([f"points = {points}"], "points")
    if convention.coordinates == "voxels":
        lines.append(f"points = (2 * {name}.astype('float64') + 1) / {literal(shapes.lengths[::-1])} - 1")
        name = "points"
    yield [*lines, setting_y("functional.grid_sample", "x", name, **options)]


def _convolution_lines(shapes: Shapes, guess: Convolving, has_bias: bool) -> list[str]:
    source, weight, squeeze = "x", "weight", ""
    if added := tuple(range(2, 2 + shapes.absent)):
        source, weight = call("np.expand_dims", source, added), call("np.expand_dims", weight, added)
        squeeze = call(".squeeze", added)
    if guess.flipped:
        weight = call("np.flip", weight, tuple(2 + axis for axis in guess.flipped))
    lines, padding, mode = [], guess.before, _CONV_PADDINGS.get(guess.edge)
    if not guess.is_padded_evenly or guess.edge not in _CONV_PADDINGS or guess.fill:
        widths = ((0, 0), (0, 0), *zip(guess.before, guess.after))
        fill = guess.fill or None
        padded = call("np.pad", source, widths, mode=NUMPY_PADDINGS[guess.edge], constant_values=fill)
        lines = [f"padded = {padded}"]
        source, padding, mode = "padded", (0, 0, 0), None
    arrays = [source, weight, "bias"] if has_bias and not guess.drops_bias else [source, weight]
    options = {"stride": guess.stride, "padding": padding, "dilation": guess.dilation, "groups": guess.groups}
    return [*lines, setting_y("functional.conv3d", *arrays, **options, padding_mode=mode) + squeeze]


def our_lines(shapes: Shapes, guess: Pipeline | Convolving, has_bias: bool) -> Iterator[list[str]]:
    """Give ways to write a guess, the plainest first. None of them has been run."""
    if isinstance(guess, Convolving):
        yield _convolution_lines(shapes, guess, has_bias)
    elif shapes.grid:
        yield from _grid_lines(shapes, guess)
    else:
        yield from step_lines(shapes, guess)
        # Only SciPy's own zoom gives the fill at a last sample that rounding pushes outside.
        for module in ("napari_interp", "scipy") if guess.is_plain else ():
            yield from ([line] for line in zoom_code(shapes, guess, module))
