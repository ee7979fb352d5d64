"""A resize or a warp as calls of our own, with NumPy for the steps around them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._diagnose.code.others import MODE_PREFIXES, pytorch_options, scipy_options, targets
from napari_interp._diagnose.code.snippet import Code, as_floats, call, literal, setting_y, without_none
from napari_interp._diagnose.convention import Convention, IntegerRule
from napari_interp._diagnose.pipeline import WHOLE_TENSOR, AxisSteps, Cut, Limits, Pipeline, ValueSteps
from napari_interp._diagnose.prediction.axes import blur_edge, blur_kernel, blurs, window_table
from napari_interp._diagnose.scaling import STATISTICS, Stage
from napari_interp._diagnose.tool_setup import Shapes
from napari_interp._kernels.edges import NUMPY_PADDINGS, SCIPY_MODES

_Y = re.compile(r"\by\b")
_WHOLE = {
    "half_even": "np.rint(y)",
    "half_away": "np.trunc(y + np.copysign(0.5, y))",
    "truncated": "np.trunc(y)",
}


def whole_line(rule: IntegerRule) -> str:
    return f"y = {_WHOLE[rule]}"


def interpolate_options(shapes: Shapes, convention: Convention, fill: float) -> Iterator[dict[str, Any]]:
    """Give the options with which our `interpolate` may follow a convention, PyTorch's own first."""
    kernel = convention.kernel
    rule = convention.coordinates
    edge = convention.edge
    has_kernel = kernel not in ("lanczos", "sinc", "box") and convention.order in (0, 3)
    if not has_kernel or convention.antialias not in ("", "widened"):
        return
    yield from pytorch_options(shapes, convention)
    if kernel == "pooled" or (fill and edge != "border") or (kernel == "cubic" and shapes.axes == 1):
        return
    mode = kernel if kernel in ("nearest", "spline") else MODE_PREFIXES[shapes.axes] + kernel
    if convention.cubic_a == -0.5 and edge == "exclude":
        yield {"mode": mode, "align_corners": rule == "pytorch_corners", "antialias": True}
    elif convention.cubic_a in (0, -0.75) and rule != "pytorch_corners":
        details = {"antialias": bool(convention.antialias) or None, "rounding": convention.rounding or None}
        placing = {"coordinates": rule, "padding_mode": None if edge == "border" else edge}
        yield without_none({"mode": mode, **details, **placing})


def _clip(limits: Limits) -> str:
    return setting_y("np.clip", "y", *(None if np.isinf(end) else end for end in limits))


def _flip(own: Sequence[AxisSteps], when: str) -> list[str]:
    places = tuple(2 + place for place, axis in enumerate(own) if axis.flip == when)
    return [setting_y("np.flip", "y", places)] if places else []


def _crop(cuts: list[Cut]) -> list[str]:
    parts = [f"{cut.inside.start or ''}:{cut.stop if cut.stop < cut.length else ''}" for cut in cuts]
    return [f"y = y[:, :, {', '.join(parts)}]"] if any(cut.crops for cut in cuts) else []


def _pad(own: Sequence[AxisSteps], cuts: list[Cut], constant: float) -> Iterator[str]:
    """Pad each axis where its cut reaches outside it. A constant goes last, so that it fills the corners."""
    for pad in sorted({axis.pad for axis, cut in zip(own, cuts) if cut.pads}, key=lambda pad: pad == "zeros"):
        widths = (0, 0), (0, 0), *(cut.padding if axis.pad == pad else (0, 0) for axis, cut in zip(own, cuts))
        filled = constant if pad == "zeros" and constant else None
        yield setting_y("np.pad", "y", widths, mode=NUMPY_PADDINGS[pad], constant_values=filled)


