"""MetaImage, attached (.mha) or detached (.mhd). SimpleITK reads the voxels after our checks."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_interp._io import itk_images as itk
from napari_interp._io.contents import Contents, Notes, Progress, Request
from napari_interp._io.planes import check_axis_count, slabs, stored_dtype
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import DType
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.volume import Volume

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"},
}
_SPACING_FIELDS = ("ElementSpacing", "ElementSize")
_PLACE_FIELDS = ("Offset", "Position", "Origin", "TransformMatrix", "Rotation", "Orientation")


def _is_true(text: str) -> bool:
    return text[:1] in ("T", "t", "1")


def _check_data(path: Path, fields: dict[str, str], end: int) -> None:
    """MetaIO prints its complaints, and does not always raise them."""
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
    """MetaIO reads NaN as 0, and ITK a zero spacing as an error that names no field."""
    for name in fields.keys() & {*_SPACING_FIELDS, *_PLACE_FIELDS}:
        values = [float(value) for value in fields[name].split()]
        if not all(map(math.isfinite, values)) or (name == "ElementSpacing" and 0 in values[:3]):
            raise ValueError(f"its {name} is {fields[name]}; put the true values in the header")


def read(path: Path, request: Request) -> Contents:
    lines, end = itk.header_lines(path, lambda line: line.startswith("ElementDataFile") or "\0" in line)
    fields = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    if not {"NDims", "DimSize", "ElementType", "ElementDataFile"} <= fields.keys():
        raise ValueError(
            "it has no MetaImage header; it is cut short, or another kind of file under this name"
        )
    _check_data(path, fields, end)
    _check_geometry(fields)
    given = fields.keys() & _SPACING_FIELDS
    found = itk.image_contents(itk.open_image(path, "MetaImageIO"))
    return replace(
        found,
        frame=per_axis(mm_per(fields.get("DistanceUnits")) or 1.0) @ found.frame,
        assumed_axes=found.assumed_axes if given else (0, 1, 2),
        kind="labels" if fields.get("NapariInterpKind") == "labels" else None,
    )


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
    check_axis_count(volume, path, "MetaImage", 5)
    dtype, notes = stored_dtype(volume.data.dtype)
    header, pieces = _header(volume, dtype), slabs(volume.data, dtype, progress)
    if path.suffix.lower() == ".mhd":
        itk.write_detached(path, [*header, f"ElementDataFile = {itk.data_file_entry(path)}"], pieces)
    else:
        itk.write_attached(path, [*header, "ElementDataFile = LOCAL"], (piece.data for piece in pieces))
    return notes
