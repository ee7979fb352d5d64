"""Find what any function from array to array does, by choosing its inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.given import Given, as_array
from napari_interp._inspection.diagnosis.investigation import investigate_given
from napari_interp._inspection.diagnosis.reporting.verdict import Diagnosis
from napari_interp._kernels.arrays import Array, DType, Shape, is_float, store

_LEVELS = np.concatenate([-(10.0 ** np.arange(4, -2, -1)), [0.0], 10.0 ** np.arange(-1, 5)])
"""These constants show at what values a function stops responding, as one with a clip does."""
_LONGEST_STRIDE = 4


@dataclass(frozen=True, eq=False)
class Probed:
    """A function, taking and giving tensors. `added` is the number of the axes N and C that it lacks."""

    function: Callable[[Array], Any]
    shape: Shape
    dtype: DType
    added: int

    @property
    def tensor_shape(self) -> Shape:
        return (1,) * self.added + self.shape

    def typed(self, values: Array | float) -> Array:
        store(np.asarray(values, np.float64), source := np.empty(self.tensor_shape, self.dtype))
        return source

    def __call__(self, values: Array | float) -> Array:
        result = as_array("the function's result", self.function(self.typed(values).reshape(self.shape)))
        if result.ndim != len(self.shape) or not result.size:
            raise ValueError(
                f"the function turns shape {self.shape} into {result.shape}; it must keep the number of axes, and give some voxels"
            )
        return result[(None,) * self.added]

    def exact(self, values: Array | float) -> Array:
        return self(values).astype(np.float64)


def _middle(tensor: Array) -> Any:
    return tensor[(0, 0, *(length // 2 for length in tensor.shape[2:]))]


def _responsive_range(probed: Probed) -> tuple[float, float]:
    """Give values between which the function responds, and a little beyond which any clip sets in."""
    if not is_float(probed.dtype):
        limits = (0, 1) if probed.dtype == bool else (np.iinfo(probed.dtype).min, np.iinfo(probed.dtype).max)
        return max(limits[0], -800) * 0.8 + 0.2 * min(limits[1], 800), min(limits[1], 800) * 0.8
    levels = _LEVELS[2:-2] if probed.dtype.itemsize == 2 else _LEVELS
    results = np.array([_middle(probed.exact(level)) for level in levels])
    slopes = np.diff(results) / np.diff(levels)
    if not np.isfinite(slopes).all() or not slopes.any():
        return -1.0, 1.0
    steepest = int(np.argmax(np.abs(slopes) * (1 + 1e-3 * np.diff(levels) ** 0.1)))
    is_flat = np.abs(slopes[[0, -1]]) < 0.99 * abs(slopes[steepest])
    ends = levels[steepest] + (results[[0, -1]] - results[steepest]) / slopes[steepest]
    if is_flat.all():
        return float(ends[0]), float(ends[1])
    if not is_flat.any():
        return -1.0, 1.0
    limit = float(ends[is_flat][0])
    span = 2 * max(abs(limit), 1.0)
    return (limit, limit + span) if is_flat[0] else (limit - span, limit)


def _matrix(probed: Probed, low: float, high: float) -> Iterator[Array]:
    """Read from a ramp along each axis where the outputs lie, and fit a matrix to those that are inside."""
    lengths = probed.tensor_shape[2:]
    zero, span = 0.75 * low + 0.25 * high, (high - low) / 2
    base = probed.exact(zero)[0, 0]
    coverage = probed.exact(zero + span)[0, 0] - base
    ramps = (
        np.broadcast_to(ramp / max(ramp.size - 1, 1), lengths) for ramp in np.ix_(*map(np.arange, lengths))
    )
    shares = np.array([probed.exact(zero + span * ramp)[0, 0] - base for ramp in ramps]) / coverage
    sides = (np.array(lengths) - 1)[:, None]
    stride = base.size // 2**14 | 1
    positions = shares.reshape(len(lengths), -1)[:, ::stride] * sides
    points = np.array(np.unravel_index(np.arange(0, base.size, stride), base.shape))
    is_inside = ((sides < 2) | ((positions > 0.01) & (positions < sides - 0.01))).all(axis=0)
    is_inside &= np.abs(coverage.ravel()[::stride]) > 0.99 * np.abs(coverage).max()
    terms = np.vstack([points, np.ones(points.shape[1])])[:, is_inside].T
    if len(terms) < 8:
        return
    # Reflected and padded outputs lie off the fit, so it starts in the middle and keeps to those that agree.
    distances = np.abs((terms[:, :-1] - terms[:, :-1].mean(axis=0)) / base.shape).max(axis=1)
    kept = distances <= np.quantile(distances, 0.2)
    for _ in range(4):
        solution = np.linalg.lstsq(terms[kept], positions.T[is_inside][kept])[0]
        errors = np.abs(terms @ solution - positions.T[is_inside]).max(axis=1)
        kept = errors <= 3 * np.median(errors[kept]) + 1e-3
    matrix = np.eye(4)
    matrix[3 - len(lengths) : 3, 3 - len(lengths) :] = solution.T
    yield matrix


def _strides(probed: Probed, base: Array, size: float) -> Array:
    """Find for each axis how far a patch of noise must move for the response to move by one output."""
    lengths, patch = np.array(probed.tensor_shape[2:]), np.zeros(probed.tensor_shape)
    middle = (..., *(slice(max(length // 2 - 3, 0), length // 2 + 1) for length in lengths))
    patch[middle] = size * np.random.default_rng(0).random(patch[middle].shape)
    response, strides = probed.exact(patch) - base, []
    for axis, count in enumerate(base.shape[2:], 2):
        steps = range(1, 2 if count == 1 else _LONGEST_STRIDE + 1)
        moved = (probed.exact(np.roll(patch, step, axis)) - base for step in steps)
        strides.append(1 + np.argmin([np.abs(np.roll(one, -1, axis) - response).sum() for one in moved]))
    return np.array(strides)


def _kernel(probed: Probed, low: float, high: float) -> tuple[Array, Array] | None:
    """Read a convolution's weight and bias from its response to impulses in the middle of the input."""
    shape, size, base = probed.tensor_shape, float(max(abs(low), abs(high))), probed.exact(0.0)
    if not np.isfinite(base).all() or not (taps := _taps(probed, base, size, _strides(probed, base, size))):
        return None
    places, values = taps
    offsets = places[2:] - places[2:].min(axis=1, keepdims=True)
    offsets //= np.maximum(np.gcd.reduce(offsets, axis=1), 1)[:, None]
    weight = np.zeros((base.shape[1], shape[1], *(offsets.max(axis=1) + 1)))
    weight[(places[0], places[1], *offsets)] = values
    return _in_groups(weight), np.array([_middle(base[:, [channel]]) for channel in range(base.shape[1])])