def _along_axis(own: Sequence[AxisSteps], place: int, fill: float, shapes: Shapes) -> Iterator[str]:
    """Write the resize of one axis, where those before it have been resized and those after it have not."""
    axis, dimension, cval = own[place], 2 + place, fill or None
    convention, (start, step) = axis.convention, axis.start_and_step
    counts = tuple(other.count if k <= place else other.width for k, other in enumerate(own))
    is_our_spline = convention.order == 3 and convention.edge != "symmetric"
    if blurs(convention, axis.kernel_step):
        weights = [float(f"{weight:.9g}") for weight in blur_kernel(convention.antialias, axis.kernel_step)]
        mode = SCIPY_MODES[blur_edge(convention)]
        yield setting_y("scipy.ndimage.correlate1d", "y * 1.0", weights, dimension, mode=mode, cval=cval)
    if convention.kernel == "pooled":
        yield setting_y("functional.interpolate", "y", size=counts, mode="area")
    elif convention.picks and (axis.ties or convention.arithmetic):
        table = window_table(axis, np.arange(axis.count))
        yield setting_y("np.take", "y", table.index[:, 0], axis=dimension)
        if table.outside.any():
            yield f"y[{':, ' * dimension}{literal(np.flatnonzero(table.outside))}] = {literal(fill)}"
    elif convention.kernel == "spline" and not is_our_spline and convention.edge in SCIPY_MODES:
        is_own = np.arange(2 + shapes.axes) == dimension
        shape = (*shapes.leading, *counts)
        steps, starts = np.where(is_own, step, 1), np.where(is_own, start, 0)
        options = {"order": convention.order, "mode": SCIPY_MODES[convention.edge], "cval": cval}
        yield setting_y("scipy.ndimage.affine_transform", "y * 1.0", steps, starts, shape, **options)
    else:
        options = {
            "start": start,
            "step": step,
            "mode": "area" if convention.kernel == "box" else convention.kernel,
            "rounding": convention.rounding or None,
            "cubic_a": convention.cubic_a if convention.kernel == "cubic" else None,
            "lobes": convention.order if convention.kernel in ("lanczos", "sinc") else None,
            "antialias": convention.antialias == "widened" or None,
            "padding_mode": convention.edge,
            "fill": cval,
        }
        yield setting_y("functional.resample_axis", "y", dimension, axis.count, **options)


def _resizes(shapes: Shapes, guess: Pipeline) -> Iterator[list[str]]:
    """Give one call of `interpolate` if that may do, and then a call for each axis."""
    own = guess.axes[shapes.absent :]
    resized = {place: axis for place, axis in enumerate(own) if not axis.is_copied}
    conventions = {guess.convention} if guess.is_plain else {axis.convention for axis in resized.values()}
    if len(conventions) == 1 and not any(axis.line or axis.ties for axis in resized.values()):
        shrinks = shapes.shrinks if guess.is_plain else any(axis.count < axis.width for axis in own)
        cut = replace(shapes, counts=tuple(axis.count for axis in own), shrinks=shrinks)
        for options in interpolate_options(cut, conventions.pop(), guess.fill):
            for target in targets(cut, guess):
                yield [setting_y("functional.interpolate", "y", **target, **options)]
    yield [line for place in resized for line in _along_axis(own, place, guess.fill, shapes)]


def _own_range(shapes: Shapes, guess: Pipeline) -> tuple[list[str], list[str]]:
    """Give the lines that go before and after a resize whose result is clipped to its input's range."""
    if not guess.own_range:
        return [], []
    if guess.own_range == WHOLE_TENSOR:
        return [], ["y = np.clip(y, x.min(), x.max())"]
    over, of_slices = [], []
    for dimension, axis in enumerate(guess.axes[shapes.absent :], 2):
        if dimension + shapes.absent in guess.own_range:
            over.append(dimension)
        elif not axis.is_copied:
            picked = literal(window_table(axis, np.arange(axis.count)).index[:, 0])
            of_slices.append(f"low, high = (np.take(end, {picked}, axis={dimension}) for end in (low, high))")
    low, high = (call(name, tuple(over), keepdims=True) for name in ("y.min", "y.max"))
    return [f"low, high = {low}, {high}", *of_slices], ["y = np.clip(y, low, high)"]


