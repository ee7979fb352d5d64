"""Which layers hold paint that no file has."""

import weakref
from typing import Any

_painted: "weakref.WeakSet[Any]" = weakref.WeakSet()


def note_painted(layer: Any) -> None:
    _painted.add(layer)


def note_saved(data: Any) -> None:
    """napari gives a writer the layer's data, and not the layer."""
    _painted.difference_update([layer for layer in _painted if layer.data is data])


def has_unsaved_paint(layer: Any) -> bool:
    return layer in _painted
