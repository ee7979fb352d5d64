"""A pipeline as calls of our own, with NumPy for the steps around them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._diagnose.code.others import pytorch_options, spline_order
from napari_interp._diagnose.code.snippet import SCIPY_MODES, Code, call, literal, setting_y
from napari_interp._diagnose.convention import Convention, IntegerRule
from napari_interp._diagnose.faults.convolver import NUMPY_PADDINGS
from napari_interp._diagnose.pipeline import Axis, Limits, Pipeline, Resizing, Values, Warping
from napari_interp._diagnose.prediction import axes
from napari_interp._diagnose.prediction.resizing import blur_edge, blur_kernel, blurs
from napari_interp._diagnose.scaling import STATISTICS, Stage
from napari_interp._diagnose.scene import Form

_Y = re.compile(r"\by\b")
_WHOLE = {
    "half_even": "np.rint(y)",
    "half_away": "np.trunc(y + np.copysign(0.5, y))",
    "truncated": "np.trunc(y)",
}


def whole_line(rule: IntegerRule) -> str:
    return f"y = {_WHOLE[rule]}"


def interpolate_options(form: Form, convention: Convention) -> Iterator[dict[str, Any]]:
    """Give the options with which our `interpolate` may follow a convention, PyTorch's own first."""
    kernel, rule, edge = convention.kernel, convention.coordinates, convention.edge
    if (
        kernel in ("lanczos", "sinc", "box")
        or convention.order not in (0, 3)
        or convention.antialias not in ("", "widened")
    ):
        return
    yield from pytorch_options(form, convention)
    if kernel == "pooled" or convention.fill or (kernel == "cubic" and form.axes == 1):
        return
    mode = kernel if kernel in ("nearest", "spline") else {1: "", 2: "bi", 3: "tri"}[form.axes] + kernel
    options = {
        "mode": mode,
        "antialias": bool(convention.antialias) or None,
        "rounding": convention.rounding or None,
    }
    if convention.cubic_a == -0.5 and edge == "exclude":
        yield {"mode": mode, "align_corners": rule == "pytorch_corners", "antialias": True}
    elif convention.cubic_a in (0, -0.75) and rule != "pytorch_corners":
        options |= {"coordinates": rule, "padding_mode": None if edge == "border" else edge}
        yield {name: value for name, value in options.items() if value is not None}


def _clip(limits: Limits) -> str:
    return setting_y("np.clip", "y", *(None if np.isinf(end) else end for end in limits))


def _flip(own: list[Axis], when: str) -> list[str]:
    places = tuple(2 + place for place, axis in enumerate(own) if axis.flip == when)
    return [f"y = np.flip(y, {literal(places)})"] * bool(places)


def _crop(ranges: list[tuple[int, int, int]]) -> list[str]:
    """Cut each axis to a range, which is a start, a stop and its length."""
    parts = [f"{max(start, 0) or ''}:{stop if stop < length else ''}" for start, stop, length in ranges]
    return [f"y = y[:, :, {', '.join(parts)}]"] if any(part != ":" for part in parts) else []


def _pad(own: list[Axis], ranges: list[tuple[int, int, int]], constant: float) -> list[str]:
    """Pad each axis where its range reaches outside it."""
    widths, pads = [(max(-start, 0), max(stop - length, 0)) for start, stop, length in ranges], []
    # A constant goes last, so that it also fills the corners.
    for pad in sorted(
        {axis.pad for axis, width in zip(own, widths) if any(width)}, key=lambda pad: pad == "zeros"
    ):
        these = ((0, 0), (0, 0), *(width if axis.pad == pad else (0, 0) for axis, width in zip(own, widths)))
        filled = constant if pad == "zeros" and constant else None
        pads.append(setting_y("np.pad", "y", these, mode=NUMPY_PADDINGS[pad], constant_values=filled))
    return pads


