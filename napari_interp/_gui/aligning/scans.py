"""The choice of the fixed and the moving scan, and the alignment that each such pair was left with."""

from functools import partial
from typing import Any

from napari_interp._align.alignment import SIDES, Alignment
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.layers.volumes import is_image, is_scalar_volume, layer_geometry
from napari_interp._gui.session import AlignRecord, id_of, layer_with
from napari_interp._spatial.geometry import Geometry


def _is_scan(layer: Any) -> bool:
    return is_image(layer) and is_scalar_volume(layer)


def swap_values(first: Any, second: Any) -> None:
    """Exchange the values of two lists. Neither signals until both have theirs."""
    with first.changed.blocked(), second.changed.blocked():
        first.value, second.value = second.value, first.value
    for choice in (first, second):
        choice.changed.emit(choice.value)


class Scans:
    """The lists of the two scans. They start on those that the session's alignment belongs to."""

    def __init__(self, viewer: Any, record: AlignRecord) -> None:
        choice = partial(LayerChoice, viewer, _is_scan, "choose a scan")
        self.fixed = choice(label="fixed", tooltip="The scan that stays. The result gets its grid.")
        self.moving = choice(label="moving", tooltip="The scan that is laid on it.")
        self._record = record
        for one, layer in zip((self.fixed, self.moving), map(layer_with, record.scans)):
            if layer in one.choices:
                one.value = layer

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
    def have_changed(self) -> bool:
        """Whether other scans are chosen. A list also signals when its layer is merely renamed."""
        return self._record.scans != tuple(map(id_of, self.layers))

    def offer(self) -> None:
        """Fill each empty list with a scan that the other does not have."""
        for choice, other in ((self.fixed, self.moving), (self.moving, self.fixed)):
            if choice.value is None:
                choice.value = next((one for one in choice.choices if one not in (None, other.value)), None)

    def swap(self) -> None:
        """Exchange the two scans, without taking them for a new pair."""
        self._record.scans = self._record.scans[::-1]
        swap_values(self.fixed, self.moving)

    def exchanged(self, alignment: Alignment) -> tuple[Alignment, bool]:
        """Put an alignment away with the old scans. Return one for the new, and whether they had it before.

        The points of a scan that stays are kept, as are those that were read before a scan was chosen.
        """
        record = self._record
        before, now = record.scans, tuple(map(id_of, self.layers))
        record.scans = now
        if None not in map(layer_with, before):
            record.put_away[before] = alignment
        if self.are_chosen and now in record.put_away:
            return record.put_away.pop(now), True
        fresh = Alignment(alignment.pairs)
        for side, old, new in zip(SIDES, before, now):
            if old not in ("", new):
                fresh = fresh.without_side(side)
        return fresh, False
