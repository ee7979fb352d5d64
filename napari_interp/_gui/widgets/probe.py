"""The Probe widget."""

from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._explain.probe.text import position_text, sum_text, tap_rows
from napari_interp._gui.docks import find_widget
from napari_interp._gui.forms.axes import AxisChoice, axis_names
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.forms.numbers import Triple
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.view import Screen, go_to, index_at
from napari_interp._gui.layers.volumes import is_transient, layer_geometry
from napari_interp._gui.probing.marks import draw_marks, sample_index, taps_in_patient
from napari_interp._gui.probing.plots import Inset, ProfilePlot
from napari_interp._gui.probing.probed import Probed, prober, shape_of, source_of
from napari_interp._gui.qt.events import is_covered, when_sight_changes
from napari_interp._gui.qt.layout import labelled, set_text, text_label
from napari_interp._gui.qt.readouts import Table
from napari_interp._gui.session import id_of, layer_with
from napari_interp._gui.widgets.dock import Dock
from napari_interp._recipes.options import triple

_LISTED_TAPS = 64
_REST_MS = 100
_VOXEL = triple("The voxel's index along the three spatial axes of the result.", "", (0, 2**24, 1), default=0)


class Probe(Dock):
    """Lists the taps behind the voxel under the cursor, and draws them on the source."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.result = LayerChoice(
            self.viewer,
            lambda layer: shape_of(layer) is not None,
            label="result",
            tooltip="A result or preview to explain, or an output that Diagnose held against a call.",
        )
        self.voxel = Triple(_VOXEL, label="voxel", tooltip=_VOXEL.help)
        self.follow = widgets.CheckBox(
            text="follow the cursor (click to hold)",
            value=True,
            tooltip="A click on the canvas holds a voxel, or lets go.",
        )
        self.axis = AxisChoice(label="plot along", value=2, tooltip="The source axis of the plot.")
        self.text, self.sum = text_label(), text_label()
        self.table = Table(
            ("tap", "value", "weight"),
            "The source voxels that were summed. Amber ones are padding.",
            most_rows=8,
        )
        self.inset, self.plot = Inset(), ProfilePlot()
        show = self.action(
            "Show on the source",
            "Hide the result, and go to the source's slice of this sample.",
            self.show_source,
        )
        self.body.extend([labelled(self.result), labelled(self.voxel), self.follow])
        self.body.extend([self.text, self.table.widget, self.sum, labelled(self.axis)])
        layout = self.body.native.layout()
        layout.addWidget(self.plot)
        layout.addWidget(self.inset)
        self.layer_choices.append(self.result)
        self._prober = self.add_worker()
        self.probed: Probed | None = None
        self._marks = ""
        """The id of the layer of points that shows the taps."""
        # Moving the marks repaints the canvas, which is slower than all the rest, so they wait for a pause.
        self._rest = self.add_timer(self._mark)
        self.finish(show)
        self._restore()
        self.result.changed.connect(lambda: self.attempt(self._result_changed))
        for control in (self.voxel, self.axis):
            control.changed.connect(lambda: self.attempt(self._probe))
        self.listen(self.viewer.cursor.events.position, self._cursor_moved)
        self.listen(self.viewer.dims.events.ndisplay, lambda event: self._rest.start(_REST_MS))
        self.listen_for_clicks(self._clicked)
        when_sight_changes(self.native, self._sight_changed)

    def _restore(self) -> None:
        """Start on the newest result, or on the voxel that was held when the widget was closed."""
        if self.result.choices:
            self._choose(self.result.choices[-1])
        self.kept.add_source("result", self.result, fitted=("voxel", "follow"))
        self.kept.add({"voxel": self.voxel, "follow": self.follow, "axis": self.axis})
        self.catch_up()
        previews = [layer for layer in self.result.choices if layer.visible and is_transient(layer)]
        if previews and self.follow.value and self.result.value not in previews:
            self._choose(previews[0])
        self._show_nothing()
        if not self.follow.value:
            self.later(self._probe)

    def layer_selected(self, layer: Any) -> None:
        if layer in self.result.choices:
            self._choose(layer)

    def layer_added(self, layer: Any) -> None:
        if not self._is_carried(layer):
            self.layer_selected(layer)

    def _is_carried(self, layer: Any) -> bool:
        """Whether a layer is a mask that went along with the chosen result."""
        plan, chosen = origins.plan_of(layer), origins.plan_of(self.result.value)
        if plan is None or chosen is None:
            return False
        is_mask_of_image = (plan.source.kind, chosen.source.kind) == ("labels", "image")
        return is_mask_of_image and plan.geometry.same_as(chosen.geometry)

    def _choose(self, layer: Any) -> None:
        if layer is not self.result.value:
            with self.result.changed.blocked():
                self.result.value = layer
            self._show_nothing()

    def _result_changed(self) -> None:
        shape = shape_of(self.result.value) or ()
        if self.probed and len(shape) == len(self.probed.index) and np.less(self.probed.index, shape).all():
            self._probe()
        else:
            self._show_nothing()

    def layer_edited(self, layer: Any) -> None:
        if self.probed and layer is self.result.value:
            # The layer's new plan is recorded just after its data.
            self.later(self._result_changed)

    def _clicked(self, event: Any) -> None:
        if not is_covered(self.native) and self.viewer.dims.ndisplay == 2:
            self.follow.value = not self.follow.value
            self._cursor_moved()

    def _cursor_moved(self, event: Any = None) -> None:
        # In 3-D the cursor is a line through the volume, and points at no one voxel.
        if self.viewer.dims.ndisplay == 2 and not is_covered(self.native):
            self.point_at(self.viewer.cursor.position)

    def _sight_changed(self, is_in_sight: bool) -> None:
        """Draw on the canvas only while the widget is in front."""
        if is_in_sight:
            self._rest.start(_REST_MS)
        else:
            self._unmark_soon()

    def point_at(self, position: Any) -> None:
        """Explain the voxel at a position on the canvas, unless one is held."""
        if not self.follow.value:
            return
        # The cursor also changes while napari removes a layer, before the list of results knows of that.
        layer = self._under_cursor()
        if (shape := shape_of(layer)) is None or layer not in self.viewer.layers:
            return
        index = index_at(self.viewer, layer, position)
        is_new = layer is not self.result.value or not self.probed or index != self.probed.index
        if is_new and all(0 <= at < n for at, n in zip(index, shape)):
            with self.voxel.changed.blocked(), self.result.changed.blocked():
                self.voxel.value, self.result.value = index[-3:], layer
            self._probe()

    def _under_cursor(self) -> Any:
        """In a grid, the result in the cell that is pointed at."""
        grid, layers, cell = self.viewer.canvas.grid, self.viewer.layers, self.viewer.cursor.viewbox
        inside = [list(layers)[at] for at in grid.contents_at(cell, layers)] if grid.enabled and cell else []
        return next((layer for layer in inside if layer in self.result.choices), self.result.value)

    def _probe(self) -> None:
        if (shape := shape_of(layer := self.result.value)) is None:
            self._show_nothing()
            return
        # Time and channels are those on screen, whether the voxel was pointed at or typed.
        on_screen = index_at(self.viewer, layer, self.viewer.dims.point)
        leading = [min(max(at, 0), n - 1) for at, n in zip(on_screen, shape[:-3])]
        index = (*leading, *map(int, self.voxel.value))
        probe, asked = prober(layer), (index, self.axis.value, Screen.of(self.viewer).sliced_axis)
        self._prober.start(lambda progress: probe(*asked), self._show)

    def _show_nothing(self) -> None:
        self._prober.cancel()
        self.probed = None
        self._name_axes()
        nothing_yet = "Make a result or a preview with another widget, such as Warp or Compare modes."
        set_text(self.text, nothing_yet if self.result.value is None else "Point at a voxel of it.")
        set_text(self.sum, "")
        self.table.set_rows([])
        self.plot.show_value(None)
        self.inset.show_patch(None, (0, 1))
        self._unmark_soon()

    def _show(self, probed: Probed) -> None:
        self.probed, explained = probed, probed.explained
        taps = explained.heaviest(_LISTED_TAPS)
        self.say("")
        self._name_axes()
        set_text(self.text, probed.heading + position_text(explained, probed.in_grid))
        self.table.set_heading(1, f"value, {probed.source_unit}" if probed.source_unit else "value")
        self.table.set_rows(*tap_rows(explained, taps))
        set_text(self.sum, sum_text(explained, probed.value, len(taps), probed.unit))
        self.plot.show_value(probed.line)
        self.inset.show_patch(probed.around, getattr(self._source(), "contrast_limits", None))
        self._rest.start(_REST_MS)

    def _name_axes(self) -> None:
        if self.result.value is not None:
            for control in (self.voxel, self.axis):
                control.name_axes(axis_names(self.result.value))

    def _source(self) -> Any:
        layer = source_of(self.result.value)
        return layer if layer is not None and layer in self.viewer.layers else None

    def _mark(self) -> None:
        """Draw the taps on the source. In a grid they would take a cell, so only the inset shows them."""
        source, pane = self._source(), self._pane_in_3d()
        if not self.probed or source is None or self.viewer.canvas.grid.enabled or is_covered(self.native):
            return
        taps = self.probed.explained.heaviest(_LISTED_TAPS)
        if pane and pane.is_on:
            self._unmark()
            pane.show_taps(taps_in_patient(source, self.probed, taps))
            return
        with self.keeping_selection():
            self._marks = id_of(draw_marks(self.viewer, layer_with(self._marks), source, self.probed, taps))

    def _pane_in_3d(self) -> Any:
        return getattr(find_widget(self.viewer, "Planes"), "in_3d", None)

    def _unmark_soon(self) -> None:
        self.later(self._unmark)

    def _unmark(self) -> None:
        if pane := self._pane_in_3d():
            pane.show_taps(None)
        if self._marks:
            self.remove_layers([layer_with(self._marks)])
        self._marks = ""

    def show_source(self) -> None:
        if self.probed is None or (source := self._source()) is None:
            raise ValueError(
                "there is no sample to show; point at a voxel of a result whose source is still open"
            )
        self.follow.value, self.result.value.visible, source.visible = False, False, True
        nearest = np.rint(sample_index(self.probed, layer_geometry(source).shape))
        leading = (*self.probed.index[:-3], self.probed.winner or 0)
        go_to(self.viewer, source, [*leading[: source.ndim - 3], *nearest])
        self._mark()

    def undocked(self) -> None:
        super().undocked()
        self.probed = None
        self._unmark()
