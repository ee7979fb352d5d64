"""The layers that lie over the two scans: what a deformation left unmatched, and its Jacobian."""

from dataclasses import replace
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._align.alignment import Searched, coarsened
from napari_interp._core.threads import Progress
from napari_interp._explain.deformation import deformation_of
from napari_interp._gui.layers.colours import WARNING, colormap
from napari_interp._gui.layers.deformation import DeformationLayers, ShownDeformation, shown_deformation
from napari_interp._gui.layers.placement import Placement, with_own
from napari_interp._gui.layers.volumes import LayerData, add_layer, is_volume, layer_geometry, volume_of
from napari_interp._gui.qt.layout import Column
from napari_interp._gui.session import LayerId, id_of
from napari_interp._spatial.transforms import Affine, Transform
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import plan_warp

_MISMATCH_TIP = "Colour the places where the scans still differ, from orange to yellow."
_JACOBIAN_TIP = "Colour what is larger in the moving scan red, what is smaller blue, and folds magenta."
_MISMATCH_LEGEND = "orange: still differs"
_JACOBIAN_LEGEND = "red: larger in moving\nblue: smaller"


def _mismatch_layer(mismatch: Volume, fixed: Any) -> LayerData:
    """Put the mismatch on a grid with the fixed layer's axes, so that napari's canvas can show it too."""
    grid = coarsened(layer_geometry(fixed), mismatch.data.size)
    like = Volume(np.broadcast_to(np.uint8(0), grid.shape), grid.affine)
    values = plan_warp(mismatch, Affine(np.eye(4)), like=like, fill=0).run().data
    placed = replace(Placement.beside(fixed), sliders=()).keywords(grid)
    look = {"colormap": colormap("mismatch"), "contrast_limits": (0, 1), "interpolation2d": "linear"}
    return values, with_own(placed, transient=True) | look | {"name": "mismatch", "rgb": False}, "image"


class Overlays(Column):
    """Two boxes, and the layers that they stand for. Those always belong to the alignment in hand."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self.mismatch = widgets.CheckBox(text="show mismatch", tooltip=_MISMATCH_TIP)
        self.jacobian = widgets.CheckBox(text="show Jacobian", tooltip=_JACOBIAN_TIP)
        super().__init__(self.mismatch, self.jacobian, layout="horizontal", visible=False)
        self._mismatch_layers: list[Any] = []
        self._deformation = DeformationLayers(align.viewer)
        self._transform: tuple[Transform | None, ...] = ()
        """The two parts of the transform that the layers belong to."""
        self._remaining: Volume | None = None
        self._stale: list[Any] = []
        self._hidden_meanwhile: set[LayerId] = set()
        self.mismatch.changed.connect(self._mismatch_toggled)
        self.jacobian.changed.connect(lambda: align.attempt(self._jacobian_toggled))
        dims = align.viewer.dims.events
        for emitter in (dims.point, dims.order, dims.ndisplay):
            align.listen(emitter, self._deformation.follow_slice)

    @property
    def legends(self) -> dict[Any, str]:
        """Each layer that the panes draw over the scans, with what they say of it."""
        stretch = {
            layer: _JACOBIAN_LEGEND if "Jacobian" in layer.name else ""
            for layer in self._deformation.layers
            if is_volume(layer)
        }
        return dict.fromkeys(self._mismatch_layers, _MISMATCH_LEGEND) | stretch

    def follow(self) -> None:
        """Drop the layers of an earlier transform, and show the mismatch of a new registration."""
        alignment = self._align.alignment
        # A new landmark makes a new alignment, but leaves these two as they are.
        if (alignment.by_hand, alignment.base) != self._transform:
            self._transform = alignment.by_hand, alignment.base
            is_as_found = isinstance(alignment.origin, Searched) and not alignment.is_dragged
            self._remaining = alignment.report.mismatch if is_as_found else None
            self.mismatch.value = self.jacobian.value = False
            self.mismatch.value = self._remaining is not None
        self.mismatch.visible = self._remaining is not None
        self.visible = not (isinstance(alignment.transform, Affine) or self._align.registration.is_searching)

    @property
    def _layers(self) -> list[Any]:
        return [*self._mismatch_layers, *self._deformation.layers]

    def follow_sight(self) -> None:
        """Hide the layers while Align is behind another widget, when they would lie on an unmoved scan."""
        for layer in self._layers:
            if self._align.is_in_sight and id_of(layer) in self._hidden_meanwhile:
                layer.visible = True
            elif not self._align.is_in_sight and layer.visible:
                layer.visible = False
                self._hidden_meanwhile.add(id_of(layer))
        if self._align.is_in_sight:
            self._hidden_meanwhile.clear()
        self._align.tell_planes()

    def work_ended(self) -> None:
        """Clear the box of a Jacobian that was cancelled, or could not be made."""
        if not (self._deformation.layers or self._align.worker.will_deliver):
            self.jacobian.value = False

    def _drop(self, layers: list[Any]) -> None:
        """Hide layers at once, and remove them later, since napari may be removing a scan just now."""
        for layer in layers:
            layer.visible = False
        self._stale += layers
        if layers:
            self._align.later(self._remove_stale)

    def _remove_stale(self) -> None:
        stale, self._stale = self._stale, []
        self._align.remove_layers(stale)
        self._align.tell_planes()

    def _mismatch_toggled(self) -> None:
        shown, self._mismatch_layers = self._mismatch_layers, []
        self._drop(shown)
        if self.mismatch.value:
            self.jacobian.value = False
            self._align.later(self._add_mismatch)

    def _add_mismatch(self) -> None:
        if self.mismatch.value and self._remaining is not None and not self._mismatch_layers:
            self._remove_stale()
            layer = _mismatch_layer(self._remaining, self._align.scans.fixed.value)
            with self._align.keeping_selection():
                self._mismatch_layers = [add_layer(self._align.viewer, *layer)]
            self.follow_sight()

    def _jacobian_toggled(self) -> None:
        align = self._align
        self._drop(self._deformation.release())
        if not self.jacobian.value:
            return
        self.mismatch.value = False
        layers, transform, belongs_to = align.scans.layers, align.alignment.transform, self._transform
        (fixed, moving), placement = map(volume_of, layers), Placement.beside(layers[0])

        def work(progress: Progress) -> ShownDeformation:
            plan = plan_warp(moving, transform, like=fixed, fill=0)
            return shown_deformation(deformation_of(plan, progress), placement)

        def done(shown: ShownDeformation) -> None:
            if self.jacobian.value and self._transform is belongs_to:
                with align.keeping_selection():
                    self._deformation.show(shown)
                self.follow_sight()
                align.say(shown.summary, WARNING if shown.most_folded else "", lasts=True)

        align.run(work, done, layers)

    def layer_removed(self, layer: Any) -> None:
        if layer in self._mismatch_layers:
            self.mismatch.value = False
        if self._deformation.deleted:
            self.jacobian.value = False

    def close(self) -> None:
        layers = [*self._stale, *self._mismatch_layers, *self._deformation.release()]
        self._stale, self._mismatch_layers = [], []
        self._align.remove_layers(layers)
