"""The Align widget. While its tab is in front, the panes show its two scans in place of the layers."""

import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QFileDialog

from napari_interp._gui.aligning.hands import AlignHands
from napari_interp._gui.aligning.landmarks import LandmarkPanel
from napari_interp._gui.aligning.settings import fsl_images, warp_settings
from napari_interp._gui.docks import find_widget, open_widget
from napari_interp._gui.forms.carried import CarriedMask
from napari_interp._gui.forms.controls import control_for, layer_choice
from napari_interp._gui.forms.copying import CopyButtons
from napari_interp._gui.forms.transform_files import TransformSaving
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.origins import stamp_of
from napari_interp._gui.layers.volumes import is_image, layer_geometry
from napari_interp._gui.planes.gestures import HINTS
from napari_interp._gui.planes.overlay import PIN_SLICES
from napari_interp._gui.planes.pair import PairView, Pin, Style
from napari_interp._gui.preview.results import Result, add_with_masks
from napari_interp._gui.preview.snapshot import Snapshot, applied_in_turn, take_snapshots
from napari_interp._gui.qt.layout import (
    Column,
    choose_one,
    folded,
    labelled,
    press_only,
    row,
    steady_label,
)
from napari_interp._gui.qt.sight import when_sight_changes
from napari_interp._gui.widgets.dock import Dock
from napari_interp._inspection.alignment import SIDES, Alignment, Fit, Opened
from napari_interp._inspection.planes.plane import Plane
from napari_interp._io.transforms.reading import read_transform
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._spatial.inverse import inverse_of
from napari_interp._spatial.overlap import grid_alerts, transform_alerts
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
_ELSEWHERE = " It misses these scans. Was it made for others, or are fixed and moving swapped?"
_UNDO_STEPS = 200
_STAYS = Affine(np.eye(4))


def _no_scan() -> None:
    """It stands in for a weak reference."""


def _is_scan(layer: Any) -> bool:
    return is_image(layer) and layer.ndim >= 3 and not layer.rgb


