"""Our own record of the geometry, for formats that have free metadata but no patient frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._io.contents import Contents, Notes
from napari_interp._spatial.geometry import assumed_affine, checked_affine
from napari_interp._spatial.volume import Volume

KEY = "napari_interp"


def record_of(volume: Volume) -> dict[str, Any]:
    return {
        "affine_ras_mm": volume.affine.tolist(),
        "shape": list(map(int, volume.shape)),
        "kind": volume.kind,
    }


def with_record(found: Contents, record: Any) -> Contents:
    """Use the record, unless another program has since cropped or rescaled the voxels and kept it."""
    if not record:
        return found
    affine = checked_affine(record["affine_ras_mm"])
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    if tuple(record["shape"][-3:]) != found.data.shape[-3:] or not np.allclose(spacing, found.steps, 1e-4, 0):
        stale = "it was changed after napari-interp wrote it, so its position and orientation are dropped"
        return replace(found, notes=(*found.notes, stale))
    kind: Any = "labels" if record["kind"] == "labels" else "image"
    return replace(found, frame=affine, steps=(1.0, 1.0, 1.0), kind=kind)


def private_geometry_note(volume: Volume, format_name: str, *, holds_origin: bool) -> Notes:
    seen = slice(3) if holds_origin else slice(4)
    if np.allclose(
        volume.affine[:3, seen], assumed_affine(volume.spacing)[:3, seen], 0, 1e-6 * min(volume.spacing)
    ):
        return ()
    return (
        f"{format_name} cannot hold the orientation in the patient; napari-interp reads it back, but other "
        f"programs see only the spacing{' and a translation' * holds_origin}",
    )
