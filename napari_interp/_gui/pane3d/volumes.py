"""The volumes in sight, and the surfaces of each. A worker makes those, and the layer's cache keeps them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image

from napari_interp._core.arrays import whole
from napari_interp._core.threads import Progress
from napari_interp._core.values import glimpse
from napari_interp._gui.layers.caches import LayerCache, cache_of
from napari_interp._gui.layers.origins import checksum_of, was_moved
from napari_interp._gui.layers.placement import own_metadata
from napari_interp._gui.layers.thinning import MOST_READ_VOXELS, thinned, thinned_to_full
from napari_interp._gui.layers.volumes import is_scalar_volume, is_transient
from napari_interp._gui.planes.layers import SceneReader, subject_layer, visible_volumes
from napari_interp._gui.planes.pair import PairView
from napari_interp._gui.preview.slices import SliceArray
from napari_interp._measure.rows import title_of
from napari_interp._render.planes.scene import Shown
from napari_interp._render.surfaces.assembly import ShownMesh
from napari_interp._render.surfaces.following import MaskSurfaces
from napari_interp._render.surfaces.meshes import SHOWN_TRIANGLES, Mesh, shrunk
from napari_interp._render.surfaces.tissues import tissue_meshes
from napari_interp._spatial.description import Label
from napari_interp._spatial.volume import Volume

_PREVIEW_TRIANGLES, _RENDERED_VOXELS = 120_000, 2**22
"""The budgets of a preview and of a rendering, which keep the pane usable without a graphics card."""


@dataclass(frozen=True, eq=False)
class InSight:
    """One volume of a visible layer, with all that a worker needs of that layer."""

    shown: Shown
    data: Any
    cache: LayerCache
    is_preview: bool = False
    is_warp: bool = False
    see_through: float = 0
    """The opacity of a mask that explains a scan, such as its folds. That of a mask of organs is 0."""

    @property
    def is_mask(self) -> bool:
        return self.shown.source.volume.kind == "labels"

    @property
    def is_ct(self) -> bool:
        return self.shown.source.unit == "HU"

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """Return `make()`, which is called again only when the layer has changed."""
        made = self.cache.in_3d.setdefault(self.shown.source, {})
        if name not in made:
            made[name] = make()
        return made[name]

    def organs(self, progress: Progress) -> list[ShownMesh]:
        """Return the surfaces of the labels that are not hidden."""
        surfaces = self.cache.surfaces.setdefault(self._place, MaskSurfaces())
        meshes = self.once("organs", lambda: surfaces.of(self._read(progress), self._triangles, progress))
        return [ShownMesh(name, meshes[value], rgba) for value, name, rgba in self._not_hidden(list(meshes))]

    def legend(self, progress: Progress) -> list[tuple[str, tuple[float, ...]]]:
        values = np.unique(self._read(progress).data)
        return [(name, rgba) for _, name, rgba in self._not_hidden(values[values != 0].tolist())]

    @property
    def _place(self) -> int:
        """Which of a mask's volumes this is, if its labels overlap. Time points take each other's place."""
        source = self.shown.source
        has_overlaps = source.at and any(label.layer for label in source.volume.description.labels)
        return source.at[-1] if has_overlaps else 0

    def _not_hidden(self, values: list[int]) -> Iterator[tuple[int, str, tuple[float, ...]]]:
        """Yield the value, the name and the colour of each label that is shown."""
        source = self.shown.source
        named = {
            one.value: one for one in source.volume.description.labels if (one.layer or 0) == self._place
        }
        colours = self.shown.look.colours(np.array([0, *values], source.volume.data.dtype))[1:].tolist()
        for value, (*rgb, is_shown) in zip(values, colours):
            name = source.name if self.see_through else title_of(named.get(value, Label(value)))
            if is_shown:
                yield value, name, (*rgb, self.see_through or 1.0)

    def tissues(self, progress: Progress) -> dict[str, Mesh]:
        make = partial(tissue_meshes, is_ct=self.is_ct, most_triangles=self._triangles, progress=progress)
        return self._of_scan("tissues", make, progress)

    def for_rendering(self, progress: Progress) -> Volume:
        return self._of_scan("rendering", partial(shrunk, most_voxels=_RENDERED_VOXELS), progress)

    def _of_scan(self, name: str, make: Callable[[Volume], Any], progress: Progress) -> Any:
        """Return `make(scan)`. napari reports many changes that leave the voxels as they were."""

        def unless_known() -> Any:
            scan = self._read(progress)
            checksum = checksum_of(scan.data), checksum_of(scan.affine)
            if self.cache.of_scan.get(name, (None,))[0] != checksum:
                self.cache.of_scan[name] = checksum, make(scan)
            return self.cache.of_scan[name][1]

        return self.once(name, unless_known)

    @property
    def _triangles(self) -> int:
        return _PREVIEW_TRIANGLES if self.is_preview else SHOWN_TRIANGLES

    def _read(self, progress: Progress) -> Volume:
        """Return the volume in memory. A preview is thinned, and a pyramid gives a level that fits."""
        source = self.shown.source
        volume, item = source.volume, tuple(slice(at, at + 1) for at in source.at)
        meaning = replace(volume.description, axes=())
        if not isinstance(self.data, SliceArray):
            for level in (volume, *source.coarser):
                if math.prod(level.shape[-3:]) <= MOST_READ_VOXELS or glimpse(level.data)[1]:
                    return replace(level, data=np.asarray(level.data[source.at]), description=meaning)
        elif self.data.in_3d:
            values = thinned(self.data.read, (*item, *whole(volume.shape[-3:])), progress)[(0,) * len(item)]
            affine = volume.affine @ thinned_to_full(volume.shape)
            return replace(volume, data=values, affine=affine, description=meaning)
        raise MemoryError(f"'{source.name}' is read on demand, and is too large to show in 3-D")


def pair_in_sight(pair: PairView, reader: SceneReader, moved: LayerCache) -> list[InSight]:
    """Return Align's fixed scan, and its moving scan as that now lies. `moved` is the cache of the second."""
    scene, _ = reader.read_pair(replace(pair, style="blend"), smooth=True)
    return [InSight(shown, None, cache) for shown, cache in zip(scene.layers, (cache_of(pair.fixed), moved))]


def in_sight(viewer: Any, reader: SceneReader) -> list[InSight]:
    """Return the volumes of the visible masks, and that of the one image in sight."""
    subject, found = subject_layer(viewer), []
    for layer in filter(is_scalar_volume, visible_volumes(viewer)):
        if layer is subject or not isinstance(layer, Image):
            cache, see_through = cache_of(layer), own_metadata(layer).get("see_through", 0)
            about = layer.data, cache, is_transient(layer), was_moved(layer), see_through
            found += [InSight(shown, *about) for shown in reader.shown_of(layer, smooth=True)]
    return found
