"""The Register button, and the search that it starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from magicgui import widgets

from napari_interp._align.alignment import SIDES, Alignment, Fit, Opened, Searched
from napari_interp._align.registration.registering import registered
from napari_interp._align.registration.report import RegistrationKind
from napari_interp._align.starting import given_by_user, start_of
from napari_interp._core.threads import Progress
from napari_interp._gui.aligning.settings import MASK_OPTIONS, snapshots_of
from napari_interp._gui.docks import find_widget
from napari_interp._gui.forms.controls import LayerChoice
from napari_interp._gui.layers.colours import ERROR, WARNING
from napari_interp._gui.layers.volumes import is_mask, volume_of
from napari_interp._gui.qt.layout import PRESSED, Column, folded, labelled, row, set_text, text_label
from napari_interp._gui.scenes.unsaved import checksums_later
from napari_interp._gui.session import id_of
from napari_interp._spatial.transforms import Transform

_KIND_TIP = (
    "rigid turns and shifts, as for one head in two scans.\n"
    "affine also stretches and shears.\n"
    "deformable also bends, as breathing and growth do. Each includes the ones before it."
)
_MASK_TIP = "Only the voxels that this mask labels are compared. With none, the whole scan is."
_COLOURS = {"good": "", "doubtful": WARNING, "failed": ERROR}
_LOOK_MS = 40
_REST_FACTOR = 2
"""The panes rest this many times as long as they drew, since drawing takes the processor from the search."""


@dataclass
class Search:
    """A registration under way. Its thread leaves the newest stage and transform here, over the last."""

    newest: tuple[str, Transform] | None = None

    def note(self, stage: str, transform: Transform) -> None:
        self.newest = stage, transform


def _circumstances(registration: Alignment) -> str:
    """Say what has become of a registration, or else what the user gave it."""
    if not isinstance(registration.origin, Searched):
        return "That was before the scans were swapped."
    if registration.is_dragged:
        return "That was before the scan was dragged."
    start, given = registration.origin.start, ["kept to your masks"] if any(registration.origin.masks) else []
    if start is not None and isinstance(start.origin, Opened):
        given.append(f"started from {start.origin.path.name}")
    elif start is not None:
        given.append(f"started from your {'landmarks' if isinstance(start.origin, Fit) else 'alignment'}")
    return f"It {' and '.join(given)}." if given else ""


class RegisterPanel(Column):
    """The automatic part of the widget `align`. The alignment changes only once a search has ended."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self._search: Search | None = None
        self.live: tuple[str, Transform] | None = None
        """The stage and the transform that the panes show during a search."""
        self._refused: Alignment | None = None
        self._timer, self._drawing_ms = align.add_timer(self._follow), 0
        self.kind = widgets.ComboBox(choices=get_args(RegistrationKind), tooltip=_KIND_TIP)
        self.masks = [
            LayerChoice(align.viewer, is_mask, "all of it", label=f"{side} scan", tooltip=_MASK_TIP)
            for side in SIDES
        ]
        start = align.action("Register", "Align the two scans automatically, by their voxels.", self.register)
        start.native.setStyleSheet(f"QPushButton {{ {PRESSED}; font-weight: bold }}")
        tooltip = "Exchange the two scans, with their masks and landmarks. The alignment is inverted."
        buttons = row(start, self.kind, align.action("Swap", tooltip, align.swap))
        for place, share in enumerate((3, 4, 2)):
            buttons.native.layout().setStretch(place, share)
        self.report = text_label()
        self.insisting = align.action("Use it anyway", "Move the scan as the failed search did.", self.insist)
        super().__init__(buttons, folded("Register within masks", Column(*map(labelled, self.masks))))

    @property
    def is_searching(self) -> bool:
        return self._search is not None

    def register(self, then: Callable[[], None] = lambda: None) -> None:
        """Start a search. `then` is called if it ends well."""
        align = self._align
        align.check_scans()
        layers, grids, kind = align.scans.layers, align.scans.grids, self.kind.value
        masks = [choice.value for choice in self.masks]
        mask_ids = tuple(map(id_of, masks))
        fixed, moving = map(volume_of, layers)
        within = {name: volume_of(mask) for name, mask in zip(MASK_OPTIONS, masks) if mask is not None}
        given, start = given_by_user(align.alignment, *grids), start_of(align.alignment, *grids)
        # Copied code makes the start from these settings, and must get the very same numbers.
        first = None if start is None else snapshots_of(align.viewer, start, *layers)[0]
        search, checksums = Search(), checksums_later([*layers, *filter(None, masks)])

        def work(progress: Progress) -> Alignment:
            initial = None if first is None else first.step.transform(first.volumes)
            found = Searched(given, start, mask_ids, tuple(checksums()))
            result = registered(
                fixed, moving, kind, **within, initial=initial, progress=progress, watch=search.note
            )
            return Alignment(given.pairs, base=result, origin=found)

        style = "blend" if align.style == "fixed" or align.hands.tool == "landmarks" else align.style
        if align.hands.is_in_hand:
            align.take_tool("crosshair")
        align.run(work, partial(self._take, then), (*layers, *masks))
        self._search, self._refused = search, None
        align.show_style(style)
        align.show_alignment(align.alignment)
        self._timer.start(_LOOK_MS)

    def _take(self, then: Callable[[], None], registration: Alignment) -> None:
        self._end()
        assert registration.report is not None
        if registration.report.verdict == "failed":
            self._refused = registration
            self.show_report()
            self._align.show_hint()
            self._align.say("The registration failed, so the scan was not moved.", ERROR)
            return
        self._align.change(registration)
        if registration.report.verdict == "good":
            then()

    def insist(self) -> None:
        if self._refused is not None:
            self._align.change(self._refused)

    @property
    def has_refused(self) -> bool:
        return self._refused is not None

    def _follow(self) -> None:
        """Show the newest transform once the panes have drawn the last. A search may also have broken off."""
        if self._search is None:
            return
        if not self._align.worker.will_deliver:
            self._end()
            return
        planes = find_widget(self._align.viewer, "Planes")
        is_drawing = planes is not None and planes.drawing.worker.busy
        rest_ms = 0
        if is_drawing:
            self._drawing_ms += _LOOK_MS
        elif self._drawing_ms:
            rest_ms, self._drawing_ms = _REST_FACTOR * self._drawing_ms, 0
        elif self._search.newest is not self.live:
            self.live = self._search.newest
            self._align.tell_planes()
        self._timer.start(max(rest_ms, _LOOK_MS))

    def _end(self) -> None:
        self._search = self.live = None
        self._align.show_alignment(self._align.alignment)

    def stop(self) -> bool:
        """Cancel the search, put back what was there, and return whether there was a search."""
        if self._search is None:
            return False
        self._align.worker.cancel()
        self._end()
        return True

    def forget_refusal(self) -> None:
        self._refused = None

    def show_report(self) -> None:
        alignment = self._refused or self._align.alignment
        report = None if self.is_searching else alignment.report
        sentences = [] if report is None else [repr(report)]
        if report is not None:
            sentences.append(_circumstances(alignment))
            colour = _COLOURS[report.verdict]
            self.report.native.setStyleSheet(f"color: {colour}" if colour else "")
        set_text(self.report, " ".join(filter(None, sentences)))
        self.insisting.visible = self._refused is not None
