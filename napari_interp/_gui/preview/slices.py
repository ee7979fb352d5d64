"""An array that computes only the slice that napari asks for, and does so off the GUI thread."""

import copy
import math
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from napari.utils.notifications import show_error
from qtpy.QtCore import QTimer

from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape
from napari_interp._gui.layers.boxes import BoxArray
from napari_interp._gui.qt.worker import POLL_MS, Task, on_gui_thread

MAX_SLICE_VOXELS = 2**25
"""napari prepares each slice for drawing on the GUI thread, so larger ones are not previewed."""
PATIENCE_SECONDS = 0.1
"""How long the window waits for a slice, so that a quick one never flickers."""
_SLICING_MODULE = "napari.layers._scalar_field._slice"


def check_slices(shape: Shape) -> None:
    _, *longest = sorted(shape[-3:])
    if math.prod(longest) > MAX_SLICE_VOXELS:
        raise MemoryError(
            f"a result of shape {shape} has slices too large to show live; choose a smaller size"
        )


class Slices:
    """Computes boxes for one array or several, and keeps the last that was shown.

    napari asks for the same slice again at every change of a layer.
    """

    def __init__(self, compute: Callable[[Box], Any], box: Box) -> None:
        """The first box is computed at once, so this is for a worker."""
        self._compute = compute
        self.shown: tuple[Box, Any] = box, compute(box)
        self._running: tuple[Box, Task, threading.Thread] | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None and self._running[2].is_alive()

    def now(self, box: Box) -> Any:
        """For any thread that can wait."""
        known, values = self.shown
        return values if known == box and values is not None else self._compute(box)

    def soon(self, box: Box) -> Any:
        """For the GUI thread. It gets None if the box is not ready yet, or could not be computed."""
        self._collect()
        if self.shown[0] != box and self._running is None:
            compute = self._compute
            task = Task(lambda progress: compute(box))
            self._running = box, task, task.start()
            self._running[2].join(PATIENCE_SECONDS)
            self._collect()
        return self.shown[1] if self.shown[0] == box else None

    def _collect(self) -> None:
        if self._running is None or self.busy:
            return
        (box, task, _), self._running = self._running, None
        self.shown = box, task.result
        try:
            task.raise_error()
        except Exception as error:
            show_error(f"A slice could not be computed, and is left blank: {error}")


class SliceArray(BoxArray):
    """The data of a preview or a lazy result.

    Whoever indexes it gets its voxels. Only napari, when it slices the layer for drawing, may get a blank,
    and the layer is drawn again once the slice is ready.
    """

    def __init__(
        self, shape: Shape, dtype: DType, slices: Slices, name: str | None = None, *, in_3d: bool = False
    ) -> None:
        """`name` picks this array's part of what `slices` gives. `in_3d` lets napari have all of it."""
        super().__init__(shape, dtype, lambda box: slices.now(box) if name is None else slices.now(box)[name])
        self._slices, self._name, self.in_3d = slices, name, in_3d
        self.shown_in: Any = None
        """The viewer's layers, while this array is among them. Until then nothing is computed for napari."""
        self.waiting = False
        """Whether napari is still to be told of a slice."""

    def __deepcopy__(self, memo: Any) -> "SliceArray":
        """napari copies the data of a layer that is duplicated."""
        twin = copy.copy(self)
        twin.waiting = False
        return twin

    def __getitem__(self, key: Any) -> Array:
        # Only the caller tells napari's slicing from a user's indexing: their keys are the same.
        for_screen = sys._getframe(1).f_globals.get("__name__") == _SLICING_MODULE
        if not for_screen:
            return self._pick(key, self.read)
        is_volume = sum(part == slice(None) and n > 1 for part, n in zip(key, self.shape)) >= 3
        return self._pick(key, lambda box: self._for_screen(box, is_volume))

    def _for_screen(self, box: Box, is_volume: bool) -> Array:
        if self.shown_in is not None and (self.in_3d or not is_volume):
            if not on_gui_thread():  # The user has turned on napari's own asynchronous slicing.
                return self.read(box)
            if (values := self._slices.soon(box)) is not None:
                return values if self._name is None else values[self._name]
            if self._slices.shown[0] != box and not self.waiting:
                self.waiting = True
                self._redraw_when_ready()
        # In 3-D napari asks for everything before any callback can hide the layer, but accepts one voxel.
        return np.zeros((1,) * self.ndim if is_volume else box_shape(box), self.dtype)

    def _redraw_when_ready(self) -> None:
        def poll() -> None:
            if self._slices.busy:
                self._redraw_when_ready()
                return
            self.waiting = False
            # napari then asks for what is on screen by now, so slices that the slider has passed are skipped.
            for layer in list(self.shown_in or ()):
                if layer.data is self:
                    layer.refresh(extent=False)

        QTimer.singleShot(POLL_MS, poll)
