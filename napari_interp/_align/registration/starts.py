"""Find likely rigid matrices, by trying every shift of the smaller scan under many turns."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_interp._align.registration.levels import Level, Samples
from napari_interp._align.registration.measures import shared_information
from napari_interp._core.arrays import Array
from napari_interp._core.threads import run_tasks
from napari_interp._spatial.geometry import map_points, matrix_from

_BINS = 6
_SHIFTS = 2000
_SHIFTS_FOR_A_TURN = 3


@dataclass(frozen=True, eq=False)
class Sweep:
    """Some (k, 3, 3) turns, each to be tried at about this many shifts."""

    turns: Array
    shifts: int = _SHIFTS
    starts: int = 24
    """How many of the best are followed."""
    reach: float = 1.0
    """The share of each side of the larger scan that the shifts cover, about its middle."""


def _turns_up_to(degrees: float, step: float) -> Array:
    # A body-centred lattice covers a ball with the fewest points.
    corners = np.array(list(itertools.product(range(-4, 5), repeat=3)), float)
    vectors = np.radians(step) * np.vstack([corners, corners + 0.5])
    vectors = vectors[np.linalg.norm(vectors, axis=1) <= np.radians(degrees)]
    # This is Rodrigues' formula. Importing SciPy's would take half as long as a whole rigid registration.
    cross = np.cross(np.eye(3), vectors[:, None])
    angles = np.linalg.norm(vectors, axis=1)[:, None, None] / np.pi
    return np.eye(3) + np.sinc(angles) * cross + np.sinc(angles / 2) ** 2 / 2 * cross @ cross


def sweeps(voxels: int) -> Iterator[Sweep]:
    """List what to try in a level with this many voxels, from the likeliest to the least likely."""
    yield Sweep(_turns_up_to(52, 36))
    if voxels > 8 * _SHIFTS:
        # A small scan could lie between those shifts.
        yield Sweep(_turns_up_to(18, 20), 12 * _SHIFTS)
    # The scans share so little that the middle of each lies outside the other.
    yield Sweep(_turns_up_to(25, 20), 3 * _SHIFTS, starts=40, reach=1.6)
    from scipy.spatial.transform import Rotation

    # The patient lay prone or on one side, or a header has its axes wrong.
    yield Sweep(Rotation.create_group("O").as_matrix(), starts=48)
    yield Sweep(_turns_up_to(180, 48), 125, starts=150, reach=0.3)


def _binned(values: Array) -> Array:
    """Sort values into a few bins, and one for NaN. The bins lie between even widths and even counts."""
    known = values[np.isfinite(values)]
    shares = np.linspace(0, 1, _BINS + 1)
    even_counts = np.quantile(known, shares)
    edges = (even_counts + np.interp(shares, [0, 1], even_counts[[0, -1]])) / 2
    return np.where(np.isnan(values), _BINS, np.searchsorted(edges[1:-1], values))


def likely_starts(points: Samples, level: Level, sweep: Sweep) -> Array:
    """Give the best (k, 4, 4) matrices that turn the points, and put their centre on a voxel of the level."""
    turns = sweep.turns
    centre, grid = points.positions.mean(axis=1), level.geometry
    offsets = grid.world_to_index[:3, :3] @ turns @ (points.positions - centre[:, None])
    offsets = np.rint(offsets).astype(np.intp)
    # No point can leave the padded level, so none needs to be checked.
    margins = (
        np.abs(offsets).max(axis=(0, 2)) + (np.array(grid.shape) * max(sweep.reach - 1, 0)).astype(int) + 1
    )
    padded = np.pad(_binned(level.values).astype(np.uint8), margins[:, None], constant_values=_BINS)
    strides = np.array([padded[0].size, padded.shape[2], 1])
    step = max(1, sweep.reach * np.cbrt(level.values.size / sweep.shifts))
    halves = (np.array(grid.shape) - 1) / 2
    counts = (2 * halves * sweep.reach // step).astype(int) + 1
    lines = [np.rint(half + step * (np.arange(n) - (n - 1) / 2)) for half, n in zip(halves, counts)]
    places = np.array(np.meshgrid(*lines, indexing="ij"), np.intp).reshape(3, -1).T
    first_cells = (np.arange(len(places))[:, None] * _BINS + _binned(points.values)) * (_BINS + 1)
    found: list[list[tuple[float, Array]]] = [[] for _ in turns]

    def try_turn(number: int) -> None:
        read = padded.take(((places + margins) @ strides)[:, None] + strides @ offsets[number])
        counts = np.bincount((first_cells + read).ravel(), minlength=len(places) * _BINS * (_BINS + 1))
        inside = counts.reshape(-1, _BINS, _BINS + 1)[..., :-1]
        scores = shared_information(inside)
        if sweep.reach > 1:
            # The sum over the points favours the large overlaps, which were tried already.
            scores /= (inside.sum(axis=(1, 2)) + len(points.values) / 10) ** 0.75
        for _ in range(_SHIFTS_FOR_A_TURN):
            best, turn = scores.argmax(), turns[number]
            matrix = matrix_from(turn, map_points(grid.affine, places[best]) - turn @ centre)
            found[number].append((scores[best], matrix))
            scores[np.abs(places - places[best]).max(axis=1) <= 1.5 * step] = -np.inf

    run_tasks([partial(try_turn, number) for number in range(len(turns))])
    ranked = sorted(itertools.chain(*found), key=lambda start: -start[0])
    return np.array([matrix for _, matrix in ranked[: sweep.starts]])
