"""The part of Diagnose that lists an ONNX model's nodes, and opens one in Compare modes."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui import widgets
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView

from napari_interp._core.arrays import Shape
from napari_interp._core.sizes import format_shape
from napari_interp._core.threads import Progress
from napari_interp._gui.docks import show_widget
from napari_interp._gui.forms.controls import file_edit, path_of
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.placement import own_metadata, with_own
from napari_interp._gui.layers.view import active_layer
from napari_interp._gui.layers.volumes import LayerData, add_layer, is_image, is_scalar_volume, layer_data
from napari_interp._gui.qt.layout import Column, labelled
from napari_interp._gui.qt.readouts import Table, set_report
from napari_interp._recipes.typed import array_text
from napari_interp._samples.phantom import phantom
from napari_interp._spatial.geometry import assumed_affine
from napari_interp._spatial.volume import Volume
from napari_interp.functional import interpolate

if TYPE_CHECKING:
    # These need the extra for ONNX, so a worker imports them once a model is opened.
    from napari_interp._diagnose.models.report import ModelReport
    from napari_interp._diagnose.models.showing import NodeShowing

_TENSORS = "An .npz file or a folder of .npy files, with the model's input and what PyTorch made of it."
_SHAPE = "Sizes for dynamic axes: 1,1,64,64, or several of INPUT=1,1,64,64 and AXIS=64 with spaces between."
_OPEN = "Show the selected node's settings on your image, or with none, on a phantom of the node's shape."
_PHANTOM_SIDES = (16, 128)
"""The phantom is drawn with sides between these, and then resized."""


class ModelNodes(Column):
    """A model's file, and while one is named, its other controls and a table of its nodes."""

    def __init__(self, dock: Any) -> None:
        self._dock = dock
        self._report: ModelReport | None = None
        self.file = file_edit("List the nodes of this .onnx file.", label="ONNX model", filter="*.onnx")
        self.tensors = file_edit(_TENSORS, label="tensors")
        self.shape = widgets.LineEdit(label="shape", tooltip=_SHAPE)
        self.shape.native.setPlaceholderText("if it is dynamic: 1,1,64,64")
        self.file.line_edit.native.setPlaceholderText("or the arrays below")
        self.tensors.line_edit.native.setPlaceholderText("optional: PyTorch's")
        self._options = Column(labelled(self.tensors), labelled(self.shape), visible=False)
        super().__init__(labelled(self.file), self._options)
        self.table = Table(("node", "PyTorch", "Runtime"), "Double-click a node to open it.", most_rows=8)
        self.open = dock.action("Open in Compare modes", _OPEN, self.open_node)
        self.results = Column(self.table.widget, self.open, visible=False)
        table = self.table.widget.native
        table.setWordWrap(False)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.currentCellChanged.connect(lambda *_: self._describe())
        table.cellDoubleClicked.connect(lambda *_: dock.attempt(self.open_node))
        for line in (self.file.line_edit, self.tensors.line_edit, self.shape):
            line.native.returnPressed.connect(lambda: dock.attempt(dock.apply))

    def named_controls(self) -> dict[str, Any]:
        return {"model": self.file, "model tensors": self.tensors, "model shape": self.shape}

    @property
    def is_chosen(self) -> bool:
        return path_of(self.file) is not None

    def clear(self) -> None:
        """Forget the last model's nodes, and show the controls that suit the file's name."""
        if self._report:
            set_report(self._dock.verdict, "")
        self._report, self.results.visible, self._options.visible = None, False, self.is_chosen

    def examine(self) -> None:
        self.clear()
        path, tensors, text = path_of(self.file), path_of(self.tensors), self.shape.value.strip()
        shapes = shlex.split(text) if "=" in text else list(filter(None, [text]))

        def work(progress: Progress) -> "ModelReport":
            from napari_interp._diagnose.models.report import diagnose_model

            assert path is not None
            files = [tensors] if tensors else []
            return diagnose_model(path, files, shapes, shape_flag="the field 'shape':", progress=progress)

        self._dock.run(work, self._show)

    def _show(self, report: "ModelReport") -> None:
        self._report, verdicts = report, report.verdicts
        at_fault = report.divergence.place if report.divergence else None
        first = [row for row, verdict in enumerate(verdicts) if verdict.node.place == at_fault]
        marked = first + [row for row, verdict in enumerate(verdicts) if not verdict.is_sound]
        rows: list[Sequence[str]] = [
            (one.node.label, "diverges" if one.node.place == at_fault else one.in_pytorch, one.runtime)
            for one in verdicts
        ]
        self.table.set_rows(rows, marked)
        self.results.visible = bool(verdicts)
        self.table.widget.native.setCurrentCell(marked[0] if marked else 0, 0)
        self._describe()
        self._dock.say(report.conclusion, "" if report.matched else WARNING)

    def _selected(self) -> Any:
        row = self.table.widget.native.currentRow()
        return self._report.verdicts[row] if self._report and 0 <= row < len(self._report.verdicts) else None

    def _describe(self) -> None:
        if report := self._report:
            verdict, summary = self._selected(), report.summary()
            own = list(verdict.lines()) if verdict else []
            is_at_fault = verdict and report.divergence and verdict.node.place == report.divergence.place
            lines = summary + own if is_at_fault else own + summary
            set_report(self._dock.verdict, "\n".join([*lines, report.heading]))

    def open_node(self) -> None:
        verdict, report, viewer = self._selected(), self._report, self._dock.viewer
        if verdict is None or report is None:
            raise ValueError("no node is selected; click one in the table")
        scans = [layer for layer in (active_layer(viewer), *reversed(viewer.layers)) if _is_scan(layer)]
        # A transposed convolution's picture depends on its own shape, and on no voxel's value.
        scan = None if verdict.node.op == "ConvTranspose" else next(iter(scans), None)

        def work(progress: Progress) -> "tuple[NodeShowing, LayerData | None]":
            from napari_interp._diagnose.models.showing import showing_of

            showing = showing_of(report.model, verdict.node, at_own_shape=scan is None)
            return showing, _phantom_layer(showing.shape) if scan is None else None

        self._dock.run(work, partial(self._compare, verdict.node.label, scan), [scan])

    def _compare(self, label: str, scan: Any, made: "tuple[NodeShowing, LayerData | None]") -> None:
        (showing, stand_in), viewer = made, self._dock.viewer
        compare = show_widget(viewer, "Compare modes")
        compare.clear_layers()
        if stand_in is not None:
            self._dock.remove_layers([layer for layer in viewer.layers if _is_phantom(layer)])
            scan = add_layer(viewer, *stand_in)
        settings = dict(showing.settings)
        if "kernel" in settings:
            settings["kernel"] = array_text(settings["kernel"])
            settings["padding"] = " ".join(map(str, settings["padding"]))
        compare.show_operation(scan, showing.operation, settings, showing.view, f"{label}. {showing.note}")


def _is_phantom(layer: Any) -> bool:
    return bool(own_metadata(layer).get("for_a_node"))


def _is_scan(layer: Any) -> bool:
    return is_image(layer) and is_scalar_volume(layer) and not _is_phantom(layer)


def _phantom_layer(shape: Shape) -> LayerData:
    drawn = np.asarray(phantom(tuple(np.clip(shape, *_PHANTOM_SIDES).tolist()))[0].data)
    voxels = interpolate(drawn[None, None], size=shape)[0, 0]
    data, keywords, kind = layer_data(Volume(voxels, assumed_affine()), f"phantom {format_shape(shape)}")
    return data, with_own(keywords, for_a_node=True), kind
