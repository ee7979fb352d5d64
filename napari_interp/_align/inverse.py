"""The inverse of a transform: exact for a matrix, and otherwise solved on a grid and checked."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._align.solving import TOLERANCE, Solver, is_singular, misses_mm, without_edges
from napari_interp._core.arrays import Array, Box, box_shape, whole
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress, run_tasks
from napari_interp._core.tiles import tiles
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.jacobian import determinants
from napari_interp._spatial.transforms import (
    Affine,
    DisplacementField,
    ExtendedField,
    Transform,
    chained,
    checked_points,
    own_grid,
    steps_of,
)
from napari_interp._spatial.volume import Volume, geometry_of

_COARSER = 4
"""A grid this many times as coarse is solved first, and gives each voxel its first guess."""
_FEW_VOXELS = 2**12
_MANY_VOXELS, _FINER = 2**22, 2
"""A grid with more voxels is thinned out, until it is only this many times as fine as a field."""
_BOX_VOXELS = 2**15
_CHECKED_POINTS = 2**14
_MISSED = 0.1
"""A voxel whose way back misses it by more than this share of a voxel has no inverse."""


@dataclass(frozen=True, eq=False, repr=False)
class Inverse:
    """A numerical inverse. Within its grid it is linear between voxels, and outside it is solved anew."""

    field: DisplacementField
    solver: Solver
    mean_error_mm: float
    max_error_mm: float
    folded_voxels: int
    missed_voxels: int

    def __call__(self, points: ArrayLike) -> Array:
        given, grid = checked_points(points), self.field.geometry
        listed = given.reshape(-1, 3)
        index = map_points(grid.world_to_index, listed)
        moved = self.field(listed)
        is_outside = ((index < -TOLERANCE) | (index > np.array(grid.shape) - 1 + TOLERANCE)).any(axis=1)
        if is_outside.any():
            moved[is_outside] = self.solver(listed[is_outside])[0]
        return moved.reshape(given.shape)

    @property
    def is_doubtful(self) -> bool:
        return bool(self.folded_voxels or self.missed_voxels)

    def __repr__(self) -> str:
        error = f"{self.mean_error_mm:.3f} mm on average and {self.max_error_mm:.3f} mm at most"
        sentences = [f"The inverse is numerical, with an error of {error}."]
        if self.folded_voxels:
            sentences.append(
                f"The transform folds in {self.folded_voxels} voxels, where it has no one inverse."
            )
        if self.missed_voxels:
            sentences.append(f"No position was found that it sends to {self.missed_voxels} of the voxels.")
        return " ".join(sentences if self.is_doubtful else [*sentences, "The transform has no folds."])


def invert(transform: Transform | Sequence[Transform], like: Volume | None = None) -> Transform:
    """Make the transform that undoes another.

    If `warp(moving, transform, like=fixed)` goes one way, then
    `warp(fixed, invert(transform, moving), like=moving)` goes back.

    Parameters
    ----------
    transform : transform, or list of transforms
        It maps output positions to input positions in RAS mm, as for `warp`.
    like : Volume, optional
        The grid on which a numerical inverse is worked out: that of the moving scan. Its voxels are not
        read. A linear transform needs none. For a lone displacement field, the default is the field's own
        grid, shifted by its mean displacement. A grid of over four million voxels is made coarser, if it is
        more than twice as fine as the field with which the transform starts.

    Returns
    -------
    transform
        The exact `Affine`, if the transform is linear. Otherwise a numerical inverse, which prints as a
        report of these attributes:

        - `mean_error_mm`, `max_error_mm`: how far a position ends from where it began, once it has been
          through the inverse and then the transform. They are measured on voxels and between them.
        - `folded_voxels`: how many lie where the transform folds space. One of the ways back is taken there.
        - `missed_voxels`: how many no position was found to lead to. They get the nearest that was found.

        A displacement field can leave a strip at its edge that no position is sent into. There the field is
        continued with the vectors of that edge, which counts as no error.

    Raises
    ------
    ValueError
        If a matrix is singular, or if `like` is needed.

    Warns
    -----
    UserWarning
        When there are folded or missed voxels.

    Examples
    --------
    >>> invert(Affine(np.diag([2.0, 1, 1, 1])))([[4, 2, 3]])
    array([[2., 2., 3.]])
    """
    inverse = inverse_of(chained(transform), None if like is None else geometry_of(like, "like"))
    for alert in inverse_alerts(inverse):
        warnings.warn(alert, stacklevel=2)
    return inverse


def inverse_alerts(inverse: Transform) -> tuple[str, ...]:
    """The report of a numerical inverse, if it has folded or missed voxels."""
    return (repr(inverse),) if isinstance(inverse, Inverse) and inverse.is_doubtful else ()


def inverse_of(transform: Transform, grid: Geometry | None, progress: Progress | None = None) -> Transform:
    """Invert as `invert` does, but with no warning."""
    if isinstance(transform, Inverse):
        return transform.solver.forward
    if any(isinstance(step, Affine) and is_singular(step.matrix) for step in steps_of(transform)):
        raise ValueError("the transform's matrix is singular: it flattens space, so it has no inverse")
    if isinstance(transform, Affine):
        return Affine(np.linalg.inv(transform.matrix))
    if grid is None and isinstance(transform, DisplacementField):
        grid = _grid_reached_by(transform)
    if grid is None:
        raise ValueError(
            "the transform is not linear, so its inverse is worked out on a grid; give like, the moving scan"
        )
    grid = _fine_enough(grid, own_grid(transform))
    check_memory((3, *grid.shape), np.float32, "the inverse", "give a coarser volume as like")
    solver = Solver.near(transform, grid)
    field, misses = _solved_on(grid, solver, _part_of(progress, 0, 0.85))
    folded = _count_folds(solver, grid, _part_of(progress, 0.85, 0.15))
    between = _errors_between_voxels(field, solver)
    mean = float(between.mean()) if len(between) else 0.0
    misses_in_boxes, counts_in_boxes = zip(*misses)
    largest = max(float(between.max(initial=0)), *misses_in_boxes)
    return Inverse(field, solver, mean, largest, folded, sum(counts_in_boxes))


def _part_of(progress: Progress | None, start: float, span: float) -> Progress | None:
    """The progress of a stage that takes `span` of the whole, from `start` on."""
    return None if progress is None else lambda share: progress(start + span * share)


def _fine_enough(grid: Geometry, field: Geometry | None) -> Geometry:
    """Thin a large grid out, if it is far finer than the field whose inverse it is to hold."""
    if field is None or math.prod(grid.shape) <= _MANY_VOXELS:
        return grid
    last = np.array(grid.shape) - 1
    steps = np.ceil(last * grid.spacing / (field.spacing.min() / _FINER)).clip(max=last).astype(int)
    return grid.regridded(tuple((steps + 1).tolist()), last.clip(1) / steps.clip(1), 0)


def _grid_reached_by(field: DisplacementField) -> Geometry:
    """The field's own grid, moved by whole voxels to where the field sends it on average."""
    grid = field.geometry
    is_known = np.isfinite(field.vectors).all(axis=0)
    shift = field.vectors.sum(axis=(1, 2, 3), dtype=np.float64, where=is_known) / max(is_known.sum(), 1)
    return grid.regridded(grid.shape, 1, np.trunc(grid.world_to_index[:3, :3] @ shift))