def _along_axis(own: list[Axis], place: int, fill: float, form: Form) -> Iterator[str]:
    """Resize one axis, where those before it have been resized and those after it have not."""
    axis, dimension, cval = own[place], 2 + place, fill or None
    convention, (start, step) = axis.convention, axes.line_of(axis)
    counts = tuple(other.count if k <= place else other.width for k, other in enumerate(own))
    is_only_scipys = convention.kernel == "spline" and (
        convention.order != 3 or convention.edge == "symmetric"
    )
    if blurs(convention, step):
        weights = [float(f"{weight:.9g}") for weight in blur_kernel(convention.antialias, step)]
        mode = SCIPY_MODES[blur_edge(convention)]
        yield setting_y("scipy.ndimage.correlate1d", "y * 1.0", weights, dimension, mode=mode, cval=cval)
    if convention.kernel == "pooled":
        yield setting_y("functional.interpolate", "y", size=counts, mode="area")
    elif convention.picks and (axis.ties or convention.arithmetic):
        table = axes.window_table(axis, np.arange(axis.count))
        yield setting_y("np.take", "y", table.index[:, 0], axis=dimension)
        if table.outside.any():
            yield f"y[{':, ' * dimension}{literal(np.flatnonzero(table.outside))}] = {literal(fill)}"
    elif is_only_scipys and convention.edge in SCIPY_MODES:
        is_own, shape = np.arange(2 + form.axes) == dimension, (*form.leading, *counts)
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


def _resizes(own: list[Axis], fill: float, form: Form) -> Iterator[list[str]]:
    """Give one call of `interpolate` if that may do, and then a call for each axis."""
    resized = [place for place, axis in enumerate(own) if not axes.is_copied(axis)]
    conventions = {own[place].convention for place in resized}
    counts = tuple(axis.count for axis in own)
    if len(conventions) == 1 and not any(own[place].line or own[place].ties for place in resized):
        cut = replace(
            form,
            lengths=tuple(axis.width for axis in own),
            counts=counts,
            shrinks=any(axis.count < axis.width for axis in own),
        )
        convention = conventions.pop()
        for options in interpolate_options(
            cut, replace(convention, fill=fill if convention.edge != "border" else 0.0)
        ):
            yield [setting_y("functional.interpolate", "y", size=counts, **options)]
    yield [line for place in resized for line in _along_axis(own, place, fill, form)]


def _own_range(geometry: Resizing, form: Form) -> tuple[list[str], list[str]]:
    """Give the lines that go before and after a resize whose result is clipped to its input's range."""
    if not geometry.own_range:
        return [], []
    added = 3 - form.axes
    over = literal(tuple(2 + place - added for place in geometry.own_range if place >= added))
    ranges = [f"low, high = y.min({over}, keepdims=True), y.max({over}, keepdims=True)"]
    for place in sorted(set(range(added, 3)) - set(geometry.own_range)):
        if not axes.is_copied(axis := geometry.axes[place]):
            picked = literal(axes.window_table(axis, np.arange(axis.count)).index[:, 0])
            ranges.append(
                f"low, high = (np.take(end, {picked}, axis={2 + place - added}) for end in (low, high))"
            )
    return ranges, ["y = np.clip(y, low, high)"]


def _rescale(values: Values, form: Form) -> str:
    if values.scaling:
        over = [f"{literal(tuple(range(2, 2 + form.axes)))}, keepdims=True"] if len(values.gains) > 1 else []
        measures = {name: call(f"y.{name}", *over) for name in ("mean", "std", "min", "max")}
        formula = STATISTICS[values.scaling.statistic].code
        return f"y = {formula.format(**measures, unbiased_std=call('y.std', *over, ddof=1))}"
    if len(values.gains) > 1:
        shape = literal((*form.leading, *(1,) * form.axes))
        gains, offsets = (call("np.reshape", numbers, shape) for numbers in (values.gains, values.offsets))
        return f"y = y * {gains} + {offsets}"
    (gain,), (offset,) = values.gains, values.offsets
    return f"y = y * {gain!r} {'+' if offset > 0 else '-'} {abs(offset)!r}" if offset else f"y = y * {gain!r}"


