"""Read registration results, and write any transform as an ITK displacement field."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.contents import Notes, no_progress
from napari_interp._io.errors import PathLike, checked_path, existing_path, reading
from napari_interp._io.fields import field_from, itk_vectors
from napari_interp._io.files import check_destination, format_by_name, load
from napari_interp._io.planes import SLAB_BYTES
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.checks import format_shape, one_of
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import Transform

CONVENTIONS = ("itk", "ras", "voxel")
"""What the vectors of a field are: LPS mm, RAS mm, or voxels along the file's axes."""

_ITK_SUFFIXES = (".tfm", ".txt", ".mat", ".h5", ".hdf5")
_CONVENTION_OF_INTENT = {1006: "ras", 1007: "itk"}
_FSL_FIELD_INTENT = 2006
_FSL_COEFFICIENT_INTENTS = (2007, 2008, 2009, 2016, 2017)
_FSL_FIELD = (
    "it is an FSL warp, whose vectors are in coordinates that depend on the moving image and may be "
    "relative or absolute; convert it to ITK, for example with wb_command -convert-warpfield"
)
_ASK = (
    'it does not say what its vectors are; give the convention: "voxel" (VoxelMorph, MONAI), '
    '"ras" (SynthMorph, in mm) or "itk" (LPS mm). A warp from FSL is none of these'
)


def _components_first(data: Array) -> Array:
    """From stored order, in which nibabel's (X, Y, Z, 3) is (3, Z, Y, X)."""
    if data.ndim == 5 and data.shape[:2] == (3, 1):
        return data[:, 0]
    if data.ndim == 4 and data.shape[0] == data.shape[-1] == 3:
        raise ValueError(
            "its first and last axes both have length 3, so either may hold vectors; save (X, Y, Z, 1, 3)"
        )
    if data.ndim == 4 and 3 in (data.shape[0], data.shape[-1]):
        return data if data.shape[0] == 3 else np.moveaxis(data, -1, 0)
    raise ValueError(
        f"it holds {format_shape(data.shape[::-1])} values, not three for each voxel, so it is no 3-D field"
    )


def _stated_convention(header: Any) -> str | None:
    """What a NIfTI header says its vectors are. Raises for kinds that no convention fits."""
    intent = int(header["intent_code"])
    if intent in _FSL_COEFFICIENT_INTENTS:
        raise ValueError(
            f"it holds FSL spline or cosine coefficients (intent {intent}), not displacements; "
            "expand them with fnirtfileutils, and convert the field to ITK"
        )
    if intent == _FSL_FIELD_INTENT:
        raise ValueError(_FSL_FIELD)
    # NiftyReg uses ITK's intent code for other things: positions, splines, and displacements in RAS.
    if header["intent_name"].item().startswith(b"NREG_TRANS"):
        if header["intent_p1"] != 1:
            raise ValueError("it is from NiftyReg and not displacements; convert it with reg_transform -disp")
        return "ras"
    return _CONVENTION_OF_INTENT.get(intent)


def _nifti_field(path: Path, convention: str | None) -> Transform:
    from napari_interp._io import nifti

    header = nifti.read_header(path)
    stated = _stated_convention(header)
    components = _components_first(nifti.read_voxels(path, header, no_progress))
    # On a grid in another unit, the vectors may be in that unit or in mm.
    if not (convention := convention or (stated if nifti.mm_per_unit(header) == 1 else None)):
        raise ValueError(_FSL_FIELD if header["descrip"].item().startswith(b"FSL") else _ASK)
    return field_from(components, nifti.placed(components, header).affine, convention)


def _vector_image(path: Path, convention: str | None) -> Transform:
    from napari_interp._io import metaimage, nrrd

    volume = load(path, kind="image").volume
    if volume.shape[:-3] != (3,):
        raise ValueError(
            f"it holds {format_shape(volume.shape)} values, not three for each voxel, so it is no 3-D field"
        )
    module = nrrd if format_by_name(path) == "nrrd" else metaimage
    if not (convention := convention or module.vector_convention(path)):
        raise ValueError(_ASK)
    return field_from(volume.data, volume.affine, convention)


def read_transform(path: PathLike, *, convention: str | None = None) -> Transform:
    """Read a registration result.

    Parameters
    ----------
    path : str or Path
        An ITK or ANTs transform (.tfm, .txt, .mat, .h5), or a displacement field as NIfTI, NRRD or MetaImage.
    convention : {"itk", "ras", "voxel"}, optional
        What the vectors of a field are: LPS mm, RAS mm, or voxels along the file's axes. It is needed
        where the file does not say, and overrides the file where it does.

    Returns
    -------
    callable
        Maps (n, 3) output positions to input positions, in RAS mm. A field is the identity outside its
        grid, and gives NaN where ANTs marked it as having nothing to read.
    """
    if convention is not None:
        one_of("convention", convention, CONVENTIONS)
    source = existing_path(path)
    with reading(source):
        if format_by_name(source) == "nifti":
            return _nifti_field(source, convention)
        if format_by_name(source) in ("nrrd", "metaimage"):
            return _vector_image(source, convention)
        if source.suffix.lower() not in _ITK_SUFFIXES:
            raise ValueError(
                f"a transform is one of {', '.join(_ITK_SUFFIXES)}, or a field as NIfTI, NRRD or MetaImage"
            )
        from napari_interp._io import itk_transforms

        return itk_transforms.read(source)


def _by_component(runs: Iterable[Array], folder: Path) -> Iterator[Array]:
    """NIfTI stores all of x, then y, then z. The last two wait on disk, so the transform runs once."""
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
    """A grid with the same in-plane axes and no shear that covers `geometry`."""
    rotation, upper = np.linalg.qr(geometry.affine[:3, 2::-1])
    axes = (rotation * upper.diagonal())[:, ::-1]
    corners = np.linalg.solve(axes, (geometry.corners - geometry.affine[:3, 3]).T)
    low, high = np.floor(corners.min(axis=1) + 0.501), np.ceil(corners.max(axis=1) - 0.501)
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = axes, geometry.affine[:3, 3] + axes @ low
    return Geometry(tuple((high - low + 1).astype(int).tolist()), affine)


def _write_nifti_field(transform: Transform, geometry: Geometry, path: Path, progress: Progress) -> Notes:
    from napari_interp._io import nifti

    sheared = geometry.shear_degrees >= nifti.RIGHT_ANGLE_DEGREES
    grid = _right_angled(geometry) if sheared else geometry
    header = nifti.new_header((3, 1, *grid.shape), np.dtype("<f4"), grid)
    header.set_intent("vector")
    nifti.write_voxels(path, header, _by_component(itk_vectors(transform, grid, progress), path.parent))
    note = "ITK refuses a sheared NIfTI, so the field is on a right-angled grid that covers this one"
    return (note,) * sheared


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
    from napari_interp._io.nrrd import write_vectors

    write_vectors(itk_vectors(transform, geometry, report), geometry, destination)
    return ()
