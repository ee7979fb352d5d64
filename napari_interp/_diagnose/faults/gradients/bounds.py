"""How far a right gradient may be from ours at each voxel, in units of its sums' epsilon."""

import math
from collections.abc import Callable

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.sampler import GridPlacing, Sampler

_FAR = 64
"""Positions beyond this many lengths of an axis earn no more slack."""
_RINGING = 3
"""A cubic's weights are steeper than a linear kernel's, and are small differences of larger terms."""


def sizes_of(array: Array) -> Array:
    return np.nan_to_num(np.abs(array), posinf=0)


def of_sums(sizes: Array, terms: Array | float) -> Array:
    """Bound sums of this many terms, whose sizes add up to `sizes`, in any order or by FFT."""
    return sizes * (4 + np.sqrt(terms)) + 2 * sizes.max(initial=0)


def of_spreading(given: Array, spread: Callable[[Array], Array], forward: Sampler | None) -> Array:
    """Bound the gradient of a sampler's input. `spread` is a backward pass that loses nothing outside."""
    from scipy.ndimage import maximum_filter

    sizes, counts = (np.abs(spread(array)) for array in (sizes_of(given), np.ones_like(given[:, :1])))
    if forward is None or forward.kernel == "nearest":
        return of_sums(sizes, counts + given[0, 0].size / sizes[0, 0].size)
    # A rounded position moves a little of an output's gradient to each voxel within the kernel's reach.
    window = (1, 1, *(2 * math.ceil(one.reach / one.stretch) + 1 for one in forward.samplings))
    beyond = "wrap" if forward.edges[2][0] in ("circular", "scipy_wrap") else "nearest"
    nearby = maximum_filter(sizes, window, mode=beyond) * (1 if forward.kernel == "linear" else _RINGING)
    # Of the two voxels between which it moves, the heavier has at least half of that gradient.
    return of_sums(nearby, counts * forward.taps) + 2 * nearby * _position_error(forward).max(initial=0)


def of_slopes(given: Array, forward: Sampler, placing: GridPlacing) -> Array:
    """Bound the gradient of a grid, as (N, components, D, H, W)."""
    values, factors = np.nan_to_num(forward.source, posinf=0, neginf=0), np.array(forward.lengths[::-1]) / 2
    low, high = (pick(values, axis=(2, 3, 4), keepdims=True) for pick in (np.min, np.max))
    if forward.edges[2][0] not in ("border", "mirror", "symmetric"):
        fill = np.nan_to_num(forward.fill, posinf=0, neginf=0)
        low, high = np.minimum(low, fill), np.maximum(high, fill)
    of_values = (sizes_of(given) * np.maximum(high, -low)).sum(axis=1) * (8 + math.sqrt(given.shape[1]))
    of_positions = (sizes_of(given) * (high - low)).sum(axis=1) * _position_error(forward)
    bound = (of_values + of_positions) * (1 if forward.kernel == "linear" else _RINGING)
    return bound[:, None] * factors[: placing.grid.shape[-1], None, None, None]


def _position_error(forward: Sampler) -> Array:
    """Give the distance in voxels by which roundings can move each point, in units of epsilon."""
    # Unnormalising and reflecting take several steps, each of which is rounded.
    lengths = np.array(2 * sum(forward.lengths))
    if isinstance(forward.placing, GridPlacing) and forward.edges[2][0] not in ("zeros", "border"):
        # A position far outside is rounded more coarsely before it is folded back.
        return lengths * sizes_of(forward.placing.grid.astype(np.float64)).max(axis=-1).clip(1, _FAR)
    return lengths