def _at(stage: Stage, values: Values, form: Form) -> list[str]:
    whole = [whole_line(values.integers)] if values.integers and stage == "resized" else []
    return whole + values.steps_at(stage, _rescale(values, form), _clip)


def _resizing_lines(form: Form, geometry: Resizing, values: Values) -> Iterator[list[str]]:
    own = list(geometry.axes[3 - form.axes :])
    order = tuple(axis.source + form.axes - 1 for axis in own)
    windows = [(*axis.window, axis.length) for axis in own]
    before = [] if order == tuple(sorted(order)) else [f"y = y.transpose{literal((0, 1, *order))}"]
    before += [*_flip(own, "before"), *_crop(windows), *_at("window", values, form)]
    before += [*_pad(own, windows, geometry.fill), *_at("padded", values, form)]
    kept = [(axis.first, axis.first + axis.size, axis.count) for axis in own]
    after = [*_at("resized", values, form), *_crop(kept), *_at("kept", values, form)]
    after += [*_pad(own, kept, values.padding), *_at("result", values, form), *_flip(own, "after")]
    ranges, clip = _own_range(geometry, form)
    for resize in _resizes(own, geometry.fill, form):
        yield [*before, *ranges, *resize, *clip, *after]


def _warping_lines(form: Form, geometry: Warping, values: Values) -> Iterator[list[str]]:
    convention, own = geometry.convention, [*range(3 - form.axes, 3), 3]
    fill: Any = convention.fill
    if values.fills_with_minimum:
        fill = Code("float(y.min())" if values.scaling and values.scaling.is_early else "float(x.min())")
    order, mode = spline_order(convention), SCIPY_MODES.get(convention.edge)
    if order is not None and mode:
        matrix = np.array(geometry.matrix)[np.ix_(own[:-1], own)]
        options = {"output_shape": form.counts, "order": order, "mode": mode, "cval": fill or None}
        source = "v" if order == 0 or form.dtype in (np.float32, np.float64) else "v.astype('float32')"
        warp = call("napari_interp.ndimage.affine_transform", source, "matrix", **options)
        lines = [f"matrix = {literal(matrix)}", f"y = np.array([[{warp} for v in item] for item in y])"]
        yield lines + _at("resized", values, form)
    added, counts = "[:, :, None]" * (form.axes == 2), (1,) * (3 - form.axes) + form.counts
    options = {"interpolation": convention.kernel, "padding_mode": convention.edge, "fill": fill}
    warp = call("napari_interp.warp", "volume", "napari_interp.Affine(matrix)", "like=like", **options)
    lines = [
        f"matrix = {literal(np.vstack([geometry.matrix, [0, 0, 0, 1]]))}",
        f"volume = napari_interp.Volume(y{added}, np.eye(4))",
        f"like = napari_interp.Volume(np.empty({literal(counts)}, bool), np.eye(4))",
        f"y = {warp}.data{'[:, :, 0]' * bool(added)}",
    ]
    yield lines + _at("resized", values, form)


def pipeline_lines(form: Form, pipeline: Pipeline) -> Iterator[list[str]]:
    """Give ways to write a pipeline, the plainest first. None of them has been run."""
    geometry, values = pipeline.geometry, pipeline.values
    first = _at("input", values, form)
    is_float = form.dtype in (np.float32, np.float64)
    start = (
        "y = x"
        if is_float or not (first or geometry.fill or values.rescales or values.padding)
        else "y = x.astype('float32')"
    )
    write: Callable[..., Iterator[list[str]]] = (
        _resizing_lines if isinstance(geometry, Resizing) else _warping_lines
    )
    for lines in write(form, geometry, values):
        steps = [*first, *lines]
        if start == "y = x" and steps and steps[0].startswith("y = ") and len(_Y.findall(steps[0])) == 2:
            # The first step can read x itself.
            yield ["y = " + _Y.sub("x", steps[0][4:]), *steps[1:]]
        else:
            yield [start, *steps]
