"""From the viewer's layers to the scene that the panes draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.errors import error_text
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.boxes import readable
from napari_interp._gui.layers.labels import has_overlaps, hidden_labels
from napari_interp._gui.layers.meaning import unit_of
from napari_interp._gui.layers.pairing import scan_first
from napari_interp._gui.layers.placement import index_to_patient, stored_orientation
from napari_interp._gui.layers.view import active_layer, item_on_screen
from napari_interp._gui.layers.volumes import is_drawn_in_3d, is_volume, unwrapped, volume_of
from napari_interp._gui.planes.pair import PairScene, PairView
from napari_interp._render.planes.painting import Colours, ImageLook, MaskLook
from napari_interp._render.planes.scene import Mistakes, Scene, Shown, Source
from napari_interp._spatial.geometry import per_axis
from napari_interp._spatial.volume import Volume


@dataclass(frozen=True, eq=False)
class MistakesView:
    """What Measure asks the panes to show of its scores. Each pair holds the truth, then the prediction."""

    layers: tuple[Any, Any]
    rows: Sequence[Mapping[Shape, Mapping[int, int]]]
    """For the volume at each leading index, the row of the scores that each value counts in."""
    chosen: int | None
    title: str


def visible_volumes(viewer: Any) -> list[Any]:
    return [layer for layer in viewer.layers if layer.visible and is_volume(layer)]


def subject_layer(viewer: Any) -> Any:
    """The image in sight, or the selected one if several show through each other. Else the top mask."""
    visible = visible_volumes(viewer)
    images = [layer for layer in visible if isinstance(layer, Image)]
    covering = [place for place, layer in enumerate(images) if _covers(layer)]
    if covering and not viewer.canvas.grid.enabled:
        images = images[covering[-1] :]
    if (selected := active_layer(viewer)) in images:
        return selected
    if images:
        return images[0]
    return visible[-1] if visible else None


def _covers(image: Any) -> bool:
    is_solid = image.opacity == 1 and image.colormap.colors[:, 3].min() == 1
    return image.blending == "opaque" or (is_solid and image.blending.startswith("translucent"))


class SceneReader:
    """Reads the layers into a scene, and reuses each one's sources and samples until it changes."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._sources: dict[Any, list[Source]] = {}
        self._pair_scene = PairScene()

    def forget(self, layer: Any) -> None:
        self._sources.pop(layer, None)
        self._pair_scene = PairScene()

    def read(self, smooth: bool) -> tuple[Scene, list[str]]:
        """The scene, and a sentence for each visible layer that is left out of it."""
        shown: list[Shown] = []
        subject, notes, chosen = None, [], subject_layer(self._viewer)
        for layer in scan_first(self._viewer):
            if not (layer.visible and isinstance(layer, Image | Labels)) or is_drawn_in_3d(layer):
                continue
            try:
                own = self.shown_of(layer, smooth)
            except (ValueError, TypeError) as error:
                notes.append(f"'{layer.name}' is not in the panes: {error_text(error)}.")
                continue
            shown += own
            subject = own[0].source if layer is chosen else subject
        return Scene(tuple(shown), subject=subject or (shown[-1].source if shown else None)), notes

    def shown_of(self, layer: Any, smooth: bool) -> list[Shown]:
        """Return those volumes of a layer that are on screen, with their colours."""
        return [_shown(layer, source, smooth) for source in self._sources_of(layer)]

    def read_pair(self, pair: PairView, smooth: bool) -> tuple[Scene, str]:
        """The scene of two scans, whether or not their layers are visible, and its legend."""
        fixed, moving = (self.shown_of(layer, smooth)[0] for layer in (pair.fixed, pair.moving))
        scene, legend = self._pair_scene.of(pair, fixed, moving)
        over = [layer for layer in self._viewer.layers if layer in pair.overlays and layer.visible]
        shown = [self.shown_of(layer, smooth)[0] for layer in over]
        legends = pair.stage, *(pair.overlays[layer] for layer in over), legend
        return replace(scene, layers=(*scene.layers, *shown)), "\n".join(filter(None, legends))

    def read_mistakes(self, view: MistakesView) -> Mistakes:
        """The two masks that are scored, whether or not their layers are visible."""
        truth, prediction = (
            {source: rows.get(source.at, {}) for source in self._sources_of(layer)}
            for layer, rows in zip(view.layers, view.rows)
        )
        return Mistakes(truth, prediction, view.chosen, view.title)

    def _sources_of(self, layer: Any) -> list[Source]:
        if layer.ndim < 3:
            raise ValueError("it is 2-D, so it has no place in the patient")
        known = self._sources.get(layer) or [_source(layer)]
        places = self._places(layer, known[0].volume)
        if places != [source.at for source in known]:
            known = [replace(known[0], at=at) for at in places]
        self._sources[layer] = known
        return known

    def _places(self, layer: Any, volume: Volume) -> list[Shape]:
        """Return a layer's leading indices on screen. Labels that overlap are all shown at once."""
        at = item_on_screen(self._viewer, layer)
        if has_overlaps(layer):
            return [(*at[:-1], place) for place in range(volume.shape[-4])]
        return [at]


