"""The Probe widget."""

from functools import partial
from typing import Any

import numpy as np
from magicgui import widgets

from napari_interp._core.arrays import Shape
from napari_interp._explain.probe.text import position_text, reach_rows, reach_text, sum_text, tap_rows
from napari_interp._gui.docks import find_widget
from napari_interp._gui.forms.axes import AxisChoice, axis_names
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.forms.numbers import Triple
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.view import Screen, go_to, index_at
from napari_interp._gui.layers.volumes import data_of, is_transient, layer_geometry
from napari_interp._gui.probing.marks import (
    mark_outputs,
    mark_taps,
    outputs_as_taps,
    outputs_in_patient,
    sample_index,
    taps_in_patient,
)
from napari_interp._gui.probing.plots import Inset, ProfilePlot
from napari_interp._gui.probing.probed import Probed, prober, shape_of, source_of
from napari_interp._gui.probing.reached import Reached, input_of, reacher
from napari_interp._gui.qt.events import is_covered, when_sight_changes
from napari_interp._gui.qt.layout import labelled, row, set_text, text_label
from napari_interp._gui.qt.readouts import Table
from napari_interp._gui.session import id_of, layer_with
from napari_interp._gui.widgets.dock import Dock
from napari_interp._recipes.options import triple

_LISTED_TAPS = 64
_REST_MS = 100
_VOXEL = triple("The voxel's index along the three spatial axes.", "", (0, 2**24, 1), default=0)


