"""The Diagnose widget."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from magicgui import widgets
from napari.layers import Image

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import Progress
from napari_interp._diagnose import Diagnosis, investigate
from napari_interp._diagnose.faults.examination import examine
from napari_interp._diagnose.faults.expecting import typed_call
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._gui.forms.controls import file_edit, path_of
from napari_interp._gui.forms.dumps import signed_look, tensor_layer
from napari_interp._gui.forms.model_nodes import ModelNodes
from napari_interp._gui.forms.tensors import TensorChoice, loaded
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.expectations import Expectation
from napari_interp._gui.layers.placement import Placement, stored_orientation
from napari_interp._gui.layers.view import go_to
from napari_interp._gui.layers.volumes import LayerData, data_of, is_voxels, layer_geometry, make_layer
from napari_interp._gui.qt.layout import Column, folded, labelled
from napari_interp._gui.qt.readouts import report_box, set_report
from napari_interp._gui.session import LayerId, id_of, layers_in
from napari_interp._gui.widgets.dock import Dock
from napari_interp._recipes.tensors import read_grid, read_numbers
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.orientation import reorient, reoriented
from napari_interp._spatial.volume import Volume
from napari_interp.functional._tensors import as_5d

_EXPECT = (
    "The call that the output should equal, such as interpolate(mode='nearest') or just align_corners=True. "
    "Left empty, Diagnose searches for what was done."
)


def _is_grid(layer: Any) -> bool:
    if not isinstance(layer, Image) or len(shape := data_of(layer).shape) < 4:
        return False
    return 3 in (shape[-1], shape[-4])


@dataclass(frozen=True, eq=False)
class _Stored:
    """How a layer's voxels lie in its file, which is how the other tool saw them."""

    leading: Shape
    shown: Geometry
    stored: Geometry
    placement: Placement

    @classmethod
    def of(cls, layer: Any) -> "_Stored | None":
        if layer is None:
            return None
        shown, order = layer_geometry(layer), stored_orientation(layer)
        return cls(
            data_of(layer).shape[:-3],
            shown,
            reoriented(shown, order) if order else shown,
            Placement.beside(layer),
        )

    @property
    def to_layer(self) -> Array:
        return self.shown.world_to_index @ self.stored.affine

    def residual_layer(self, residual: Array) -> LayerData:
        volume = Volume(residual.reshape(self.leading + self.stored.shape), self.stored.affine)
        data = reorient(volume, self.shown.orientation).data
        look = signed_look(data) | {"name": "residual", "rgb": False, "opacity": 0.85}
        return data, self.placement.keywords(self.shown) | look, "image"


@dataclass(frozen=True, eq=False)
class _Outcome:
    """A verdict, with the layers to add. The last is the residual, and `worst` is a voxel of it."""

    text: str
    message: str
    is_fault: bool
    layers: tuple[LayerData, ...] = ()
    worst: Shape = ()
    expectation: Expectation | None = None


def _to_layer(place: _Stored | None) -> Array:
    return np.eye(4) if place is None else place.to_layer


def _residual(residual: Array, worst: Shape, place: _Stored | None) -> tuple[LayerData, Shape]:
    """Lay the residual on the output's layer, or for a file make it a tensor of its own."""
    index = worst[:2] + (0,) * (5 - len(worst)) + worst[2:]
    if place is None:
        return tensor_layer(as_5d(residual), "residual", **signed_look(residual)), index
    spatial = np.rint(map_points(place.to_layer, index[2:])).astype(int).tolist()
    return place.residual_layer(residual), (*index[2 - len(place.leading) : 2], *spatial)


