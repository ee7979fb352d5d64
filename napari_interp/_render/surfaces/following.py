"""Keep a mask's surfaces up to date while it is painted, by making again only those that have changed."""

import numpy as np
from isal import isal_zlib

from napari_interp._core.threads import Progress
from napari_interp._render.surfaces.meshes import Mesh, label_meshes
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume, geometry_of


class MaskSurfaces:
    """The surfaces of one mask. Only one thread at a time may use it."""

    def __init__(self) -> None:
        self._meshes: dict[int, Mesh] = {}
        self._slices: list[bytes] = []
        """The voxels that the meshes show, compressed, since a copy would be as large as the mask."""
        self._grid: Geometry | None = None
        self._dtype = ""

    def of(self, mask: Volume, most_triangles: int, progress: Progress) -> dict[int, Mesh]:
        """Return the surface of each label. That of an unchanged label is the same object as before."""
        slices = [isal_zlib.compress(one.tobytes(), 1) for one in mask.data]
        changed = self._changed_labels(mask, slices)
        if changed is None or changed:
            made = label_meshes(mask, values=changed, most_triangles=most_triangles, progress=progress)
            kept = {value: mesh for value, mesh in self._meshes.items() if changed and value not in changed}
            self._meshes = dict(sorted((kept | made).items()))
        self._slices, self._grid, self._dtype = slices, geometry_of(mask), mask.data.dtype.str
        return self._meshes

    def _changed_labels(self, mask: Volume, slices: list[bytes]) -> set[int] | None:
        """Return the labels that have gained or lost a voxel, or None if all are to be made."""
        if not (self._grid and self._grid.same_as(geometry_of(mask)) and self._dtype == mask.data.dtype.str):
            return None
        changed: set[int] = set()
        for both in zip(self._slices, slices):
            if both[0] != both[1]:
                before, now = (np.frombuffer(isal_zlib.decompress(one), self._dtype) for one in both)
                changed.update(np.union1d(before[before != now], now[before != now]).tolist())
        return changed
