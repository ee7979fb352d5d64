"""Displacement fields in image files: NIfTI, NRRD and MetaImage."""

from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._align.inverse import inverse_alerts, inverse_of
from napari_interp._core.arrays import Array
from napari_interp._core.sizes import format_shape
from napari_interp._io.contents import Notes, no_progress
from napari_interp._io.files import load
from napari_interp._io.recognition import format_by_name, module_of
from napari_interp._io.transforms import fsl
from napari_interp._io.transforms.fields import field_from
from napari_interp._spatial.geometry import Geometry, checked_affine
from napari_interp._spatial.transforms import Transform

FORMATS = ("nifti", "nrrd", "metaimage")
_FSL_FIELD_INTENT = 2006
_FSL_COEFFICIENT_INTENTS = (2007, 2008, 2009, 2016, 2017)
_NO_FIELD = "it holds {} values, not three for each voxel, so it is no 3-D field"
_UNSTATED_CONVENTION = (
    'it does not say what its vectors are; give the convention: "voxel" (VoxelMorph, MONAI), '
    '"ras" (SynthMorph, in mm), "itk" (LPS mm), or "fsl" with both images'
)


def stated_convention(path: Path) -> str | None:
    """Return what the header of a field says that its vectors are, if it says."""
    name = format_by_name(path)
    if name in ("nrrd", "metaimage"):
        return module_of(name).vector_convention(path)
    from napari_interp._io.formats.nifti import meaning, reading

    header = reading.read_header(path)
    if header["intent_code"] == _FSL_FIELD_INTENT:
        return "fsl"
    return meaning.stated_vectors(header) or ("fsl" if header["descrip"].item().startswith(b"FSL") else None)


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


def _check_intent(header: Any, convention: str | None) -> None:
    """Refuse the kinds of NIfTI field that the convention cannot fit."""
    intent = int(header["intent_code"])
    if intent in _FSL_COEFFICIENT_INTENTS:
        raise ValueError(
            f"it holds FSL spline or cosine coefficients (intent {intent}), not displacements; "
            "expand them with fnirtfileutils --withaff, or give the field of fnirt --fout"
        )
    if intent == _FSL_FIELD_INTENT and convention not in fsl.CONVENTIONS:
        raise ValueError(
            f"it is an FSL warp, which the convention {convention!r} does not fit; leave that out"
        )
    if header["intent_name"].item().startswith(b"NREG_TRANS") and header["intent_p1"] != 1:
        raise ValueError("it is from NiftyReg and not displacements; convert it with reg_transform -disp")


def _nifti_field(path: Path, convention: str | None, images: fsl.Images | None) -> Transform:
    from napari_interp._io.formats.nifti import placing, reading

    header = reading.read_header(path)
    _check_intent(header, convention)
    components = _components_first(reading.read_voxels(path, header, no_progress))
    if not convention and placing.mm_per_unit(header) != 1:
        raise ValueError(f"its grid is not in mm, and {_UNSTATED_CONVENTION}")
    if not convention:
        raise ValueError(_UNSTATED_CONVENTION)
    affine = checked_affine(placing.placed(components, header).affine)
    if convention in fsl.CONVENTIONS:
        return fsl.from_field(components, Geometry(components.shape[1:], affine), convention, images)
    return field_from(components, affine, convention)


def _vector_image(path: Path, convention: str | None) -> Transform:
    if convention in fsl.CONVENTIONS:
        raise ValueError(f"the convention is {convention!r}, but FSL's warps are NIfTI files")
    volume = load(path, kind="image").volume
    if volume.shape[:-3] not in ((3,), (3, 1)):
        raise ValueError(_NO_FIELD.format(format_shape(volume.shape)))
    convention = convention or volume.description.axes[0].vectors
    if not convention:
        raise ValueError(_UNSTATED_CONVENTION)
    return field_from(volume.data.reshape(3, *volume.shape[-3:]), volume.affine, convention)


def _pushes(path: Path) -> bool:
    """Say whether a field runs from input positions to output positions, which only a NRRD can state."""
    from napari_interp._io.formats.nrrd import meaning, reading

    return format_by_name(path) == "nrrd" and meaning.is_modeling(reading.read_header(path)[0])


def read(path: Path, convention: str | None, images: fsl.Images | None) -> tuple[Transform, Notes]:
    """Read a field. `convention` overrides the one that the header states."""
    stated = stated_convention(path)
    used = convention or stated
    field = _nifti_field(path, used, images) if format_by_name(path) == "nifti" else _vector_image(path, used)
    agrees = stated in (None, used) or (stated == "fsl" and used in fsl.CONVENTIONS)
    notes = () if agrees else (f"its vectors are read as {used!r}, although its header says {stated!r}",)
    if not _pushes(path):
        return field, notes
    inverse = inverse_of(field, None)
    return inverse, (*notes, *inverse_alerts(inverse))
