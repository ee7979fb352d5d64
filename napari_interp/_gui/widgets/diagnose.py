"""The Diagnose widget."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image

from napari_interp._gui.forms.controls import file_edit, layer_choice, path_of
from napari_interp._gui.forms.dumps import RawFields, signed_look, tensor_layer
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.boxes import LazyVoxels
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.placement import Placement, stored_orientation
from napari_interp._gui.layers.view import active_layer, go_to
from napari_interp._gui.layers.volumes import (
    LayerData,
    add_layer,
    data_of,
    in_stored_order,
    is_voxels,
    layer_geometry,
    volume_of,
)
from napari_interp._gui.qt.layout import Column, labelled
from napari_interp._gui.qt.readouts import report_box, set_report
from napari_interp._gui.widgets.dock import Dock
from napari_interp._inspection.diagnosis import Report, investigate
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.sizes import check_memory
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.tensors import DUMP_LAYOUTS, is_dump, read_grid, read_tensor
from napari_interp._spatial.geometry import map_points
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.volume import Volume, geometry_of


class _Choice(Column):
    """A layer, or a file, which wins if one is named."""

    def __init__(
        self, viewer: Any, name: str, tooltip: str, accepts: Callable[[Any], bool], none: str | None = None
    ) -> None:
        self.role = name
        self.layer = layer_choice(viewer, accepts, none, label=name, tooltip=tooltip)
        self.file = file_edit(
            f"The {name} as a file, in place of a layer: .npy, a volume, or a raw .bin.", label="or file"
        )
        self.raw = RawFields(() if name == "grid" else DUMP_LAYOUTS)
        super().__init__(labelled(self.layer), labelled(self.file), self.raw)
        self.file.changed.connect(self._file_changed)
        self._file_changed()

    def _file_changed(self) -> None:
        path = path_of(self.file)
        self.layer.enabled, self.raw.visible = path is None, path is not None and is_dump(path)

    @property
    def chosen_layer(self) -> Any:
        return None if path_of(self.file) else self.layer.value

    def reader(self) -> Callable[[], Array]:
        if path := path_of(self.file):
            described = self.raw.keywords() if is_dump(path) else {}
            return lambda: read_tensor(path, **described)
        if (layer := self.layer.value) is None:
            raise ValueError(f"there is no {self.role} yet; choose a layer or a file")
        # The other tool saw the voxels as the file stores them, and a flip would change its convention.
        volume, order = volume_of(layer), stored_orientation(layer)
        return lambda: _loaded(in_stored_order(volume, order).data)


def _loaded(data: Any) -> Array:
    if not isinstance(data, np.ndarray):
        check_memory(data.shape, data.dtype, "the layer", "diagnose a smaller part")
        data = LazyVoxels(data)
    return np.asarray(data)[(None,) * (5 - len(data.shape))]


def _is_grid(layer: Any) -> bool:
    return isinstance(layer, Image) and len(shape := data_of(layer).shape) >= 4 and shape[-1] == 3


class Diagnose(Dock):
    """Names the convention behind another tool's output, or shows what is left over."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.input = _Choice(self.viewer, "input", "What the other tool was given.", is_voxels)
        self.output = _Choice(self.viewer, "output", "What it returned.", is_voxels)
        self.grid = _Choice(
            self.viewer, "grid", "The grid that it sampled at, if it was a warp.", _is_grid, "none"
        )
        self.verdict = report_box(
            "The conventions that fit best, and the calls of other tools that follow them."
        )
        apply = self.action(
            "Apply", "Search for the convention that turns the input into the output.", self.apply
        )
        self.body.extend([self.input, self.output, self.grid, apply, self.verdict])
        self.layer_choices += [choice.layer for choice in (self.input, self.output, self.grid)]
        self._shown: list[Any] = []
        self.finish(fills=self.verdict)
        self.layer_selected(active_layer(self.viewer))

    def layer_selected(self, layer: Any) -> None:
        """The output is usually the newest layer, so it follows the selection."""
        if layer in self.output.layer.choices and layer not in self._shown:
            self.output.layer.value = layer
            if (source := origins.source_of(layer)) in self.input.layer.choices:
                self.input.layer.value = source

    def layer_removed(self, layer: Any) -> None:
        self._shown = [shown for shown in self._shown if shown is not layer]

    def _grid_reader(self) -> Callable[[Array], Array | None]:
        path: Path | None = path_of(self.grid.file)
        layer, dtype = self.grid.chosen_layer, self.grid.raw.dtype.value
        if path:
            return lambda output: read_grid(path, output, dtype=dtype)
        data = None if layer is None else data_of(layer)
        return lambda output: None if data is None else _loaded(data)

    def apply(self) -> None:
        set_report(self.verdict, "")
        read_input, read_output, read_its_grid = (
            self.input.reader(),
            self.output.reader(),
            self._grid_reader(),
        )
        layer = self.output.chosen_layer
        place = _apart if layer is None else _onto(layer)

        def work(progress: Progress) -> tuple[Report, LayerData | None, Shape]:
            output = read_output()
            report = investigate(read_input(), output, grid=read_its_grid(output), progress=progress)
            return (report, None, ()) if report.matched else (report, *place(report))

        sources = [choice.chosen_layer for choice in (self.input, self.output, self.grid)]
        self.run(work, lambda outcome: self._show(*outcome), sources)

    def _show(self, report: Report, residual: LayerData | None, worst: Shape) -> None:
        set_report(self.verdict, report.text)
        self.remove_layers(self._shown)
        if residual is None:
            self.say("A convention matches.")
            return
        with self.changing_layers():
            layer = add_layer(self.viewer, *residual)
        self._shown = [layer]
        layer.colorbar.visible = True
        go_to(self.viewer, layer, worst)
        self.say("Nothing matches. The residual is shown, on the slice of the worst voxel.", WARNING)


def _apart(report: Report) -> tuple[LayerData, Shape]:
    """The residual of an output that came from a file, as a tensor of its own, and its worst voxel."""
    added = 5 - report.residual.ndim
    residual = report.residual[(slice(None),) * 2 + (None,) * added]
    worst = report.worst[:2] + (0,) * added + report.worst[2:]
    return tensor_layer(residual, "residual", **signed_look(residual)), worst


def _onto(layer: Any) -> Callable[[Report], tuple[LayerData, Shape]]:
    """The residual lies on the output's layer, back in that layer's order of axes."""
    shown, placement = layer_geometry(layer), Placement.beside(layer)
    volume = volume_of(layer)

    def place(report: Report) -> tuple[LayerData, Shape]:
        stored = in_stored_order(volume, placement.stored_orientation)
        data = reorient(Volume(report.residual.reshape(stored.shape), stored.affine), shown.orientation).data
        worst = map_points(shown.world_to_index @ geometry_of(stored).affine, report.worst[-3:])
        look = signed_look(data) | {"name": "residual", "rgb": False, "opacity": 0.85}
        index = (*report.worst[-data.ndim : -3], *np.rint(worst).astype(int).tolist())
        return (data, placement.keywords(shown) | look, "image"), index

    return place
