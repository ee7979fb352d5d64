"""MetaImage, attached (.mha) or detached (.mhd). MetaIO never sees a header, since some crash it."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents, Notes, ReadOptions
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.planes import all_rescaled, stored_dtype, value_step
from napari_interp._io.formats.record import record_in, record_text, with_description
from napari_interp._io.formats.text_header.data_files import data_files, is_list
from napari_interp._io.formats.text_header.detached import write_detached
from napari_interp._io.formats.text_header.lines import (
    header_lines,
    joined,
    numbers_in,
    quoted,
    readable,
    sizes_in,
    whole_number,
)
from napari_interp._io.formats.text_header.payload import AT_THE_END, Encoding, Payload, read_voxels
from napari_interp._io.formats.text_header.writing import stored_runs, write_attached
from napari_interp._io.units import mm_per, unknown_units_note
from napari_interp._spatial.description import Axis, Description
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.volume import Volume

Fields = dict[str, str]

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"},
}
# Where a header has several of these synonyms, MetaIO takes the one that is first here.
_SPACING = ("ElementSpacing", "ElementSize")
_MATRIX = ("TransformMatrix", "Rotation", "Orientation")
_ORIGIN = ("ImagePosition", "Origin", "Offset", "Position")
_MOST_AXES = 10
_RECORD = "NapariInterpRecord"
_RECORD_PIECE = 200
"""The characters of the record that one field holds. MetaIO reads a value into a fixed buffer."""


def _parsed(lines: Sequence[str]) -> Fields:
    values: dict[str, list[str]] = {}
    latest: list[str] = []
    for line in lines:
        if match := re.match(r"([^=:]*)[=:](.*)", line):
            latest = values[match[1].strip()] = [match[2].strip()]
        elif re.match(r"[-+.\d]", line):  # A matrix may be laid out in rows.
            latest.append(line)
    return {name: " ".join(parts) for name, parts in values.items()}


def _header(path: Path) -> tuple[Fields, int]:
    """Return the fields of the header, and the offset after them."""
    lines, end = header_lines(path, lambda line: line.startswith("ElementDataFile") or "\0" in line)
    fields = _parsed(lines)
    if not {"NDims", "DimSize", "ElementType", "ElementDataFile"} <= fields.keys():
        raise ValueError(
            "it has no MetaImage header in UTF-8; it is cut short, or another kind of file under this name"
        )
    return fields, end


def _sizes(fields: Fields) -> Shape:
    return sizes_in("DimSize", fields["DimSize"], whole_number("NDims", fields["NDims"], 2, _MOST_AXES))


def _channels(fields: Fields) -> Shape:
    """Return the length of the axis of channels, or nothing if there is no such axis."""
    channels = whole_number("ElementNumberOfChannels", fields.get("ElementNumberOfChannels", "1"), 1)
    return (channels,) if channels > 1 or fields["ElementType"].endswith("_ARRAY") else ()


def _is_true(text: str) -> bool:
    return text[:1] in ("T", "t", "1")


def _dtype(fields: Fields) -> DType:
    if not (code := _TYPES.get(fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY"))):
        raise ValueError(f"its voxels are {quoted(fields['ElementType'])}; save integers or floats")
    is_big_endian = _is_true(fields.get("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "")))
    return np.dtype(code).newbyteorder(">" if is_big_endian else "<")


def _payload(path: Path, fields: Fields, end: int) -> Payload:
    sizes, entry = _sizes(fields), fields["ElementDataFile"]
    encoding: Encoding = "zlib" if _is_true(fields.get("CompressedData", "")) else "raw"
    if not _is_true(fields.get("BinaryData", "True")):
        encoding = "text"
    files, offset = [path], end
    if entry.upper() != "LOCAL":
        lines = header_lines(path)[0] if is_list(entry) else []
        following = list(takewhile(lambda line: not line.startswith("ElementDataFile"), reversed(lines)))
        files, offset = data_files(path, entry, following[::-1], sizes), 0
    skip = whole_number("HeaderSize", fields.get("HeaderSize", "0"), AT_THE_END)
    shape = (*sizes[::-1], *_channels(fields))
    byte_skip = AT_THE_END if skip == AT_THE_END and encoding == "raw" else 0
    return Payload(files, shape, _dtype(fields), encoding, skip if skip > 0 else offset, byte_skip=byte_skip)


def _numbers(fields: Fields, synonyms: Sequence[str], default: Array) -> Array:
    """Return the numbers of the first of `synonyms` that the header has, in the shape of `default`."""
    if not (name := next((name for name in synonyms if name in fields), None)):
        return default
    return numbers_in(name, fields[name], default.size).reshape(default.shape)


def _grid(fields: Fields) -> tuple[Array, Array, Array]:
    """Return a row for the direction of each axis, the steps and the origin, for at least three axes."""
    ndim = len(_sizes(fields))
    size = max(ndim, 3)
    directions, steps, origin = np.eye(size), np.ones(size), np.zeros(size)
    directions[:ndim, :ndim] = _numbers(fields, _MATRIX, np.eye(ndim))
    steps[:ndim] = _numbers(fields, _SPACING, np.ones(ndim))
    origin[:ndim] = _numbers(fields, _ORIGIN, np.zeros(ndim))
    directions[steps < 0] *= -1
    return directions, np.abs(steps), origin


def _mm_per_unit(fields: Fields) -> float | None:
    """Return the size of the header's unit, or None if it is unknown. MetaIO writes "?" for no unit."""
    unit = readable(fields.get("DistanceUnits", "")).strip("?")
    return mm_per(unit) if unit else 1.0


