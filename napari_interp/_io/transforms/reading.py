"""Read registration results: which reader a file needs, and displacement fields."""

import codecs
import re
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.contents import no_progress
from napari_interp._io.errors import PathLike, existing_path, reading
from napari_interp._io.files import format_by_name, load
from napari_interp._io.transforms import fsl
from napari_interp._io.transforms.fields import field_from
from napari_interp._kernels.arguments import one_of
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.sizes import format_shape
from napari_interp._spatial.geometry import Geometry, checked_affine
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.volume import Volume, geometry_of

CONVENTIONS = ("itk", "ras", "voxel", *fsl.CONVENTIONS)
"""What the vectors of a field are: LPS mm, RAS mm, voxels along the file's axes, or FSL's mm."""

_SUFFIXES = (".tfm", ".txt", ".mat", ".h5", ".hdf5", ".lta", ".toml")
_SNIFFED_BYTES = 2**16
_OTHER_FORMATS = {
    ".m3z": "it is a FreeSurfer warp; convert it with mri_warp_convert --outitk",
    ".xfm": "it is an MNI transform; convert a linear one with lta_convert --inmni --outitk",
    ".1d": "it is an AFNI transform; convert it to ITK, for example with nitransforms",
    ".dcm": "it is a DICOM file; convert a registration object to ITK, for example with SlicerRT",
}
_FSL_FIELD_INTENT = 2006
_FSL_COEFFICIENT_INTENTS = (2007, 2008, 2009, 2016, 2017)
_NO_FIELD = "it holds {} values, not three for each voxel, so it is no 3-D field"
_UNSTATED_CONVENTION = (
    'it does not say what its vectors are; give the convention: "voxel" (VoxelMorph, MONAI), '
    '"ras" (SynthMorph, in mm), "itk" (LPS mm), or "fsl_relative" or "fsl_absolute" with both images'
)


def _components_first(data: Array) -> Array:
    """Return vectors as (3, D, H, W). `data` is in stored order, where (X, Y, Z, 3) is (3, Z, Y, X)."""
    if data.ndim == 5 and data.shape[:2] == (3, 1):
        return data[:, 0]
    if data.ndim == 4 and data.shape[0] == data.shape[-1] == 3:
        raise ValueError(
            "its first and last axes both have length 3, so either may hold vectors; save (X, Y, Z, 1, 3)"
        )
    if data.ndim == 4 and 3 in (data.shape[0], data.shape[-1]):
        return data if data.shape[0] == 3 else np.moveaxis(data, -1, 0)
    raise ValueError(_NO_FIELD.format(format_shape(data.shape[::-1])))


def _check_intent(header: Any) -> None:
    """Refuse the kinds of NIfTI field that no convention fits."""
    intent = int(header["intent_code"])
    if intent in _FSL_COEFFICIENT_INTENTS:
        raise ValueError(
            f"it holds FSL spline or cosine coefficients (intent {intent}), not displacements; "
            "expand them with fnirtfileutils --withaff, or give the field of fnirt --fout"
        )
    if header["intent_name"].item().startswith(b"NREG_TRANS") and header["intent_p1"] != 1:
        raise ValueError("it is from NiftyReg and not displacements; convert it with reg_transform -disp")


def _is_fsl_field(header: Any, convention: str | None) -> bool:
    from napari_interp._io.formats import nifti

    if convention is not None:
        return convention in fsl.CONVENTIONS
    is_signed = header["descrip"].item().startswith(b"FSL") and not nifti.stated_vectors(header)
    return is_signed or header["intent_code"] == _FSL_FIELD_INTENT


def _nifti_field(path: Path, convention: str | None, images: fsl.Images | None) -> Transform:
    from napari_interp._io.formats import nifti

    header = nifti.read_header(path)
    _check_intent(header)
    components = _components_first(nifti.read_voxels(path, header, no_progress))
    if _is_fsl_field(header, convention):
        grid = Geometry(components.shape[1:], checked_affine(nifti.placed(components, header).affine))
        return fsl.read_field(components, grid, convention, images)
    if header["intent_code"] == _FSL_FIELD_INTENT:
        raise ValueError(
            f"it is an FSL warp, which the convention {convention!r} does not fit; leave that out"
        )
    convention = convention or nifti.stated_vectors(header)
    if not convention and nifti.mm_per_unit(header) != 1:
        raise ValueError(f"its grid is not in mm, and {_UNSTATED_CONVENTION}")
    if not convention:
        raise ValueError(_UNSTATED_CONVENTION)
    return field_from(components, nifti.placed(components, header).affine, convention)


def _vector_image(path: Path, convention: str | None) -> Transform:
    from napari_interp._io.formats import metaimage, nrrd

    if convention in fsl.CONVENTIONS:
        raise ValueError(f"the convention is {convention!r}, but FSL's warps are NIfTI files")
    volume = load(path, kind="image").volume
    if volume.shape[:-3] not in ((3,), (3, 1)):
        raise ValueError(_NO_FIELD.format(format_shape(volume.shape)))
    module = nrrd if format_by_name(path) == "nrrd" else metaimage
    convention = convention or volume.description.axes[0].vectors or module.vector_convention(path)
    if not convention:
        raise ValueError(_UNSTATED_CONVENTION)
    return field_from(volume.data.reshape(3, *volume.shape[-3:]), volume.affine, convention)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_SNIFFED_BYTES).removeprefix(codecs.BOM_UTF8)


