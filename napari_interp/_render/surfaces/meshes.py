"""The surface of each label of a mask, in the patient's millimetres."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_start
from napari_interp._core.threads import Progress, run_tasks
from napari_interp._kernels.shapes import LabelShapes
from napari_interp._measure.runs import grouped, in_memory_order, refuse_speckle, runs_of, walk_mask
from napari_interp._render.surfaces.shells import label_depths, unit, vertex_areas, wrapped
from napari_interp._spatial.geometry import map_points, per_axis
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.volume import Volume, geometry_of

SHOWN_TRIANGLES = 400_000
"""The budget of one volume on screen, which keeps the 3-D pane usable without a graphics card."""
_SAMPLED_VOXELS = 2**21
"""The number of triangles is foretold from about this many voxels."""
_FEWEST_CELLS = 64
"""However tight the budget, a label is not coarsened to fewer cells than this."""
_MOST_BUDGETED_LABELS = 2000
"""More labels than this would break any budget, however coarse each was."""

Bounds = tuple[Array, Array, Array]
"""Labels, with the (n, 3) lowest and highest indices of each."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """A closed surface."""

    vertices: Array
    """(N, 3) float32, in RAS mm."""
    faces: Array
    """(M, 3) indices of vertices, counter-clockwise as seen from outside."""
    normals: Array
    """(N, 3) float32 unit vectors that point outward."""


def label_meshes(
    mask: Volume,
    *,
    values: Collection[int] | None = None,
    most_triangles: int | None = None,
    progress: Progress | None = None,
) -> dict[int, Mesh]:
    """Return the surface of each label of a 3-D mask, or of those among `values`, in order of value.

    `most_triangles` is a rough budget for the whole mask, so no surface depends on `values`.
    """
    mask = in_memory_order(mask)
    boxes = label_boxes(mask, progress and (lambda _: progress(0)))
    if most_triangles is not None and len(boxes) > _MOST_BUDGETED_LABELS:
        raise ValueError(
            f"the mask has {len(boxes)} labels, and up to {_MOST_BUDGETED_LABELS} are shown in 3-D"
        )
    cell_mm = cell_mm_for(mask, most_triangles)
    meshes: dict[int, Mesh] = {}

    def make(value: int, box: Box) -> None:
        affine = mask.affine @ per_axis(1, box_start(box))
        meshes[value] = _label_mesh(Volume(np.asarray(mask.data[box]) == value, affine), cell_mm)

    wanted = [value for value in boxes if values is None or value in values]
    run_tasks([partial(make, value, boxes[value]) for value in wanted], progress)
    return {value: meshes[value] for value in wanted}


def label_boxes(mask: Volume, progress: Progress | None = None) -> dict[int, Box]:
    """Return the smallest box that holds each label, in order of value."""

    def measure(origin: Shape, piece: Array) -> Bounds:
        runs = runs_of(piece)
        refuse_speckle(runs)
        return _joined([(runs.values, runs.points(origin, 0), runs.points(origin, 1))])

    labels, lows, highs = walk_mask(mask, (), measure, _joined, progress)
    starts, stops = lows.astype(int).tolist(), (highs + 1).astype(int).tolist()
    return {value: tuple(map(slice, *ends)) for value, *ends in zip(labels.tolist(), starts, stops)}


def _joined(parts: list[Bounds]) -> Bounds:
    values, firsts, lasts = map(np.concatenate, zip(*parts))
    labels, places = grouped(values)
    lows, highs = np.full((len(labels), 3), np.inf), np.zeros((len(labels), 3))
    for axis in range(3):
        np.minimum.at(lows[:, axis], places, firsts[:, axis])
        np.maximum.at(highs[:, axis], places, lasts[:, axis])
    return labels, lows, highs


def cell_mm_for(mask: Volume, most_triangles: int | None) -> float:
    """Return the side of the finest cells that fit the budget. A run of voxels ends in four triangles."""
    if most_triangles is None:
        return 0.0
    every = math.ceil(math.sqrt(math.prod(mask.shape) / _SAMPLED_VOXELS))
    samples = (np.moveaxis(mask.data, axis, -1)[::every, ::every] for axis in range(3))
    triangles = np.array([4 * every**2 * len(runs_of(sample).starts) for sample in samples])
    cell_mm = min(mask.spacing)
    while triangles @ (steps := _steps(mask, cell_mm)) / steps.prod() > max(most_triangles, 1):
        cell_mm *= 1.05
    return cell_mm


def _steps(volume: Volume, cell_mm: float) -> Array:
    """Return how many voxels a cell spans along each axis."""
    return np.maximum(cell_mm / np.array(volume.spacing), 1)


def in_cells(volume: Volume, cell_mm: float) -> Volume:
    """Return the means of cells of about this side, or the volume itself if its voxels are as large."""
    size = tuple(np.ceil(volume.shape / _steps(volume, cell_mm)).astype(int).tolist())
    return volume if size == volume.shape else plan_resize(volume, size=size, interpolation="area").run()


def shrunk(volume: Volume, most_voxels: int) -> Volume:
    """Return a volume in cubic cells, about this many, or the volume itself if its voxels are as large."""
    mm3 = math.prod(volume.shape) * geometry_of(volume).voxel_mm3
    return in_cells(volume, math.cbrt(mm3 / most_voxels))


def level_keeping(means: Array, count: float) -> float:
    """Return the level that this many cells reach. A fixed level would lose what is thinner than a cell."""
    return float(np.sort(means, axis=None)[-math.ceil(count) :][0])


def _label_mesh(label: Volume, cell_mm: float) -> Mesh:
    mm3 = np.count_nonzero(label.data) * geometry_of(label).voxel_mm3
    cells = in_cells(label, min(cell_mm, math.cbrt(mm3 / _FEWEST_CELLS)))
    is_inside, count = cells.data, mm3 / geometry_of(cells).voxel_mm3
    if cells is not label:
        is_inside = cells.data >= level_keeping(cells.data[cells.data > 0], count)
    depths = label_depths(is_inside, LabelShapes(cells.spacing))
    return mesh_of(depths, cells.affine, count / np.count_nonzero(is_inside))


def mesh_of(depths: Array, affine: Array, share: float = 1.0) -> Mesh:
    """Return what `wrapped` gives, placed in the patient."""
    indices, faces = wrapped(depths, share)
    if np.linalg.det(affine) < 0:
        faces = np.ascontiguousarray(faces[:, ::-1])
    vertices = map_points(affine, indices)
    normals = unit(vertex_areas(vertices, faces))
    return Mesh(np.ascontiguousarray(vertices, np.float32), faces, normals.astype(np.float32))
