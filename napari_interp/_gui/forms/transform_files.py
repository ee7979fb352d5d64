"""The buttons that save a warp's transform, or its inverse, for ITK."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from napari_interp._align.inverse import Inverse, inverse_alerts, inverse_of
from napari_interp._align.registration.report import RegisteredChain
from napari_interp._core.threads import Progress
from napari_interp._explain.deformation import transform_of
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.preview.snapshot import Snapshot
from napari_interp._gui.qt.layout import Column
from napari_interp._gui.qt.saving import ask_where_to_save
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._io.transforms.writing import check_transform_destination, save_transform
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import geometry_of

_FIELDS = "*.nii.gz *.nii *.nrrd"


class TransformSaving(Column):
    """The two buttons. `snapshot` gives the warp as it now is."""

    def __init__(self, dock: Any, snapshot: Callable[[], Snapshot]) -> None:
        self._dock, self._snapshot = dock, snapshot
        tooltip = "for ITK, ANTs and 3D Slicer: as .tfm, .mat or .h5 if it is linear, or as a field."
        super().__init__(
            dock.action("Save transform…", f"Save it {tooltip}", partial(self._ask, inverted=False)),
            dock.action("Save inverse…", f"Save the way back {tooltip}", partial(self._ask, inverted=True)),
            layout="horizontal",
        )

    def _ask(self, *, inverted: bool) -> None:
        snapshot, name = self._snapshot(), "inverse" if inverted else "transform"
        transform = wait_for("Planning", lambda progress: snapshot.step.transform(snapshot.volumes))
        is_linear = isinstance(transform, Affine)
        suffix, kinds = (".tfm", f"*.tfm *.mat *.h5 {_FIELDS}") if is_linear else (".nii.gz", _FIELDS)
        if path := ask_where_to_save(self.native, f"Save the {name}", name + suffix, kinds):
            self.save(path, inverted=inverted)

    def save(self, path: Path, *, inverted: bool = False, then: Callable[[], None] = lambda: None) -> None:
        snapshot = self._snapshot()

        def work(progress: Progress) -> tuple[str, str]:
            plan = snapshot.planned()[1]
            transform, grid = transform_of(plan), geometry_of(plan.source) if inverted else plan.geometry
            check_transform_destination(path, isinstance(transform, Affine))
            if inverted:
                transform = inverse_of(transform, grid, progress)
            # A registration's own coarse grid holds it exactly, in a much smaller file.
            sampled_on = None if isinstance(transform, RegisteredChain) else grid
            sentences = [f"Saved {path}.", *save_transform(transform, path, sampled_on, progress)]
            report = [repr(transform)] if isinstance(transform, Inverse) else []
            is_doubtful = plan.alerts or inverse_alerts(transform)
            return " ".join([*sentences, *report, *plan.alerts]), WARNING if is_doubtful else ""

        def done(message: tuple[str, str]) -> None:
            self._dock.say(*message, lasts=True)
            then()

        self._dock.run(work, done)
