"""What the standard fields of a NRRD say that its voxels mean."""

import re
from collections.abc import Iterator

import numpy as np

from napari_interp._io.contents import Notes
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.nrrd import grid
from napari_interp._io.formats.nrrd.grid import AxisLayout
from napari_interp._io.formats.nrrd.header import Header
from napari_interp._io.formats.nrrd.segments import has_segments, labels_in
from napari_interp._io.formats.text_header.lines import bad_field, quoted, readable
from napari_interp._io.units import mm_per, seconds_per, time_axis
from napari_interp._spatial.description import Axis, Description, Vectors

FIELD_TYPE_KEY = "displacement field type"
_VECTOR_KINDS = ("3-vector", "contravariant-vector", "point")
_PLAIN_CHANNELS = re.compile(r"([234]-|contravariant-)?vector|([34]|rgba?|hsv|xyz)(-?color)?")
_NOT_KEPT = {
    "DWMRI_.*": itk.DIFFUSION_NOTE,
    r"axis \d+ index values|MultiVolume\.FrameLabels": (
        "the times or other values that 3D Slicer gave its frames are not kept"
    ),
}


def shift_convention(header: Header, layout: AxisLayout) -> Vectors | None:
    """Say whether vectors are LPS or RAS mm. They lie in the measurement frame, or else in the space."""
    frame = header.vectors("measurement frame")
    is_unturned = all(
        vector is not None and np.array_equal(vector, unit) for vector, unit in zip(frame, np.eye(len(frame)))
    )
    if not is_unturned or any(name and mm_per(name) != 1 for name in grid.unit_names(header, layout)):
        return None
    conventions: dict[str | None, Vectors] = {"lps": "itk", "ras": "ras"}
    return conventions.get(grid.patient_space(header))


def is_modeling(header: Header) -> bool:
    """Say whether 3D Slicer marked a field as one that moves points. Its inverse resamples an image."""
    stated = header.pairs.get(FIELD_TYPE_KEY, "resampling")
    if stated not in ("resampling", "modeling"):
        raise bad_field(FIELD_TYPE_KEY, stated, "resampling or modeling")
    return stated == "modeling"


def _components(header: Header, layout: AxisLayout, axis: int) -> tuple[Axis, Notes]:
    """Describe an axis that holds the parts of a voxel.

    ITK gives any image with channels the kind "vector", so of that kind only floats are taken for a field.
    """
    kind = header.words("kinds")[axis]
    is_vector = kind in _VECTOR_KINDS or (kind == "vector" and header.dtype.kind == "f")
    if is_vector and header.sizes[axis] == 3:
        # Written again as vectors, they would lose the mark, and move a scan the wrong way.
        if is_modeling(header):
            return Axis("channel"), (
                "it is a modeling field, which runs the other way, so its vectors are read as channels; "
                "as a transform, it is applied inverted",
            )
        convention = shift_convention(header, layout)
        if convention and kind != "point":
            return Axis("vector", vectors=convention), ()
        if convention == "ras":
            return Axis("vector", vectors="positions"), ()
        if kind != "point":
            return Axis("channel"), (
                "its space, unit or measurement frame does not settle that its vectors are LPS or RAS mm, "
                "so they are read as channels",
            )
    if _PLAIN_CHANNELS.fullmatch(kind):
        return Axis("channel"), ()
    return Axis("channel"), (
        f"its axis of kind {quoted(kind)} is read as plain channels; that kind and any measurement frame are "
        "not kept, and no operation turns the values",
    )


def _series(header: Header, axis: int) -> tuple[Axis, Notes]:
    """Describe an axis along which whole volumes follow each other."""
    if (vector := grid.directions(header)[axis]) is None:
        step, unit = grid.steps_and_starts(header)[0][axis], header.texts("units")[axis]
        start, is_fourth = np.nan_to_num(header.numbers("axis mins")[axis]), False
    else:
        along = 3 + int(np.abs(vector[3:]).argmax())
        step, unit = vector[along], header.texts("space units")[along]
        start, is_fourth = grid.space_origin(header)[along], along == 3
    is_time = (
        header.words("kinds")[axis] == "time"
        or header.texts("labels")[axis].lower() in ("t", "time")
        or seconds_per(unit)
        or (is_fourth and header.space in ("lpst", "rast", "last"))
    )
    if is_time:
        return time_axis(float(step), unit, float(start))
    if is_fourth and not (unit or start):
        return itk.fourth_axis(float(step)), ()
    if start or unit or not (np.isnan(step) or step == 1):
        lost = f"a start ({start:g}), step ({step:g}) or unit ({quoted(unit)})"
        return Axis(), (f"its axis {axis} has {lost} that is lost",)
    return Axis(), ()


def _axis(header: Header, layout: AxisLayout, axis: int) -> tuple[Axis, Notes]:
    kind = header.words("kinds")[axis]
    if kind not in (*grid.DOMAIN_KINDS, "list", "stub", "scalar"):
        return _components(header, layout, axis)
    if kind == "list" and has_segments(header) and len(layout.leading) == 1:
        return Axis("channel"), ()
    return _series(header, axis)


def value_unit(text: str) -> str | None:
    """Return the unit in a `sample units` field. Some writers put it in quotes."""
    unit = readable(text).strip().strip('"').strip()
    return unit if unit.strip("?") and unit.isprintable() else None


def _not_applied(header: Header, layout: AxisLayout) -> Iterator[str]:
    for keys, note in _NOT_KEPT.items():
        if any(re.fullmatch(keys, key) for key in header.pairs):
            yield note
    low, high = (header.fields.get(name, "nan") for name in ("old min", "old max"))
    if (low.lower(), high.lower()) != ("nan", "nan"):
        yield (
            f"its values were quantised from {quoted(low)} to {quoted(high)} (old min and old max), "
            "and are read as they are stored"
        )
    vectors = grid.directions(header)
    steps = (vectors[axis] for axis in layout.leading)
    if any(step is not None and step[:3].any() for step in steps):
        yield itk.MOVING_NOTE
    if "time" in (header.words("kinds")[axis] for axis in layout.spatial):
        yield "it holds a slice at several times, and these are stacked as if they were slices"
    if header.unknown:
        more = f" and {len(header.unknown) - 1} more" if len(header.unknown) > 1 else ""
        yield f"its header has the line {quoted(header.unknown[0])}{more}, which NRRD does not define"


def description_of(header: Header, layout: AxisLayout) -> tuple[Description, Notes]:
    """Return what the standard fields say, and notes on those of them that a description cannot hold."""
    axes = [_axis(header, layout, axis) for axis in layout.leading]
    labels, label_notes = labels_in(header, has_axis=bool(axes))
    unit = value_unit(header.fields.get("sample units", ""))
    notes = (*(note for _, notes in axes for note in notes), *label_notes, *_not_applied(header, layout))
    return Description(tuple(axis for axis, _ in axes), unit, labels=labels), notes
