"""MetaImage, attached (.mha) or detached (.mhd). SimpleITK reads the voxels after our checks."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._io.contents import Contents, Notes, ReadOptions
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.planes import all_rescaled, slabs, stored_dtype
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import DType
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.volume import Volume

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"},
}
_SPACING_FIELDS = ("ElementSpacing", "ElementSize")
_MATRIX_FIELDS = ("TransformMatrix", "Rotation", "Orientation")
_PLACE_FIELDS = ("Offset", "Position", "Origin", *_MATRIX_FIELDS)


def _is_true(text: str) -> bool:
    return text[:1] in ("T", "t", "1")


def _check_data(path: Path, fields: dict[str, str], end: int) -> None:
    """Check that the voxels are all there, because MetaIO prints its complaints and may not raise them."""
    if not (code := _TYPES.get(fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY"))):
        raise ValueError(f"its voxels are {fields['ElementType']}; save integers or floats")
    sizes = [*map(int, fields["DimSize"].split()), int(fields.get("ElementNumberOfChannels", 1))]
    files, offset = [path], end
    if (entry := fields["ElementDataFile"]).upper() != "LOCAL":
        listed = path.read_bytes()[end:].decode().splitlines() if entry.startswith("LIST") else []
        files = itk.data_files(path, entry, [name.strip() for name in listed])
        offset = max(0, int(fields.get("HeaderSize", 0)))
    packed = _is_true(fields.get("CompressedData", "False"))
    itemsize = np.dtype(code).itemsize if _is_true(fields.get("BinaryData", "True")) else 1
    itk.check_payload(sizes, itemsize, sum(file.stat().st_size - offset for file in files), packed=packed)
    for file in files if packed else ():
        itk.check_stream(file, offset, math.prod(sizes) * itemsize // len(files))


def _check_geometry(fields: dict[str, str]) -> None:
    """Refuse NaN, which MetaIO reads as 0, and a zero spacing, for which ITK names no field."""
    for name in fields.keys() & {*_SPACING_FIELDS, *_PLACE_FIELDS}:
        values = [float(value) for value in fields[name].split()]
        if not all(map(math.isfinite, values)) or (name == "ElementSpacing" and 0 in values[:3]):
            raise ValueError(f"its {name} is {fields[name]}; put the true values in the header")


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """Return the fields of the header, and the offset after them."""
    lines, end = itk.header_lines(path, lambda line: line.startswith("ElementDataFile") or "\0" in line)
    fields = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    if not {"NDims", "DimSize", "ElementType", "ElementDataFile"} <= fields.keys():
        raise ValueError(
            "it has no MetaImage header; it is cut short, or another kind of file under this name"
        )
    return fields, end


def _mm_per_unit(fields: dict[str, str]) -> float:
    return mm_per(fields.get("DistanceUnits")) or 1.0


def _unused_orientation(fields: dict[str, str]) -> Notes:
    """Return a note if only AnatomicalOrientation, which ITK ignores, says how the axes lie.

    MetaIO names the side that an axis starts from, so its RAI is LPS. Not every writer does.
    """
    code = fields.get("AnatomicalOrientation", "").strip("?")
    if code in ("", "RAI") or fields.keys() & _MATRIX_FIELDS:
        return ()
    return (f"it has no TransformMatrix, so LPS is assumed, as in ITK, despite AnatomicalOrientation {code}",)


def read(path: Path, options: ReadOptions) -> Contents:
    fields, end = _fields(path)
    _check_data(path, fields, end)
    _check_geometry(fields)
    contents = itk.image_contents(itk.open_image(path, "MetaImageIO"))
    # ITK applies neither these nor the unit.
    slope = float(fields.get("ElementToIntensityFunctionSlope", 1))
    intercept = float(fields.get("ElementToIntensityFunctionOffset", 0))
    return replace(
        contents,
        data=all_rescaled(contents.data, slope, intercept),
        frame=per_axis(_mm_per_unit(fields)) @ contents.frame,
        notes=_unused_orientation(fields),
        assumed_axes=contents.assumed_axes if fields.keys() & _SPACING_FIELDS else (0, 1, 2),
        kind="labels" if fields.get("NapariInterpKind") == "labels" else None,
    )


def vector_convention(path: Path) -> str | None:
    """Return "itk" if the vectors are LPS mm. On a grid in another unit, they may be in either."""
    return "itk" if _mm_per_unit(_fields(path)[0]) == 1 else None


def _header(volume: Volume, dtype: DType) -> list[str]:
    axes, origin = itk.lps_axes(volume.affine, len(volume.shape))
    spacing = np.linalg.norm(axes, axis=1)
    return [
        "ObjectType = Image",
        f"NDims = {len(axes)}",
        "BinaryData = True",
        "BinaryDataByteOrderMSB = False",
        "CompressedData = False",
        f"TransformMatrix = {itk.joined(axes / spacing[:, None])}",
        f"Offset = {itk.joined(origin)}",
        f"ElementSpacing = {itk.joined(spacing)}",
        f"NapariInterpKind = {volume.kind}",
        f"DimSize = {itk.joined(volume.shape[::-1])}",
        f"ElementType = MET_{next(name for name, code in _TYPES.items() if code == dtype.str[1:])}",
    ]


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    header, pieces = _header(volume, dtype), slabs(volume.data, dtype, progress)
    if path.suffix.lower() == ".mhd":
        itk.write_detached(path, [*header, f"ElementDataFile = {itk.data_file_entry(path)}"], pieces)
    else:
        itk.write_attached(path, [*header, "ElementDataFile = LOCAL"], (piece.data for piece in pieces))
    return notes
