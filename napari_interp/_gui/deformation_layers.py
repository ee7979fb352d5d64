"""The layers that show what a warp does to space."""

from typing import Any

import numpy as np

from napari_interp._gui.layers import add_layer
from napari_interp._gui.looks import colormap
from napari_interp._gui.placement import KEY, Placement
from napari_interp._gui.view import Screen, go_to
from napari_interp._inspection.compare.panels import typical_reach
from napari_interp._inspection.deformation import Deformation, slice_lines


class DeformationLayers:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._layers: list[Any] = []
        self._shown: tuple[Deformation, Placement] | None = None
        self._slice: tuple[int, int] | None = None

    def show(self, found: Deformation, placement: Placement) -> None:
        def add(data: Any, kind: str, name: str, **look: Any) -> Any:
            keywords: dict[str, Any] = placement.keywords(found.geometry, 3) | look | {"name": name}
            keywords["metadata"][KEY]["transient"] = True
            self._layers.append(layer := add_layer(self._viewer, data, keywords, kind))
            return layer

        reach = typical_reach(found.magnitude_mm, 100) or 1.0
        look = {"rgb": False, "opacity": 0.6}
        images = (
            add(
                found.magnitude_mm,
                "image",
                "displacement, mm",
                colormap=colormap("distance"),
                contrast_limits=(0, reach),
                visible=False,
                **look,
            ),
            add(
                found.jacobian,
                "image",
                "Jacobian determinant",
                colormap=colormap("overlay"),
                contrast_limits=(0, 2),
                **look,
            ),
        )
        for layer in images:
            layer.colorbar.visible = True
        if count := int(found.folded.sum()):
            add(
                found.folded,
                "labels",
                f"folded ({count} voxels)",
                colormap={None: "transparent", 1: "magenta"},
                opacity=1,
            )
        width = max(found.geometry.shape) / 500
        for name, colour, style in (
            ("deformed grid", "#ffd23f", "line"),
            ("displacement arrows", "#00e676", "arrow"),
        ):
            add(
                np.zeros((0, 2, 3)),
                "vectors",
                name,
                ndim=3,
                edge_color=colour,
                edge_width=width,
                vector_style=style,
                opacity=0.9,
            )
        self._shown, self._slice = (found, placement), None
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
        (found, placement), screen = self._shown, Screen.of(self._viewer, self._shown[1].units)
        axis = screen.sliced_axis
        index = screen.box(placement.index_to_world(found.geometry), found.geometry.shape)[axis].start
        if self._slice != (axis, index):
            self._slice = axis, index
            lines, arrows = slice_lines(found, axis, index)
            # An arrow at every crossing would hide the grid.
            self._layers[-2].data, self._layers[-1].data = lines, arrows[::2]

    def release(self) -> list[Any]:
        layers, self._layers, self._shown = self._layers, [], None
        return layers
