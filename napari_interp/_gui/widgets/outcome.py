"""What a widget says once it has made layers: the library's notes, and what became of the labels."""

from functools import partial
from typing import Any

from napari_interp._core.errors import error_text
from napari_interp._gui.docks import show_widget
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.volumes import is_image, is_mask, volume_of
from napari_interp._gui.preview.results import Result, notes_of
from napari_interp._measure.change import ChangeTable, change_of
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.volume import is_lazy

_MOST_PERCENT = 50
"""How much of a label's volume a warp may take before that is a problem."""


def _is_harmful(change: ChangeTable, mask: Any) -> bool:
    """Whether a step did more to the labels than it was asked to."""
    operation = OPERATIONS.get(origins.command_of(mask) or "") if mask is not None else None
    if operation and operation.cuts:
        return False
    if "dice" not in change.frame:
        # Any warp changes volumes, and trims the labels that reach the edge of the scan.
        return bool((change.frame["volume_percent"] < -_MOST_PERCENT).any())
    # Any interpolation softens thin structures, so a change of their mean alone is to be expected.
    is_reshaped = any(column != "mean_change" for columns in change.tripped for column in columns)
    return is_reshaped or "lost" in change.marks or "cut" in change.marks


class Outcome:
    """Writes the message of `dock`, and offers a button under it that leads to Measure."""

    def __init__(self, dock: Any) -> None:
        self._dock = dock
        self._mask: Any = None
        self.measurer = dock.add_worker(self._measuring_failed)
        tooltip = "Open Measure, with the change in each label's volume, overlap and mean."
        self._button = dock.action("What did it change?", tooltip, self._show_change)

    def tell(self, results: list[Result], layers: list[Any], ending: str = "") -> None:
        """Say what was made. `layers` are those of the results: a scan's, and then its mask's."""
        notes = notes_of([result.notes for result in results])
        self._dock.say_with_notes(f"Made '{layers[0].name}'{ending}.", notes, lasts=True)
        # Labels that come from scores have no earlier self.
        for layer in layers:
            if is_mask(origins.source_of(layer)) and (plan := origins.plan_of(layer)):
                self._offer_table(layer)
                self._measure(layer, plan, layers[0])

    def _offer_table(self, mask: Any) -> None:
        """Offer the button under the message, unless the widget has another use for that place."""
        follow_up = self._dock.follow_up
        if not len(follow_up):
            follow_up.append(self._button)
        self._mask, follow_up.visible = mask, self._button in follow_up

    def _measure(self, mask: Any, plan: Plan, scan: Any) -> None:
        """Start measuring the change to a mask. A lazy one is left to the button, being slow."""
        # This loads much of SciPy, which the window's start should not wait for.
        from napari_interp._gui.measuring.sheets import with_unit_of

        before, scan_before = (volume_of(origins.source_of(layer)) for layer in (mask, scan))
        if not (is_lazy(before.data) or is_lazy(scan_before.data)):
            images = (with_unit_of(scan, scan_before), volume_of(scan)) if is_image(scan) else None
            self.measurer.start(
                partial(change_of, plan, volume_of(mask), images, before=before), self._tell_change
            )

    def _tell_change(self, change: ChangeTable) -> None:
        self._dock.add_to_message(change.summary, WARNING if _is_harmful(change, self._mask) else "")

    def _measuring_failed(self, error: Exception) -> None:
        """Add the error to the message, which stays since the layers were made all the same."""
        self._dock.add_to_message(
            f"The change to the labels could not be measured: {error_text(error)}", WARNING
        )

    def _show_change(self) -> None:
        show_widget(self._dock.viewer, "Measure").show_change(self._mask)

    def layer_removed(self, layer: Any) -> None:
        if layer is self._mask:
            self._mask, self._dock.follow_up.visible = None, False
