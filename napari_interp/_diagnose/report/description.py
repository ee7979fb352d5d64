"""Describe a pipeline or a convolution in words."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from napari_interp._diagnose.convention import Convention, Precision
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, along, listed
from napari_interp._diagnose.pipeline import (
    EACH_VOLUME,
    WHOLE_TENSOR,
    AxisSteps,
    Cut,
    Limits,
    Pipeline,
    ValueSteps,
)
from napari_interp._diagnose.scaling import STATISTICS, Stage
from napari_interp._diagnose.tool_setup import Shapes

_COORDINATES = {
    "pytorch_corners": "the step of align_corners with the offset of half_pixel",
    "faces": "grid from -1 to 1 with align_corners=False",
    "centres": "grid from -1 to 1 with align_corners=True",
    "voxels": "grid in voxel units",
}
_ROUNDINGS = {
    "round_half_even": "ties to even",
    "round_prefer_ceil": "ties round up",
    "round_prefer_floor": "ties round down",
    "floor": "floor",
    "ceil": "ceil",
}
_EDGES = {
    "border": "border padding",
    "zeros": "zeros padding",
    "mirror": "reflection about the end voxels' centres",
    "symmetric": "reflection about the outer faces",
    "circular": "circular padding",
    "exclude": "taps outside excluded",
    "itk": "border padding to the outer faces and {fill:g} beyond",
    "scipy_constant": "{fill:g} beyond the end voxels' centres",
    "scipy_wrap": "wrapping with the end voxels overlaid",
    "clamp_past_centres": "border padding with positions clamped to the end voxels' centres",
    "clamp_past_faces": "border padding with positions clamped once past the outer faces",
}
_ANTIALIAS = {
    "widened": "antialiased by a widened kernel",
    "gaussian": "antialiased by a Gaussian blur",
    "erf": "antialiased by a Gaussian blur with zeros padding",
}
_ARITHMETIC = {
    "pytorch": "positions in float32",
    "onnxruntime": "positions divided in float32",
    "half": "positions worked out in the grid's half type",
    "scipy": "positions with float64 rounding errors",
}
_OWN_RANGES = {EACH_VOLUME: "clipped to each volume's range", WHOLE_TENSOR: "clipped to the input's range"}
_INTEGERS = {
    "half_even": "rounded to integers, ties to even",
    "half_away": "rounded to integers",
    "truncated": "truncated to integers",
}
_IDENTITIES = {"faces": "align_corners=False", "centres": "align_corners=True"}
_PADS = {"border": "its end voxels", "mirror": "a reflection", "symmetric": "a reflection about its faces"}
_MEASURED = {"input": "input", "window": "crop", "padded": "padded input"}


def _kernel(convention: Convention) -> str:
    return {
        "nearest": f"nearest ({_ROUNDINGS.get(convention.rounding)})",
        "linear": "linear",
        "cubic": f"cubic (a = {convention.cubic_a:g})",
        "spline": f"B-spline of order {convention.order}",
        "lanczos": f"Lanczos with {convention.order} lobes",
        "sinc": f"ITK's Lanczos with {convention.order} lobes",
        "pooled": "area (the plain mean of the voxels touched)",
        "box": "area (voxels weighed by their overlap)",
    }[convention.kernel]


def _edge(edge: str, fill: float) -> str:
    if edge == "zeros" and fill != 0:
        return f"constant padding with fill {fill:g}"
    return _EDGES[edge].format(fill=fill)


def _joined(phrases: Iterable[str], separator: str = ", ") -> str:
    """Join the phrases that are not empty."""
    return separator.join(filter(None, phrases))


def _rule(convention: Convention) -> str:
    if convention.is_area:
        return ""
    return _COORDINATES.get(convention.coordinates, f"{convention.coordinates} coordinates")


def _resize_words(convention: Convention, placing: list[str], ties: int, fill: float) -> str:
    """Describe how a resize samples. `placing` says where it reads."""
    words = [_kernel(convention), *placing]
    if ties:
        words.append(f"{ties} of the ties broken the other way, as rounding errors do")
    words.append(_ANTIALIAS.get(convention.antialias, ""))
    never_reads_outside = convention.is_area or (convention.picks and convention.edge == "border")
    if not never_reads_outside:
        words.append(_edge(convention.edge, fill))
    return _joined([*words, _ARITHMETIC.get(convention.arithmetic, "")])


def _plain_resize(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    placing = [_rule(guess.convention)]
    if guess.factors:
        factors = [f"{factor:.7g}" for factor in guess.factors[shapes.absent :]]
        placing.append(f"scale factor {factors[0] if len(set(factors)) == 1 else ' x '.join(factors)}")
    yield _resize_words(guess.convention, placing, guess.tie_count, guess.fill)
    yield "stored as bytes after each axis" if guess.in_bytes else _OWN_RANGES.get(guess.own_range, "")


def _at_grid(shapes: Shapes, convention: Convention, fill: float) -> Iterator[str]:
    yield from (_kernel(convention), _rule(convention))
    if shapes.grid == "theta":
        yield f"theta made into a grid with {_IDENTITIES[convention.identity]}"
    elif convention.identity:
        built = _IDENTITIES.get(convention.identity)
        yield "grid added as a flow to each voxel's own place" + (f" under {built}" if built else "")
    if convention.zyx:
        yield f"grid components in {'zyx'[-shapes.axes :]} order"
    if convention.grid_type:
        yield f"grid rounded to {convention.grid_type}"
    yield from (_edge(convention.edge, fill), _ARITHMETIC.get(convention.arithmetic, ""))


def _clip(limits: Limits) -> str:
    low, high = limits
    if np.isinf(low):
        return f"clip above at {high:g}"
    return f"clip below at {low:g}" if np.isinf(high) else f"clip to {low:g} and {high:g}"


def _rescale(values: ValueSteps) -> str:
    is_per_volume = len(values.gains) > 1
    gain = values.gains[0]
    offset = values.offsets[0]
    if values.scaling:
        verb = "scale each volume" if is_per_volume else "scale"
        measured = _MEASURED.get(values.scaling.stage, "result")
        return f"{verb} so that the {measured} has {STATISTICS[values.scaling.statistic].words}"
    if is_per_volume:
        return "give each volume a gain and an offset of its own"
    multiply = f"multiply by {gain:.7g}" if gain != 1 else ""
    return _joined([multiply, f"add {offset:.7g}" if offset else ""], " and ")


def _at(stage: Stage, values: ValueSteps) -> list[str]:
    is_made_whole = stage == "resized" and values.integers
    whole = [f"keep values {_INTEGERS[values.integers]}"] if is_made_whole else []
    return whole + values.steps_at(stage, _rescale(values), _clip)


def _along_axes(verb: str, guess: Pipeline, words_for: Callable[[AxisSteps], str]) -> str:
    """Say how a step treats each axis, if it changes any. Axes that have the same words share them."""
    groups: dict[str, list[int]] = {}
    for place, axis in enumerate(guess.axes):
        if words := words_for(axis):
            groups.setdefault(words, []).append(place)
    phrases = [f"{words} {along(tuple(places))}" for words, places in groups.items()]
    return f"{verb} {' and '.join(phrases)}" if phrases else ""


def _crop(cut: Cut) -> str:
    return f"[{cut.inside.start}, {cut.inside.stop})" if cut.crops else ""


def _pad(cut: Cut, edge: str, constant: float) -> str:
    return f"by {cut.padding} with {_PADS.get(edge, f'{constant:g}')}" if cut.pads else ""


def _resize(axis: AxisSteps, fill: float) -> str:
    if axis.is_copied:
        return ""
    start, step = axis.start_and_step
    placing = f"output i reading at {start:.7g} + {step:.7g} i" if axis.line else _rule(axis.convention)
    return f"({_resize_words(axis.convention, [placing], len(axis.ties), fill)})"


def _flip(guess: Pipeline, when: str) -> str:
    places = tuple(place for place, axis in enumerate(guess.axes) if axis.flip == when)
    return f"flip {along(places)}" if places else ""


def _resize_steps(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    own, values = guess.axes[shapes.absent :], guess.values
    if (order := [axis.source for axis in own]) != sorted(order):
        yield f"transpose the input's axes to {''.join(AXIS_NAMES[2 + source] for source in order)}"
    yield _flip(guess, "before")
    yield _along_axes("crop to", guess, lambda axis: _crop(axis.before))
    yield from _at("window", values)
    yield _along_axes("pad", guess, lambda axis: _pad(axis.before, axis.pad, guess.fill))
    yield from _at("padded", values)
    size = " x ".join(str(axis.count) for axis in own)
    yield _along_axes(f"resize to {size}", guess, lambda axis: _resize(axis, guess.fill))
    if guess.own_range:
        part = "volume" if guess.own_range == EACH_VOLUME else "slice"
        yield f"clip to the range of each {part} of the input"
    yield from _at("resized", values)
    yield _along_axes("crop to", guess, lambda axis: _crop(axis.after))
    yield from _at("kept", values)
    yield _along_axes("pad", guess, lambda axis: _pad(axis.after, axis.pad, values.padding))
    yield from _at("result", values)
    yield _flip(guess, "after")


def _warp_steps(shapes: Shapes, guess: Pipeline) -> Iterator[str]:
    """Describe a warp, whose matrix is split into the nearest rotation and what is left, all in voxels."""
    matrix, own = np.array(guess.matrix), slice(shapes.absent, 3)
    left, stretches, right = np.linalg.svd(matrix[own, own])
    rotation = left @ right
    degrees = np.degrees(np.arccos(np.clip((np.trace(rotation) - shapes.axes + 2) / 2, -1, 1)))
    turn = "mirrors" if np.linalg.det(rotation) < 0 else f"turns by {degrees:.4g} degrees"
    steps = listed(list(dict.fromkeys(f"{stretch:.4g}" for stretch in stretches)))
    centres = [(np.array(shape) - 1) / 2 for shape in (shapes.counts, shapes.lengths)]
    moved = (matrix[own, own] @ centres[0] + matrix[own, 3] - centres[1]).round(3) + 0.0
    how = f"{_kernel(guess.sampler)}, {_edge(guess.sampler.edge, guess.fill)}"
    if guess.values.fills_with_minimum:
        how += ", which is the input's minimum"
    affine = f"{turn}, has steps of {steps} and moves the centre by {tuple(moved.tolist())}"
    yield f"warp ({how}) by an affine that in voxels {affine}"
    yield from _at("resized", guess.values)


def _convolution(guess: Convolving) -> Iterator[str]:
    if guess.flipped:
        yield f"convolution with the kernel flipped {along(guess.flipped)}"
    else:
        yield "cross-correlation"
    padding = guess.before if guess.is_padded_evenly else f"{guess.before} before and {guess.after} after"
    yield f"stride {guess.stride}, dilation {guess.dilation}, padding {padding}"
    if guess.is_padded:
        yield _edge(guess.edge, guess.fill)
    if guess.groups > 1:
        yield f"{guess.groups} groups"
    if guess.drops_bias:
        yield "without the bias"


def _storage(keeps_values: bool, precision: Precision) -> Iterator[str]:
    """Give the phrases that say how the output was rounded and stored."""
    if precision.divisor != 1:
        yield f"values divided by {precision.divisor:.0f}"
    if precision.coarse:
        yield f"computed in {precision.rounded}"
    elif precision.integers:
        yield "" if keeps_values else _INTEGERS[precision.integers]
    elif precision.rounded != precision.stored:
        yield f"output rounded to {precision.rounded}"


def describe(shapes: Shapes, guess: Pipeline | Convolving, precision: Precision) -> str:
    """Give a guess in words: one call as a list of its options, and anything more as a list of steps."""
    if isinstance(guess, Convolving):
        words = _joined(_convolution(guess))
    elif shapes.grid:
        words = _joined(_at_grid(shapes, guess.sampler, guess.fill))
    elif guess.is_plain:
        words = _joined(_plain_resize(shapes, guess))
    else:
        steps = _resize_steps(shapes, guess) if guess.axes else _warp_steps(shapes, guess)
        words = _joined([*_at("input", guess.values), *steps], "; then ") or "copy"
    return _joined([words, *_storage(guess.keeps_values, precision)])