def _taps(probed: Probed, base: Array, size: float, stride: Array) -> tuple[Array, Array] | None:
    """Give each tap's output channel, input channel and offset, as columns, and the taps' weights."""
    shape, places, values = probed.tensor_shape, [], []
    for channel, *phase in product(range(shape[1]), *map(range, stride)):
        at = np.minimum((np.array(shape[2:]) - stride + 1) // 2 + phase, np.array(shape[2:]) - 1)
        impulse = np.zeros(shape)
        impulse[(0, channel, *at)] = size
        response = (probed.exact(impulse) - base)[0] / size
        hit = np.array(np.nonzero(np.abs(response) > 1e-7 * np.abs(response).max()))
        places.append(
            np.vstack([hit[:1], np.full((1, hit.shape[1]), channel), at[:, None] - stride[:, None] * hit[1:]])
        )
        values.append(response[tuple(hit)])
    return (np.hstack(places), np.concatenate(values)) if sum(map(len, values)) else None


def _in_groups(weight: Array) -> Array:
    """Leave out the input channels that a filter never reads, if those make groups."""
    outputs, inputs = weight.shape[:2]
    for groups in range(np.gcd(outputs, inputs), 1, -1):
        if outputs % groups == 0 and inputs % groups == 0:
            blocks = weight.reshape(groups, outputs // groups, groups, inputs // groups, *weight.shape[2:])
            own = blocks[np.arange(groups), :, np.arange(groups)]
            if np.count_nonzero(own) == np.count_nonzero(weight):
                return own.reshape(outputs, *own.shape[2:])
    return weight


def _noise(probed: Probed, low: float, high: float, seed: int) -> Array:
    values = np.random.default_rng(seed).standard_normal(probed.tensor_shape)
    return probed.typed((low + high) / 2 + 0.35 * (high - low) * values)


def identify_probed(probed: Probed) -> Diagnosis:
    with np.errstate(all="ignore"):
        low, high = _responsive_range(probed)
        source = _noise(probed, low, high, 0)
        given = Given(source, probed(source), added=probed.added)
        if not np.array_equal(given.output, probed(source), equal_nan=True):
            raise ValueError(
                "the function gives another result each time; fix its random numbers, or use diagnose on one result"
            )
        if len(given.output) != len(source):
            raise ValueError(
                f"the function turns a batch of {len(source)} into one of {len(given.output)}; it must keep the first axis"
            )
        nearest = None
        for attempt in _attempts(probed, given, low, high):
            try:
                diagnosis = investigate_given(attempt, lambda *_: None)
            except ValueError:
                # What was read as a kernel does not suit the output's shape, so it is none.
                if attempt.weight is None:
                    raise
                continue
            if diagnosis.matched:
                return _confirmed(diagnosis, probed, _noise(probed, low, high, 1))
            nearest = nearest or diagnosis
    if nearest is None:
        raise ValueError(
            "the function changes the number of channels, and does not respond to an impulse as a convolution would"
        )
    return nearest


def _attempts(probed: Probed, given: Given, low: float, high: float) -> Iterator[Given]:
    if given.output.shape[1] == given.source.shape[1]:
        yield replace(given, matrices=tuple(_matrix(probed, low, high)))
    if kernel := _kernel(probed, low, high):
        weight, bias = kernel
        yield replace(given, weight=weight, bias=bias if bias.any() else None)


def _confirmed(diagnosis: Diagnosis, probed: Probed, fresh: Array) -> Diagnosis:
    """A fitted number may have come from the data, as a z-score's do, and would then not hold on other data."""
    result = probed.exact(fresh)
    error = np.nanmax(np.abs(diagnosis[0].apply(fresh).astype(np.float64) - result))
    if error > 4 * diagnosis[0].max_error + 1e-3 * np.nanstd(result) + (not is_float(probed.dtype)):
        diagnosis.notes += (
            f"On other random values this is off by {error:.2g}: some of its numbers depend on the data.",
        )
    return diagnosis
