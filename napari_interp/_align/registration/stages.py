"""Take two scans through the stages of a registration, and report on the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_interp._align.registration.cells import Cells
from napari_interp._align.registration.climbing import nearest_rigid
from napari_interp._align.registration.deformable import deformed, met_halfway
from napari_interp._align.registration.deformation import BentSpace, least_volumes
from napari_interp._align.registration.judging import Grounds, round_trips, similarity
from napari_interp._align.registration.linear import Match, best_match
from napari_interp._align.registration.polishing import polished
from napari_interp._align.registration.preparing import GivenScan
from napari_interp._align.registration.report import (
    Registered,
    RegisteredAffine,
    RegisteredChain,
    RegistrationKind,
    RegistrationReport,
)
from napari_interp._align.registration.scans import Scans, common_spacing
from napari_interp._align.solving import Solver, is_singular
from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress, side_by_side
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.overlap import overlap
from napari_interp._spatial.transforms import Affine, Chain, Transform, applied
from napari_interp._spatial.volume import Volume

Watch = Callable[[str, Transform], None]
"""A function that is shown the stage and the transform so far, on the calling thread."""

_SEARCHED_VOXELS, _POLISHED_VOXELS, _DEFORMED_VOXELS = 1_000_000, 600_000, 5_000_000
"""A larger scan is shrunk to this many voxels for each stage."""
_LINEAR_SHARE = 0.15
"""The share of a deformable registration's time that its matrix takes."""


@dataclass(frozen=True, eq=False)
class _Refined:
    """The last stage's result, and the transforms that it found for the two directions."""

    transform: Affine | Chain
    there: Transform
    back: Transform
    folded_voxels: int = 0
    mismatch: Volume | None = None


