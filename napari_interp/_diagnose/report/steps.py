"""Describe a pipeline or a convolution in words, step by step."""

from collections.abc import Callable, Iterator

import numpy as np

from napari_interp._diagnose.convention import Precision
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, along, listed
from napari_interp._diagnose.pipeline import Axis, Limits, Pipeline, Resizing, Values, Warping
from napari_interp._diagnose.prediction.axes import is_copied
from napari_interp._diagnose.prediction.pipelines import only_copies
from napari_interp._diagnose.report.description import (
    ANTIALIAS_WORDS,
    INTEGER_WORDS,
    edge_words,
    kernel_words,
    storage_words,
)
from napari_interp._diagnose.scaling import STATISTICS, Stage
from napari_interp._diagnose.scene import Form

_PADS = {"border": "its end voxels", "mirror": "a reflection", "symmetric": "a reflection about its faces"}
_MEASURED = {"input": "input", "window": "crop", "padded": "padded input"}


def _clip(limits: Limits) -> str:
    low, high = limits
    if np.isinf(low):
        return f"clip above at {high:g}"
    return f"clip below at {low:g}" if np.isinf(high) else f"clip to {low:g} and {high:g}"


def _rescale(values: Values) -> str:
    each = " each volume" * (len(values.gains) > 1)
    if values.scaling:
        measured = _MEASURED.get(values.scaling.stage, "result")
        return f"scale{each} so that the {measured} has {STATISTICS[values.scaling.statistic].words}"
    if each:
        return "give each volume a gain and an offset of its own"
    gain, offset = values.gains[0], values.offsets[0]
    return " and ".join([f"multiply by {gain:.7g}"] * (gain != 1) + [f"add {offset:.7g}"] * (offset != 0))


def _at(stage: Stage, values: Values) -> list[str]:
    return values.steps_at(stage, _rescale(values), _clip)


def _grouped(geometry: Resizing, words_for: Callable[[Axis], str]) -> str:
    """Say a thing of each axis. Axes that have the same words share them."""
    groups: dict[str, list[int]] = {}
    for place, axis in enumerate(geometry.axes):
        if words := words_for(axis):
            groups.setdefault(words, []).append(place)
    return " and ".join(f"{words} {along(tuple(places))}" for words, places in groups.items())


def _crop(start: int, stop: int, length: int) -> str:
    return f"[{max(start, 0)}, {min(stop, length)})" if start > 0 or stop < length else ""


def _pad(start: int, stop: int, length: int, pad: str, constant: float) -> str:
    amounts = max(-start, 0), max(stop - length, 0)
    return f"by {amounts} with {_PADS.get(pad, f'{constant:g}')}" if any(amounts) else ""


def _resize(axis: Axis, fill: float) -> str:
    convention = axis.convention
    if is_copied(axis):
        return ""
    words = [kernel_words(convention)]
    if axis.line:
        words.append(f"output i reading at {axis.line[0]:.7g} + {axis.line[1]:.7g} i")
    elif convention.kernel != "pooled":
        words.append(f"{convention.coordinates} coordinates")
    words.append(ANTIALIAS_WORDS.get(convention.antialias, ""))
    if convention.edge != "border" or convention.kernel not in ("nearest", "pooled"):
        words.append(edge_words(convention.edge, fill))
    words += [f"{len(axis.ties)} of the ties broken the other way"] * bool(axis.ties)
    return f"({', '.join(filter(None, words))})"


def _named(verb: str, words: str) -> str:
    return f"{verb} {words}" if words else ""


def _flip(geometry: Resizing, when: str) -> str:
    places = tuple(place for place, axis in enumerate(geometry.axes) if axis.flip == when)
    return f"flip {along(places)}" if places else ""


