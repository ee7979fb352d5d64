"""Our own record of the geometry, for formats that have free metadata but no patient frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._io.contents import Contents, Notes
from napari_interp._spatial.geometry import assumed_affine, checked_affine
from napari_interp._spatial.volume import Volume

KEY = "napari_interp"
VERSION = 1


def record_of(volume: Volume) -> dict[str, Any]:
    """Return what the format's own fields cannot say about a volume, as JSON values."""
    return {
        "version": VERSION,
        "affine_ras_mm": volume.affine.tolist(),
        "shape": list(map(int, volume.shape)),
        "kind": volume.kind,
    }


def is_understood(record: Any) -> bool:
    """Say whether this is a record of the version that we write. One that names no version is version 1."""
    version = record.get("version", 1) if record and isinstance(record, dict) else None
    return version == VERSION and not isinstance(version, bool)


def with_record(contents: Contents, record: Any) -> Contents:
    """Use the record, unless it is of a later version, or another program has since changed the grid."""
    if not record:
        return contents
    if not is_understood(record):
        return contents.noting(
            "it was written by a later napari-interp, or its record is damaged, so only the format's "
            "standard fields are used; upgrade napari-interp to read its position and orientation"
        )
    affine = checked_affine(record["affine_ras_mm"])
    same_spacing = np.allclose(np.linalg.norm(affine[:3, :3], axis=0), contents.steps, rtol=1e-4, atol=0)
    if tuple(record["shape"][-3:]) != contents.data.shape[-3:] or not same_spacing:
        return contents.noting(
            "it was changed after napari-interp wrote it, so its position and orientation are dropped"
        )
    kind: Any = "labels" if record["kind"] == "labels" else "image"
    return replace(contents, frame=affine, steps=(1.0, 1.0, 1.0), kind=kind)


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