@dataclass(frozen=True, eq=False)
class Registration:
    """The arguments of one call."""

    given: tuple[GivenScan, GivenScan]
    kind: RegistrationKind
    initial: Transform | None
    progress: Progress | None
    watch: Watch | None

    def result(self) -> Registered:
        scans = _for_the_search(self.given)
        match = self._searched(scans)
        self._tell("rigid" if self.kind == "rigid" else "affine", 0.7, Affine(match.matrix))
        refined = (self._deformed if self.kind == "deformable" else self._polished)(scans, match.matrix)
        report = self._report(scans, match, refined)
        if self.progress:
            self.progress(1.0)
        if isinstance(refined.transform, Affine):
            return RegisteredAffine(refined.transform.matrix, report)
        return RegisteredChain(refined.transform.steps, report)

    def _tell(self, stage: str, share: float, transform: Transform) -> None:
        """Report a finished share of the stages that find the matrix, or of the deformable one."""
        if stage == "deformable":
            share = _LINEAR_SHARE + (1 - _LINEAR_SHARE) * share
        elif self.kind == "deformable":
            share *= _LINEAR_SHARE
        if self.progress:
            self.progress(share)
        if self.watch:
            self.watch(stage, transform)

    def _shared_parts(self, whole: Scans, matrix: Array, voxels: int) -> Scans:
        """Prepare the scans anew, so that all their voxels are spent on the part that both show."""
        fixed, moving = (scan.geometry.corners for scan in whole)
        around = map_points(np.linalg.inv(matrix), moving), map_points(matrix, fixed)
        first, second = side_by_side(GivenScan.ready, self.given, (voxels, voxels), around)
        return first, second

    def _searched(self, scans: Scans) -> Match:
        def tell(matrix: Array) -> None:
            self._tell("search", 0.4, Affine(matrix))

        search, start = partial(best_match, is_affine=self.kind != "rigid", tell=tell), None
        if self.initial is not None:
            start = _nearest_matrix(self.initial, scans[0].geometry)
        elif any(scan.mask is not None for scan in self.given):
            # An organ alone could match its twin or its neighbour, so the whole scans are matched first.
            start = search(_for_the_search([replace(scan, mask=None) for scan in self.given]), None).matrix
        return search(scans, start)

    def _polished(self, whole: Scans, matrix: Array) -> _Refined:
        scans, is_affine = self._shared_parts(whole, matrix, _SEARCHED_VOXELS), self.kind == "affine"
        levels = [scan.level(common_spacing(scans, _POLISHED_VOXELS)) for scan in scans]
        both_ways = (Cells(*levels), Cells(*levels[::-1])), (matrix, np.linalg.inv(matrix))
        there, back = side_by_side(partial(polished, is_affine=is_affine), *both_ways)
        mean = (there + np.linalg.inv(back)) / 2
        transform = Affine(mean if is_affine else nearest_rigid(mean, scans[0].geometry.centre))
        return _Refined(transform, Affine(there), Affine(back))

    def _deformed(self, whole: Scans, matrix: Array) -> _Refined:
        scans, grid = self._shared_parts(whole, matrix, _DEFORMED_VOXELS), self.given[0].geometry
        starts: tuple[Transform, Transform] = Affine(matrix), Affine(np.linalg.inv(matrix))
        initial = self.initial
        if initial is not None and similarity(whole, initial) > similarity(whole, starts[0]):
            solver = Solver.near(initial, scans[1].geometry)
            starts = initial, lambda points: solver(points)[0]

        def tell(share: float, deformation: BentSpace) -> None:
            self._tell("deformable", 0.95 * share, deformation.covering(grid).as_chain())

        there, back = deformed(scans, starts, matrix, tell, np.inf)
        final = met_halfway(there, back).covering(grid).unfolded()
        folded = (least_volumes(final.field) <= 0).sum() * final.grid.voxel_mm3 / grid.voxel_mm3
        transform = final.as_chain()
        cells = Cells(*(scan.level(common_spacing(scans, np.inf)) for scan in scans))
        space = {"space": self.given[0].volume.description.space}
        mismatch = Volume(cells.windows(transform).mismatch, cells.grid.affine, description=space)
        return _Refined(transform, there, back, round(folded), mismatch)

    def _report(self, scans: Scans, match: Match, refined: _Refined) -> RegistrationReport:
        start = Affine(np.eye(4)) if self.initial is None else self.initial
        misses = round_trips(scans, refined.there, refined.back)
        evidence = Grounds.of(scans, refined.transform, misses)
        after = evidence.similarity
        if isinstance(refined.transform, Affine) and not evidence.is_convincing:
            # Anatomy that has changed its shape agrees as little as unrelated scans do, until it is bent.
            evidence = Grounds.once_bent(
                scans, refined.transform, partial(self._tell, self.kind, 0.9, refined.transform)
            )
        fixed, moving = (scan.geometry for scan in self.given)
        points = _lattice(fixed, 2 if isinstance(refined.transform, Affine) else 64)
        return RegistrationReport(
            self.kind,
            *evidence.verdict(match.matrix),
            similarity_before=similarity(scans, start),
            similarity_after=after,
            overlap=overlap(fixed, Geometry(moving.shape, np.linalg.solve(match.matrix, moving.affine))),
            largest_move_mm=float(np.linalg.norm(refined.transform(points) - points, axis=1).max()),
            folded_voxels=refined.folded_voxels,
            inverse_consistency_mm=float(misses.mean()),
            mismatch=refined.mismatch,
        )


def _for_the_search(given: Sequence[GivenScan]) -> Scans:
    fixed, moving = side_by_side(lambda scan: scan.ready(_SEARCHED_VOXELS).evened, given)
    return fixed, moving


def _lattice(grid: Geometry, side: int) -> Array:
    """Give (side ** 3, 3) positions that are spread evenly from a grid's first voxel to its last."""
    return grid.regridded((side,) * 3, (np.array(grid.shape) - 1) / (side - 1), 0).centres()


def _nearest_matrix(transform: Transform, grid: Geometry) -> Array:
    points = _lattice(grid, 8)
    moved = applied(transform, points.copy())
    is_known = np.isfinite(moved).all(axis=1)
    matrix = np.eye(4)
    matrix[:3] = np.linalg.lstsq(np.insert(points, 3, 1, axis=1)[is_known], moved[is_known])[0].T
    if is_singular(matrix):
        raise ValueError(
            "initial flattens the fixed scan, or is NaN there; give a transform that has an inverse"
        )
    return matrix
