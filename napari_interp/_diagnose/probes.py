"""What constants, ramps and impulses tell of a function from array to array."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, is_float, store, view_of
from napari_interp._diagnose.given import as_array

_LEVELS = np.array([-1e4, -100, -1, 0, 1, 100, 1e4])
"""Constants that show at what values a function stops responding, as one with a clip does."""
_LARGE = 2000.0
_LONGEST_STRIDE = 4
_FITTED_OUTPUTS = 2**14


@dataclass(frozen=True, eq=False)
class ProbedFunction:
    """A function, made to take and give tensors. `added` is the number of the axes N and C that it lacks."""

    function: Callable[[Array], Any]
    shape: Shape
    dtype: DType
    added: int

    @property
    def tensor_shape(self) -> Shape:
        return (1,) * self.added + self.shape

    def typed(self, values: Array | float) -> Array:
        source = np.empty(self.tensor_shape, self.dtype)
        store(np.asarray(values), source)
        return source

    def __call__(self, values: Array | float) -> Array:
        result = as_array("the function's result", self.function(self.typed(values).reshape(self.shape)))
        if result.ndim != len(self.shape) or not result.size:
            raise ValueError(
                f"the function turns shape {self.shape} into {result.shape}; it must keep the number of "
                "axes, and give some voxels"
            )
        return result[(None,) * self.added]


def _middle(tensor: Array) -> Array:
    """Give the middle voxel of each channel."""
    middle = tuple(length // 2 for length in tensor.shape[2:])
    return np.moveaxis(tensor[0], 0, -1)[middle].astype(np.float64)


def responsive_range(probed: ProbedFunction) -> tuple[float, float]:
    """Give values between which the function responds. Any clip sets in at them."""
    if probed.dtype == bool:
        return 0, 1
    if not is_float(probed.dtype):
        return max(np.iinfo(probed.dtype).min, -600), min(np.iinfo(probed.dtype).max, 600)
    on_constants = _limits_on_constants(probed)
    low, high = on_constants or _limits_on_noise(probed)
    if low is None:
        # A function that normalises may still clip on the way, and only large values show that.
        reach = 1.0 if on_constants else _LARGE
        return (-reach, reach) if high is None else (high - 2 * max(abs(high), 1), high)
    return low, low + 2 * max(abs(low), 1) if high is None else high


def _limits_on_constants(probed: ProbedFunction) -> tuple[float | None, float | None] | None:
    """Find beyond which constants the result stays the same. A function that normalises does not tell."""
    results = np.array([_middle(probed(level))[0] for level in _LEVELS])
    if not np.isfinite(results).all() or not np.ptp(results):
        return None

    def limit(end: int, flat: float, responsive: float) -> float | None:
        def is_flat(level: float) -> bool:
            return bool(_middle(probed(level))[0] == results[end])

        return _last_flat(is_flat, flat, responsive) if is_flat(0.9 * _LEVELS[end]) else None

    first, last = np.flatnonzero(np.diff(results))[[0, -1]]
    return limit(0, _LEVELS[first], _LEVELS[first + 1]), limit(-1, _LEVELS[last + 1], _LEVELS[last])


def _limits_on_noise(probed: ProbedFunction) -> tuple[float | None, float | None]:
    """Find how far noise of every size can be clipped before the result changes."""
    reach = float(np.arcsinh(_LEVELS[-1]))
    noise = np.sinh(np.random.default_rng(0).uniform(-reach, reach, probed.tensor_shape))
    result = probed(noise).copy()

    def limit(clip: Callable[[Array, float], Array], end: float) -> float | None:
        def is_flat(level: float) -> bool:
            return np.array_equal(probed(clip(noise, np.sinh(level))), result, equal_nan=True)

        return float(np.sinh(_last_flat(is_flat, end, -end))) if is_flat(0.95 * end) else None

    low, high = limit(np.maximum, -reach), limit(np.minimum, reach)
    return (None, None) if low is not None and high is not None and low >= high else (low, high)


def _last_flat(is_flat: Callable[[float], bool], flat: float, responsive: float) -> float:
    """Find roughly where the function starts to respond between two levels, by bisection."""
    for _ in range(12):
        middle = (flat + responsive) / 2
        flat, responsive = (middle, responsive) if is_flat(middle) else (flat, middle)
    return flat


def _positions(probed: ProbedFunction, low: float, high: float) -> tuple[Array, Array, Shape]:
    """Read from a ramp along each axis where some outputs read, and give those that read inside the input."""
    lengths = probed.tensor_shape[2:]
    zero = 0.75 * low + 0.25 * high
    span = (high - low) / 2
    base = probed(zero)[0, 0]
    places = np.arange(0, base.size, base.size // _FITTED_OUTPUTS | 1)
    outputs = np.unravel_index(places, base.shape)

    def response(values: Array | float) -> Array:
        return probed(zero + span * values)[0, 0][outputs].astype(np.float64) - base[outputs]

    coverage, sides = response(1.0), np.array(lengths)[:, None] - 1
    ramps = (ramp / max(ramp.size - 1, 1) for ramp in np.ix_(*map(np.arange, lengths)))
    positions = np.array([response(ramp) for ramp in ramps]) / coverage * sides
    is_inside = ((sides < 2) | ((positions > 0.01) & (positions < sides - 0.01))).all(axis=0)
    is_inside &= np.abs(coverage) > 0.99 * np.abs(coverage).max()
    if is_inside.any():
        # Padding with the end voxels repeats the outermost positions, which after a crop lie inside.
        first, last = (pick(positions[:, is_inside], axis=1, keepdims=True) for pick in (np.min, np.max))
        is_between = (positions > first + 0.01) & (positions < last - 0.01)
        is_inside &= ((last - first < 4) | is_between).all(axis=0)
    return np.array(outputs).T[is_inside], positions.T[is_inside], base.shape


def matrix_from_ramps(probed: ProbedFunction, low: float, high: float) -> Array | None:
    """Fit the 4x4 matrix from the output's indices to the input's."""
    outputs, positions, counts = _positions(probed, low, high)
    if len(outputs) < 8:
        return None
    terms = np.column_stack([outputs, np.ones(len(outputs))])
    # Reflected and padded outputs lie off the fit, so it starts in the middle and keeps to those that agree.
    distances = np.abs((outputs - outputs.mean(axis=0)) / counts).max(axis=1)
    kept = distances <= np.quantile(distances, 0.2)
    for _ in range(4):
        solution = np.linalg.lstsq(terms[kept], positions[kept])[0]
        errors = np.abs(terms @ solution - positions).max(axis=1)
        kept = errors <= 3 * np.median(errors[kept]) + 1e-3
    matrix, added = np.eye(4), 3 - len(counts)
    matrix[added:3, added:] = solution.T
    return matrix


def kernel_from_impulses(probed: ProbedFunction, size: float) -> tuple[Array, Array] | None:
    """Read a convolution's weight and bias from its response to impulses in the middle of the input."""
    base = probed(0.0).astype(np.float64)
    if not np.isfinite(base).all():
        return None
    places, values = _taps(probed, base, size, _strides(probed, base, size))
    if not len(values):
        return None
    offsets = places[2:] - places[2:].min(axis=1, keepdims=True)
    dilation = np.maximum(np.gcd.reduce(offsets, axis=1), 1)
    offsets //= dilation[:, None]
    weight = np.zeros((base.shape[1], probed.tensor_shape[1], *(offsets.max(axis=1) + 1)))
    weight[places[0], places[1], *offsets] = values
    return _in_groups(weight), _middle(base)