def _source(layer: Any) -> Source:
    levels = [unwrapped(level) for level in (layer.data if layer.multiscale else [layer.data])]
    if is_rgb := getattr(layer, "rgb", False):
        levels = [np.moveaxis(level, -1, -4) for level in levels]
        volume = Volume(readable(levels[0]), index_to_patient(layer))
    else:
        volume = volume_of(layer)
    return Source(
        layer.name,
        volume,
        (0,) * (layer.ndim - 3),
        tuple(_level(volume, level) for level in levels[1:] if level.shape[:-3] == volume.shape[:-3]),
        volume.shape[-4] if is_rgb else 0,
        stored_orientation(layer),
        *unit_of(layer),
        is_file=origins.is_from_file(layer),
    )


def _level(finest: Volume, data: Any) -> Volume:
    """Return a level of a pyramid as a volume, with the outer faces of the finest one."""
    factors = np.array(finest.shape[-3:]) / data.shape[-3:]
    return replace(finest, data=readable(data), affine=finest.affine @ per_axis(factors, (factors - 1) / 2))


def _shown(layer: Any, source: Source, smooth: bool) -> Shown:
    blends = isinstance(layer, Image) and (smooth or layer.interpolation2d != "nearest")
    return Shown(source, _look(layer, source), blends)


def _look(layer: Any, source: Source) -> ImageLook | MaskLook:
    if isinstance(layer, Image):
        low, high = map(float, layer.contrast_limits)
        return ImageLook((low, high), layer.colormap.map, layer.gamma, layer.opacity, layer.blending)
    own = _overlapping_colours(layer, source) if has_overlaps(layer) else {}
    return MaskLook(partial(_label_colours, layer.colormap.map, own), layer.opacity)


def _overlapping_colours(layer: Any, source: Source) -> dict[int, tuple[float, ...]]:
    """Return the RGBA of one volume's labels. napari has one for a value, which other volumes may use too."""
    hidden, colours = hidden_labels(layer), {}
    for label in source.volume.description.labels:
        is_left_out = layer.show_selected_label and label.value != layer.selected_label
        if label.layer == source.at[-1] and label.value and not is_left_out:
            rgb = label.rgb or layer.colormap.map(label.value)[:3]
            colours[label.value] = (*rgb, float((label.value, label.layer) not in hidden))
    return colours


def _label_colours(usual: Colours, own: dict[int, tuple[float, ...]], values: Array) -> Array:
    colours = np.array(usual(values.astype(np.uint8) if values.dtype == bool else values))
    for place, value in enumerate(values.tolist()):
        colours[place] = own.get(value, colours[place])
    return colours
