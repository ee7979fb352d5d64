"""The controls of the mask that goes along with a scan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.layers.pairing import lineage, mask_for
from napari_interp._gui.layers.volumes import data_of, is_mask
from napari_interp._gui.qt.layout import Column, labelled
from napari_interp._gui.session import LayerId, id_of, layer_with
from napari_interp._spatial.interpolations import DEFAULT_INTERPOLATION, INTERPOLATIONS, interpolations_for


class CarriedMask(Column):
    """Offers the source's own mask, until the user makes another choice for that source."""

    def __init__(self, dock: Any, shaping: Sequence[Any], is_sampled: bool, label: str = "its mask") -> None:
        """`shaping` are the form's own lists of masks, such as the one to crop around."""
        self.choice = LayerChoice(
            dock.viewer,
            is_mask,
            "none",
            label=label,
            tooltip="A mask that goes through the same step, so that it still fits the result.",
        )
        self.interpolation = widgets.ComboBox(
            label="mask edges",
            value=DEFAULT_INTERPOLATION["labels"],
            choices=[
                (f"{INTERPOLATIONS[name].on_labels} ({name})", name) for name in interpolations_for("labels")
            ],
            tooltip="shape is smooth, and keeps labels in place. nearest keeps the old voxels' steps, and "
            "vote wears thin labels down.",
        )
        self._edges_row = labelled(self.interpolation)
        super().__init__(labelled(self.choice), self._edges_row)
        self._viewer, self._shaping, self._is_sampled = dock.viewer, shaping, is_sampled
        self._chosen: dict[LayerId, LayerId] = dock.record.chosen_masks
        self._offered_to_shape: LayerId = ""
        self._show_edges()
        self.choice.changed.connect(self._show_edges)

    def _show_edges(self) -> None:
        self._edges_row.visible = self._is_sampled and self.choice.value is not None

    def remember(self, source: Any) -> None:
        """Record the user's choice for a source, and offer the same mask to shape the result."""
        mask = self.choice.value
        if source is not None:
            self._chosen[id_of(source)] = id_of(mask)
        for control in self._shaping:
            if control.value is None:
                control.value = mask

    def suggest(self, source: Any, mask: Any) -> None:
        """Offer to carry along the mask that the user has chosen to shape the result."""
        if self.choice.value is None and source is not None and id_of(source) not in self._chosen:
            self.choice.value = mask

    def follow(self, source: Any) -> None:
        self.choice.value = self._choice_for(source)
        self.offer_to_shape(source)

    def offer_to_shape(self, source: Any) -> None:
        mask = source if is_mask(source) else mask_for(self._viewer, source)
        # A mask that shapes the result is read whole. Unasked, that is done only to one in memory.
        in_memory = mask is not None and type(data_of(mask)) is np.ndarray
        for control in self._shaping:
            if control.value is None or id_of(control.value) == self._offered_to_shape:
                control.value = mask if in_memory else None
        self._offered_to_shape = id_of(mask) if in_memory else ""

    def _choice_for(self, source: Any) -> Any:
        """Return the user's mask for a source, or else its own. A choice of none holds for results too."""
        for layer in lineage(source):
            if id_of(layer) in self._chosen:
                chosen = self._chosen[id_of(layer)]
                if not chosen or (layer is source and layer_with(chosen) in list(self._viewer.layers)):
                    return layer_with(chosen)
                break
        return mask_for(self._viewer, source)

    def layer_added(self, source: Any, layer: Any) -> None:
        """Offer a new mask if it is the source's own. No other layer changes the offer."""
        if is_mask(layer) and mask_for(self._viewer, source) is layer:
            self.follow(source)