class Diagnose(Dock):
    """Names the bug in another tool's output, finds how it was made, or examines an ONNX model."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.input = TensorChoice(self.viewer, "input", "What the other tool was given.", is_voxels)
        self.output = TensorChoice(self.viewer, "output", "What it returned.", is_voxels)
        self.grid = TensorChoice(
            self.viewer, "grid", "The grid or flow that it sampled at.", _is_grid, "none"
        )
        self.weight = TensorChoice(
            self.viewer, "weight", "The kernel that it convolved with.", is_voxels, "none"
        )
        self.bias = file_edit("The bias that goes with the weight, as a .npy file.", label="bias file")
        self.expect = widgets.LineEdit(label="expect", tooltip=_EXPECT)
        self.expect.native.setPlaceholderText("optional: align_corners=True, ...")
        self.expect.native.returnPressed.connect(lambda: self.attempt(self.apply))
        self.verdict = report_box("What was done and the code that does it, or the cause of the fault.")
        apply = self.action(
            "Apply",
            "Compare the output with the expected call, search for one, or examine the model.",
            self.apply,
        )
        others = folded("Grid or kernel", Column(self.grid, self.weight, labelled(self.bias)))
        self._arrays = Column(self.input, self.output, others, labelled(self.expect))
        self.model = ModelNodes(self)
        self.body.extend([self.model, self._arrays, apply, self.model.results, self.verdict])
        self._choices = self.input, self.output, self.grid, self.weight
        self.layer_choices += [choice.layer for choice in self._choices]
        self._shown: list[LayerId] = []
        """The layers of the last verdict."""
        self.finish(fills=self.verdict)
        for choice in self._choices:
            self.kept.add(choice.named_controls())
        self.kept.add({"bias": self.bias, "expect": self.expect, **self.model.named_controls()})
        self.input.file.changed.connect(self._input_file_changed)
        self.model.file.changed.connect(self._model_changed)
        self._show_controls()
        self.catch_up()

    def _show_controls(self) -> None:
        self._arrays.visible = not self.model.is_chosen
        self.model.clear()

    def _input_file_changed(self) -> None:
        """Take a model as the input too, as the command does."""
        if (path := path_of(self.input.file)) and path.suffix.lower() == ".onnx":
            self.input.file.line_edit.value, self.model.file.value = "", path

    def _model_changed(self) -> None:
        self.worker.cancel()
        self.say("")
        self._show_controls()
        if (path := path_of(self.model.file)) and os.path.isfile(path):  # noqa: PTH113
            self.attempt(self.apply)

    def layer_selected(self, layer: Any) -> None:
        """Make the selected layer the output, which is usually the newest, and its source the input."""
        if layer in self.output.layer.choices and id_of(layer) not in self._shown:
            self.output.layer.value = layer
            if (source := origins.source_of(layer)) in self.input.layer.choices:
                self.input.layer.value = source

    def layer_edited(self, layer: Any) -> None:
        cache_of(layer).expectation = None

    def _others_reader(self) -> Callable[[Array], dict[str, Array | None]]:
        """Give what reads the grid, the weight and the bias. A raw grid takes its shape from the output."""
        path, layer, dtype = path_of(self.grid.file), self.grid.chosen_layer, self.grid.raw.dtype.value
        data, bias = None if layer is None else data_of(layer), path_of(self.bias)
        read_weight = None if self.weight.is_empty else self.weight.reader()

        def read(output: Array) -> dict[str, Array | None]:
            grid = None if data is None else loaded(data)
            return {
                "grid": read_grid(path, output, dtype=dtype) if path else grid,
                "weight": read_weight() if read_weight else None,
                "bias": read_numbers(bias) if bias else None,
            }

        return read

    def apply(self) -> None:
        set_report(self.verdict, "")
        if self.model.is_chosen:
            self.model.examine()
            return
        read_input, read_output = self.input.reader(), self.output.reader()
        read_others, expected = self._others_reader(), self.expect.value.strip()
        input_layer, output_layer = self.input.chosen_layer, self.output.chosen_layer
        of_input, of_output, source = _Stored.of(input_layer), _Stored.of(output_layer), id_of(input_layer)

        def work(progress: Progress) -> _Outcome:
            input, output = read_input(), read_output()
            others = read_others(output)
            if not expected:
                return _searched(investigate(input, output, **others, progress=progress), of_output)
            call, tensor = typed_call(expected, output, input, **others), as_5d(output)
            shape = tensor.shape if of_output is None else of_output.leading + of_output.shown.shape
            from_layer, to_source = np.linalg.inv(_to_layer(of_output)), _to_layer(of_input)
            explained = None
            if call.job:
                explained = Expectation(
                    call.text, call.job, call.align_corners, tensor, shape, from_layer, source, to_source
                )
            return _examined(examine(output, call, progress), tensor, explained, of_output)

        layers = [choice.chosen_layer for choice in self._choices]
        self.run(work, lambda outcome: self._show(outcome, output_layer), layers)

    def _show(self, outcome: _Outcome, output: Any) -> None:
        set_report(self.verdict, outcome.text)
        for layer in self.viewer.layers:
            cache_of(layer).expectation = None
        self.remove_layers(layers_in(self.viewer, self._shown))
        added = [make_layer(*layer) for layer in outcome.layers]
        self._shown = list(map(id_of, added))
        for layer in (*added, output):
            cache_of(layer).expectation = outcome.expectation
        with self.changing_layers():
            for layer in added:
                self.viewer.add_layer(layer)
        if added:
            added[-1].colorbar.visible = True
            go_to(self.viewer, added[-1], outcome.worst)
        self.say(outcome.message, WARNING if outcome.is_fault else "")


def _searched(diagnosis: Diagnosis, place: _Stored | None) -> _Outcome:
    if diagnosis.causes == ("precision",) and diagnosis.region is None:
        return _Outcome(diagnosis.text, "A convention fits, but only with too little precision.", True)
    if diagnosis.matched:
        return _Outcome(diagnosis.text, "A convention matches.", False)
    layer, worst = _residual(diagnosis.residual, diagnosis.worst, place)
    message = "Nothing matches. The residual is shown, on the slice of the worst voxel."
    return _Outcome(diagnosis.text, message, True, (layer,), worst)


def _examined(
    findings: Findings, output: Array, expectation: Expectation | None, place: _Stored | None
) -> _Outcome:
    verdict = "It matches the call."
    if not findings.matched:
        verdict = f"It does not match. Cause: {', '.join(findings.causes)}."
    if findings.residual is None:
        return _Outcome(findings.text, f"{verdict} Its shape is wrong, so there is no residual.", True)
    worst = np.unravel_index(np.abs(findings.residual).argmax(), findings.residual.shape)
    layer, index = _residual(
        findings.residual, findings.worst.index if findings.worst else tuple(map(int, worst)), place
    )
    layers = (layer,) if place else (tensor_layer(output, "tool output"), layer)
    probing = ", and Probe explains any voxel of it" if expectation else ""
    message = f"{verdict} The residual is shown at its worst voxel{probing}."
    return _Outcome(findings.text, message, not findings.matched, layers, index, expectation)