def _solved_on(
    grid: Geometry, solver: Solver, progress: Progress | None
) -> tuple[DisplacementField, list[tuple[float, int]]]:
    """Return the field, and for each of its boxes the largest miss in mm and the count of missed voxels."""
    rough: Transform = solver.start
    if math.prod(grid.shape) > _FEW_VOXELS:
        shape = tuple(math.ceil((length - 1) / _COARSER) + 1 for length in grid.shape)
        coarse, _ = _solved_on(grid.regridded(shape, _COARSER, 0), solver, _part_of(progress, 0, 0))
        rough = rough if coarse.has_holes else ExtendedField(coarse)
    vectors, misses = np.empty((3, *grid.shape), np.float32), []

    def solve(box: Box) -> None:
        targets = map_points(grid.affine, np.mgrid[box].reshape(3, -1).T)
        points, missed_by = solver(targets, rough(targets))
        vectors[(slice(None), *box)] = (points - targets).T.reshape(3, *box_shape(box))
        largest = missed_by.max(initial=0, where=np.isfinite(missed_by))
        misses.append((float(largest), int((missed_by > _MISSED * solver.voxel_mm).sum())))

    run_tasks([partial(solve, box) for box in tiles(whole(grid.shape), _BOX_VOXELS, (1, 1, 2))], progress)
    return DisplacementField(vectors, grid), misses


def _count_folds(solver: Solver, grid: Geometry, progress: Progress | None) -> int:
    """Count folded voxels on a field's own grid or, if that is coarse, on `grid` moved to the output."""
    before = Geometry(grid.shape, solver.start.matrix @ grid.affine)
    own = own_grid(solver.forward)
    if own is not None and own.spacing.prod() < 2 * grid.spacing.prod():
        before = own
    ratios = determinants(without_edges(solver.forward), before, progress=progress)
    # A transform that mirrors everything has an inverse. What folds is the part that goes the other way.
    return int(min((ratios <= 0).sum(), (ratios >= 0).sum()))


def _errors_between_voxels(field: DisplacementField, solver: Solver) -> Array:
    """Measure the inverse's error at the centres of some cells, where interpolating the field errs most."""
    last = np.array(field.geometry.shape) - 1
    cells = np.floor(np.random.default_rng(0).random((_CHECKED_POINTS, 3)) * last)
    targets = map_points(field.geometry.affine, np.minimum(cells + 0.5, last))
    points = field(targets)
    continued = without_edges(solver.forward)
    errors = np.minimum(misses_mm(solver.forward, points, targets), misses_mm(continued, points, targets))
    return errors[np.isfinite(errors)]