def _up_to_samples(geometry: Resizing, values: Values, form: Form) -> Iterator[str]:
    own = geometry.axes[3 - form.axes :]
    if (order := [axis.source for axis in own]) != sorted(order):
        yield f"transpose the input's axes to {''.join(AXIS_NAMES[2 + source] for source in order)}"
    yield _flip(geometry, "before")
    yield _named("crop to", _grouped(geometry, lambda axis: _crop(*axis.window, axis.length)))
    yield from _at("window", values)
    yield _named(
        "pad", _grouped(geometry, lambda axis: _pad(*axis.window, axis.length, axis.pad, geometry.fill))
    )
    yield from _at("padded", values)
    size = " x ".join(str(axis.count) for axis in own)
    yield _named(f"resize to {size}", _grouped(geometry, lambda axis: _resize(axis, geometry.fill)))
    if geometry.own_range:
        part = "volume" if len(geometry.own_range) == 3 else "slice"
        yield f"clip to the range of each {part} of the input"


def _after_values(geometry: Resizing, values: Values) -> Iterator[str]:
    def kept(axis: Axis) -> tuple[int, int, int]:
        return axis.first, axis.first + axis.size, axis.count

    yield _named("crop to", _grouped(geometry, lambda axis: _crop(*kept(axis))))
    yield from _at("kept", values)
    yield _named("pad", _grouped(geometry, lambda axis: _pad(*kept(axis), axis.pad, values.padding)))
    yield from _at("result", values)
    yield _flip(geometry, "after")


def _warp(geometry: Warping, values: Values, form: Form) -> str:
    """Split the matrix into the nearest rotation and what is left, all in voxels."""
    matrix, own = np.array(geometry.matrix), slice(3 - form.axes, 3)
    left, stretches, right = np.linalg.svd(matrix[own, own])
    rotation, convention = left @ right, geometry.convention
    degrees = np.degrees(np.arccos(np.clip((np.trace(rotation) - form.axes + 2) / 2, -1, 1)))
    turn = "mirrors" if np.linalg.det(rotation) < 0 else f"turns by {degrees:.4g} degrees"
    steps = listed(list(dict.fromkeys(f"{stretch:.4g}" for stretch in stretches)))
    centres = [(np.array(shape) - 1) / 2 for shape in (form.counts, form.lengths)]
    moved = (matrix[own, own] @ centres[0] + matrix[own, 3] - centres[1]).round(3) + 0.0
    how = f"{kernel_words(convention)}, {edge_words(convention.edge, convention.fill)}"
    how += ", which is the input's minimum" * values.fills_with_minimum
    affine = f"{turn}, has steps of {steps} and moves the centre by {tuple(moved.tolist())}"
    return f"warp ({how}) by an affine that in voxels {affine}"


def pipeline_steps(form: Form, pipeline: Pipeline) -> list[str]:
    geometry, values = pipeline.geometry, pipeline.values
    steps = _at("input", values)
    if isinstance(geometry, Resizing):
        steps += _up_to_samples(geometry, values, form)
    else:
        steps.append(_warp(geometry, values, form))
    if values.integers:
        steps.append(f"keep values {INTEGER_WORDS[values.integers]}")
    steps += _at("resized", values)
    if isinstance(geometry, Resizing):
        steps += _after_values(geometry, values)
    return list(filter(None, steps)) or ["copy"]


def describe_pipeline(form: Form, pipeline: Pipeline, precision: Precision) -> str:
    picks = only_copies(pipeline.geometry) and not pipeline.values.rescales
    return ", ".join(
        filter(None, ["; then ".join(pipeline_steps(form, pipeline)), *storage_words(picks, precision)])
    )


def describe_convolution(guess: Convolving, precision: Precision) -> str:
    padding = guess.before if guess.is_padded_evenly else f"{guess.before} before and {guess.after} after"
    words = [
        f"convolution with the kernel flipped {along(guess.flipped)}"
        if guess.flipped
        else "cross-correlation",
        f"stride {guess.stride}, dilation {guess.dilation}, padding {padding}",
        edge_words(guess.edge, guess.fill) if any(guess.before + guess.after) else "",
        f"{guess.groups} groups" * (guess.groups > 1),
        "without the bias" * guess.drops_bias,
        *storage_words(False, precision),
    ]
    return ", ".join(filter(None, words))
