"""Mistakes that any kernel can make: in the layout of its arrays, its channels, its scale and its type."""

from collections.abc import Iterator
from functools import partial
from itertools import permutations

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.simulation import (
    Simulation,
    Suspect,
    Voxels,
    along,
    first_few,
    strides_of,
    subsets,
)
from napari_interp._diagnose.faults.trial import WILD, Trial, as_voxels

_FITTED_VOXELS = 4096
_MOST_CHANNELS = 256


def _layouts(base: Simulation, shape: Shape) -> Iterator[tuple[Shape, str, str]]:
    """Give each other order of the axes that lays this tensor out differently, with its name and cause."""
    spatial = [(0, 1, *order) for order in permutations((2, 3, 4))]
    seen = {tuple(axis for axis in range(5) if shape[axis] > 1)}
    for order in [*spatial, (0, 2, 3, 4, 1), (0, 2, 1, 3, 4), (1, 0, 2, 3, 4)]:
        if (effective := tuple(axis for axis in order if shape[axis] > 1)) not in seen:
            seen.add(effective)
            cause = "channel_order" if order[0] == 1 else "axis_order"
            yield order, base.spelt(order), cause


def misread_input(base: Simulation, shape: Shape) -> Iterator[Suspect]:
    for order, name, cause in _layouts(base, shape):
        yield base.suspect(cause, f"the input's memory was read as {name}", strides=strides_of(shape, order))


def _transposed(order: Shape, voxels: Voxels) -> Voxels:
    return voxels[np.argsort(order)]


def _laid_out(order: Shape, shape: Shape, voxels: Voxels) -> Voxels:
    places = np.ravel_multi_index(tuple(voxels), shape)
    return _transposed(order, as_voxels(places, tuple(shape[axis] for axis in order)))


def _unpacked(order: Shape, shape: Shape, voxels: Voxels) -> Voxels:
    return as_voxels(np.dot(strides_of(shape, order), voxels), shape)


def _reversed(axes: Shape, shape: Shape, voxels: Voxels) -> Voxels:
    return np.array([shape[k] - 1 - rows if k - 2 in axes else rows for k, rows in enumerate(voxels)])


def miswritten_output(base: Simulation) -> Iterator[Suspect]:
    shape = base.shape
    for order, name, cause in _layouts(base, shape):
        turned = base.moved(partial(_transposed, order), tuple(shape[axis] for axis in order))
        written, unpacked = (base.moved(partial(move, order, shape)) for move in (_laid_out, _unpacked))
        yield turned.suspect(cause, f"the output's axes are in the order {name}")
        yield written.suspect(cause, f"the output was written as {name}, and is read as {base.spelt()}")
        yield unpacked.suspect(cause, f"the output was written as {base.spelt()}, and is read as {name}")
    long_axes = tuple(axis for axis in range(3) if shape[2 + axis] > 1)
    for axes in filter(None, subsets(long_axes)):
        backwards = base.moved(partial(_reversed, axes, shape))
        yield backwards.suspect("axis_order", f"the output runs backwards {along(axes)}")


def _from_channels(held: Array, voxels: Voxels) -> Voxels:
    return np.array([voxels[0], held[voxels[1]], *voxels[2:]])


def mixed_channels(base: Simulation, trial: Trial, output: Array) -> Iterator[Suspect]:
    """Find for each channel of the output the right channel that it holds."""
    channels = base.shape[1]
    if not 1 < channels <= _MOST_CHANNELS:
        return
    places = trial.first(24).voxels
    voxels = np.tile(places, channels)
    voxels[1] = np.repeat(np.arange(channels), places.shape[1])
    everywhere = trial.at(voxels, output)
    actual, right = (values.reshape(channels, -1) for values in (everywhere.actual, everywhere.values(base)))
    distances = np.nan_to_num(np.abs(actual[:, None] - right)).sum(axis=2)
    # A channel that is as near its own as any other stays.
    stays = distances.diagonal() <= distances.min(axis=1)
    held = np.where(stays, np.arange(channels), distances.argmin(axis=1))
    if not stays.all():
        words = f"the output's channels hold the results of channels {first_few(held, 12)}"
        yield base.moved(partial(_from_channels, held)).suspect("channel_order", words)


