"""Grids for testing a sampler, with the positions that random ones never hit: ties, ends and far ones."""

from collections.abc import Iterator

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._diagnose.faults.sampler import unnormalised

_REACH = 1.2
"""Random positions run this far each way, so that the padding is tried too."""
_FAR = np.add.outer([-14, -8, -6, -4, 4, 6, 8, 14], [-0.3125, -0.0625, 0.1875, 0.4375]).ravel()
"""Positions that take several reflections to reach the middle of an axis, exact in every float type."""


def _ties(length: int, align_corners: bool, dtype: DType) -> list[Array]:
    """List the grid values halfway between two voxels: those that round down, up, and into the first voxel.

    A tie counts only if the type and float32 arithmetic both hold it exactly, or right kernels would differ.
    """
    values = np.arange(-2048, 2049) / 1024
    values = values[values.astype(dtype).astype(np.float64) == values]
    indices = unnormalised(values, length, align_corners)
    is_inside = (indices > 0) & (indices < length - 1)
    kinds = is_inside & (indices % 2 == 0.5), is_inside & (indices % 2 == 1.5), indices == -0.5
    return [values[kind] for kind in kinds]


def hard_grid(
    random: np.random.Generator, shape: Shape, lengths: Shape, align_corners: bool, dtype: DType
) -> Array:
    """Make a grid of this shape for an input with these (D, H, W). About half of its points are random."""
    grid = random.uniform(-_REACH, _REACH, shape)
    points = grid.reshape(-1, 3)
    kinds_by_component = {
        component: [_FAR, *_ties(length, align_corners, dtype), np.array([-1.0, 1.0])]
        for component, length in enumerate(lengths[::-1])
        if length > 1
    }
    # Points in a regular order would make a kernel's errors look like a seam.
    shuffled = random.permutation(len(points))
    for turn, kind in enumerate(zip(*kinds_by_component.values())):
        choices = [(component, values) for component, values in zip(kinds_by_component, kind) if len(values)]
        # Each of the five kinds of hard position takes a tenth of the points.
        places = shuffled[turn::10]
        for first, (component, values) in enumerate(choices):
            own = places[first :: len(choices)]
            # The other components stay inside, or zeros padding would hide what this one does.
            points[own] = random.uniform(-0.9, 0.9, (len(own), 3))
            points[own, component] = random.choice(values, len(own))
    return grid.astype(dtype)


def gaps_in(grid: Array, lengths: Shape, align_corners: bool, mode: str, padding_mode: str) -> Iterator[str]:
    """Name the hard positions that matter to these modes, and that a grid does not hold."""
    if padding_mode == "reflection" and not (np.abs(grid.astype(np.float64)) > 3).any():
        yield "positions that are reflected more than once"
    if mode == "nearest":
        has_tie = False
        for component, length in enumerate(lengths[::-1]):
            down, _, into_first = _ties(length, align_corners, grid.dtype)
            telling = np.append(down, into_first) if padding_mode == "zeros" else down
            has_tie |= bool(np.isin(grid[..., component].astype(np.float64), telling).any())
        if not has_tie:
            yield "ties that tell rounding to even from C's round (an input side of 6 or 10 has them)"
