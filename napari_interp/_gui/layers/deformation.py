"""The layers that show what a warp does to space."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._core.values import value_range
from napari_interp._explain.compare.panels import typical_reach
from napari_interp._explain.deformation import Deformation, slice_lines
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.colours import colormap
from napari_interp._gui.layers.placement import Placement, with_own
from napari_interp._gui.layers.view import Screen, go_to
from napari_interp._gui.layers.volumes import LayerData, add_layer
from napari_interp._gui.pane3d.sampling import Wires, lattice_of


@dataclass(frozen=True, eq=False)
class ShownDeformation:
    """A deformation that is ready to be shown. A worker makes it, since that reads every voxel."""

    deformation: Deformation
    placement: Placement
    layers: list[LayerData]
    summary: str
    most_folded: Shape
    """Along each axis, the slice with the most folded voxels. It is empty if there are none."""
    lattice: Wires


def shown_deformation(deformation: Deformation, placement: Placement) -> ShownDeformation:
    placement, folded = replace(placement, sliders=()), deformation.folded
    placed = with_own(placement.keywords(deformation.geometry), transient=True)
    reach = typical_reach(deformation.magnitude_mm, 100) or 1.0
    moved = {"colormap": colormap("distance"), "contrast_limits": (0, reach), "visible": False}
    stretched = {"colormap": colormap("overlay"), "contrast_limits": (0, 2)}
    layers: list[LayerData] = []
    for values, name, colours in (
        (deformation.magnitude_mm, "displacement, mm", moved),
        (deformation.jacobian, "Jacobian determinant", stretched),
    ):
        look = {"name": name, "rgb": False, "opacity": 0.6, **colours}
        layers.append((values, with_own(placed, range=list(value_range(values))) | look, "image"))
    most_folded: Shape = ()
    if count := np.count_nonzero(folded):
        magenta = {"colormap": {None: "transparent", 1: "magenta"}, "opacity": 1}
        layers.append(
            (
                folded,
                with_own(placed, see_through=0.35) | magenta | {"name": f"folded ({count} voxels)"},
                "labels",
            )
        )
        most_folded = tuple(int(folded.sum(axis=others).argmax()) for others in ((1, 2), (0, 2), (0, 1)))
    thin = placed | {"ndim": 3, "edge_width": max(deformation.geometry.shape) / 500, "opacity": 0.9}
    for name, colour, style in (
        ("deformed grid", "#ffd23f", "line"),
        ("displacement arrows", "#00e676", "arrow"),
    ):
        look = {"name": name, "edge_color": colour, "vector_style": style}
        layers.append((np.zeros((0, 2, 3)), thin | look, "vectors"))
    lattice = lattice_of(deformation.transform, deformation.geometry)
    return ShownDeformation(deformation, placement, layers, deformation.summary, most_folded, lattice)


class DeformationLayers:
    """Adds a deformation's layers, and redraws their lines whenever the slice on screen changes."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._layers: list[Any] = []
        self._shown: ShownDeformation | None = None
        self._slice: tuple[int, ...] | None = None

    @property
    def deleted(self) -> bool:
        """Whether the user has deleted every one of the layers."""
        return bool(self._layers) and not any(layer in self._viewer.layers for layer in self._layers)

    @property
    def layers(self) -> list[Any]:
        return self._layers

    def show(self, shown: ShownDeformation) -> None:
        self._layers = [add_layer(self._viewer, *layer) for layer in shown.layers]
        for image in self._layers[:2]:
            image.colorbar.visible = True
        cache_of(self._layers[-2]).lattice = shown.lattice
        self._shown, self._slice = shown, None
        self.follow_slice()

    def go_to_folds(self) -> None:
        """Move to the slice with the most folded voxels, if there are any."""
        if self._shown and self._shown.most_folded:
            axis = Screen.of(self._viewer).sliced_axis
            index = np.array(self._shown.deformation.geometry.shape) // 2
            index[axis] = self._shown.most_folded[axis]
            go_to(self._viewer, self._layers[0], index)

    def follow_slice(self, event: Any = None) -> None:
        """Draw fine lines on the slice on screen. In 3-D there is none, and the pane draws a lattice."""
        if self._shown is None or self._viewer.dims.ndim < 3:
            return
        deformation, screen = self._shown.deformation, Screen.of(self._viewer)
        axis, is_flat = screen.sliced_axis, self._viewer.dims.ndisplay == 2
        drawn = (axis, screen.box(self._shown.placement, deformation.geometry)[axis].start) if is_flat else ()
        if self._slice != drawn:
            self._slice = drawn
            lines, arrows = slice_lines(deformation, *drawn) if drawn else np.zeros((2, 0, 2, 3))
            # An arrow at every crossing would hide the grid.
            self._layers[-2].data, self._layers[-1].data = lines, arrows[::2]

    def release(self) -> list[Any]:
        layers, self._layers, self._shown = self._layers, [], None
        return layers
