"""The napari layers in which the 3-D pane draws. They come and go, and nothing is built on them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Layer

from napari_interp._core.arrays import Array
from napari_interp._gui.compat import soften_light
from napari_interp._gui.layers.placement import KEY, mm_per_unit
from napari_interp._gui.pane3d.exhibit import Exhibit
from napari_interp._render.surfaces.assembly import assembled, tubes
from napari_interp._spatial.geometry import SLIGHT_DEGREES, map_points, per_axis
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.resizing import resample
from napari_interp._spatial.volume import Volume, geometry_of

_SOLID, _CLEAR, _LINES, _RENDERED = "3-D surfaces", "3-D see-through", "3-D boxes and grid", "3-D rendering"
_SLICES = "3-D slices"
_LINE_SHARE = 1 / 400
"""The radius of a line, as a share of the size of all the lines."""
_UPDATED = {"vertex_colors", "texture", "texcoords", "affine", "units"}


@dataclass(frozen=True, eq=False)
class Drawn:
    """One layer, ready to be shown."""

    shows: Any
    """What it was made from. While that stays equal, the layer is left alone."""
    kind: str
    data: Any
    keywords: dict[str, Any]


def drawn_from(exhibit: Exhibit, to_patient: Array, units: Any, before: dict[str, Drawn]) -> dict[str, Drawn]:
    """Return the layers by name, in the order in which they are to be drawn. A worker calls this."""
    to_world = np.linalg.inv(to_patient)
    wanted = {
        _RENDERED: (_rendering, exhibit.rendered),
        _SLICES: (_slices, exhibit.slices),
        _SOLID: (_surface, tuple(part for part in exhibit.parts if part.is_solid)),
        _LINES: (_wires, exhibit.lines),
        _CLEAR: (_surface, tuple(part for part in exhibit.parts if not part.is_solid)),
    }
    drawn = {}
    for name, (make, what) in wanted.items():
        shows = what, to_world.round(6).tolist(), units
        if name in before and before[name].shows == shows:
            drawn[name] = before[name]
        elif what:
            kind, data, keywords = make(what, to_world)
            place = per_axis(1 / mm_per_unit(units)) @ keywords.get("affine", np.eye(4))
            drawn[name] = Drawn(shows, kind, data, keywords | {"affine": place, "units": units})
    return drawn


def _surface(parts: Any, to_world: Array) -> tuple[str, Any, dict[str, Any]]:
    vertices, faces, colours = assembled(parts)
    data = map_points(to_world, vertices).astype(np.float32), faces
    # Without a depth, what is see-through shows even inside an organ.
    blending = "translucent" if parts[0].is_solid else "translucent_no_depth"
    return "surface", data, {"vertex_colors": colours, "shading": "smooth", "blending": blending}


def _slices(slices: Any, to_world: Array) -> tuple[str, Any, dict[str, Any]]:
    look = {
        "texture": slices.texture,
        "texcoords": slices.places,
        "shading": "none",
        "contrast_limits": (0, 1),
    }
    return "surface", (map_points(to_world, slices.vertices), slices.faces), look


def _wires(lines: Any, to_world: Array) -> tuple[str, Any, dict[str, Any]]:
    """Draw lines as tubes, since napari's vectors are ribbons, which vanish when seen from the side."""
    vectors = np.concatenate([one.vectors for one in lines])
    vertices, faces = tubes(vectors, _LINE_SHARE * float(np.ptp(lines[0].vectors[:, 0], axis=0).max()))
    counts = [len(one.vectors) * len(vertices) // len(vectors) for one in lines]
    colours = np.repeat([one.rgba for one in lines], counts, axis=0)
    return "surface", (map_points(to_world, vertices), faces), {"vertex_colors": colours, "shading": "none"}


def _rendering(rendered: Any, to_world: Array) -> tuple[str, Any, dict[str, Any]]:
    volume, preset, window = rendered
    volume = Volume(volume.data, to_world @ volume.affine)
    if geometry_of(volume).tilt_degrees > SLIGHT_DEGREES:
        # napari warns of a layer that is sheared against the world's axes.
        volume = resample(volume, spacing=math.cbrt(geometry_of(volume).voxel_mm3), straighten=True)
    volume = reorient(volume, "RAS")
    place = per_axis(volume.spacing, volume.affine[:3, 3])
    return "image", volume.data, preset.keywords(window) | {"affine": place}


class DrawnLayers:
    """Adds, updates and removes the layers. One that the user deletes stays away until it changes."""

    def __init__(self, dock: Any) -> None:
        self._dock, self._viewer = dock, dock.viewer
        self.drawn: dict[str, Drawn] = {}
        self._layers: dict[str, Any] = {}

    def show(self, drawn: dict[str, Drawn]) -> None:
        before, self.drawn = self.drawn, drawn
        changed = {name: one for name, one in drawn.items() if one is not before.get(name)}
        # A rendering has too many settings to update one by one.
        gone = [name for name in self._layers if name not in drawn or (name == _RENDERED and name in changed)]
        if gone:
            self._dock.remove_layers([self._layers.pop(name) for name in gone])
        if changed:
            with self._dock.keeping_selection():
                for name, one in changed.items():
                    self._put(name, one)
                self._keep_clear_on_top()

    def hide(self) -> None:
        """Hide the layers at once, where napari is too busy to remove them."""
        for layer in self._layers.values():
            layer.visible = False
        self.drawn = {}

    def _put(self, name: str, one: Drawn) -> None:
        layer = self._layers.get(name)
        if layer is None or layer not in self._viewer.layers:
            own = {KEY: {"transient": True, "drawn_in_3d": True}}
            layer = self._layers[name] = Layer.create(
                one.data, one.keywords | {"name": name, "metadata": own}, one.kind
            )
            self._viewer.layers.append(layer)
            if one.keywords.get("shading") == "smooth":
                soften_light(self._viewer, layer)
        else:
            # While the layer is hidden, napari does not draw the new vertices with the old colours.
            layer.visible = False
            layer.data = one.data
            for key in one.keywords.keys() & _UPDATED:
                setattr(layer, key, one.keywords[key])
            layer.visible = True

    def _keep_clear_on_top(self) -> None:
        """Have what is see-through drawn last, since it leaves no depth for the rest to lie behind."""
        layers = self._viewer.layers
        places = {name: layers.index(layer) for name, layer in self._layers.items() if layer in layers}
        if _CLEAR in places:
            layers.move(places[_CLEAR], max(places.values()) + 1)
