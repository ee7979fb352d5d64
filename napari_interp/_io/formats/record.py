"""Our own record of what a format's standard fields cannot say. Those fields outrank it."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._io.contents import Contents, Notes
from napari_interp._io.formats.leading import Order, in_volume_order
from napari_interp._spatial.description import Axis, Description
from napari_interp._spatial.geometry import assumed_affine, checked_affine
from napari_interp._spatial.volume import Volume

KEY = "napari_interp"
VERSION = 1
_NOT_UNDERSTOOD = (
    "it was written by a later napari-interp, or its record is damaged, so only the format's standard "
    "fields are used; upgrade napari-interp to read the rest"
)


def _description_record(volume: Volume, standard: Description, order: Order) -> dict[str, Any]:
    """Return a record of what the standard fields leave out of the description, as JSON values.

    `standard` is what a reader will make of those fields, with its axes in the file's `order`.
    """
    own, said = volume.description.as_plain(), standard.as_plain()
    rest = {name: value for name, value in own.items() if name != "axes" and name not in said}
    meant = [Axis() if axis is None else volume.description.axes[axis] for axis in order]
    record: dict[str, Any] = {"version": VERSION}
    if rest:
        record["description"] = rest
    if list(order) != list(range(len(volume.shape) - 3)) or meant != list(standard.axes):
        record["axes"] = [
            {"index": index, "stored": stored.as_plain(), "meant": axis.as_plain()}
            for index, stored, axis in zip(order, standard.axes, meant, strict=True)
        ]
    return record


def record_text(volume: Volume, standard: Description, order: Order) -> str | None:
    """Return the record as one line of ASCII, or None if the standard fields say everything."""
    record = _description_record(volume, standard, order)
    return json.dumps({KEY: record}) if len(record) > 1 else None


def record_in(text: str) -> Any:
    """Return the record in a text, or None if the text is someone else's."""
    if not text.startswith(f'{{"{KEY}"'):
        return None
    try:
        return json.loads(text)[KEY]
    except (ValueError, RecursionError):
        return "damaged"


def is_understood(record: Any) -> bool:
    """Say whether this is a record of the version that we write. One that names no version is version 1."""
    version = record.get("version", 1) if record and isinstance(record, dict) else None
    return version == VERSION and not isinstance(version, bool)


def with_description(contents: Contents, record: Any) -> Contents:
    """Add what the record says, wherever the standard fields say nothing or have not changed since."""
    if not record:
        return contents
    if not is_understood(record):
        return contents.noting(_NOT_UNDERSTOOD)
    try:
        known = Description.from_plain(record.get("description", {})).as_plain()
        description = Description.from_plain(known | contents.description.as_plain())
        described = replace(contents, description=description.fitted(contents.data.shape[:-3]))
        return _with_axes(described, record.get("axes", []))
    except (ValueError, TypeError, KeyError):
        return contents.noting(_NOT_UNDERSTOOD)


def _with_axes(contents: Contents, entries: list[dict[str, Any]]) -> Contents:
    """Give the leading axes the order and the meaning that they had, if the file still has those axes."""
    order, lengths = [entry["index"] for entry in entries], contents.data.shape[:-3]
    if len(order) != len(lengths) or any(axis is None and n > 1 for axis, n in zip(order, lengths)):
        return contents
    axes = {
        entry["index"]: Axis(**entry["meant"]) if axis == Axis(**entry["stored"]) else axis
        for entry, axis in zip(entries, contents.description.axes)
        if entry["index"] is not None
    }
    return replace(
        contents.described(axes=tuple(axes[index] for index in range(len(axes)))),
        data=in_volume_order(contents.data, order),
        levels=tuple(in_volume_order(level, order) for level in contents.levels),
    )


def ome_record(volume: Volume, standard: Description, order: Order) -> dict[str, Any]:
    """Return the record of an OME-TIFF or an OME-Zarr. It has the geometry, as they have no patient frame."""
    geometry = {"affine_ras_mm": volume.affine.tolist(), "shape": list(map(int, volume.shape))}
    return _description_record(volume, standard, order) | geometry | {"kind": volume.kind}


def with_geometry(contents: Contents, record: Any) -> Contents:
    """Use the record's kind, and its affine unless another program has since changed the grid."""
    if not is_understood(record):
        return contents
    contents = replace(contents, kind=contents.kind or ("labels" if record["kind"] == "labels" else "image"))
    affine = checked_affine(record["affine_ras_mm"])
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    same_spacing = np.allclose(spacing, contents.steps, rtol=1e-4, atol=0)
    if tuple(record["shape"][-3:]) != contents.data.shape[-3:] or not same_spacing:
        return contents.noting(
            "it was changed after napari-interp wrote it, so its position and orientation are dropped"
        )
    return replace(contents, frame=affine, steps=(1.0, 1.0, 1.0))


def private_geometry_note(volume: Volume, format_name: str, *, holds_origin: bool) -> Notes:
    """Return a note if other programs, which ignore the record, will place the volume differently."""
    lost = np.s_[:3, :3] if holds_origin else np.s_[:3, :4]
    assumed = assumed_affine(volume.spacing)
    if np.allclose(volume.affine[lost], assumed[lost], rtol=0, atol=1e-6 * min(volume.spacing)):
        return ()
    kept = "the spacing and a translation" if holds_origin else "the spacing"
    return (
        f"{format_name} cannot hold the orientation in the patient; napari-interp reads it back, but other "
        f"programs see only {kept}",
    )