def _has_three_floats(fields: Fields) -> bool:
    return _channels(fields) == (3,) and _dtype(fields).kind == "f"


def _description(fields: Fields) -> Description:
    """Return what the standard fields say. Three floats to a voxel are how ITK stores a field."""
    ndim, steps = len(_sizes(fields)), _grid(fields)[1]
    axes = [Axis()] * (ndim - 4)
    if ndim > 3:
        axes.append(itk.fourth_axis(float(steps[3])))
    if _channels(fields):
        is_field = ndim > 2 and _has_three_floats(fields) and _is_in_mm(fields)
        axes.insert(0, Axis("vector", vectors="itk") if is_field else Axis("channel"))
    return Description(tuple(axes))


def _is_in_mm(fields: Fields) -> bool:
    """Say whether the grid is in mm. On any other grid, vectors may be in its unit or in mm."""
    return _mm_per_unit(fields) == 1


def _record(fields: Fields) -> Any:
    pieces = takewhile(bool, (fields.get(f"{_RECORD}{index}", "") for index in count()))
    return record_in("".join(piece[1:-1] for piece in pieces))


def _notes(fields: Fields) -> Iterator[str]:
    """Name the fields that bear on what the voxels mean or where they lie, and are not applied."""
    # MetaIO names the side that an axis starts from, so its RAI is LPS. Not every writer does.
    code = fields.get("AnatomicalOrientation", "").strip("?")
    if code not in ("", "RAI") and not fields.keys() & _MATRIX:
        yield (
            "it has no TransformMatrix, so LPS is assumed, as in ITK, despite AnatomicalOrientation "
            + quoted(code)[1:-1]
        )
    yield from unknown_units_note([readable(fields.get("DistanceUnits", ""))])
    if _has_three_floats(fields) and not _is_in_mm(fields):
        yield "its grid is not in mm and its vectors may be in either unit, so they are read as channels"
    directions, steps, origin = _grid(fields)
    if directions[3:, :3].any():
        yield itk.MOVING_NOTE
    if origin[3:].any():
        yield f"its axes after the third start at {joined(origin[3:])}, which is not kept"
    if (steps[4:] != 1).any():
        yield f"its axes after the fourth have the spacing {joined(steps[4:])}, which is not kept"
    if any(name.startswith("DWMRI_") for name in fields):
        yield itk.DIFFUSION_NOTE


