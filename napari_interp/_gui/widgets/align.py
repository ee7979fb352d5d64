"""The Align widget. While it is in front, the panes show its two scans in place of the layers."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._align.alignment import SIDES, Alignment, Fit, other_side
from napari_interp._core.arrays import Array
from napari_interp._gui.aligning.hands import AlignHands
from napari_interp._gui.aligning.landmarks import LandmarkPanel
from napari_interp._gui.aligning.scans import Scans
from napari_interp._gui.aligning.settings import warp_settings
from napari_interp._gui.aligning.transforms import TransformPanel
from napari_interp._gui.docks import find_widget, open_widget
from napari_interp._gui.forms.carried import CarriedMask
from napari_interp._gui.forms.controls import control_for
from napari_interp._gui.forms.copying import CopyButtons
from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.overlay import PIN_SLICES
from napari_interp._gui.planes.pair import PairView, Pin, Style
from napari_interp._gui.preview.results import Result, add_with_masks
from napari_interp._gui.preview.snapshot import Snapshot, applied_in_turn, take_snapshots
from napari_interp._gui.qt.events import when_sight_changes
from napari_interp._gui.qt.layout import choose_one, folded, labelled, press_only, row, steady_label
from napari_interp._gui.qt.messages import message_label
from napari_interp._gui.session import id_of, layers_in
from napari_interp._gui.widgets.dock import Dock
from napari_interp._recipes.naming import other_layer, result_name
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._render.planes.plane import Plane
from napari_interp._spatial.overlap import grid_alerts
from napari_interp._spatial.transforms import Affine

_STYLES: dict[Style, tuple[str, str]] = {
    "blend": (
        "Blend",
        "The fixed scan in magenta and the moving one in green. They are grey where they agree.",
    ),
    "checkerboard": ("Checker", "Squares of each in turn. Edges run on across them where the scans agree."),
    "difference": ("Difference", "The moving scan's values less the fixed one's."),
    "fixed": ("Fixed", "The fixed scan alone."),
    "moving": ("Moving", "The moving scan alone, where it has been moved to."),
}
_NO_SCANS = "open two scans, and choose one as fixed and the other as moving"
_START = "Press Landmarks to mark the same points in both scans, or drag the moving one by hand."
_PLACING = "The wheel steps through slices. Drag a point to move it."
_CENTRED = "The scans barely overlap, so their centres were matched. Reset puts the moving one back."
_UNDO_STEPS = 200
_STAYS = Affine(np.eye(4))


class Align(Dock):
    """Lays one scan on another. No layer moves: the panes sample through the transform, until Apply."""

    minds_frames = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._work = self.session.align
        self.scans = Scans(self.viewer, self._work)
        self._carried = CarriedMask(self, shaping=[], is_sampled=True)
        self.layer_choices += [self.scans.fixed, self.scans.moving, self._carried.choice]
        self._is_in_sight = False
        self._styles = {
            style: self.action(*words, partial(self._choose_style, style)) for style, words in _STYLES.items()
        }
        self.hint, self.summary = steady_label(2), message_label()
        self.hands, self.landmarks = AlignHands(self), LandmarkPanel(self)
        self.transforms = TransformPanel(self)
        option = OPERATIONS["warp"].options["interpolation"]
        self.interpolation = control_for(
            "interpolation", option, lambda name: option.suits(name, "image", np.dtype("f4"))
        )
        self._lay_out()
        self.scans.fixed.changed.connect(lambda: self.attempt(self._scans_changed))
        self.scans.moving.changed.connect(lambda: self.attempt(self._scans_changed))
        when_sight_changes(self.native, lambda is_seen: self.later(partial(self._sight_changed, is_seen)))
        self._restore()

    @property
    def alignment(self) -> Alignment:
        return self._work.alignment

    @property
    def style(self) -> Style:
        return self._work.style

    def _restore(self) -> None:
        """Show what the session holds. One of its scans may have gone while the widget was closed."""
        self._carried.follow(self.scans.moving.value)
        self.kept.add({"carry mask": self._carried.choice, "mask edges": self._carried.interpolation})
        self.kept.add({"fit": self.landmarks.kind, "convention": self.transforms.convention})
        self.kept.add({"interpolation": self.interpolation})
        self._scans_changed()
        self.scans.offer()
        self.catch_up()
        self.show_alignment(self.alignment)

    def _lay_out(self) -> None:
        choose_one(self._styles.values(), self.native)
        styles = row(*self._styles.values())
        styles.native.layout().setSpacing(2)
        steps = row(
            self.action("Match centres", "Start again from the two scans' centres.", self.match_centres),
            self.action("Undo", "Take back the last drag, point or fit.", self.undo),
            self.action(
                "Reset", "Put the moving scan back where its file has it. The landmarks stay.", self.reset
            ),
        )
        self.body.extend([labelled(self.scans.fixed), labelled(self.scans.moving), styles])
        self.body.extend([self.hands.row, steps, self.hint, self.landmarks])
        self.body.extend([folded("Transform files", self.transforms), self.landmarks.files])
        self.body.extend([self._carried, labelled(self.interpolation)])
        apply = self.action("Apply", "Make a layer of the moving scan on the fixed one's grid.", self.apply)
        self.finish(apply, CopyButtons(self, lambda snapshot: snapshot.planned()[0]), self.summary)

    def check_scans(self) -> None:
        """Raise unless two scans are chosen. Then show them, even in a window that is not on screen."""
        if not self.scans.are_chosen:
            raise ValueError(_NO_SCANS)
        self._is_in_sight = True

    def layer_added(self, layer: Any) -> None:
        if not self._placing:
            self.scans.offer()
            self._carried.layer_added(self.scans.moving.value, layer)

    def layer_removed(self, layer: Any) -> None:
        if id_of(layer) == self._work.result:
            self._work.result = ""
            self._tell_planes()

    def _scans_changed(self) -> None:
        """Put the alignment away with the old scans, and take up that of the new ones."""
        if not self.scans.have_changed:
            return
        alignment, is_known = self.scans.exchanged(self.alignment)
        self._carried.follow(self.scans.moving.value)
        self._work.earlier.clear()
        are_apart = self.scans.are_chosen and not is_known and bool(grid_alerts(*self.scans.grids))
        self.say(_CENTRED if are_apart else "")
        self._work.result = ""
        self.show_alignment(alignment.with_centres_matched(*self.scans.grids) if are_apart else alignment)

    def _sight_changed(self, is_seen: bool) -> None:
        self._is_in_sight = is_seen
        self._tell_planes()

    def undocked(self) -> None:
        super().undocked()
        self._sight_changed(False)

    def remember(self) -> None:
        self._work.earlier = [*self._work.earlier, self.alignment][-_UNDO_STEPS:]
        self.say("")

    def change(self, alignment: Alignment) -> None:
        self.remember()
        self.show_alignment(alignment)

    def undo(self) -> None:
        if not self._work.earlier:
            raise ValueError("there is nothing to undo")
        self.say("")
        self.show_alignment(self._work.earlier.pop())
        if self.hands.tool == "landmarks":
            self.show_style(self.alignment.side_due)

    def reset(self) -> None:
        self.change(Alignment(self.alignment.pairs))

    def match_centres(self) -> None:
        self.check_scans()
        self.change(self.alignment.with_centres_matched(*self.scans.grids))

    def show_alignment(self, alignment: Alignment) -> None:
        if (alignment.by_hand, alignment.base) != (self.alignment.by_hand, self.alignment.base):
            self._work.result = ""
        self._work.alignment = alignment
        self.landmarks.show_pairs(alignment)
        self.summary.value = alignment.described(self.scans.grids[0].centre) if self.scans.are_chosen else ""
        self.show_style(self.style)

    def _choose_style(self, style: Style) -> None:
        press_only(self._styles, self.style)
        self.check_scans()
        self.show_style(style)
        if self.hands.tool == "landmarks":
            self.landmarks.go_to_selected()

    def show_style(self, style: Style) -> None:
        """Show the scans in a style. With both in the panes, no landmark can be placed."""
        self._work.style = style
        press_only(self._styles, style)
        if style not in SIDES and self.hands.tool == "landmarks":
            self.take_tool("crosshair")
        self.show_hint()
        self._tell_planes()

    def show_hint(self) -> None:
        tool, alignment = self.hands.tool, self.alignment
        if not self.scans.are_chosen:
            hint = f"{_NO_SCANS.capitalize()}."
        elif tool == "landmarks" and (self.style == "fixed" or self.style == "moving"):
            place = alignment.first_without(self.style)
            name = alignment.pairs[place].name if place < len(alignment.pairs) else place + 1
            hint = f"Click point {name} in the {self.style.upper()} scan. {_PLACING}"
        elif tool in ("shift", "turn"):
            hint = HINTS[tool]
        elif isinstance(alignment.origin, Fit) and not alignment.is_fit_current:
            hint = "The pairs have changed since the fit. Press Fit again."
        else:
            hint = "" if alignment.pairs else _START
        self.hint.value = hint

    def take_tool(self, tool: str) -> None:
        self._tell_planes()
        if (planes := find_widget(self.viewer, "Planes")) is not None:
            planes.choose_tool(tool)

    def go_to(self, point: Array) -> None:
        if (planes := find_widget(self.viewer, "Planes")) is not None:
            planes.go_to(point, snap=False)

    def pin_depth(self, plane: Plane) -> float:
        return PIN_SLICES * plane.slice_step(self.scans.grids[0])

    def _tell_planes(self) -> None:
        planes = find_widget(self.viewer, "Planes")
        view = self._view() if self._is_in_sight and self.scans.are_chosen else None
        if planes is None and view is not None:
            planes = open_widget(self.viewer, "Planes")
            self.native.parent().raise_()
        if planes is not None:
            planes.show_pair(view)

    def _view(self) -> PairView:
        """Return what the panes should show. After Apply that is the new layer, with no transform."""
        alignment = self.alignment
        pins = tuple(
            Pin(side, pair.name, point)
            for side in SIDES
            for pair, point in zip(alignment.pairs, alignment.shown_points(side))
            if pair.has(side) and self.style != other_side(side)
        )
        fixed, moving = self.scans.layers
        if made := layers_in(self.viewer, [self._work.result]):
            return PairView(fixed, made[0], _STAYS, self.style, pins, self.hands)
        return PairView(fixed, moving, alignment.transform, self.style, pins, self.hands)

    def snapshots(self) -> list[Snapshot]:
        self.check_scans()
        (fixed, moving), mask = self.scans.layers, self._carried.choice.value
        settings = {**warp_settings(self.alignment, fixed), "interpolation": self.interpolation.value}
        edges = self._carried.interpolation.value
        snapshots = take_snapshots(self.viewer, moving, OPERATIONS["warp"], settings, mask, edges)
        return [
            replace(
                one, look=one.look | {"name": result_name(layer.name, f"aligned to {other_layer(fixed)}")}
            )
            for one, layer in zip(snapshots, (moving, mask))
        ]

    def apply(self) -> None:
        snapshots, applied = self.snapshots(), self.alignment
        sources = [
            layer for layer in (self.scans.moving.value, self._carried.choice.value) if layer is not None
        ]

        def done(results: list[Result]) -> None:
            with self.changing_layers():
                layers = add_with_masks(self.viewer, results)
                self.viewer.layers.selection.active = layers[0]
            for source in sources:
                source.visible = False
            self._work.result = id_of(layers[0]) if self.alignment is applied else ""
            self._tell_planes()
            self.outcome.tell(results, layers, ", which the panes now show")

        self.run(partial(applied_in_turn, snapshots), done, (self.scans.fixed.value, *sources))
