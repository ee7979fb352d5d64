"""NRRD, attached (.nrrd) or detached (.nhdr). SimpleITK reads the voxels after our checks."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from napari_interp._io import itk_images as itk
from napari_interp._io.contents import Contents, Notes, Request
from napari_interp._io.planes import check_axis_count, slabs, stored_dtype
from napari_interp._io.units import mm_per
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.volume import Volume

_NO_ORIENTATION = "it gives no orientation in the patient, so LPS is assumed, as in ITK"
_PATIENT_SPACES = ("ras", "las", "lps", "rast", "last", "lpst")
# ITK converts RAS and LAS, but takes them for LPS once they have a time axis.
_MISSED_SIGNS = {"rast": (-1, -1, 1), "last": (1, -1, 1)}


def _checked_fields(path: Path) -> dict[str, str]:
    lines, end = itk.header_lines(path, lambda line: not line)
    if not lines[0].startswith("NRRD"):
        raise ValueError("it has no NRRD header; it is another kind of file under this name")
    # A free pair, written key:=value, may share a field's name. It keeps its := here.
    pairs = filter(None, (re.match(r"(.*?)(?:: |(:=))(.*)", line) for line in lines))
    fields = {pair[1].lower().replace(" ", "") + (pair[2] or ""): pair[3].strip() for pair in pairs}
    held = path.stat().st_size - end
    if entry := fields.get("datafile"):
        after = 1 + max(n for n, line in enumerate(lines) if re.match(r"(?i)data ?file: ", line))
        held = sum(file.stat().st_size for file in itk.data_files(path, entry, lines[after:]))
    packed = fields.get("encoding", "").lower() in ("gz", "gzip", "bz2", "bzip2")
    itk.check_payload([int(size) for size in fields.get("sizes", "").split()], 1, held, packed=packed)
    return fields


def _mm_per_unit(fields: dict[str, str]) -> float:
    """ITK takes every NRRD to be in mm."""
    names = re.findall(r'"([^"]*)"', fields.get("spaceunits") or fields.get("units", ""))
    factors = {factor for name in names if (factor := mm_per(name))}
    if len(factors) > 1:
        raise ValueError(f"its axes have different units ({', '.join(names)}); save it with one unit")
    return factors.pop() if factors else 1.0


def _space(fields: dict[str, str]) -> str:
    """In its short form, such as "lps"."""
    name = fields.get("space", "").lower()
    words = re.findall("right|left|anterior|posterior|superior|time", name)
    return "".join(word[0] for word in words) or name


def read(path: Path, request: Request) -> Contents:
    fields = _checked_fields(path)
    found = itk.image_contents(itk.open_image(path, "NrrdImageIO"))
    if "spacedirections" not in fields:
        given = [step != "nan" for step in fields.get("spacings", "").lower().split()]
        found = replace(found, notes=(_NO_ORIENTATION,), assumed_axes=() if sum(given) >= 3 else (0, 1, 2))
    elif _space(fields) not in _PATIENT_SPACES and "napari_interp_kind:=" not in fields:
        found = replace(found, notes=(_NO_ORIENTATION,))
    is_mask = fields.get("napari_interp_kind:=") == "labels" or "segment0_id:=" in fields
    to_mm = per_axis(_mm_per_unit(fields)) @ per_axis(_MISSED_SIGNS.get(_space(fields), 1))
    return replace(found, frame=to_mm @ found.frame, kind="labels" if is_mask else None)


def vector_convention(path: Path) -> str | None:
    """Vector components lie in the measurement frame, or else in the header's space."""
    fields = _checked_fields(path)
    frame = [float(value) for value in re.findall(r"[^\s(),]+", fields.get("measurementframe", ""))]
    unturned = frame in ([], [1, 0, 0, 0, 1, 0, 0, 0, 1])
    return "itk" if _space(fields) == "lps" and unturned and _mm_per_unit(fields) == 1 else None


def _header(sizes: Shape, kinds: list[str], type_name: str, affine: Array) -> list[str]:
    """`sizes` and `kinds` run from the fastest axis."""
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
    """From runs of (n, 3) float32."""
    header = _header((3, *geometry.shape[::-1]), ["vector", *["domain"] * 3], "float", geometry.affine)
    itk.write_attached(path, [*header, "encoding: gzip", ""], itk.gzipped(runs))


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    check_axis_count(volume, path, "NRRD", 5)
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
