"""The Align widget. While it is in front, the panes show its two scans in place of the layers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._align.alignment import SIDES, Alignment, Fit, other_side
from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._gui.aligning.hands import AlignHands
from napari_interp._gui.aligning.landmarks import LandmarkPanel
from napari_interp._gui.aligning.overlays import Overlays
from napari_interp._gui.aligning.registering import RegisterPanel
from napari_interp._gui.aligning.scans import Scans, swap_values
from napari_interp._gui.aligning.settings import snapshots_of
from napari_interp._gui.aligning.transforms import TransformPanel
from napari_interp._gui.aligning.visits import Visits
from napari_interp._gui.docks import find_widget, open_widget
from napari_interp._gui.forms.controls import control_for
from napari_interp._gui.forms.copying import CopyButtons
from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.overlay import PIN_SLICES
from napari_interp._gui.planes.pair import PairView, Pin, Style
from napari_interp._gui.preview.results import Result, add_with_masks
from napari_interp._gui.preview.snapshot import Snapshot, applied_in_turn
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
_START = "Press Register to align the scans automatically. You can also drag one, or mark landmarks."
_FROM_PAIRS = "Fit goes by the landmarks alone. Register starts from them, and goes on by the voxels."
_SEARCHING = "Registering. The panes follow the search, and Cancel puts back what was there."
_GIVE_START = "Drag the moving scan roughly into place, or mark landmarks, and press Register again."
_GO_ON = "Where the anatomy itself has moved or grown, choose deformable and press Register again."
_USE_IT = "Apply makes a layer of the moved scan. 'Change of each organ' compares the two visits."
_STOPPED = "The registration was cancelled, and the scan is back where it was."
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
        self.registration, self.overlays, self.visits = RegisterPanel(self), Overlays(self), Visits(self)
        self._carried = self.visits.moving
        self.layer_choices += [self.scans.fixed, self.scans.moving, *self.visits.choices]
        self.layer_choices += self.registration.masks
        self.is_in_sight = False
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
        self.visits.offer()
        self.kept.add({"carry mask": self._carried.choice, "mask edges": self._carried.interpolation})
        self.kept.add({"mask of fixed": self.visits.fixed.choice, "registration": self.registration.kind})
        self.kept.add({f"within {side} mask": mask for side, mask in zip(SIDES, self.registration.masks)})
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
            self.action("Undo", "Take back the last registration, drag, point, fit or swap.", self.undo),
            self.action(
                "Reset", "Put the moving scan back where its file has it. The landmarks stay.", self.reset
            ),
        )
        self.body.extend([labelled(self.scans.fixed), labelled(self.scans.moving), self.registration])
        # The report comes and goes, so it is under the buttons, which then stay where they are.
        self.body.extend(
            [styles, self.hands.row, steps, self.registration.report, self.registration.insisting]
        )
        self.body.extend([self.overlays, self.hint, self.landmarks])
        self.body.extend([folded("Transform files", self.transforms), self.landmarks.files])
        self.body.extend([self.visits, labelled(self.interpolation)])
        apply = self.action("Apply", "Make a layer of the moving scan on the fixed one's grid.", self.apply)
        copying = CopyButtons(self, lambda snapshot: snapshot.planned()[0])
        self.finish(row(apply, self.visits.button), copying, self.summary)

    def check_scans(self) -> None:
        """Raise unless two scans are chosen. Then show them, even in a window that is not on screen."""
        if not self.scans.are_chosen:
            raise ValueError(_NO_SCANS)
        self.is_in_sight = True

    def check_at_rest(self) -> None:
        """Raise during a search too, when the panes do not show the alignment that would be used."""
        self.check_scans()
        if self.registration.is_searching:
            raise ValueError("the registration is still running; wait for it, or press Cancel")

    def run(self, work: Callable[[Progress], Any], done: Callable[[Any], None], sources: Any = ()) -> None:
        self.registration.stop()
        super().run(work, done, sources)

    def _show_progress(self, share: float | None) -> None:
        super()._show_progress(share)
        if share is None:
            self.later(self.overlays.work_ended)

    def stop_search(self) -> bool:
        if was_searching := self.registration.stop():
            self.say(_STOPPED)
        return was_searching

    def cancel(self) -> None:
        if not self.stop_search():
            super().cancel()

    def layer_edited(self, layer: Any) -> None:
        if layer in self._sources:
            self.stop_search()

    def layer_added(self, layer: Any) -> None:
        if not self._placing:
            self.scans.offer()
            self.visits.layer_added(layer)

    def layer_removed(self, layer: Any) -> None:
        self.overlays.layer_removed(layer)
        if id_of(layer) == self._work.result:
            self._work.result = ""
            self.tell_planes()

    def _scans_changed(self) -> None:
        """Put the alignment away with the old scans, and take up that of the new ones."""
        if not self.scans.have_changed:
            return
        for mask, before, layer in zip(self.registration.masks, self._work.scans, self.scans.layers):
            if before not in ("", id_of(layer)):
                mask.value = None
        alignment, is_known = self.scans.exchanged(self.alignment)
        self.visits.offer()
        self.registration.forget_refusal()
        self._work.earlier.clear()
        are_apart = self.scans.are_chosen and not is_known and bool(grid_alerts(*self.scans.grids))
        self.say(_CENTRED if are_apart else "")
        self.stop_search()
        self._work.result = ""
        self.show_alignment(alignment.with_centres_matched(*self.scans.grids) if are_apart else alignment)

    def _sight_changed(self, is_seen: bool) -> None:
        self.is_in_sight = is_seen
        self.overlays.follow_sight()

    def undocked(self) -> None:
        super().undocked()
        self._sight_changed(False)
        self.overlays.close()

    def remember(self) -> None:
        self.registration.forget_refusal()
        self.registration.stop()
        self._work.earlier = [*self._work.earlier, (self._work.scans, self.alignment)][-_UNDO_STEPS:]
        self.say("")

    def change(self, alignment: Alignment) -> None:
        self.remember()
        self.show_alignment(alignment)

    def undo(self) -> None:
        if self.stop_search():
            return
        if not self._work.earlier:
            raise ValueError("there is nothing to undo")
        self.say("")
        self.registration.forget_refusal()
        scans, alignment = self._work.earlier.pop()
        if scans != self._work.scans:
            self._swap_lists()
        self.show_alignment(alignment)
        if self.hands.tool == "landmarks":
            self.show_style(self.alignment.side_due)

    def swap(self) -> None:
        self.check_scans()
        before, layers = self.alignment, self.scans.layers

        def done(swapped: Alignment) -> None:
            if self.alignment is before:
                self.remember()
                self._swap_lists()
                known = self._work.put_away.get(self._work.scans)
                if known is None or not known.is_work:
                    self.show_alignment(swapped)
                    return
                # The scans were aligned this way round before. That work stays, or is one Undo away.
                self.show_alignment(known)
                if before.is_work or before.origin:
                    self.change(swapped)

        self.run(partial(before.swapped, self.scans.grids[1]), done, layers)

    def _swap_lists(self) -> None:
        self._work.result = ""
        self.scans.swap()
        swap_values(*self.visits.choices)
        swap_values(*self.registration.masks)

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
        self.registration.show_report()
        self.overlays.follow()
        is_shown = self.scans.are_chosen and not self.registration.is_searching
        self.summary.value = alignment.described(self.scans.grids[0].centre) if is_shown else ""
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
        self.tell_planes()

    def show_hint(self) -> None:
        tool, alignment = self.hands.tool, self.alignment
        if not self.scans.are_chosen:
            hint = f"{_NO_SCANS.capitalize()}."
        elif self.registration.is_searching:
            hint = _SEARCHING
        elif tool == "landmarks" and (self.style == "fixed" or self.style == "moving"):
            place = alignment.first_without(self.style)
            name = alignment.pairs[place].name if place < len(alignment.pairs) else place + 1
            hint = f"Click point {name} in the {self.style.upper()} scan. {_PLACING}"
        elif tool in ("shift", "turn"):
            hint = HINTS[tool]
        elif isinstance(alignment.origin, Fit) and not alignment.is_fit_current:
            hint = "The pairs have changed since the fit. Press Fit again."
        elif self.registration.has_refused or (alignment.report and alignment.report.verdict != "good"):
            hint = _GIVE_START
        elif alignment.report:
            hint = _USE_IT if alignment.report.kind == "deformable" else _GO_ON
        else:
            hint = _FROM_PAIRS if alignment.pairs else _START
        self.hint.value = hint

    def take_tool(self, tool: str) -> None:
        self.tell_planes()
        if (planes := find_widget(self.viewer, "Planes")) is not None:
            planes.choose_tool(tool)

    def go_to(self, point: Array) -> None:
        if (planes := find_widget(self.viewer, "Planes")) is not None:
            planes.go_to(point, snap=False)

    def pin_depth(self, plane: Plane) -> float:
        return PIN_SLICES * plane.slice_step(self.scans.grids[0])

    def tell_planes(self) -> None:
        planes = find_widget(self.viewer, "Planes")
        view = self._view() if self.is_in_sight and self.scans.are_chosen else None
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
        if live := self.registration.live:
            stage, transform = live
            doing = "searching…" if stage == "search" else f"registering: {stage}…"
            return PairView(fixed, moving, transform, self.style, (), self.hands, stage=doing)
        if made := layers_in(self.viewer, [self._work.result]):
            return PairView(fixed, made[0], _STAYS, self.style, pins, self.hands, self.overlays.legends)
        return PairView(
            fixed, moving, alignment.transform, self.style, pins, self.hands, self.overlays.legends
        )

    def snapshots(self) -> list[Snapshot]:
        self.check_at_rest()
        (fixed, moving), mask = self.scans.layers, self._carried.choice.value
        sampling = self.interpolation.value, self._carried.interpolation.value
        snapshots = snapshots_of(self.viewer, self.alignment, fixed, moving, mask, *sampling)
        return [
            replace(
                one, look=one.look | {"name": result_name(layer.name, f"aligned to {other_layer(fixed)}")}
            )
            for one, layer in zip(snapshots, (moving, mask))
        ]

    def apply(self) -> None:
        snapshots, applied, fixed = self.snapshots(), self.alignment, self.scans.fixed.value
        sources = [
            layer for layer in (self.scans.moving.value, self._carried.choice.value) if layer is not None
        ]

        def done(results: list[Result]) -> None:
            with self.changing_layers():
                layers = add_with_masks(self.viewer, results)
                self.viewer.layers.selection.active = layers[0]
            for source in sources:
                source.visible = False
            if applied.report and not isinstance(applied.transform, Affine) and len(layers) > 1:
                # The warped scan has the moving one's values, so the change is found in the fixed one's.
                self.session.record(layers[1]).visits = tuple(map(id_of, (*sources, fixed)))
            self._work.result = id_of(layers[0]) if self.alignment is applied else ""
            self.tell_planes()
            self.outcome.tell(results, layers, ", which the panes now show")

        self.run(partial(applied_in_turn, snapshots), done, (fixed, *sources))
