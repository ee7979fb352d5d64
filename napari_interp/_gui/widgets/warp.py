"""The Warp widget."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_interp._core.threads import Progress
from napari_interp._explain.deformation import deformation_of, pytorch_grid, transform_of
from napari_interp._gui.forms.transform_files import TransformSaving
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.deformation import DeformationLayers, ShownDeformation, shown_deformation
from napari_interp._gui.qt.layout import Column, folded, row
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._gui.widgets.operation import OperationWidget
from napari_interp._io.formats.npy import write_array
from napari_interp._io.transforms.writing import write_field
from napari_interp._spatial.plan import Plan


class Warp(OperationWidget):
    """Warps a layer, shows what the warp does to space, and saves it for other tools."""

    def add_extras(self) -> None:
        self._deformation = DeformationLayers(self.viewer)
        show = self.action(
            "Show deformation",
            "Add the deformed grid, displacement arrows and magnitude in mm, the Jacobian, and folds.",
            self.show_deformation,
        )
        hide = self.action("Remove", "Remove the layers of the deformation.", self.remove_deformation)
        field = self.action(
            "Save ITK field…",
            "Save this warp as a displacement field for ITK and ANTs.",
            lambda: self._ask(self.save_field, "warp.nii.gz"),
        )
        grid = self.action(
            "Save PyTorch grid…",
            "Save this warp as a .npy grid for grid_sample on the layer's array, with this align_corners.",
            lambda: self._ask(self.save_grid, "grid.npy"),
        )
        self.saving = TransformSaving(self, lambda: self.snapshots()[0])
        rows = row(show, hide), self.saving, row(field, grid)
        self.body.append(folded("Inspect and save the transform", Column(*rows)))
        dims = self.viewer.dims.events
        for emitter in (dims.point, dims.order, dims.ndisplay):
            self.listen(emitter, self._deformation.follow_slice)

    def show_deformation(self) -> None:
        snapshot = self.snapshots()[0]

        def work(progress: Progress) -> ShownDeformation:
            return shown_deformation(deformation_of(snapshot.planned()[1], progress), snapshot.placement)

        def done(shown: ShownDeformation) -> None:
            self.remove_deformation()
            with self.keeping_selection():
                self._deformation.show(shown)
            self._deformation.go_to_folds()
            self.say(shown.summary, WARNING if shown.most_folded else "", lasts=True)

        self.run(work, done, (self.source.value,))

    def layer_removed(self, layer: Any) -> None:
        super().layer_removed(layer)
        if self._deformation.deleted:
            self._deformation.release()

    def controls_changed(self) -> None:
        if not self._adjusting:
            # The deformation would show the warp as it was before.
            self.remove_deformation()
        super().controls_changed()

    def undocked(self) -> None:
        super().undocked()
        self.remove_deformation()

    def remove_deformation(self) -> None:
        self.remove_layers(self._deformation.release())

    def _ask(self, save: Callable[[Path], None], name: str) -> None:
        self.snapshots()  # Bad controls are reported before the user has chosen a file.
        if path := ask_where_to_save(self.native, "Save the warp", name):
            save(path)

    def save_field(self, path: Path) -> None:
        def write(plan: Plan, progress: Progress) -> tuple[str, ...]:
            return write_field(transform_of(plan), plan.geometry, path, progress)

        self._save(write, f"Saved {path}.")

    def save_grid(self, path: Path) -> None:
        def write(plan: Plan, progress: Progress) -> tuple[str, ...]:
            write_array(pytorch_grid(plan, progress), path)
            return ()

        corners = self.form.settings()["align_corners"]
        self._save(write, f"Saved {path}. Use it on the layer's own array, with align_corners={corners}.")

    def _save(self, write: Callable[[Plan, Progress], tuple[str, ...]], saved: str) -> None:
        """Run `write` on a worker, and then say `saved` with the notes that it returns."""
        snapshot = self.snapshots()[0]

        def work(progress: Progress) -> tuple[str, ...]:
            plan = snapshot.planned()[1]
            return (*plan.alerts, *write(plan, progress))

        self.run(work, lambda notes: self.say_with_notes(saved, notes))
