"""Write a transform for ITK: a linear one as its matrix, and any as a displacement field."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.padding import LONGEST_REAL_SHIFT, NO_VECTOR_MARK
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import LPS_SIGNS, Notes, between_lps_and_ras, no_progress
from napari_interp._io.errors import PathLike, checked_path
from napari_interp._io.files import check_destination
from napari_interp._io.formats.planes import SLAB_BYTES
from napari_interp._io.recognition import format_by_name
from napari_interp._spatial.geometry import Geometry, map_points, matrix_from
from napari_interp._spatial.transforms import Affine, Transform, chained, own_grid
from napari_interp._spatial.volume import Volume, geometry_of

MATRIX_SUFFIXES = (".tfm", ".txt", ".mat", ".h5")
_POINTS_AT_ONCE = 2**18


def _itk_vectors(transform: Transform, geometry: Geometry, progress: Progress) -> Iterator[Array]:
    """Yield runs of (n, 3) float32 displacements in LPS mm, in the storage order of the grid."""
    count = int(np.prod(geometry.shape))
    for start in range(0, count, _POINTS_AT_ONCE):
        flat = np.arange(start, min(start + _POINTS_AT_ONCE, count))
        points = map_points(geometry.affine, np.column_stack(np.unravel_index(flat, geometry.shape)))
        shift = (np.asarray(transform(points.copy())) - points) * LPS_SIGNS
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
    inset = 0.501  # The end voxels' centres are half a voxel inside the corners, give or take rounding.
    low, high = np.floor(corners.min(axis=1) + inset), np.ceil(corners.max(axis=1) - inset)
    affine = matrix_from(axes, geometry.affine[:3, 3] + axes @ low)
    return Geometry(tuple((high - low + 1).astype(int).tolist()), affine)


def _write_nifti_field(transform: Transform, geometry: Geometry, path: Path, progress: Progress) -> Notes:
    from napari_interp._io.formats.nifti import placing, writing

    sheared = geometry.shear_degrees >= placing.RIGHT_ANGLE_DEGREES
    grid = _right_angled(geometry) if sheared else geometry
    header = writing.new_header((3, 1, *grid.shape), np.dtype("<f4"), grid)
    header.set_intent("vector")
    # Under our usual signature, `read` would keep the fourth axis, which only the format demands.
    header["descrip"] = b"napari-interp field"
    writing.write_voxels(path, header, _by_component(_itk_vectors(transform, grid, progress), path.parent))
    note = "ITK refuses a sheared NIfTI, so the field is on a right-angled grid that covers this one"
    return (note,) if sheared else ()


def _is_field_name(path: Path) -> bool:
    return format_by_name(path) == "nifti" or path.suffix.lower() == ".nrrd"


def write_field(
    transform: Transform, geometry: Geometry, path: PathLike, progress: Progress | None = None
) -> Notes:
    """Sample `transform` on a grid, a slab at a time, into a field that ITK and ANTs read."""
    destination, report = checked_path(path), progress or no_progress
    if not _is_field_name(destination):
        raise ValueError(
            f"{destination}: a field is written as .nii.gz, .nii or .nrrd; end the name in one of them"
        )
    if check_destination(destination) == "nifti":
        return _write_nifti_field(transform, geometry, destination, report)
    from napari_interp._io.formats.nrrd.writing import write_vectors

    write_vectors(_itk_vectors(transform, geometry, report), geometry, destination)
    return ()


def _write_matrix(transform: Affine, path: Path) -> None:
    import SimpleITK as sitk

    lps = between_lps_and_ras(transform.matrix)
    affine = sitk.AffineTransform(lps[:3, :3].ravel().tolist(), lps[:3, 3].tolist())
    # ITK does not notice a full disk, so it writes elsewhere, and Python writes the file.
    with tempfile.TemporaryDirectory() as folder, replacing(path) as partial:
        made = Path(folder, f"transform{path.suffix}")
        sitk.WriteTransform(affine, str(made))
        partial.write_bytes(made.read_bytes())


def check_transform_destination(path: Path, is_linear: bool) -> None:
    """Refuse a name that cannot hold the transform, before a long computation."""
    if path.suffix in MATRIX_SUFFIXES and not is_linear:
        raise ValueError(
            f"{path}: the transform is not linear, so it needs a field; end the name in .nii.gz or .nrrd"
        )
    if path.suffix not in MATRIX_SUFFIXES and not _is_field_name(path):
        raise ValueError(
            f"{path}: end the name in one of {', '.join(MATRIX_SUFFIXES)} for a linear transform, "
            "or in .nii.gz, .nii or .nrrd for a field"
        )


def save_transform(
    transform: Transform, path: PathLike, grid: Geometry | None, progress: Progress | None = None
) -> Notes:
    """Write as `write_transform` does, but return notes in place of warnings."""
    destination = checked_path(path)
    check_transform_destination(destination, isinstance(transform, Affine))
    if isinstance(transform, Affine) and not _is_field_name(destination):
        _write_matrix(transform, destination)
        return ()
    if (grid := grid or own_grid(transform)) is None:
        raise ValueError(f"{destination}: a field lies on a grid; give like, the fixed scan")
    return write_field(transform, grid, destination, progress)


def write_transform(
    transform: Transform | Sequence[Transform], path: PathLike, like: Volume | None = None
) -> None:
    """Write a transform in a form that ITK, ANTs and 3D Slicer read, replacing any file that is there.

    Parameters
    ----------
    transform : transform, or list of transforms
        The map from output positions to input positions in RAS mm, as for `warp`. ITK's files run the same
        way, so nothing is inverted.
    path : str or Path
        A name that ends in `.tfm`, `.txt`, `.mat` or `.h5` gets ITK's AffineTransform, and needs a linear
        transform. One that ends in `.nii.gz`, `.nii` or `.nrrd` gets a displacement field, which can hold
        any transform.
    like : Volume, optional
        The volume on whose grid a displacement field is sampled, usually the fixed scan. It may be left out
        if the transform has a grid of its own, as a field or a numerical inverse does.

    Raises
    ------
    ValueError
        If the name's format cannot hold the transform, or if `like` is needed.
    OSError
        If the folder is missing, read-only or full. What was there before is untouched.

    Warns
    -----
    UserWarning
        When the grid is sheared and the format is NIfTI. The field then gets a right-angled grid.

    Examples
    --------
    >>> import os, tempfile
    >>> import numpy as np
    >>> import napari_interp as ni
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = os.path.join(folder, "double.tfm")
    ...     ni.write_transform(ni.Affine(np.diag([2, 2, 2, 1])), path)
    ...     ni.read_transform(path)([[1, 2, 3]])
    array([[2., 4., 6.]])
    """
    grid = None if like is None else geometry_of(like, "like")
    for note in save_transform(chained(transform), path, grid):
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
