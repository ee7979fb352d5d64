"""Opening another tool's transform in Align, and saving its own."""

from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog

from napari_interp._gui.aligning.settings import fsl_images
from napari_interp._gui.forms.transform_files import TransformSaving
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.origins import stamp_of
from napari_interp._gui.qt.layout import Column
from napari_interp._inspection.alignment import Alignment, Opened
from napari_interp._io.transforms.reading import read_transform
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.inverse import inverse_of
from napari_interp._spatial.overlap import transform_alerts
from napari_interp._spatial.transforms import Affine, Transform

_ELSEWHERE = " It misses these scans. Was it made for others, or are fixed and moving swapped?"


class TransformPanel(Column):
    """`align` is the widget."""

    def __init__(self, align: Any) -> None:
        self._align = align
        self.saving = TransformSaving(align, lambda: align.snapshots()[0])
        tooltip = "From ITK, ANTs, 3D Slicer, FSL, FreeSurfer or elastix."
        super().__init__(align.action("Open a transform…", tooltip, self._ask_to_open), self.saving)

    def _ask_to_open(self) -> None:
        self._align.check_scans()
        path, _ = QFileDialog.getOpenFileName(self.native, "Open a registration of these two scans")
        if path:
            self.open(Path(path))

    def open(self, path: Path) -> None:
        align = self._align
        align.check_scans()
        images, (fixed, moving) = fsl_images(path, *align.scans.layers), align.scans.grids
        opened, chosen = Opened(path.absolute(), stamp_of(path)), align.scans.layers

        def work(progress: Progress) -> tuple[Transform, bool]:
            transform = read_transform(path, moving=images.get("moving"), fixed=images.get("fixed"))
            if isinstance(transform, Affine):
                inverse_of(transform, None)  # The panes cannot show a singular one.
            return transform, bool(transform_alerts(transform, moving, fixed))

        def done(outcome: tuple[Transform, bool]) -> None:
            transform, misses = outcome
            if align.scans.layers == chosen:
                align.change(Alignment(align.alignment.pairs, base=transform, origin=opened))
                align.say(f"Opened {path.name}.{_ELSEWHERE if misses else ''}", WARNING if misses else "")

        align.run(work, done, chosen)