class Probe(Dock):
    """Lists and marks the taps behind an output voxel, or the outputs that an input voxel reaches."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.result = LayerChoice(
            self.viewer,
            lambda layer: shape_of(layer) is not None,
            label="result",
            tooltip="A result or preview to explain, or an output that Diagnose held against a call.",
        )
        self.start = widgets.ComboBox(
            choices=[("an output voxel", "output"), ("an input voxel", "input")],
            label="start from",
            tooltip="An output shows the voxels that made it. An input shows every output that it reaches.",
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
            "The source voxels that were summed, or the outputs that read a voxel. Amber is by padding.",
            most_rows=8,
        )
        self.inset, self.plot = Inset(), ProfilePlot()
        self._show_source = self.action(
            "Show on the source",
            "Hide the result, and go to the source's slice of this sample.",
            self.show_source,
        )
        self._show_result = self.action(
            "Show on the result", "Go to the result's slice of the heaviest output.", self.show_result
        )
        self._axis_row = labelled(self.axis)
        self.body.extend([labelled(self.result), labelled(self.start), labelled(self.voxel), self.follow])
        self.body.extend([self.text, self.table.widget, self.sum, self._axis_row])
        layout = self.body.native.layout()
        layout.addWidget(self.plot)
        layout.addWidget(self.inset)
        self.layer_choices.append(self.result)
        self._prober = self.add_worker()
        self.probed: Probed | Reached | None = None
        self._marks = ""
        """The id of the layer of points that shows the taps."""
        # Moving the marks repaints the canvas, which is slower than all the rest, so they wait for a pause.
        self._rest = self.add_timer(self._mark)
        self.finish(row(self._show_source, self._show_result))
        self._restore()
        self.result.changed.connect(lambda: self.attempt(self._result_changed))
        self.start.changed.connect(lambda: self.attempt(self._turn_round))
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
        self.kept.add({"start": self.start, "voxel": self.voxel, "follow": self.follow, "axis": self.axis})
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
            # A voxel that was held belonged to the other result.
            self.follow.value = True
            self._show_nothing()

    def _starts_from_input(self, layer: Any) -> bool:
        return self.start.value == "input" or cache_of(layer).counted is not None

    def _pointed_layer(self, result: Any) -> tuple[Any, Shape]:
        """The layer whose voxels are picked for a result, and its shape, which is empty if there is none."""
        if result is None or (shape := shape_of(result)) is None:
            return None, ()
        if not self._starts_from_input(result):
            return result, shape
        layer = input_of(result)
        return (layer, tuple(data_of(layer).shape)) if layer in list(self.viewer.layers) else (None, ())

    def _turn_round(self) -> None:
        """Go on from the other end of the heaviest weight."""
        probed, voxel = self.probed, None
        if isinstance(probed, Reached) and probed.reach.count:
            voxel = probed.outputs[0, -3:]
        elif isinstance(probed, Probed) and (source := self._source()) is not None:
            voxel = np.rint(sample_index(probed, layer_geometry(source).shape))
        self._show_nothing()
        if voxel is not None:
            with self.voxel.changed.blocked():
                self.voxel.value = tuple(voxel.astype(int).tolist())
            self._probe()

    def _result_changed(self) -> None:
        _, shape = self._pointed_layer(self.result.value)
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
            # With no voxel to hold, a click must not stop the Probe from following.
            self.follow.value = not (self.follow.value and self.probed)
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
        pointed, shape = self._pointed_layer(layer)
        if pointed is None or layer not in self.viewer.layers:
            return
        index = index_at(self.viewer, pointed, position)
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
        pointed, shape = self._pointed_layer(layer := self.result.value)
        if pointed is None:
            self._show_nothing()
            return
        # Time and channels are those on screen, whether the voxel was pointed at or typed.
        on_screen = index_at(self.viewer, pointed, self.viewer.dims.point)
        leading = [min(max(at, 0), n - 1) for at, n in zip(on_screen, shape[:-3])]
        index = (*leading, *map(int, self.voxel.value))
        sliced = Screen.of(self.viewer).sliced_axis
        if self._starts_from_input(layer):
            self._prober.start(partial(reacher(layer), index, sliced), self._show_reached)
        else:
            probe = partial(prober(layer), index, self.axis.value, sliced)
            self._prober.start(lambda progress: probe(), self._show)

    def _show_nothing(self) -> None:
        self._prober.cancel()
        self.probed = None
        self._suit_controls()
        set_text(self.text, self._invitation())
        set_text(self.sum, "")
        self.table.set_rows([])
        self.plot.show_value(None)
        self.inset.show_patch(None, (0, 1))
        self._unmark_soon()

    def _invitation(self) -> str:
        if (result := self.result.value) is None:
            return "Make a result or a preview with another widget, such as Warp or Compare modes."
        pointed, _ = self._pointed_layer(result)
        if pointed is None:
            return "Its input has been deleted, so start from an output voxel."
        if not self.follow.value:
            return "Type a voxel's index, or tick 'follow the cursor' and point at one."
        return "Point at a voxel of it." if pointed is result else f"Point at a voxel of '{pointed.name}'."

    def _show_reached(self, reached: Reached) -> None:
        self.probed, result = reached, self.result.value
        self.say("")
        self._suit_controls()
        set_text(self.text, reached.heading)
        self.table.set_headings(("output", "weight"))
        self.table.set_rows(*reach_rows(reached.reach, reached.outputs))
        set_text(self.sum, reach_text(reached.reach))
        self.plot.show_value(None)
        if counted := cache_of(result).counted:
            result = self._source() if counted.keeps_intensity else None
        self.inset.show_patch(reached.around, getattr(result, "contrast_limits", None))
        self._mark_in_planes()
        self._rest.start(_REST_MS)

    def _show(self, probed: Probed) -> None:
        self.probed, explained = probed, probed.explained
        taps = explained.heaviest(_LISTED_TAPS)
        self.say("")
        self._suit_controls()
        set_text(self.text, probed.heading + position_text(explained, probed.in_grid))
        self.table.set_headings(
            ("tap", f"value, {probed.source_unit}" if probed.source_unit else "value", "weight")
        )
        self.table.set_rows(*tap_rows(explained, taps))
        set_text(self.sum, sum_text(explained, probed.value, len(taps), probed.unit))
        self.plot.show_value(probed.line)
        self.inset.show_patch(probed.around, getattr(self._source(), "contrast_limits", None))
        self._rest.start(_REST_MS)

    def _suit_controls(self) -> None:
        result = self.result.value
        from_input, is_counts = self._starts_from_input(result), cache_of(result).counted is not None
        with self.start.changed.blocked():
            self.start.value, self.start.enabled = "input" if from_input else "output", not is_counts
        self._axis_row.visible, self._show_source.visible = not from_input, not is_counts
        self._show_result.visible = from_input and not is_counts
        if (pointed := self._pointed_layer(result)[0]) is not None:
            for control in (self.voxel, self.axis):
                control.name_axes(axis_names(pointed))

    def _source(self) -> Any:
        layer = source_of(self.result.value)
        return layer if layer is not None and layer in self.viewer.layers else None

    def _mark(self) -> None:
        """Draw the taps or the outputs. In a grid they would take a cell, so only the inset shows them."""
        source, pane = self._source(), self._pane_in_3d()
        if not self.probed or source is None or self.viewer.canvas.grid.enabled or is_covered(self.native):
            return
        if isinstance(self.probed, Reached):
            self._mark_outputs(self.probed, pane)
            return
        taps = self.probed.explained.heaviest(_LISTED_TAPS)
        if pane and pane.is_on:
            self._unmark()
            pane.show_taps(taps_in_patient(source, self.probed, taps))
            return
        with self.keeping_selection():
            self._marks = id_of(mark_taps(self.viewer, layer_with(self._marks), source, self.probed, taps))

    def _mark_outputs(self, reached: Reached, pane: Any) -> None:
        result = self.result.value
        if cache_of(result).counted:
            return
        if pane and pane.is_on:
            self._remove_points()
            look = outputs_in_patient(self._source(), result, reached)
            pane.show_taps(outputs_as_taps(look, reached, _LISTED_TAPS))
        elif reached.reach.count:
            with self.keeping_selection():
                self._marks = id_of(mark_outputs(self.viewer, layer_with(self._marks), result, reached))
        else:
            self._remove_points()
        self._mark_in_planes()

    def _mark_in_planes(self) -> None:
        if (planes := find_widget(self.viewer, "Planes")) is None:
            return
        probed, source, result = self.probed, self._source(), self.result.value
        before, planes.state.reach = planes.state.reach, None
        is_shown = source is not None and not (is_covered(self.native) or cache_of(result).counted)
        if isinstance(probed, Reached) and is_shown:
            planes.state.reach = outputs_in_patient(source, result, probed)
        if before or planes.state.reach:
            planes.drawing.redraw()

    def _pane_in_3d(self) -> Any:
        return getattr(find_widget(self.viewer, "Planes"), "in_3d", None)

    def _unmark_soon(self) -> None:
        self.later(self._unmark)

    def _unmark(self) -> None:
        if pane := self._pane_in_3d():
            pane.show_taps(None)
        self._mark_in_planes()
        self._remove_points()

    def _remove_points(self) -> None:
        if self._marks:
            self.remove_layers([layer_with(self._marks)])
        self._marks = ""

    def show_source(self) -> None:
        if self.probed is None or (source := self._source()) is None:
            raise ValueError(
                "there is no sample to show; point at a voxel of a result whose source is still open"
            )
        self.follow.value, self.result.value.visible, source.visible = False, False, True
        if isinstance(self.probed, Reached):
            go_to(self.viewer, source, self.probed.index)
        else:
            nearest = np.rint(sample_index(self.probed, layer_geometry(source).shape))
            leading = (*self.probed.index[:-3], self.probed.winner or 0)
            go_to(self.viewer, source, [*leading[: source.ndim - 3], *nearest])
        self._mark()

    def show_result(self) -> None:
        if not isinstance(reached := self.probed, Reached) or not reached.reach.count:
            raise ValueError("there is no output to show; point at an input voxel that reaches one")
        result, heaviest = self.result.value, reached.outputs[0].tolist()
        self.follow.value, result.visible = False, True
        on_screen = index_at(self.viewer, result, self.viewer.dims.point)
        go_to(self.viewer, result, [*on_screen[: -len(heaviest)], *heaviest][-result.ndim :])
        self._mark()

    def undocked(self) -> None:
        super().undocked()
        self.probed = None
        self._unmark()
