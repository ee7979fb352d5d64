"""What the window offers while nothing is open."""

from collections.abc import Callable
from functools import partial
from typing import Any

import npe2
from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog

from napari_interp._gui.docks import PLUGIN, show_widget
from napari_interp._gui.qt.layout import Column, heading, two_columns

_PIXELS = 440
_JOBS = {
    "Look and measure": "Planes, Measure",
    "Lay one scan on another": "Align",
    "Change a scan": "Warp, Resize, Filter, Crop",
    "Repeat that on many": "Recipe",
    "Explain a sampler": "Compare modes, Probe, Diagnose",
}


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


def welcome_page(viewer: Any, action: Callable[[str, str, Callable[[], Any]], Any]) -> Any:
    """Return the page of things to open and try. `action` makes a button whose errors are shown."""

    def choose_file() -> str:
        return QFileDialog.getOpenFileName(page.native, "Open a scan or a mask")[0]

    def choose_folder() -> str:
        return QFileDialog.getExistingDirectory(page.native, "Open a DICOM folder")

    samples = npe2.PluginManifest.from_distribution(PLUGIN).contributions.sample_data or ()
    offers = Column(
        heading("Open a scan, or drop one here"),
        action("Open a file…", "NIfTI, NRRD, DICOM and more.", partial(_open, viewer, choose_file)),
        action("Open a DICOM folder…", "A series, or several.", partial(_open, viewer, choose_folder)),
        heading("Try a sample"),
        *(
            action(one.display_name, "Open this sample.", partial(viewer.open_sample, PLUGIN, one.key))
            for one in samples
        ),
        heading("See what padding and align_corners do"),
        action(
            "Take the Compare modes tour", "One warp of the phantom, six ways.", partial(start_tour, viewer)
        ),
        heading("Then choose a job from the tabs"),
        widgets.Label(value=two_columns({job: f"<b>{tabs}</b>" for job, tabs in _JOBS.items()})),
    )
    offers.min_width = offers.max_width = _PIXELS
    page = Column(offers)
    page.native.layout().setAlignment(Qt.AlignmentFlag.AlignCenter)
    return page
