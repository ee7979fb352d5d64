"""Say how a kernel's taps differ near the ends of the input, if they are right everywhere else."""

from collections.abc import Iterator

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.impulses.responses import FEWEST_ROWS, Response, Statement
from napari_interp._diagnose.faults.regions import faces_at_fault
from napari_interp._diagnose.faults.sampler import GridPlacing
from napari_interp._diagnose.faults.simulation import along

_FAR = 1.5


def by_clamps(response: Response) -> Iterator[Statement]:
    """Find that an axis's indices stop short of its end, as when they are clamped to another's length."""
    weights, clauses = response.due.copy(), []
    for axis in response.base.axes:
        lines, used = (np.moveaxis(each, 2 + axis, 0) for each in (weights, response.used))
        is_read = np.abs(used).max(axis=(1, 2, 3, 4)) > response.noise
        last = len(lines) - 1 - int(is_read[::-1].argmax())
        if lines[last + 1 :].any():
            lines[last] += lines[last + 1 :].sum(axis=0)
            lines[last + 1 :] = 0
            clauses.append(f"indices {along((axis,))} are clamped to {last}, and not to {len(lines) - 1}")
    if np.count_nonzero(response.wrong) >= FEWEST_ROWS and not response.differs(weights).any():
        yield Statement(("padding",), "; and ".join(clauses), np.ones(len(weights), bool))


def _are_only_wrong(response: Response, rows: Array) -> bool:
    """Whether the wrong outputs keep to these rows, and are too many to do so by chance."""
    # The channels repeat a sampler's errors, and so add no evidence.
    places = np.unique(np.delete(response.voxels[:, response.wrong], 1, axis=0), axis=1).shape[1]
    return bool(rows[response.wrong].all() and rows.mean() ** places < 1e-4)


def by_distance(response: Response, placing: GridPlacing) -> Iterator[Statement]:
    """Find that a grid sampler is wrong only far outside its input."""
    item, _, *place = response.voxels
    distances = np.abs(placing.grid[item, *place]).max(axis=1)
    nearest = float(distances[response.wrong].min())
    if nearest > _FAR and _are_only_wrong(response, distances >= nearest):
        words = (
            f"other voxels or weights are used far outside, where the grid is {nearest:.2g} or more from 0"
        )
        yield Statement(("padding",), words, np.ones_like(response.wrong))


def by_faces(response: Response, is_grid: bool) -> Iterator[Statement]:
    """Find that only outputs whose taps leave the input are wrong."""
    wrong = response.wrong
    if not _are_only_wrong(response, ~response.interior):
        return
    names, side, ends = faces_at_fault(response.faces_passed[:, wrong])
    reads_nothing = np.abs(response.used[wrong]).max() <= response.noise
    # Unless a grid chooses them, the outputs at a high end may as well be the tail of a tile.
    if is_grid or side != "high" or (len(names) > 1 and not reads_nothing):
        words = "an output reads nothing" if reads_nothing else "other voxels or weights are used"
        yield Statement(("padding",), f"{words} where taps leave the input, at {ends}", np.ones_like(wrong))