def _rescale(values: ValueSteps, shapes: Shapes) -> str:
    if values.scaling:
        spatial = literal(tuple(range(2, 2 + shapes.axes)))
        over = [f"{spatial}, keepdims=True"] if len(values.gains) > 1 else []
        measures = {name: call(f"y.{name}", *over) for name in ("mean", "std", "min", "max")}
        formula = STATISTICS[values.scaling.statistic].code
        return f"y = {formula.format(**measures, unbiased_std=call('y.std', *over, ddof=1))}"
    if len(values.gains) > 1:
        shape = literal((*shapes.leading, *(1,) * shapes.axes))
        gains, offsets = (call("np.reshape", numbers, shape) for numbers in (values.gains, values.offsets))
        return f"y = y * {gains} + {offsets}"
    (gain,), (offset,) = values.gains, values.offsets
    return f"y = y * {gain!r} {'+' if offset > 0 else '-'} {abs(offset)!r}" if offset else f"y = y * {gain!r}"


def _at(stage: Stage, values: ValueSteps, shapes: Shapes) -> list[str]:
    whole = [whole_line(values.integers)] if values.integers and stage == "resized" else []
    return whole + values.steps_at(stage, _rescale(values, shapes), _clip)


def _resize_lines(shapes: Shapes, guess: Pipeline) -> Iterator[list[str]]:
    own, values = guess.axes[shapes.absent :], guess.values
    order = tuple(2 + axis.source - shapes.absent for axis in own)
    windows, kept = [axis.before for axis in own], [axis.after for axis in own]
    before = [] if order == tuple(sorted(order)) else [f"y = y.transpose{literal((0, 1, *order))}"]
    before += [*_flip(own, "before"), *_crop(windows), *_at("window", values, shapes)]
    before += [*_pad(own, windows, guess.fill), *_at("padded", values, shapes)]
    after = [*_at("resized", values, shapes), *_crop(kept), *_at("kept", values, shapes)]
    after += [*_pad(own, kept, values.padding), *_at("result", values, shapes), *_flip(own, "after")]
    ranges, clip = _own_range(shapes, guess)
    for resize in _resizes(shapes, guess):
        yield [*before, *ranges, *resize, *clip, *after]


def _warp_lines(shapes: Shapes, guess: Pipeline) -> Iterator[list[str]]:
    convention = guess.sampler
    values = guess.values
    own = slice(shapes.absent, None)
    fill: Any = guess.fill
    if values.fills_with_minimum:
        fill = Code("float(y.min())" if values.scaling and values.scaling.is_early else "float(x.min())")
    after = _at("resized", values, shapes)
    if options := scipy_options(convention, fill):
        source = "v" if convention.picks else as_floats(shapes, "v")
        options = {"output_shape": shapes.counts, **options}
        warp = call("napari_interp.ndimage.affine_transform", source, "matrix", **options)
        matrix = literal(np.array(guess.matrix)[own, own])
        yield [f"matrix = {matrix}", f"y = np.array([[{warp} for v in item] for item in y])", *after]
    as_volume, as_image = ("[:, :, None]", "[:, :, 0]") if shapes.axes == 2 else ("", "")
    options = {"interpolation": convention.kernel, "padding_mode": convention.edge, "fill": fill}
    warp = call("napari_interp.warp", "volume", "napari_interp.Affine(matrix)", "like=like", **options)
    yield [
        f"matrix = {literal(np.vstack([guess.matrix, [0, 0, 0, 1]]))}",
        f"volume = napari_interp.Volume(y{as_volume}, np.eye(4))",
        f"like = napari_interp.Volume(np.empty({literal(shapes.in_3d(shapes.counts))}, bool), np.eye(4))",
        f"y = {warp}.data{as_image}",
        *after,
    ]


def step_lines(shapes: Shapes, guess: Pipeline) -> Iterator[list[str]]:
    """Give ways to write a resize or a warp with its steps, the plainest first."""
    values, first = guess.values, _at("input", guess.values, shapes)
    needs_floats = first or guess.fill or values.rescales or values.padding
    source = as_floats(shapes) if needs_floats else "x"
    for lines in _resize_lines(shapes, guess) if guess.axes else _warp_lines(shapes, guess):
        steps = [*first, *lines]
        if source == "x" and steps and steps[0].startswith("y = ") and len(_Y.findall(steps[0])) == 2:
            # The first step can read x itself.
            yield ["y = " + _Y.sub("x", steps[0][4:]), *steps[1:]]
        else:
            yield [f"y = {source}", *steps]