def usable(trial: Trial, base: Simulation) -> tuple[Trial, Array]:
    """Give as many finite voxels as a fit needs, and the simulation's values there."""
    part = trial.first(max(64, min(_FITTED_VOXELS, 2**22 // base.core.taps)))
    values = part.values(base)
    finite = np.isfinite(values) & (np.abs(part.actual) < WILD)
    return part.part(finite), values[finite]


def _line_through(values: Array, actual: Array) -> tuple[float, float] | None:
    """Fit a gain and an offset, if there are enough values for that to prove something."""
    if len(np.unique(values)) < 6 or np.ptp(actual) == 0:
        return None
    gain = float(np.cov(values, actual)[0, 1] / values.var(ddof=1))
    return gain, float(actual.mean() - gain * values.mean())


def _rescaled(gains: Array, offsets: Array, values: Array, voxels: Voxels) -> Array:
    return values * gains[voxels[1]] + offsets[voxels[1]]


def with_gains(base: Simulation, gains: Array | float, offsets: Array | float) -> Simulation:
    """Apply a fitted gain and offset to the result, which may differ for each channel."""
    each_gain, each_offset = (np.broadcast_to(numbers, base.shape[1]) for numbers in (gains, offsets))
    largest = base.gain * float(np.abs(each_gain).max())
    return base.changed(partial(_rescaled, each_gain, each_offset), gain=largest, is_fitted=True)


def rescaled(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    part, values = usable(trial, base)
    if len(values) < 2 or not values.any():
        return
    factor = float(values @ part.actual / (values @ values))
    amount = float(np.mean(part.actual - values))
    if len(values) >= 4 and part.actual.any():
        yield with_gains(base, factor, 0.0).suspect("gain", f"the result was multiplied by {factor:.6g}")
        yield with_gains(base, 1.0, amount).suspect("gain", f"{amount:.6g} was added to the result")
    if line := _line_through(values, part.actual):
        words = f"the result was multiplied by {line[0]:.6g}, and {line[1]:.6g} was added"
        yield with_gains(base, *line).suspect("gain", words)
    if 1 < base.shape[1] <= _MOST_CHANNELS:
        each = (part.voxels[1] == channel for channel in range(base.shape[1]))
        lines = [_line_through(values[own], part.actual[own]) or (1.0, 0.0) for own in each]
        gains, offsets = np.transpose(lines)
        # Offsets alone are a matter of the bias, in a kernel that has one.
        if np.abs(gains - 1).max() > 1e-3 or not hasattr(base.core, "bias"):
            words = f"each channel has a gain and an offset of its own; the gains are {numbers(gains)}"
            yield with_gains(base, gains, offsets).suspect("gain", words)


def numbers(values: Array) -> str:
    return first_few([f"{value:.4g}" for value in values], 6)


def clipped(base: Simulation, trial: Trial) -> Iterator[Suspect]:
    """Find a clip of the result, such as a ReLU that was left in, or a leaky one."""
    low, high = np.fmin.reduce(trial.actual), np.fmax.reduce(trial.actual)
    for ends, words in (
        ((low, None), f"below at {low:g}"),
        ((None, high), f"above at {high:g}"),
        ((low, high), f"to {low:g} and {high:g}"),
    ):
        # Any output has a lowest value, so that proves a clip only if several voxels hold it.
        counts = [np.count_nonzero(trial.actual == end) for end in ends if end is not None]
        if low < high and min(counts) >= 3:
            yield base.changed(partial(_clip, *ends)).suspect("gain", f"the result was clipped {words}")
    part, values = usable(trial, base)
    if min(np.count_nonzero(values < 0), np.count_nonzero(values > 0)) >= 8:
        slope = float(np.median(part.actual[values < 0] / values[values < 0]).round(3))
        words = f"negative results were multiplied by {slope:g}"
        yield base.changed(partial(_leak, slope)).suspect("gain", words)


def _clip(low: float | None, high: float | None, values: Array, voxels: Voxels) -> Array:
    return np.clip(values, low, high)


def _leak(slope: float, values: Array, voxels: Voxels) -> Array:
    return np.where(values < 0, slope * values, values)
