"""Write a NRRD, with as much of the description in its standard fields as they hold."""

from collections.abc import Iterable
from pathlib import Path

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.threads import Progress
from napari_interp._io.contents import LPS_TO_RAS, Notes
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.nrrd.grid import KIND_KEY, layout_of
from napari_interp._io.formats.nrrd.header import pair_line, parsed
from napari_interp._io.formats.nrrd.meaning import FIELD_TYPE_KEY, description_of, value_unit
from napari_interp._io.formats.nrrd.segments import has_layers, segment_lines, slicer_notes
from napari_interp._io.formats.planes import stored_dtype
from napari_interp._io.formats.record import KEY, record_text
from napari_interp._io.formats.text_header.detached import write_detached
from napari_interp._io.formats.text_header.lines import joined
from napari_interp._io.formats.text_header.writing import gzipped, stored_runs, write_attached
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume

_FIELD_LINES = (f"{FIELD_TYPE_KEY}:=resampling", "intent_code:=1006")
"""The lines by which 3D Slicer tells a displacement field in LPS from an image with three channels."""


def _grid_lines(
    sizes: Shape,
    kinds: list[str],
    type_name: str,
    affine: Array,
    *,
    in_ras: bool = False,
    step: float | None = None,
) -> list[str]:
    """Return the lines that describe the grid. `sizes` and `kinds` run from the fastest axis.

    Time is a fourth coordinate of the space, as ITK refuses an axis of that kind with no direction.
    """
    has_time = "time" in kinds
    axes, origin = itk.lps_axes(LPS_TO_RAS @ affine if in_ras else affine, 4 if has_time else 3)
    axes[3:, 3:] *= step or 1
    vectors = (f"({joined(axis, ',')})" for axis in axes)
    space = "right-anterior-superior" if in_ras else "left-posterior-superior"
    return [
        "NRRD0004",
        f"type: {type_name}",
        f"dimension: {len(sizes)}",
        f"space: {space}-time" if has_time else f"space: {space}",
        f"sizes: {joined(sizes)}",
        "space directions: "
        + " ".join(next(vectors) if kind in ("domain", "time") else "none" for kind in kinds),
        f"kinds: {' '.join(kinds)}",
        "endian: little",
        f"space origin: ({joined(origin, ',')})",
        *(['space units: "mm" "mm" "mm" "s"'] if step else []),
    ]


def write_vectors(runs: Iterable[Array], geometry: Geometry, path: Path) -> None:
    """Write a displacement field, given as runs of (n, 3) float32 in storage order."""
    header = _grid_lines((3, *geometry.shape[::-1]), ["vector", *["domain"] * 3], "float", geometry.affine)
    write_attached(path, [*header, *_FIELD_LINES, "encoding: gzip", ""], gzipped(runs))


def _inner_axis(volume: Volume) -> int | None:
    """Return the leading axis to store fastest, where ITK puts vectors and 3D Slicer its layers."""
    kinds = [axis.kind for axis in volume.description.axes]
    if "vector" in kinds:
        return kinds.index("vector")
    return 0 if has_layers(volume) else None


def _kinds(volume: Volume, dtype: DType) -> list[str]:
    """Return the kind of each leading axis. It is "list" wherever another would say something untrue."""
    kinds: list[str] = []
    for index, (axis, length) in enumerate(zip(volume.description.axes, volume.shape)):
        is_like_a_field = length == 3 and dtype.kind == "f"
        if axis.kind == "vector" and index == _inner_axis(volume):
            kinds.append("point" if axis.vectors == "positions" else "vector")
        elif axis.kind == "time" and "time" not in kinds and not has_layers(volume):
            kinds.append("time")
        elif axis.kind == "channel" and not is_like_a_field and not has_layers(volume):
            kinds.append("vector")
        else:
            kinds.append("list")
    return kinds


def _standard_lines(volume: Volume, stored: list[int], dtype: DType, progress: Progress) -> list[str]:
    """Return the header but for the record. `stored` lists the volume's axes, fastest stored first."""
    axes, unit = volume.description.axes, volume.description.unit
    kinds = [*_kinds(volume, dtype), *["domain"] * 3]
    lines = _grid_lines(
        tuple(volume.shape[axis] for axis in stored),
        [kinds[axis] for axis in stored],
        {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name),
        volume.affine,
        # Vectors lie in the header's space, so that must be RAS if they are.
        in_ras=next((axis.vectors for axis in axes if axis.vectors), "itk") != "itk",
        step=axes[kinds.index("time")].step if "time" in kinds else None,
    )
    if any(axis.vectors == "itk" for axis in axes):
        lines += _FIELD_LINES
    if unit and value_unit(unit) == unit and ":=" not in unit:
        lines.append(f"sample units: {unit}")
    return [*lines, f"{KIND_KEY}:={volume.kind}", *segment_lines(volume, progress)]


def write(volume: Volume, path: Path, progress: Progress) -> Notes:
    dtype, notes = stored_dtype(volume.data.dtype)
    inner = _inner_axis(volume)
    outer = [axis for axis in range(len(volume.shape) - 3) if axis != inner]
    stored = [-1, -2, -3, *outer[::-1]]
    if inner is not None:
        stored.insert(0, inner)
    lines = _standard_lines(volume, stored, dtype, progress)
    header = parsed(lines)
    layout = layout_of(header)
    order = [stored[axis] for axis in layout.leading]
    if record := record_text(volume, description_of(header, layout)[0], order):
        lines.append(pair_line(KEY, record))
    runs = stored_runs(volume.data, outer, inner, dtype, progress)
    if path.suffix.lower() == ".nhdr":
        write_detached(path, [*lines, "encoding: raw"], "data file: ", runs)
    else:
        write_attached(path, [*lines, "encoding: gzip", ""], gzipped(runs))
    return (*notes, *itk.misread_vectors_note(volume.description), *slicer_notes(volume, path))