def read(path: Path, options: ReadOptions) -> Contents:
    fields, end = _header(path)
    directions, steps, origin = _grid(fields)
    # ITK applies neither these nor the unit.
    slope = _numbers(fields, ["ElementToIntensityFunctionSlope"], np.ones(())).item()
    intercept = _numbers(fields, ["ElementToIntensityFunctionOffset"], np.zeros(())).item()
    data = read_voxels(_payload(path, fields, end), options.progress)
    if _channels(fields):
        data = np.moveaxis(data, -1, 0)
    assumed_axes: tuple[int, ...] = ()
    if len(_sizes(fields)) == 2:
        data, assumed_axes = data[..., None, :, :], (0,)
    if not (fields.keys() & _SPACING and _mm_per_unit(fields)):
        assumed_axes = (0, 1, 2)
    contents = Contents(
        all_rescaled(data, slope, intercept),
        per_axis(_mm_per_unit(fields) or 1.0) @ itk.ras_frame(directions[:3, :3], origin[:3]),
        steps[2::-1].tolist(),
        assumed_axes,
        notes=tuple(_notes(fields)),
        kind="labels" if fields.get("NapariInterpKind") == "labels" else None,
        value_step=value_step(data.dtype, slope),
        description=_description(fields),
    )
    return with_description(contents, _record(fields))


def vector_convention(path: Path) -> str | None:
    """Return "itk" if the vectors are shifts in LPS mm, "ras" if in RAS mm, or None if that is not known."""
    fields = _header(path)[0]
    by_grid = "itk" if _is_in_mm(fields) else None
    leading = (*_channels(fields), *_sizes(fields)[3:][::-1])
    return itk.field_convention(leading, _description(fields), _record(fields), by_grid)


def _layout(volume: Volume) -> tuple[list[int], int | None]:
    """Return the leading axes that are dimensions, with time as the fourth, and the one that is channels."""
    axes = volume.description.axes
    kinds = [axis.kind if length > 1 else "other" for axis, length in zip(axes, volume.shape)]
    inner = next((kinds.index(kind) for kind in ("vector", "channel") if kind in kinds), None)
    outer = [index for index in range(len(axes)) if index != inner]
    return sorted(outer, key=lambda index: axes[index].kind == "time"), inner


def _standard_lines(volume: Volume, outer: list[int], inner: int | None, dtype: DType) -> list[str]:
    axes, origin = itk.lps_axes(volume.affine, 3 + len(outer))
    if outer:
        axes[3, 3] = volume.description.axes[outer[-1]].step or 1
    spacing = np.linalg.norm(axes, axis=1)
    return [
        "ObjectType = Image",
        f"NDims = {len(axes)}",
        "BinaryData = True",
        "BinaryDataByteOrderMSB = False",
        "CompressedData = False",
        f"TransformMatrix = {joined(axes / spacing[:, None])}",
        f"Offset = {joined(origin)}",
        f"ElementSpacing = {joined(spacing)}",
        f"NapariInterpKind = {volume.kind}",
        f"DimSize = {joined([volume.shape[axis] for axis in (-1, -2, -3, *outer[::-1])])}",
        *([] if inner is None else [f"ElementNumberOfChannels = {volume.shape[inner]}"]),
        f"ElementType = MET_{next(name for name, code in _TYPES.items() if code == dtype.str[1:])}",
    ]


def _record_lines(text: str) -> list[str]:
    """Cut the record into fields. The bars keep a reader from trimming a piece's spaces or equals signs."""
    pieces = (text[start : start + _RECORD_PIECE] for start in range(0, len(text), _RECORD_PIECE))
    return [f"{_RECORD}{index} = |{piece}|" for index, piece in enumerate(pieces)]


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    outer, inner = _layout(volume)
    header = _standard_lines(volume, outer, inner, dtype)
    order = outer if inner is None else [inner, *outer]
    header += _record_lines(record_text(volume, _description(_parsed(header)), order) or "")
    runs = stored_runs(volume.data, outer, inner, dtype, progress)
    if path.suffix.lower() == ".mhd":
        write_detached(path, header, "ElementDataFile = ", runs)
    else:
        write_attached(path, [*header, "ElementDataFile = LOCAL"], (run.data for run in runs))
    return (*notes, *itk.misread_vectors_note(volume.description))