def _is_bare_matrix(start: bytes) -> bool:
    return bool(re.fullmatch(rb"[-+.\deEpxa-f\s]+", start))


def _is_elastix(path: Path) -> bool:
    """Its keys come in any order, and the line of parameters can be longer than what is looked at."""
    return path.suffix.lower() == ".toml" or bool(
        re.match(rb"(?:\s++|//.*+)*+\(\s*[A-Z]\w*\s", _start_of(path))
    )


def files_behind(path: Path) -> list[Path]:
    """Return a file, and any initial transforms that it names as one of elastix's."""
    if path.suffix.lower() not in _SUFFIXES or not _is_elastix(path):
        return [path]
    from napari_interp._io.transforms import elastix

    return list(elastix.files_of_chain(path))


def needs_images(path: PathLike, convention: str | None = None) -> bool:
    """Say whether a transform file is FSL's, and so can be read only with the two images that it joins."""
    from napari_interp._io.formats import nifti

    source = existing_path(path)
    with reading(source):
        if format_by_name(source) == "nifti":
            return _is_fsl_field(nifti.read_header(source), convention)
        return _is_bare_matrix(_start_of(source))


def _images(moving: Volume | PathLike | None, fixed: Volume | PathLike | None) -> fsl.Images | None:
    if moving is None or fixed is None:
        return None
    volumes = (image if isinstance(image, Volume) else load(image).volume for image in (moving, fixed))
    return fsl.Images(*map(geometry_of, volumes))


def _other_file(path: Path, images: fsl.Images | None) -> Transform:
    """Read what is no image. FSL, elastix and ITK share suffixes, so the first bytes tell them apart."""
    from napari_interp._io.transforms import elastix, itk, lta

    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(_OTHER_FORMATS[suffix])
    if suffix not in _SUFFIXES:
        raise ValueError(
            f"a transform is one of {', '.join(_SUFFIXES)}, or a field as NIfTI, NRRD or MetaImage"
        )
    if suffix == ".lta":
        return lta.read(path)
    if _is_bare_matrix(_start_of(path)):
        return fsl.read_matrix(path, images)
    return elastix.read(path) if _is_elastix(path) else itk.read(path)


def read_transform(
    path: PathLike,
    *,
    convention: str | None = None,
    moving: Volume | PathLike | None = None,
    fixed: Volume | PathLike | None = None,
) -> Transform:
    """Read a registration result.

    Parameters
    ----------
    path : str or Path
        An ITK or ANTs transform (.tfm, .txt, .mat, .h5), a displacement field as NIfTI, NRRD or MetaImage,
        a deformation from SPM, FLIRT's matrix, FNIRT's field, FreeSurfer's .lta, or the last of elastix's
        TransformParameters files, which is read with the initial transforms that it names.
    convention : {"itk", "ras", "voxel", "fsl_relative", "fsl_absolute"}, optional
        What the vectors of a field are: LPS mm, RAS mm, voxels along the file's axes, or FSL's shifts or
        positions. It is needed where the file does not say, and overrides the file where it does.
    moving, fixed : Volume, str or Path, optional
        For FSL's files only: the images that it was given as -in and -ref. Its coordinates follow their
        voxels, so give the files, or volumes just as `read` returned them.

    Returns
    -------
    callable
        Maps (n, 3) output positions to input positions, in RAS mm. A displacement field is the identity
        outside its grid, and SPM's and FNIRT's go on as at their edge. Each gives NaN where it is marked
        as having nothing to read.

    Raises
    ------
    ValueError
        If the file is damaged, needs `convention` or the two images, or is one of elastix's whose chain
        loops or names a missing file.
    OSError
        If the file is missing or cannot be opened.

    Examples
    --------
    ITK works in LPS, so its shift of 5 mm to the left is -5 along the first axis of RAS.

    >>> import os, tempfile
    >>> import SimpleITK as sitk
    >>> import napari_interp as ni
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = os.path.join(folder, "shift.tfm")
    ...     sitk.WriteTransform(sitk.TranslationTransform(3, (5, 0, 2)), path)
    ...     transform = ni.read_transform(path)
    >>> transform([[10, 20, 30]]).tolist()
    [[5.0, 20.0, 32.0]]
    """
    if convention is not None:
        one_of("convention", convention, CONVENTIONS)
    source = existing_path(path)
    images = _images(moving, fixed) if needs_images(source, convention) else None
    with reading(source):
        if format_by_name(source) == "nifti":
            return _nifti_field(source, convention, images)
        if format_by_name(source) in ("nrrd", "metaimage"):
            return _vector_image(source, convention)
        return _other_file(source, images)
