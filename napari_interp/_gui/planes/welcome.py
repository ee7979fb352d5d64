"""What the window offers while nothing is open."""

import html
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import npe2
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QFileDialog, QMessageBox

from napari_interp._gui.docks import PLUGIN, show_widget
from napari_interp._gui.qt.layout import Column, heading, row, text_label
from napari_interp._gui.scenes import commands
from napari_interp._gui.scenes.abandoned import Abandoned, all_abandoned
from napari_interp._gui.scenes.recent import recent_scenes

_PIXELS = 460
_MOST_RECOVERIES = 2

Action = Callable[[str, str, Callable[[], Any]], Any]
"""A function that makes a button whose errors are shown."""


def start_tour(viewer: Any) -> None:
    """Show Compare modes on the scan that is open, or else on the phantom."""
    if not len(viewer.layers):
        viewer.open_sample(PLUGIN, "phantom")
    compare = show_widget(viewer, "Compare modes")
    compare.attempt(compare.apply)


def _open(viewer: Any, ask: Callable[[], str]) -> None:
    if path := ask():
        widget = show_widget(viewer, "Open")
        widget.path.value = path
        widget.attempt(widget.open)


class _EarlierWork(Column):
    """The work that a crash left, and the recent scenes. They are listed each time that the page appears."""

    def __init__(self, viewer: Any, action: Action) -> None:
        super().__init__()
        self._viewer, self._action = viewer, action

    def fill(self) -> None:
        self.clear()
        if abandoned := all_abandoned()[:_MOST_RECOVERIES]:
            self.extend([heading("Work that was not saved"), *map(self._recovery, abandoned)])
        if scenes := recent_scenes():
            self.append(heading("Recent scenes"))
        self.extend(map(self._recent, scenes))

    def _recent(self, path: Path) -> Any:
        opening = partial(commands.open_soon, self._viewer, path)
        button = self._action("", f"<nobr>{html.escape(str(path))}</nobr>", opening)
        # magicgui would turn underscores into spaces, and Qt takes a single & for the mark of a key.
        button.native.setText(f"{path.name[:40]}, in {path.parent.name[:25]}".replace("&", "&&"))
        return button

    def _recovery(self, work: Abandoned) -> Any:
        label = text_label()
        label.value = str(work)
        recover = self._action(
            "Recover", "Open it as it was.", partial(commands.recover_soon, self._viewer, work)
        )
        return Column(
            label, row(recover, self._action("Discard", "Delete it.", partial(self._discard, work)))
        )

    def _discard(self, work: Abandoned) -> None:
        yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
        if QMessageBox.warning(self.native, "Discard?", f"Delete this work?\n{work}", yes | no, no) == yes:
            work.discard()
            QTimer.singleShot(0, self.fill)


class _Refiller(QObject):
    """Fills the list of earlier work when its page is shown."""

    def __init__(self, page: Any, earlier: _EarlierWork) -> None:
        super().__init__(page)
        self._fill = weakref.WeakMethod(earlier.fill)
        page.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ShowToParent and (fill := self._fill()):
            fill()
        return False


def welcome_page(viewer: Any, action: Action) -> Any:
    """Return the page of things to open and try."""

    def choose_file() -> str:
        return QFileDialog.getOpenFileName(page.native, "Open a scan or a mask")[0]

    def choose_folder() -> str:
        return QFileDialog.getExistingDirectory(page.native, "Open a DICOM folder")

    samples = [
        action(one.display_name, "Open this sample.", partial(viewer.open_sample, PLUGIN, one.key))
        for one in npe2.PluginManager.instance().get_manifest(PLUGIN).contributions.sample_data or ()
    ]
    offers = Column(
        heading("Open a scan, or drop one here"),
        row(
            action("Open a file…", "NIfTI, NRRD, DICOM and more.", partial(_open, viewer, choose_file)),
            action("Open a DICOM folder…", "A series, or several.", partial(_open, viewer, choose_folder)),
            action("Open a scene…", "Carry on with saved work.", partial(commands.ask_to_open, viewer)),
        ),
        earlier := _EarlierWork(viewer, action),
        heading("Try a sample"),
        *(row(*samples[first : first + 2]) for first in range(0, len(samples), 2)),
        heading("See what padding and align_corners do"),
        action(
            "Take the Compare modes tour", "One warp of the phantom, six ways.", partial(start_tour, viewer)
        ),
    )
    offers.min_width = offers.max_width = _PIXELS
    page = Column(offers)
    page.native.layout().setAlignment(Qt.AlignmentFlag.AlignCenter)
    _Refiller(page.native, earlier)
    return page
