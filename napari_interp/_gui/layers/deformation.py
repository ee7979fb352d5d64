"""The layers that show what a warp does to space."""

from typing import Any

import numpy as np

from napari_interp._gui.layers.colours import colormap
from napari_interp._gui.layers.placement import KEY, Placement
from napari_interp._gui.layers.view import Screen, go_to
from napari_interp._gui.layers.volumes import add_layer
from napari_interp._inspection.compare.panels import typical_reach
from napari_interp._inspection.deformation import Deformation, slice_lines


class DeformationLayers:
    """Adds those layers, and redraws their lines whenever the slice on screen changes."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._layers: list[Any] = []
        self._shown: tuple[Deformation, Placement] | None = None
        self._slice: tuple[int, int] | None = None

    def show(self, deformation: Deformation, placement: Placement) -> None:
        def add(data: Any, kind: str, name: str, **look: Any) -> Any:
            keywords: dict[str, Any] = placement.keywords(deformation.geometry, 3) | look | {"name": name}
            keywords["metadata"][KEY]["transient"] = True
            self._layers.append(layer := add_layer(self._viewer, data, keywords, kind))
            return layer

        reach = typical_reach(deformation.magnitude_mm, 100) or 1.0
        moved = {"colormap": colormap("distance"), "contrast_limits": (0, reach), "visible": False}
        stretched = {"colormap": colormap("overlay"), "contrast_limits": (0, 2)}
        for values, name, colours in (
            (deformation.magnitude_mm, "displacement, mm", moved),
            (deformation.jacobian, "Jacobian determinant", stretched),
        ):
            image = add(values, "image", name, rgb=False, opacity=0.6, **colours)
            image.colorbar.visible = True
        if count := int(deformation.folded.sum()):
            magenta = {None: "transparent", 1: "magenta"}
            add(deformation.folded, "labels", f"folded ({count} voxels)", colormap=magenta, opacity=1)
        empty = np.zeros((0, 2, 3))
        thin = {"ndim": 3, "edge_width": max(deformation.geometry.shape) / 500, "opacity": 0.9}
        add(empty, "vectors", "deformed grid", edge_color="#ffd23f", vector_style="line", **thin)
        add(empty, "vectors", "displacement arrows", edge_color="#00e676", vector_style="arrow", **thin)
        self._shown, self._slice = (deformation, placement), None
        self.follow_slice()

    def go_to_folds(self) -> None:
        """Move to the slice with the most folded voxels."""
        assert self._shown is not None
        folded, axis = self._shown[0].folded, Screen.of(self._viewer).sliced_axis
        index = np.array(folded.shape) // 2
        index[axis] = folded.sum(axis=tuple({0, 1, 2} - {axis})).argmax()
        go_to(self._viewer, self._layers[0], index)

    def follow_slice(self, event: Any = None) -> None:
        """Lines are drawn for the slice on screen alone: a whole lattice would take seconds to paint."""
        if self._shown is None or self._viewer.dims.ndim < 3:
            return
        deformation, placement = self._shown
        screen = Screen.of(self._viewer, placement.units)
        axis, geometry = screen.sliced_axis, deformation.geometry
        index = screen.box(placement.index_to_world(geometry), geometry.shape)[axis].start
        if self._slice != (axis, index):
            self._slice = axis, index
            lines, arrows = slice_lines(deformation, axis, index)
            # An arrow at every crossing would hide the grid.
            self._layers[-2].data, self._layers[-1].data = lines, arrows[::2]

    def release(self) -> list[Any]:
        layers, self._layers, self._shown = self._layers, [], None
        return layers
