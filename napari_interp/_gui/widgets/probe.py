"""The Probe widget."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import QTimer

from napari_interp._gui import origins
from napari_interp._gui.controls import Triple, column, layer_choice, set_text, text_label
from napari_interp._gui.dock import Dock
from napari_interp._gui.layers import add_layer, layer_geometry
from napari_interp._gui.placement import KEY, Placement
from napari_interp._gui.probe_plots import Inset, ProfilePlot
from napari_interp._gui.table import Table
from napari_interp._gui.view import Screen, go_to, index_at
from napari_interp._gui.worker import Worker
from napari_interp._inspection.probe import Explanation, Patch, Profile, explain, patch, profile
from napari_interp._kernels.arrays import Shape
from napari_interp._kernels.sampling import OUTSIDE
from napari_interp._recipes.options import Option
from napari_interp._spatial.plan import Plan

_LISTED_TAPS = 64
_VOXEL = Option(
    "The voxel's index along the three spatial axes of the result.", int, (0, 0, 0), 3, limits=(0, 2**24, 1)
)


@dataclass(frozen=True, eq=False)
class _Probed:
    index: Shape
    found: Explanation
    value: float
    line: Profile | None
    around: Patch | None


def _plan_of(layer: Any) -> Plan | None:
    return origin.plan if layer is not None and (origin := origins.origin_of(layer)) else None


class Probe(Dock):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.result = layer_choice(
            self.viewer,
            lambda layer: layer.metadata.get(KEY, {}).get("probeable", False),
            label="result",
            tooltip="A result or preview to explain.",
        )
        self.voxel = Triple(_VOXEL, label="voxel", tooltip=_VOXEL.help)
        self.follow = widgets.CheckBox(
            text="follow the cursor (click to hold)",
            value=True,
            tooltip="A click on the canvas holds a voxel, or lets go.",
        )
        self.axis = widgets.ComboBox(
            label="plot along axis", choices=(0, 1, 2), value=2, tooltip="The source axis of the plot."
        )
        self.text, self.sum = text_label(), text_label()
        self.table = Table(("tap", "value", "weight"), most_rows=8)
        self.inset, self.plot = Inset(), ProfilePlot()
        show = self.action(
            "Show on the source",
            "Hide the result, and go to the source's slice of this sample.",
            self.show_source,
        )
        self.body.extend(
            [
                column(self.result, self.voxel),
                self.follow,
                self.text,
                self.table.widget,
                self.sum,
                column(self.axis),
            ]
        )
        layout = self.body.native.layout()
        layout.addWidget(self.plot)
        layout.addWidget(self.inset)
        self.layer_choices.append(self.result)
        self._prober = Worker(self.native, self.fail)
        self.workers.append(self._prober)
        self.probed: _Probed | None = None
        self._marks: Any = None
        self._leading: Shape = ()
        self.finish(show)
        for control in (self.result, self.voxel, self.axis):
            control.changed.connect(self._probe)
        self.listen(self.viewer.cursor.events.position, self._cursor_moved)
        self.viewer.mouse_drag_callbacks.append(self._clicked)
        self._show_nothing()

    def layers_changed(self, event: Any = None) -> None:
        super().layers_changed(event)
        if event is not None and event.type == "inserted" and event.value in self.result.choices:
            with self.result.changed.blocked():
                self.result.value = event.value
            self._show_nothing()

    def _layer_event(self, event: Any) -> None:
        super()._layer_event(event)
        if event.type == "data" and self.probed and self.viewer.layers[event.index] is self.result.value:
            # The layer's new plan is recorded just after its data.
            self._probe(later=True)

    def _active(self) -> bool:
        """A dock behind another tab must not draw on the canvas."""
        return not self.native.visibleRegion().isEmpty() or not self.native.window().isVisible()

    def _clicked(self, viewer: Any, event: Any) -> Any:
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if self._active() and np.abs(event.pos - start).max() < 3:
            self.follow.value = not self.follow.value
            self._cursor_moved()

    def _cursor_moved(self, event: Any = None) -> None:
        layer, plan = self.result.value, _plan_of(self.result.value)
        if plan is None or not self.follow.value or not self._active() or self.viewer.dims.ndisplay == 3:
            return
        index = index_at(self.viewer, layer, self.viewer.cursor.position)
        if all(0 <= at < n for at, n in zip(index, plan.shape)) and (
            not self.probed or index != self.probed.index
        ):
            self._leading = index[:-3]
            with self.voxel.changed.blocked():
                self.voxel.value = index[-3:]
            self._probe()

    def _probe(self, *_: Any, later: bool = False) -> None:
        if later:
            QTimer.singleShot(0, self._probe)
            return
        if (plan := _plan_of(self.result.value)) is None:
            self._show_nothing()
            return
        leading = self._leading if len(self._leading) == len(plan.shape) - 3 else (0,) * (len(plan.shape) - 3)
        index, axis, sliced = (
            leading + tuple(map(int, self.voxel.value)),
            self.axis.value,
            Screen.of(self.viewer).sliced_axis,
        )
        data = self.result.value.data

        def work(progress: Any) -> _Probed:
            found = explain(plan, index)
            value = (
                data[index]
                if isinstance(data, np.ndarray)
                else plan.compute(tuple(slice(at, at + 1) for at in index))
            )
            return _Probed(
                index,
                found,
                value.item(),
                profile(plan, index, found, axis),
                patch(plan, index, found, sliced),
            )

        self._prober.start(work, self._show)

    def _show_nothing(self) -> None:
        self._prober.cancel()
        self.probed = None
        hint = (
            "Point at a voxel of it."
            if self.result.value is not None
            else "Make a result or a preview with Warp, Resize, Filter or Compare modes."
        )
        set_text(self.text, hint)
        set_text(self.sum, "")
        self.table.set_rows([])
        self.plot.show_profile(None)
        self.inset.show_patch(None, (0, 1))

    def _show(self, probed: _Probed) -> None:
        self.probed, found = probed, probed.found
        self.say("")
        set_text(self.text, _position_text(found))
        places = found.heaviest(_LISTED_TAPS)
        padding = [
            place
            for place, tap in enumerate(places)
            if any(axis.padding[k] for axis, k in zip(found.axes, tap[1:]))
        ]
        rows = [
            (_tap_text(found, tap), f"{found.values[tap]:.6g}", f"{found.weights[tap]:.5g}") for tap in places
        ]
        self.table.set_rows(list(rows), padding)
        set_text(self.sum, _sum_text(found, probed.value, len(places)))
        source = self._source()
        self.plot.show_profile(probed.line)
        self.inset.show_patch(probed.around, getattr(source, "contrast_limits", None))
        self._mark(found, places, source)

    def _source(self) -> Any:
        origin = origins.origin_of(self.result.value) if self.result.value is not None else None
        layer = origin.source() if origin and origin.source else None
        return layer if layer is not None and layer in self.viewer.layers else None

    def _mark(self, found: Explanation, places: list[Shape], source: Any) -> None:
        """Taps and the sample in the source's coordinates, flattened onto the slice on screen."""
        if source is None or self.viewer.canvas.grid.enabled:
            return
        geometry, screen = layer_geometry(source), Screen.of(self.viewer)
        placement = Placement.beside(source)
        voxels = np.array(
            [[axis.voxel[k] for axis, k in zip(found.axes, tap[1:])] for tap in places]
        ).reshape(-1, 3)
        points = np.vstack(
            [
                voxels[(voxels != OUTSIDE).all(axis=1)],
                np.clip(np.nan_to_num(found.padded_position), 0, np.array(geometry.shape) - 1),
            ]
        )
        points[:, screen.sliced_axis] = screen.box(placement.index_to_world(geometry), geometry.shape)[
            screen.sliced_axis
        ].start
        keywords = placement.keywords(geometry, 3) | {
            "name": "probe: taps and sample",
            "border_width": 0,
            "size": 0.5,
        }
        if (
            self._marks is None
            or self._marks not in self.viewer.layers
            or tuple(self._marks.scale) != keywords["scale"]
        ):
            self._unmark()
            selected = list(self.viewer.layers.selection)
            with self.changing_layers():
                self._marks = add_layer(
                    self.viewer,
                    points,
                    keywords | {"canvas_size_limits": (4, 40), "blending": "translucent_no_depth"},
                    "points",
                )
                self.viewer.layers.selection = selected
        if tuple(self._marks.translate) != keywords["translate"]:
            self._marks.translate = keywords["translate"]
        self._marks.data = points
        self._marks.face_color = ["#4fc3f7"] * (len(points) - 1) + ["#ff5252"]

    def _unmark(self) -> None:
        self.remove_layers([self._marks] if self._marks is not None else [])
        self._marks = None

    def show_source(self) -> None:
        if self.probed is None or (source := self._source()) is None:
            raise ValueError(
                "there is no sample to show; point at a voxel of a result whose source is still open"
            )
        found, shape = self.probed.found, layer_geometry(source).shape
        self.follow.value, self.result.value.visible, source.visible = False, False, True
        nearest = np.clip(np.rint(np.nan_to_num(found.padded_position)), 0, np.array(shape) - 1)
        go_to(self.viewer, source, [*self.probed.index[: source.ndim - 3], *nearest])
        self._mark(found, found.heaviest(_LISTED_TAPS), source)

    def _release(self) -> None:
        super()._release()
        if self._clicked in self.viewer.mouse_drag_callbacks:
            self.viewer.mouse_drag_callbacks.remove(self._clicked)

    def undocked(self) -> None:
        super().undocked()
        self._unmark()