def _strides(probed: ProbedFunction, base: Array, size: float) -> Array:
    """Find for each axis how far a patch of noise must move for the response to move by one output."""
    patch, strides = np.zeros(probed.tensor_shape), []
    middle = view_of(patch, (slice(max(n // 2 - 3, 0), n // 2 + 1) for n in probed.tensor_shape[2:]))
    middle[...] = size * np.random.default_rng(0).random(middle.shape)
    response = probed(patch) - base
    for axis, count in enumerate(base.shape[2:], 2):
        steps = range(1, 2 if count == 1 else _LONGEST_STRIDE + 1)
        moved = (probed(np.roll(patch, step, axis)) - base for step in steps)
        strides.append(1 + np.argmin([np.abs(np.roll(one, -1, axis) - response).sum() for one in moved]))
    return np.array(strides)


def _taps(probed: ProbedFunction, base: Array, size: float, stride: Array) -> tuple[Array, Array]:
    """Give each tap's output channel, input channel and offsets as a column, and the taps' weights."""
    shape, places, values = probed.tensor_shape, [], []
    lengths = np.array(shape[2:])
    # Under a stride, an impulse meets only the taps of its own phase.
    for channel, *phase in product(range(shape[1]), *map(range, stride)):
        at = np.clip((lengths - stride + 1) // 2 + phase, 0, lengths - 1)
        impulse = np.zeros(shape)
        impulse[0, channel, *at] = size
        response = (probed(impulse) - base)[0] / size
        hit = np.array(np.nonzero(np.abs(response) > 1e-7 * np.abs(response).max()))
        offsets = at[:, None] - stride[:, None] * hit[1:]
        places.append(np.vstack([hit[0], np.full_like(hit[0], channel), offsets]))
        values.append(response[tuple(hit)])
    return np.hstack(places), np.concatenate(values)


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
