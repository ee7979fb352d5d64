"""Opening another tool's transform in Align, and saving its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog

from napari_interp._align.alignment import Alignment, Opened
from napari_interp._align.inverse import inverse_of
from napari_interp._core.threads import Progress
from napari_interp._gui.forms.controls import control_for
from napari_interp._gui.forms.transform_files import TransformSaving
from napari_interp._gui.layers.origins import recipe_of, stamp_of
from napari_interp._gui.qt.layout import Column, labelled
from napari_interp._io.contents import Notes
from napari_interp._io.transforms import fsl
from napari_interp._io.transforms.reading import form_of, load_transform, needs_images
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile
from napari_interp._spatial.overlap import transform_alerts
from napari_interp._spatial.transforms import Affine, Transform

_ELSEWHERE = "It misses these scans. Was it made for others, or are fixed and moving swapped?"


def _file_of(layer: Any) -> Path:
    """Return the file that a layer was read from, whose voxels FSL's coordinates follow."""
    recipe = recipe_of(layer)
    if not isinstance(recipe, FromFile):
        raise ValueError(
            f"a transform from FSL depends on the files of both images, and '{layer.name}' is not "
            "straight from its file; open that, and choose it"
        )
    return recipe.path


class AlignmentSaving(TransformSaving):
    """Saves the alignment in hand, which then no longer counts as unsaved work."""

    def save(self, path: Path, *, inverted: bool = False, then: Callable[[], None] | None = None) -> None:
        record = self._dock.session.align
        super().save(path, inverted=inverted, then=partial(record.note_saved, record.alignment))


class TransformPanel(Column):
    """The transform files' part of the widget `align`."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self.saving = AlignmentSaving(align, lambda: align.snapshots()[0])
        self.convention = control_for("convention", OPERATIONS["warp"].options["convention"])
        tooltip = "From ITK, ANTs, 3D Slicer, FSL, FreeSurfer, elastix, greedy or NiftyReg."
        opening = align.action("Open a transform…", tooltip, self._ask_to_open)
        super().__init__(labelled(self.convention), opening, self.saving)

    def _ask_to_open(self) -> None:
        self._align.check_scans()
        path, _ = QFileDialog.getOpenFileName(self.native, "Open a registration of these two scans")
        if path:
            self.open(Path(path))

    def _reading(self, path: Path) -> dict[str, Any]:
        """Return the keywords to read a transform with. The list never overrides what a file states."""
        form, chosen = form_of(path), self.convention.value
        applies = form in ("bare matrix", "bare field") or (form == "FSL field" and chosen in fsl.CONVENTIONS)
        reading = {"convention": chosen} if chosen and applies else {}
        if needs_images(path, reading.get("convention")):
            fixed, moving = self._align.scans.layers
            reading |= {"moving": _file_of(moving), "fixed": _file_of(fixed)}
        return reading

    def open(self, path: Path) -> None:
        align = self._align
        align.check_scans()
        opened = Opened(path.absolute(), stamp_of(path), self._reading(path))
        chosen, (fixed, moving) = align.scans.layers, align.scans.grids

        def work(progress: Progress) -> tuple[Transform, Notes]:
            transform, notes = load_transform(path, **opened.reading)
            if isinstance(transform, Affine):
                inverse_of(transform, None)  # The panes cannot show a singular one.
            return transform, (*notes, _ELSEWHERE) if transform_alerts(transform, moving, fixed) else notes

        def done(outcome: tuple[Transform, Notes]) -> None:
            transform, notes = outcome
            if align.scans.layers == chosen:
                align.change(Alignment(align.alignment.pairs, base=transform, origin=opened))
                align.say_with_notes(f"Opened {path.name}.", notes)

        align.run(work, done, chosen)
