"""The deformable stage: a field is bent from coarse levels to fine ones, in both directions at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._align.registration.bending import Material
from napari_interp._align.registration.cells import Cells, cells_for
from napari_interp._align.registration.deformation import BentSpace
from napari_interp._align.registration.scans import Scans, common_spacing
from napari_interp._core.arrays import Array
from napari_interp._core.threads import side_by_side
from napari_interp._spatial.transforms import Affine, Transform, applied

_COARSEST_SIDE, _ROUGH_SIDE = 20, 56
"""How many voxels lie across the smaller scan at the start, and at the end of a rough deformation."""
_RATIO = 1.6
"""Each level is about this many times as fine as the last."""
_STEPS = 12
_LAST_STEPS = 8, 5
"""The two finest levels take fewer steps, since they start near their answer and cost the most."""
_LONGEST_STEP = 1 / 3
"""No cell moves by more than this share of its side in one step, since slopes say nothing further off."""


@dataclass
class _Way:
    """One direction's work on one level."""

    cells: Cells
    material: Material
    deformation: BentSpace

    @classmethod
    def starting_from(cls, start: Transform, cells: Cells, matrix: Array) -> "_Way":
        grid = cells.grid
        return cls(cells, Material(grid), BentSpace.through(applied(start, grid.centres()), grid, matrix))

    def step(self) -> None:
        field = self.deformation.field
        force, stiffness = self.cells.pulls(self.deformation.covering(self.cells.grid).as_chain())
        change = self.material.step(field, force, stiffness)
        lengths = np.sqrt(np.square(change * self.material.aspect).sum(axis=0))
        change /= np.maximum(lengths / _LONGEST_STEP, 1)
        self.deformation = replace(self.deformation, field=field + change)


def _schedule(scans: Scans, most_voxels: float) -> list[tuple[float, int]]:
    """Give each level's spacing and number of steps, from the coarsest on."""
    coarsest, finest = common_spacing(scans, _COARSEST_SIDE**3), common_spacing(scans, most_voxels)
    count = 1 + round(np.log(coarsest / finest) / np.log(_RATIO))
    steps = [_STEPS] * max(count - len(_LAST_STEPS), 1) + list(_LAST_STEPS)
    return list(zip(np.geomspace(finest, coarsest, count)[::-1].tolist(), steps))


def deformed(
    scans: Scans,
    starts: tuple[Transform, Transform],
    matrix: Array,
    tell: Callable[[float, BentSpace], None],
    most_voxels: float,
) -> tuple[BentSpace, BentSpace]:
    """Deform each scan onto the other. `tell` is given the finished share, and the first direction so far."""
    schedule = _schedule(scans, most_voxels)
    work, done = sum(steps / spacing**2 for spacing, steps in schedule), 0.0
    so_far, matrices = starts, (matrix, np.linalg.inv(matrix))
    last_spacing = schedule[0][0]
    for spacing, steps in schedule:
        ways = side_by_side(
            _Way.starting_from, so_far, cells_for(scans, spacing, last_spacing, so_far[0]), matrices
        )
        last_spacing = spacing
        for _ in range(steps):
            side_by_side(_Way.step, ways)
            done += 1 / spacing**2
            tell(min(done / work, 1), ways[0].deformation)
        there, back = side_by_side(BentSpace.unfolded, [way.deformation for way in ways])
        so_far = _over_all(scans, there, back)
    return there, back


def roughly_bent(scans: Scans, matrix: Array, tell: Callable[[], None]) -> tuple[Transform, Transform]:
    """Deform two scans quickly, on coarse levels alone."""
    starts = Affine(matrix), Affine(np.linalg.inv(matrix))
    return _over_all(scans, *deformed(scans, starts, matrix, lambda *_: tell(), _ROUGH_SIDE**3))


def _over_all(scans: Scans, there: BentSpace, back: BentSpace) -> tuple[Transform, Transform]:
    return there.covering(scans[0].geometry).as_chain(), back.covering(scans[1].geometry).as_chain()


def met_halfway(there: BentSpace, back: BentSpace) -> BentSpace:
    """Average a deformation with the inverse of its opposite, whose errors are partly others."""
    centres = there.grid.centres()
    misses = back(there(centres)) - centres
    return BentSpace.through(there(centres - misses / 2), there.grid, there.matrix)
