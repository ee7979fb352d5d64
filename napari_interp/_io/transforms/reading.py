"""Read registration results: ITK transforms, and displacement fields."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.contents import no_progress
from napari_interp._io.errors import PathLike, existing_path, reading
from napari_interp._io.files import format_by_name, load
from napari_interp._io.transforms.fields import field_from
from napari_interp._kernels.arguments import one_of
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.sizes import format_shape
from napari_interp._spatial.transforms import Transform

CONVENTIONS = ("itk", "ras", "voxel")
"""What the vectors of a field are: LPS mm, RAS mm, or voxels along the file's axes."""

_ITK_SUFFIXES = (".tfm", ".txt", ".mat", ".h5", ".hdf5")
_OTHER_FORMATS = {
    ".lta": "it is a FreeSurfer transform; convert it with lta_convert --outitk",
    ".m3z": "it is a FreeSurfer warp; convert it with mri_warp_convert --outitk",
    ".xfm": "it is an MNI transform; convert a linear one with lta_convert --inmni --outitk",
    ".1d": "it is an AFNI transform; convert it to ITK, for example with nitransforms",
    ".dcm": "it is a DICOM file; convert a registration object to ITK, for example with SlicerRT",
}
_FSL_FIELD_INTENT = 2006
_FSL_COEFFICIENT_INTENTS = (2007, 2008, 2009, 2016, 2017)
_FSL_FIELD = (
    "it is an FSL warp, whose vectors are in coordinates that depend on the moving image and may be "
    "relative or absolute; convert it to ITK, for example with wb_command -convert-warpfield"
)
_NO_FIELD = "it holds {} values, not three for each voxel, so it is no 3-D field"
_UNSTATED_CONVENTION = (
    'it does not say what its vectors are; give the convention: "voxel" (VoxelMorph, MONAI), '
    '"ras" (SynthMorph, in mm) or "itk" (LPS mm). A warp from FSL is none of these'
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
            "expand them with fnirtfileutils, and convert the field to ITK"
        )
    if intent == _FSL_FIELD_INTENT:
        raise ValueError(_FSL_FIELD)
    if header["intent_name"].item().startswith(b"NREG_TRANS") and header["intent_p1"] != 1:
        raise ValueError("it is from NiftyReg and not displacements; convert it with reg_transform -disp")


def _nifti_field(path: Path, convention: str | None) -> Transform:
    from napari_interp._io.formats import nifti

    header = nifti.read_header(path)
    _check_intent(header)
    components = _components_first(nifti.read_voxels(path, header, no_progress))
    convention = convention or nifti.stated_vectors(header)
    if not convention and nifti.mm_per_unit(header) != 1:
        raise ValueError(f"its grid is not in mm, and {_UNSTATED_CONVENTION}")
    if not convention:
        raise ValueError(_FSL_FIELD if header["descrip"].item().startswith(b"FSL") else _UNSTATED_CONVENTION)
    return field_from(components, nifti.placed(components, header).affine, convention)


def _vector_image(path: Path, convention: str | None) -> Transform:
    from napari_interp._io.formats import metaimage, nrrd

    volume = load(path, kind="image").volume
    if volume.shape[:-3] not in ((3,), (3, 1)):
        raise ValueError(_NO_FIELD.format(format_shape(volume.shape)))
    module = nrrd if format_by_name(path) == "nrrd" else metaimage
    convention = convention or volume.description.axes[0].vectors or module.vector_convention(path)
    if not convention:
        raise ValueError(_UNSTATED_CONVENTION)
    return field_from(volume.data.reshape(3, *volume.shape[-3:]), volume.affine, convention)


def read_transform(path: PathLike, *, convention: str | None = None) -> Transform:
    """Read a registration result.

    Parameters
    ----------
    path : str or Path
        An ITK or ANTs transform (.tfm, .txt, .mat, .h5), a displacement field as NIfTI, NRRD or MetaImage,
        or a deformation from SPM.
    convention : {"itk", "ras", "voxel"}, optional
        What the vectors of a field are: LPS mm, RAS mm, or voxels along the file's axes. It is needed
        where the file does not say, and overrides the file where it does.

    Returns
    -------
    callable
        Maps (n, 3) output positions to input positions, in RAS mm. A displacement field is the identity
        outside its grid, and SPM's deformation goes on as at its edge. Either gives NaN where it is marked
        as having nothing to read.

    Raises
    ------
    ValueError
        If a field needs `convention`, or the file is damaged or from FSL or elastix.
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
    with reading(source):
        if format_by_name(source) == "nifti":
            return _nifti_field(source, convention)
        if format_by_name(source) in ("nrrd", "metaimage"):
            return _vector_image(source, convention)
        if source.suffix.lower() in _OTHER_FORMATS:
            raise ValueError(_OTHER_FORMATS[source.suffix.lower()])
        if source.suffix.lower() not in _ITK_SUFFIXES:
            raise ValueError(
                f"a transform is one of {', '.join(_ITK_SUFFIXES)}, or a field as NIfTI, NRRD or MetaImage"
            )
        from napari_interp._io.transforms import itk

        return itk.read(source)