def _triple(values: Any) -> str:
    return ", ".join(f"{value:.3f}" for value in values)


def _position_text(found: Explanation) -> str:
    if found.normalised is None:
        field = ", ".join(f"{axis.raw[0]} to {axis.raw[-1]}" for axis in found.axes)
        return f"receptive field: {field}\ncentre: {_triple(found.position)}"
    return (
        f"normalised x, y, z: {', '.join(f'{value:.4f}' for value in found.normalised)}\n"
        f"source index: {_triple(found.position)}\nafter padding: {_triple(found.padded_position)}"
    )


def _tap_text(found: Explanation, tap: Shape) -> str:
    raw, voxel = (
        [int(getattr(axis, name)[k]) for axis, k in zip(found.axes, tap[1:])] for name in ("raw", "voxel")
    )
    text = f"c{tap[0]}: " * (len(found.values) > 1) + ", ".join(map(str, raw))
    if OUTSIDE in voxel:
        return f"{text} → fill"
    return text if raw == voxel else f"{text} → {', '.join(map(str, voxel))}"


def _sum_text(found: Explanation, value: float, listed: int) -> str:
    count = int(np.count_nonzero(found.weights))
    taps = f"{count} taps" + (f" (the {listed} heaviest are listed)" if listed < count else "")
    bias = f", with a bias of {found.bias:g}" if found.bias else ""
    padding = f"{found.padding_share:.0%} of the weight is padding"
    return f"{taps}; {padding}.\nsum{bias}: {found.total:.6g}    voxel: {value:.6g}"
