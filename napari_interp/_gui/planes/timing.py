"""Time the start of a real window, and moves of the crosshair in one, for the benchmark."""

import time
from collections.abc import Iterator
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QObject
from qtpy.QtWidgets import QApplication

from napari_interp._gui.docks import open_widgets
from napari_interp._gui.launch import prepare
from napari_interp._gui.layers.volumes import add_layer, layer_data
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.volume import Volume


def _run_while_busy(*workers: Any) -> None:
    while any(worker.busy for worker in workers):
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    # Qt paints the pictures that have just arrived.
    QApplication.processEvents()


def finish_demo() -> None:
    """Stand in for napari's event loop until the demo's tour is on screen."""
    viewer = napari.current_viewer()
    while any(widget.busy for widget in open_widgets(viewer).values()):
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()


class _PaintClock(QObject):
    """Paints the widgets that it watches, so as to know when the last of them was finished."""

    painted = 0.0

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() != QEvent.Type.Paint:
            return False
        watched.paintEvent(event)
        self.painted = time.perf_counter()
        return True


class TimedWindow:
    """The viewer as `napari-interp` opens it, with a scan and its mask."""

    def __init__(self, scan: Volume, mask: Volume) -> None:
        self._viewer = napari.Viewer()
        self._widgets = prepare(self._viewer, [], demo=False)
        self._planes, self._scan = self._widgets["Planes"], scan
        self._clock = _PaintClock()
        for pane in self._planes.panes.values():
            pane.installEventFilter(self._clock)
        for name, volume in (("scan", scan), ("mask", mask)):
            add_layer(self._viewer, *layer_data(volume, name))

    def arrange(self, size: tuple[int, int], degrees: float) -> tuple[int, int]:
        """Size the window, and turn the planes about two axes. Returns the size of a pane."""
        self._viewer.window.resize(*size)
        QApplication.processEvents()
        _run_while_busy(*self._widgets.values())
        crosshair = self._planes.state.crosshair
        crosshair.straighten()
        for name in ("axial", "coronal"):
            crosshair.turn(name, np.radians(degrees))
        self._planes.go_to(crosshair.position)
        _run_while_busy(*self._widgets.values())
        return self._planes.panes["axial"].plane.size

    def moves(self, count: int) -> Iterator[tuple[float, float]]:
        """For jumps to new voxels, the seconds until all three panes are drawn, and until they are shown."""
        for share in np.random.default_rng(0).uniform(0.25, 0.75, (count, 3)):
            start = time.perf_counter()
            self._planes.go_to(map_points(self._scan.affine, share * self._scan.shape))
            _run_while_busy(self._planes.drawing.worker)
            yield self._clock.painted - start, time.perf_counter() - start

    def empty_repaints(self, count: int) -> Iterator[float]:
        """The seconds that the window takes to put a line of text on screen."""
        for _ in range(count):
            start = time.perf_counter()
            self._planes.stage.readout.repaint()
            QApplication.processEvents()
            yield time.perf_counter() - start

    def close(self) -> None:
        _run_while_busy(*self._widgets.values())
        self._viewer.close()