class Align(Dock):
    """No layer moves. The panes sample the moving scan through the transform, and Apply makes a new layer."""

    minds_frames = False

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        choice = partial(layer_choice, self.viewer, _is_scan, "choose a scan")
        self.fixed = choice(label="fixed", tooltip="The scan that stays. The result gets its grid.")
        self.moving = choice(label="moving", tooltip="The scan that is laid on it.")
        self._carried = CarriedMask(self.viewer, [], True)
        self.layer_choices += [self.fixed, self.moving, self._carried.choice]
        self.alignment, self._earlier = Alignment(), deque[Alignment](maxlen=_UNDO_STEPS)
        self.style: Style = "blend"
        self._is_in_sight, self._scans = False, list[Callable[[], Any]]([_no_scan] * 2)
        self._kept: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        """The last alignment of each fixed scan with each moving one."""
        self._made: Any = None
        """The layer that Apply made of the alignment as it now is."""
        self._styles = {
            style: self.action(*words, partial(self._choose_style, style)) for style, words in _STYLES.items()
        }
        self.hint, self.summary = steady_label(2), steady_label(3)
        self.hands, self.landmarks = AlignHands(self), LandmarkPanel(self)
        self.saving = TransformSaving(self, lambda: self.snapshots()[0])
        option = OPERATIONS["warp"].options["interpolation"]
        self.interpolation = control_for(
            "interpolation", option, lambda name: option.suits(name, "image", np.dtype("f4"))
        )
        self._lay_out()
        self.fixed.changed.connect(lambda: self.attempt(self._scans_changed))
        self.moving.changed.connect(lambda: self.attempt(self._scans_changed))
        when_sight_changes(self.native, lambda is_seen: self.later(partial(self._sight_changed, is_seen)))
        self._offer_scans()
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
        load = self.action(
            "Open a transform…", "From ITK, ANTs, 3D Slicer, FSL, FreeSurfer or elastix.", self._ask_to_load
        )
        self.body.extend(
            [
                labelled(self.fixed),
                labelled(self.moving),
                styles,
                self.hands.row,
                steps,
                self.hint,
                self.landmarks,
            ]
        )
        files = folded("Transform files", Column(load, self.saving))
        self.body.extend([files, self.landmarks.files, self._carried, labelled(self.interpolation)])
        apply = self.action("Apply", "Make a layer of the moving scan on the fixed one's grid.", self.apply)
        self.finish(apply, CopyButtons(self, lambda snapshot: snapshot.planned()[0]), self.summary)

    @property
    def has_scans(self) -> bool:
        fixed, moving = self.fixed.value, self.moving.value
        return fixed is not None and moving is not None and fixed is not moving

    def check_scans(self) -> None:
        """Whoever works the widget wants to see its scans, even in a window that has not been shown."""
        if not self.has_scans:
            raise ValueError(_NO_SCANS)
        self._is_in_sight = True

    def layers_changed(self, event: Any = None) -> None:
        super().layers_changed(event)
        if event is not None and event.type == "inserted" and not self._placing:
            self._offer_scans()
            self._carried.layer_added(self.moving.value, event.value)

    def layer_removed(self, layer: Any) -> None:
        if layer is self._made:
            self._made = None
            self._tell_planes()

    def _offer_scans(self) -> None:
        for choice, other in ((self.fixed, self.moving), (self.moving, self.fixed)):
            if choice.value is None:
                choice.value = next((one for one in choice.choices if one not in (None, other.value)), None)

    def _scans_changed(self) -> None:
        """Points and a transform go with their scans, and come back with them. Those of no scan stay."""
        before, now = [scan() for scan in self._scans], [self.fixed.value, self.moving.value]
        if before == now:
            return
        self._scans = [weakref.ref(scan) if scan is not None else _no_scan for scan in now]
        if None not in before:
            self._kept.setdefault(before[0], weakref.WeakKeyDictionary())[before[1]] = self.alignment
        fresh = Alignment(self.alignment.pairs)
        for side, old, new in zip(SIDES, before, now):
            fresh = fresh.without_side(side) if old not in (None, new) else fresh
        kept = self._kept.get(now[0], {}).get(now[1]) if self.has_scans else None
        self._carried.follow(self.moving.value)
        self._earlier.clear()
        self.say("")
        self.show_alignment(kept or fresh)
        if self.has_scans and not kept and grid_alerts(*self._grids()):
            self.show_alignment(fresh.with_centres_matched(*self._grids()))
            self.say(_CENTRED)

    def _grids(self) -> list[Any]:
        return [layer_geometry(choice.value) for choice in (self.fixed, self.moving)]

    def _sight_changed(self, is_seen: bool) -> None:
        self._is_in_sight = is_seen
        self._tell_planes()

    def undocked(self) -> None:
        super().undocked()
        self._sight_changed(False)

    def remember(self) -> None:
        self._earlier.append(self.alignment)
        self.say("")

    def change(self, alignment: Alignment) -> None:
        self.remember()
        self.show_alignment(alignment)

    def undo(self) -> None:
        if not self._earlier:
            raise ValueError("there is nothing to undo")
        self.say("")
        self.show_alignment(self._earlier.pop())
        if self.hands.tool == "landmarks":
            self.show_style(self.alignment.side_due)

    def reset(self) -> None:
        self.change(Alignment(self.alignment.pairs))

    def match_centres(self) -> None:
        self.check_scans()
        self.change(self.alignment.with_centres_matched(*self._grids()))

    def show_alignment(self, alignment: Alignment) -> None:
        if (alignment.by_hand, alignment.base) != (self.alignment.by_hand, self.alignment.base):
            self._made = None
        self.alignment = alignment
        self.landmarks.show_pairs(alignment)
        self.summary.value = alignment.described(self._grids()[0].centre) if self.has_scans else ""
        self.show_style(self.style)

    def _choose_style(self, style: Style) -> None:
        press_only(self._styles, self.style)
        self.check_scans()
        self.show_style(style)
        if self.hands.tool == "landmarks":
            self.landmarks.go_to_selected()

    def show_style(self, style: Style) -> None:
        """A click is a landmark of the scan that is shown, so with both in the panes there can be none."""
        self.style = style
        press_only(self._styles, style)
        if style not in SIDES and self.hands.tool == "landmarks":
            self.take_tool("crosshair")
        self.show_hint()
        self._tell_planes()

    def show_hint(self) -> None:
        tool, alignment = self.hands.tool, self.alignment
        if not self.has_scans:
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
        return PIN_SLICES * plane.slice_step(self._grids()[0])

    def _tell_planes(self) -> None:
        planes, view = (
            find_widget(self.viewer, "Planes"),
            self._view() if self._is_in_sight and self.has_scans else None,
        )
        if planes is None and view is not None:
            planes = open_widget(self.viewer, "Planes")
            self.native.parent().raise_()
        if planes is not None:
            planes.show_pair(view)

    def _view(self) -> PairView:
        """After Apply, the panes show the layer that was made, which needs no transform."""
        alignment = self.alignment
        pins = tuple(
            Pin(side, pair.name, point)
            for side in SIDES
            for pair, point in zip(alignment.pairs, alignment.shown_points(side))
            if pair.has(side) and self.style in (side, "blend", "checkerboard", "difference")
        )
        moving, transform = (
            (self.moving.value, alignment.transform) if self._made is None else (self._made, _STAYS)
        )
        return PairView(self.fixed.value, moving, transform, self.style, pins, self.hands)

    def _ask_to_load(self) -> None:
        self.check_scans()
        path, _ = QFileDialog.getOpenFileName(
            self.native, "Open a transform from the fixed scan to the moving one"
        )
        if path:
            self.load(Path(path))

    def load(self, path: Path) -> None:
        self.check_scans()
        images = fsl_images(path, self.fixed.value, self.moving.value)
        opened = Opened(path.absolute(), stamp_of(path))

        def work(progress: Progress) -> Any:
            transform = read_transform(path, moving=images.get("moving"), fixed=images.get("fixed"))
            if isinstance(transform, Affine):
                inverse_of(transform, None)  # The panes cannot show a singular one.
            return transform

        def done(transform: Any) -> None:
            self.change(Alignment(self.alignment.pairs, base=transform, origin=opened))
            fixed, moving = self._grids()
            misses = transform_alerts(transform, moving, fixed)
            self.say(f"Opened {path.name}.{_ELSEWHERE if misses else ''}", WARNING if misses else "")

        self.run(work, done, (self.fixed.value, self.moving.value))

    def snapshots(self) -> list[Snapshot]:
        self.check_scans()
        moving, mask = self.moving.value, self._carried.choice.value
        settings = warp_settings(self.alignment, self.fixed.value, moving) | {
            "interpolation": self.interpolation.value
        }
        snapshots = take_snapshots(
            self.viewer, moving, OPERATIONS["warp"], settings, mask, self._carried.interpolation.value
        )
        return [
            replace(one, look=one.look | {"name": f"{layer.name} aligned"})
            for one, layer in zip(snapshots, (moving, mask))
        ]

    def apply(self) -> None:
        snapshots, applied = self.snapshots(), self.alignment
        sources = [layer for layer in (self.moving.value, self._carried.choice.value) if layer is not None]

        def done(results: list[Result]) -> None:
            with self.changing_layers():
                made = self.viewer.layers.selection.active = add_with_masks(self.viewer, results)[0]
            for source in sources:
                source.visible = False
            self._made = made if self.alignment is applied else None
            self._tell_planes()
            notes = [*results[0].losses, *(plan.alerts if (plan := results[0].origin.plan) else ())]
            self.say(
                " ".join([f"Made '{made.name}', which the panes now show.", *notes]),
                WARNING if notes else "",
                lasts=True,
            )

        self.run(partial(applied_in_turn, snapshots), done, (self.fixed.value, *sources))
