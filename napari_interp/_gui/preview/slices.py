"""An array that computes only the slice that napari asks for, and does so off the GUI thread.

Indexing it always gives its voxels. napari draws from a stand-in, which is blank until a slice is ready.
"""

import copy
import math
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from napari.utils.notifications import show_error
from qtpy.QtCore import QTimer

from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape
from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.compat import stretch_in_3d, substitute_when_slicing
from napari_interp._gui.layers.boxes import BoxArray
from napari_interp._gui.layers.thinning import thinned, thinned_to_full
from napari_interp._gui.qt.worker import POLL_MS, Task, on_gui_thread

MAX_SLICE_VOXELS = 2**25
"""The largest slice that is previewed, since napari prepares each for drawing on the GUI thread."""
PATIENCE_SECONDS = 0.1
"""How long the window waits for a slice, so that a quick one never flickers."""


def check_slices(shape: Shape) -> None:
    _, *longest = sorted(shape[-3:])
    if math.prod(longest) > MAX_SLICE_VOXELS:
        raise MemoryError(
            f"a result of shape {shape} has slices too large to show live; choose a smaller size"
        )


def _is_slice(box: Box) -> bool:
    return 1 in box_shape(box[-3:])


def _for_drawing(read: Callable[[Box], Any], box: Box, progress: Progress = lambda share: None) -> Any:
    return read(box) if _is_slice(box) else thinned(read, box, progress)


class SliceComputer:
    """Computes boxes for one array or several, and keeps the last that was shown.

    napari asks for the same slice again at every change of a layer.
    """

    def __init__(self, compute: Callable[[Box], Any], box: Box) -> None:
        """Compute the first box at once, which only a worker should do."""
        self._compute = compute
        self.shown: tuple[Box, Any] = box, compute(box)
        self._running: tuple[Box, Task, threading.Thread] | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None and self._running[2].is_alive()

    def now(self, box: Box) -> Any:
        """Return the values of a box, and wait for them if need be."""
        known, values = self.shown
        return values if known == box and values is not None and _is_slice(box) else self._compute(box)

    def soon(self, box: Box) -> Any:
        """Return the values of a box to the GUI thread, or None if they are not ready or have failed.

        A box that is more than a slice is thinned.
        """
        self._collect()
        if self.shown[0] != box and self._running is None:
            task = Task(partial(_for_drawing, self._compute, box))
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
            show_error(f"A slice could not be computed, and is left blank: {error_text(error)}")


class SliceArray(BoxArray):
    """The data of a preview or a lazy result."""

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        slices: SliceComputer,
        name: str | None = None,
        *,
        in_3d: bool = False,
    ) -> None:
        """`name` picks this array's part of what `slices` gives. `in_3d` lets it be read for 3-D."""
        super().__init__(shape, dtype, lambda box: slices.now(box) if name is None else slices.now(box)[name])
        draw_from_stand_ins()
        self._slices, self._name, self.in_3d = slices, name, in_3d
        self.shown_in: Any = None
        """The viewer's layers, while this array is among them. Until then nothing is computed for napari."""
        self.waiting = False
        """Whether napari is still to be told of a slice."""

    def __deepcopy__(self, memo: Any) -> "SliceArray":
        """Share the computation with a duplicate of the layer, for which napari copies the data."""
        duplicate = copy.copy(self)
        duplicate.waiting = False
        return duplicate

    def pick_for_screen(self, key: Any) -> Array:
        """Return a slice if it is ready. Otherwise return a blank, and draw the layer again later."""
        return self._pick(key, self._for_screen)

    def _for_screen(self, box: Box) -> Array:
        is_volume = not _is_slice(box)
        if self.shown_in is not None and (self.in_3d or not is_volume):
            if not on_gui_thread():  # The user has turned on napari's own asynchronous slicing.
                return _for_drawing(self.read, box)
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


class _ScreenArray(BoxArray):
    """The stand-in that napari slices for drawing. Nobody else is ever given one."""

    def __init__(self, array: SliceArray) -> None:
        super().__init__(array.shape, array.dtype, array.read)
        self._array = array

    def __getitem__(self, key: Any) -> Array:
        return self._array.pick_for_screen(key)


@cache
def draw_from_stand_ins() -> None:
    """Have napari slice the stand-ins. That affects the whole process, so it waits for the first preview."""
    substitute_when_slicing(lambda data: _ScreenArray(data) if isinstance(data, SliceArray) else data)
    stretch_in_3d(lambda data: thinned_to_full(data.shape) if isinstance(data, SliceArray) else None)
