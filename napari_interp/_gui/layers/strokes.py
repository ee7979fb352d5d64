"""Paint into a layer through napari's own history, so that its brush and ours share one undo."""

import mmap
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, native
from napari_interp._core.values import glimpse
from napari_interp._gui.layers import labels
from napari_interp._gui.layers.volumes import check_volume_layer, data_of, is_transient, is_voxels
from napari_interp._gui.session import session_of


def check_paintable(layer: Any) -> None:
    if layer is None:
        raise ValueError("there is no mask to paint; open one, or press New in Measure")
    check_volume_layer(layer)
    if is_transient(layer):
        raise ValueError(f"'{layer.name}' is a preview; press Apply, and paint the result")
    data = data_of(layer)
    if layer.multiscale or not isinstance(data, np.ndarray) or not glimpse(data)[1]:
        raise ValueError(
            f"'{layer.name}' is read on demand, so it cannot be painted; save it as .nii.gz, and open that"
        )
    if not layer.editable:
        raise ValueError(f"'{layer.name}' is locked against editing; duplicate the layer, and paint that")


def _owners(data: Any) -> Iterator[Any]:
    """Yield an array, the one that it is a view of, and so on."""
    while data is not None:
        yield data
        data = getattr(data, "base", None)


def _is_borrowed(viewer: Any, layer: Any) -> bool:
    """Whether paint would reach a file or another layer, or a boolean array that napari views as bytes."""
    data = layer.data
    if not (isinstance(data, np.ndarray) and data.flags.writeable and data.dtype.isnative):
        return True
    if any(isinstance(one, mmap.mmap) or getattr(one, "dtype", None) == np.bool_ for one in _owners(data)):
        return True
    others = (data_of(other) for other in viewer.layers if other is not layer and is_voxels(other))
    return any(isinstance(other, np.ndarray) and np.may_share_memory(data, other) for other in others)


class Stroke:
    """One drag of the brush or the eraser, which is one step of the layer's history once it has ended."""

    def __init__(self, viewer: Any, layer: Any, *, erases: bool) -> None:
        check_paintable(layer)
        if _is_borrowed(viewer, layer):
            layer.data = np.array(data_of(layer), native(data_of(layer).dtype), order="C")
        key, hidden = labels.chosen_key(viewer, layer), labels.hidden_labels(layer)
        if key in hidden and not erases:
            hidden.remove(key)
            labels.hide_labels(viewer, layer, hidden, ())
        self.layer, self._chosen, self._value = layer, key[0], 0 if erases else key[0]
        self._item = labels.item_holding(viewer, layer, key)
        self._hidden = [value for value, volume in hidden if volume == key[1]]
        self.has_changed = self.was_held_back = False
        self._history = ExitStack()
        self._history.enter_context(layer.block_history())

    def cover(self, voxels: Array) -> bool:
        """Paint those of the (n, 3) voxels whose labels are in sight, and return whether any changed."""
        indices = (*(np.full(len(voxels), at) for at in self._item), *voxels.T)
        before = self.layer.data[indices]
        differs = before != self._value
        changes = differs & ~np.isin(before, self._hidden)
        if self.layer.preserve_labels or self.layer.show_selected_label:
            changes &= (before == 0) | (before == self._chosen)
        self.was_held_back |= bool((differs != changes).any())
        if changes.any():
            self.has_changed = True
            # The canvas takes longer to draw than the three panes, so it waits for the end of the stroke.
            self.layer.data_setitem(tuple(axis[changes] for axis in indices), self._value, refresh=False)
        return bool(changes.any())

    def end(self) -> None:
        self._history.close()
        self.layer.refresh(extent=False)


def step_history(viewer: Any, layer: Any, *, forwards: bool) -> None:
    """Undo or redo a stroke. napari sends no event for that, and for a hidden layer no sign at all."""
    check_paintable(layer)
    layer.visible = True
    if forwards:
        layer.redo()
    else:
        layer.undo()
    record = session_of(viewer).record(layer)
    record.has_unsaved_paint = record.has_unsaved_paint or record.was_painted
