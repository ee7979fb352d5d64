"""Take two scans through the stages of a registration, and report on the result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_interp._align.registration.cells import Cells, cells_for
from napari_interp._align.registration.deformable import deformed, met_halfway, roughly_bent
from napari_interp._align.registration.deformation import BentSpace, least_volumes
from napari_interp._align.registration.judging import Grounds, round_trips
from napari_interp._align.registration.mismatch import mismatch_of
from napari_interp._align.registration.placing import Placing, placed
from napari_interp._align.registration.polishing import polished
from napari_interp._align.registration.preparing import GivenScan
from napari_interp._align.registration.report import (
    Registered,
    RegisteredAffine,
    RegisteredChain,
    RegistrationKind,
    RegistrationReport,
)
from napari_interp._align.registration.scans import Scans, common_spacing, levels_of
from napari_interp._core.threads import Progress, side_by_side
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.overlap import overlap
from napari_interp._spatial.transforms import Affine, Chain, Transform
from napari_interp._spatial.volume import Volume

Watch = Callable[[str, Transform], None]
"""A function that is shown the stage and the transform so far, on the calling thread."""

_POLISHED_VOXELS, _DEFORMED_VOXELS = 1_000_000, 5_000_000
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
        placement = placed(
            self.given, self.kind, self.initial, lambda matrix: self._tell("search", 0.4, Affine(matrix))
        )
        self._tell("rigid" if self.kind == "rigid" else "affine", 0.7, Affine(placement.matrix))
        refined = (self._deformed if self.kind == "deformable" else self._polished)(placement)
        report = self._report(placement, refined)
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

    def _shared_parts(self, placement: Placing, voxels: int) -> Scans:
        """Prepare the scans anew, so that all their voxels are spent on the part that both show."""
        ways = np.linalg.inv(placement.matrix), placement.matrix
        around = [map_points(way, other.geometry.corners) for way, other in zip(ways, placement.scans[::-1])]
        others = [(way @ other.geometry.affine)[:3, :3] for way, other in zip(ways, self.given[::-1])]
        fixed, moving = side_by_side(GivenScan.ready, placement.given, (voxels, voxels), around, others)
        return fixed, moving

    def _polished(self, placement: Placing) -> _Refined:
        scans, matrix = self._shared_parts(placement, _POLISHED_VOXELS), placement.matrix
        spacing, is_affine = common_spacing(scans, np.inf), self.kind == "affine"
        cells = cells_for(scans, spacing, 2 * spacing, Affine(matrix))
        mean, there, back = map(Affine, polished(cells, matrix, is_affine))
        return _Refined(mean, there, back)

    def _deformed(self, placement: Placing) -> _Refined:
        scans, grid = self._shared_parts(placement, _DEFORMED_VOXELS), self.given[0].geometry

        def tell(share: float, deformation: BentSpace) -> None:
            self._tell("deformable", 0.95 * share, deformation.covering(grid).as_chain())

        there, back = deformed(scans, placement.starts, placement.matrix, tell, np.inf)
        final = met_halfway(there, back).covering(grid).unfolded()
        folded = (least_volumes(final.field) <= 0).sum() * final.grid.voxel_mm3 / grid.voxel_mm3
        transform = final.as_chain()
        fixed, moving = levels_of(scans, common_spacing(scans, np.inf))
        cells = Cells(fixed, moving)
        space = {"space": self.given[0].volume.description.space}
        mismatch = Volume(mismatch_of(cells.windows(transform)), cells.grid.affine, description=space)
        return _Refined(transform, there, back, round(folded), mismatch)

    def _report(self, placement: Placing, refined: _Refined) -> RegistrationReport:
        scans, start = placement.scans, Affine(np.eye(4)) if self.initial is None else self.initial
        misses = round_trips(scans, refined.there, refined.back)
        unmoved, grounds = side_by_side(
            partial(Grounds.of, scans, misses_mm=misses), (start, refined.transform)
        )
        after, if_deformed = grounds.similarity, None
        if isinstance(refined.transform, Affine) and not grounds.is_convincing:
            # Anatomy that has changed its shape agrees as little as unrelated scans do, until it is bent.
            bent = roughly_bent(
                scans, refined.transform.matrix, partial(self._tell, self.kind, 0.9, refined.transform)
            )
            grounds = Grounds.of(scans, bent[0], round_trips(scans, *bent))
            if_deformed = grounds.similarity
        fixed, moving = (scan.geometry for scan in self.given)
        points = fixed.lattice(2 if isinstance(refined.transform, Affine) else 64)
        return RegistrationReport(
            self.kind,
            *grounds.verdict(placement.matrix, placement.whole),
            similarity_before=unmoved.similarity,
            similarity_after=after,
            overlap=overlap(fixed, Geometry(moving.shape, np.linalg.solve(placement.matrix, moving.affine))),
            largest_move_mm=float(np.linalg.norm(refined.transform(points) - points, axis=1).max()),
            folded_voxels=refined.folded_voxels,
            inverse_consistency_mm=float(misses.mean()),
            mismatch=refined.mismatch,
            similarity_if_deformed=if_deformed,
        )
