"""NRRD, attached (.nrrd) or detached (.nhdr). pynrrd reads the header, and SimpleITK the voxels."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd

from napari_interp._io.contents import Contents, Notes, ReadOptions
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.planes import slabs, stored_dtype
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.volume import Volume

_NO_ORIENTATION = "it gives no orientation in the patient, so LPS is assumed, as in ITK"
_PATIENT_SPACES = ("ras", "las", "lps", "rast", "last", "lpst")
# ITK converts RAS and LAS, but takes them for LPS once they have a time axis.
_MISSED_SIGNS = {"rast": (-1, -1, 1), "last": (1, -1, 1)}
_FIELD_TYPES: dict[str, Any] = {
    **dict.fromkeys(("ENCODING", "DATAFILE", "SPACE", "SPACEDIRECTIONS", "MEASUREMENTFRAME"), "string"),
    **dict.fromkeys(("UNITS", "SPACEUNITS"), "quoted string list"),
    "SIZES": "int list",
    "SPACINGS": "string list",
}
"""The fields that we use, and how pynrrd is to read each. NRRD ignores case and spaces in their names."""


def _parsed(lines: list[str]) -> dict[str, Any]:
    """Return the fields that we use, and each free pair under its key followed by ":=".

    pynrrd is shown those fields only. It refuses much that ITK reads, such as spaces inside a vector, a list
    of data files, or a free pair that shares a field's name.
    """
    fields, pairs = ["NRRD0005"], {}
    for match in filter(None, (re.match(r"(.*?)(: |:=)(.*)", line) for line in lines)):
        name, separator, value = match[1].upper().replace(" ", ""), match[2], match[3]
        if separator == ":=":
            pairs[f"{name}:="] = value.strip()
        elif name in ("UNITS", "SPACEUNITS"):
            # pynrrd would join quoted names that have no space between them.
            fields.append(f"{name}: " + " ".join(re.findall(r'"(?:\\.|[^"\\])*"', value)))
        elif name in _FIELD_TYPES:
            fields.append(f"{name}: {value}")
    return {**nrrd.read_header(fields, _FIELD_TYPES), **pairs}


def _checked_fields(path: Path) -> dict[str, Any]:
    """Read the header, and check that the voxels that it describes can be there."""
    lines, end = itk.header_lines(path, lambda line: not line)
    if not lines[0].startswith("NRRD"):
        raise ValueError("it has no NRRD header; it is another kind of file under this name")
    fields = _parsed(lines)
    held_bytes = path.stat().st_size - end
    if entry := fields.get("DATAFILE"):
        after = 1 + max(n for n, line in enumerate(lines) if re.match(r"(?i)data ?file: ", line))
        held_bytes = sum(file.stat().st_size for file in itk.data_files(path, entry, lines[after:]))
    packed = fields.get("ENCODING", "").lower() in ("gz", "gzip", "bz2", "bzip2")
    itk.check_payload([int(size) for size in fields.get("SIZES", ())], 1, held_bytes, packed=packed)
    return fields


def _mm_per_unit(fields: dict[str, Any]) -> float:
    """Return the size of the header's unit, which ITK ignores."""
    names = fields.get("SPACEUNITS") or fields.get("UNITS", ())
    factors = {factor for name in names if (factor := mm_per(name))}
    if len(factors) > 1:
        raise ValueError(f"its axes have different units ({', '.join(names)}); save it with one unit")
    return factors.pop() if factors else 1.0


def _space(fields: dict[str, Any]) -> str:
    """Return the name of the header's space in its short form, such as "lps"."""
    name = fields.get("SPACE", "").lower()
    words = re.findall("right|left|anterior|posterior|superior|time", name)
    return "".join(word[0] for word in words) or name


def read(path: Path, options: ReadOptions) -> Contents:
    fields = _checked_fields(path)
    contents = itk.image_contents(itk.open_image(path, "NrrdImageIO"))
    space, our_kind = _space(fields), fields.get("NAPARI_INTERP_KIND:=")
    if "SPACEDIRECTIONS" not in fields:
        steps = [step for step in fields.get("SPACINGS", ()) if step.lower() != "nan"]
        assumed_axes = () if len(steps) >= 3 else (0, 1, 2)
        contents = replace(contents, notes=(_NO_ORIENTATION,), assumed_axes=assumed_axes)
    elif space not in _PATIENT_SPACES and our_kind is None:
        contents = replace(contents, notes=(_NO_ORIENTATION,))
    is_mask = our_kind == "labels" or "SEGMENT0_ID:=" in fields
    to_mm = per_axis(_mm_per_unit(fields)) @ per_axis(_MISSED_SIGNS.get(space, 1))
    return replace(contents, frame=to_mm @ contents.frame, kind="labels" if is_mask else None)


def vector_convention(path: Path) -> str | None:
    """Return "itk" if the vectors are LPS mm. They lie in the measurement frame, or else in the space."""
    fields = _checked_fields(path)
    frame = [float(value) for value in re.findall(r"[^\s(),]+", fields.get("MEASUREMENTFRAME", ""))]
    unturned = frame in ([], [1, 0, 0, 0, 1, 0, 0, 0, 1])
    return "itk" if _space(fields) == "lps" and unturned and _mm_per_unit(fields) == 1 else None


def _header(sizes: Shape, kinds: list[str], type_name: str, affine: Array) -> list[str]:
    """Return the lines that describe the grid. `sizes` and `kinds` run from the fastest axis."""
    axes, origin = itk.lps_axes(affine, kinds.count("domain"))
    directions = (f"({itk.joined(axis, ',')})" for axis in axes)
    return [
        "NRRD0004",
        f"type: {type_name}",
        f"dimension: {len(sizes)}",
        "space: left-posterior-superior" if len(axes) == 3 else f"space dimension: {len(axes)}",
        f"sizes: {itk.joined(sizes)}",
        "space directions: " + " ".join(next(directions) if kind == "domain" else "none" for kind in kinds),
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        f"space origin: ({itk.joined(origin, ',')})",
    ]


def write_vectors(runs: Iterable[Array], geometry: Geometry, path: Path) -> None:
    """Write a displacement field, given as runs of (n, 3) float32 in storage order."""
    header = _header((3, *geometry.shape[::-1]), ["vector", *["domain"] * 3], "float", geometry.affine)
    itk.write_attached(path, [*header, "encoding: gzip", ""], itk.gzipped(runs))


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    kinds = ["domain"] * len(volume.shape)
    # ITK takes one axis outside space, as vector components. More must be called space too.
    if len(kinds) == 4 and volume.shape[0] > 1:
        kinds[3] = "list"
    type_name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    header = [
        *_header(volume.shape[::-1], kinds, type_name, volume.affine),
        f"napari_interp_kind:={volume.kind}",
    ]
    pieces = slabs(volume.data, dtype, progress)
    if path.suffix.lower() == ".nhdr":
        itk.write_detached(
            path, [*header, "encoding: raw", f"data file: {itk.data_file_entry(path)}"], pieces
        )
    else:
        itk.write_attached(path, [*header, "encoding: gzip", ""], itk.gzipped(pieces))
    return notes
