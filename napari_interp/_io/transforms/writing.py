"""Write any transform as an ITK displacement field."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from napari_interp._io.contents import LPS_TO_RAS, Notes, no_progress
from napari_interp._io.errors import PathLike, checked_path
from napari_interp._io.files import check_destination, format_by_name
from napari_interp._io.formats.planes import SLAB_BYTES
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.padding import LONGEST_REAL_SHIFT, NO_VECTOR_MARK
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.transforms import Transform

_POINTS_AT_ONCE = 2**18


def _itk_vectors(transform: Transform, geometry: Geometry, progress: Progress) -> Iterator[Array]:
    """Yield runs of (n, 3) float32 displacements in LPS mm, in the storage order of the grid."""
    count = int(np.prod(geometry.shape))
    for start in range(0, count, _POINTS_AT_ONCE):
        flat = np.arange(start, min(start + _POINTS_AT_ONCE, count))
        points = map_points(geometry.affine, np.column_stack(np.unravel_index(flat, geometry.shape)))
        shift = (np.asarray(transform(points.copy())) - points) * LPS_TO_RAS.diagonal()[:3]
        shift[~(np.abs(shift) < LONGEST_REAL_SHIFT).all(axis=1)] = NO_VECTOR_MARK
        yield shift.astype("<f4", order="C")
        progress((flat[-1] + 1) / count)


def _by_component(runs: Iterable[Array], folder: Path) -> Iterator[Array]:
    """Yield all of x, then y, then z, as NIfTI stores them. The last two wait on disk for their turn."""
    with tempfile.TemporaryFile(dir=folder) as second, tempfile.TemporaryFile(dir=folder) as third:
        for run in runs:
            yield np.ascontiguousarray(run[:, 0])
            second.write(run[:, 1].tobytes())
            third.write(run[:, 2].tobytes())
        for file in (second, third):
            file.seek(0)
            while block := file.read(SLAB_BYTES):
                yield np.frombuffer(block, "<f4")


def _right_angled(geometry: Geometry) -> Geometry:
    """Return a grid that covers `geometry`, with the same in-plane axes and no shear."""
    rotation, upper = np.linalg.qr(geometry.affine[:3, 2::-1])
    axes = (rotation * upper.diagonal())[:, ::-1]
    corners = np.linalg.solve(axes, (geometry.corners - geometry.affine[:3, 3]).T)
    low, high = np.floor(corners.min(axis=1) + 0.501), np.ceil(corners.max(axis=1) - 0.501)
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = axes, geometry.affine[:3, 3] + axes @ low
    return Geometry(tuple((high - low + 1).astype(int).tolist()), affine)


def _write_nifti_field(transform: Transform, geometry: Geometry, path: Path, progress: Progress) -> Notes:
    from napari_interp._io.formats import nifti

    sheared = geometry.shear_degrees >= nifti.RIGHT_ANGLE_DEGREES
    grid = _right_angled(geometry) if sheared else geometry
    header = nifti.new_header((3, 1, *grid.shape), np.dtype("<f4"), grid)
    header.set_intent("vector")
    # Under our usual signature, `read` would keep the fourth axis, which only the format demands.
    header["descrip"] = b"napari-interp field"
    nifti.write_voxels(path, header, _by_component(_itk_vectors(transform, grid, progress), path.parent))
    note = "ITK refuses a sheared NIfTI, so the field is on a right-angled grid that covers this one"
    return (note,) if sheared else ()


def write_field(
    transform: Transform, geometry: Geometry, path: PathLike, progress: Progress | None = None
) -> Notes:
    """Sample `transform` on a grid, a slab at a time, into a field that ITK and ANTs read. Returns notes."""
    destination, report = checked_path(path), progress or no_progress
    if format_by_name(destination) != "nifti" and destination.suffix.lower() != ".nrrd":
        raise ValueError(
            f"{destination}: a field is written as .nii.gz, .nii or .nrrd; end the name in one of them"
        )
    check_destination(destination)
    if format_by_name(destination) == "nifti":
        return _write_nifti_field(transform, geometry, destination, report)
    from napari_interp._io.formats.nrrd import write_vectors

    write_vectors(_itk_vectors(transform, geometry, report), geometry, destination)
    return ()
