"""The layer that a step has made, and how it enters the viewer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from napari.layers import Labels

from napari_interp._gui.layers import origins
from napari_interp._gui.layers.labels import hidden_labels, hide_labels
from napari_interp._gui.layers.pairing import keep_under_masks
from napari_interp._gui.layers.placement import with_own
from napari_interp._gui.layers.volumes import can_update, make_layer, update_layer
from napari_interp._gui.preview.slices import SliceArray
from napari_interp._gui.session import id_of, session_of


@dataclass(frozen=True, eq=False)
class Result:
    """A layer that is ready to be shown."""

    data: Any
    keywords: dict[str, Any]
    kind: str
    origin: origins.Origin
    notes: tuple[str, ...] = ()
    """What the library said while the layer was planned and computed."""

    def add_to(self, viewer: Any, reuse: Any = None, carried_with: Any = None) -> Any:
        """Update the layer `reuse` where that can be done, or else put a new layer in its place."""
        present = reuse is not None and reuse in viewer.layers
        updated = present and can_update(reuse, self.keywords, self.kind)
        # On the way, napari asks for slices that nobody will see: the old data's, and a new layer's first.
        if present:
            _show_in(reuse.data, None)
        layer = reuse if updated else make_layer(self.data, self.keywords, self.kind)
        _show_in(self.data, viewer.layers)
        if updated:
            update_layer(layer, self.data, self.keywords)
        origins.remember(viewer, layer, self.origin)
        session_of(viewer).record(layer).carried_with = id_of(carried_with)
        if not updated:
            viewer.layers.insert(viewer.layers.index(reuse) if present else len(viewer.layers), layer)
            if present:
                viewer.layers.remove(reuse)
                layer.name = self.keywords["name"]
        source = origins.source_of(layer)
        if self.kind == "labels" and isinstance(source, Labels) and (hidden := hidden_labels(source)):
            # What the user has hidden to see past would otherwise come back in every preview.
            hide_labels(viewer, layer, hidden, hidden)
        return layer

    def transient(self, suffix: str = "") -> Self:
        """Return the same result, marked as a layer that comes and goes."""
        named = self.keywords | {"name": self.keywords["name"] + suffix}
        return replace(self, keywords=with_own(named, transient=True))


def add_with_masks(viewer: Any, results: list[Result]) -> list[Any]:
    """Add the layer of a scan's result, and then those of the masks that were carried with it."""
    scan = results[0].add_to(viewer)
    if len(results) == 1:
        keep_under_masks(viewer, scan)
    return [scan, *(mask.add_to(viewer, carried_with=scan) for mask in results[1:])]


def notes_of(each: Sequence[Sequence[str]]) -> list[str]:
    """The notes on a scan, and then those that are on its carried mask alone."""
    scans, *masks = each
    return [*scans, *(f"The mask: {note}" for notes in masks for note in notes if note not in scans)]


def _show_in(data: Any, layers: Any) -> None:
    if isinstance(data, SliceArray):
        data.shown_in = layers
