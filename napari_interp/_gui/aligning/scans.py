"""The choice of the fixed and the moving scan, and the alignment that each such pair was left with."""

import weakref
from functools import partial
from typing import Any

from napari_interp._align.alignment import SIDES, Alignment
from napari_interp._gui.forms.controls import layer_choice
from napari_interp._gui.layers.volumes import is_image, layer_geometry
from napari_interp._spatial.geometry import Geometry


def _is_scan(layer: Any) -> bool:
    return is_image(layer) and layer.ndim >= 3 and not layer.rgb


class Scans:
    """It keeps no layer alive."""

    def __init__(self, viewer: Any) -> None:
        choice = partial(layer_choice, viewer, _is_scan, "choose a scan")
        self.fixed = choice(label="fixed", tooltip="The scan that stays. The result gets its grid.")
        self.moving = choice(label="moving", tooltip="The scan that is laid on it.")
        self._before: list[weakref.ref[Any] | None] = [None, None]
        self._kept: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        """For each fixed scan, its last alignment with each moving one."""

    @property
    def layers(self) -> list[Any]:
        return [self.fixed.value, self.moving.value]

    @property
    def are_chosen(self) -> bool:
        return None not in self.layers and self.fixed.value is not self.moving.value

    @property
    def grids(self) -> list[Geometry]:
        return [layer_geometry(layer) for layer in self.layers]

    @property
    def _earlier_layers(self) -> list[Any]:
        return [layer() if layer else None for layer in self._before]

    @property
    def have_changed(self) -> bool:
        """A list also signals when its layer is merely renamed."""
        return self._earlier_layers != self.layers

    @property
    def put_away(self) -> list[Alignment]:
        """The alignments of the other pairs of scans."""
        pairs = (((fixed, moving), one) for fixed, kept in self._kept.items() for moving, one in kept.items())
        return [alignment for layers, alignment in pairs if list(layers) != self.layers]

    def offer(self) -> None:
        """Fill each empty list with a scan that the other does not have."""
        for choice, other in ((self.fixed, self.moving), (self.moving, self.fixed)):
            if choice.value is None:
                choice.value = next((one for one in choice.choices if one not in (None, other.value)), None)

    def exchanged(self, alignment: Alignment) -> tuple[Alignment, bool]:
        """Put an alignment away with the old scans. Return one for the new, and whether they had it before.

        The points of a scan that stays are kept, as are those that were read before a scan was chosen.
        """
        before, now = self._earlier_layers, self.layers
        self._before = [None if layer is None else weakref.ref(layer) for layer in now]
        if None not in before:
            self._kept.setdefault(before[0], weakref.WeakKeyDictionary())[before[1]] = alignment
        if self.are_chosen and (kept := self._kept.get(now[0], {}).get(now[1])):
            return kept, True
        fresh = Alignment(alignment.pairs)
        for side, old, new in zip(SIDES, before, now):
            if old not in (None, new):
                fresh = fresh.without_side(side)
        return fresh, False
