"""What a preview does to space: the boxes of its source and its output, and a warp's grid and folds."""

from dataclasses import dataclass

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._explain.deformation import coarse_folds, lattice_lines, transform_of
from napari_interp._render.planes.plane import EDGES
from napari_interp._render.surfaces.assembly import ShownMesh
from napari_interp._render.surfaces.meshes import label_meshes
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.volume import geometry_of

_SOURCE, _OUTPUT, _GRID = (0.9, 0.9, 0.9, 1.0), (0.37, 0.82, 1.0, 1.0), (0.85, 0.68, 0.2, 1.0)
_FOLDS = (1.0, 0.0, 1.0, 0.35)


@dataclass(frozen=True, eq=False)
class Wires:
    """Straight lines of one colour."""

    name: str
    vectors: Array
    """(n, 2, 3): the start of each, and the step to its end, in RAS mm."""
    rgba: tuple[float, ...]


def _box(name: str, grid: Geometry, rgba: tuple[float, ...]) -> Wires:
    starts, ends = np.moveaxis(grid.corners[EDGES], 1, 0)
    return Wires(name, np.stack([starts, ends - starts], axis=1), rgba)


def lattice_of(transform: Transform, output: Geometry) -> Wires:
    return Wires("where the output reads", lattice_lines(transform, output), _GRID)


def sampling_of(plan: Plan, is_warp: bool, progress: Progress) -> tuple[list[Wires], list[ShownMesh]]:
    source = geometry_of(plan.source)
    if np.allclose(source.corners, plan.geometry.corners, rtol=0, atol=source.spacing.min() / 10):
        lines = [_box("source and output", source, _OUTPUT)]
    else:
        lines = [_box("source", source, _SOURCE), _box("output", plan.geometry, _OUTPUT)]
    if not is_warp:
        return lines, []
    transform = transform_of(plan)
    lines.append(lattice_of(transform, plan.geometry))
    folds = label_meshes(coarse_folds(transform, plan.geometry, progress), progress=progress)
    return lines, [ShownMesh("folds", mesh, _FOLDS) for mesh in folds.values()]
