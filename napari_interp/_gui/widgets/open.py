"""The Open widget."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from magicgui import widgets
from qtpy.QtWidgets import QFileDialog

from napari_interp._core.arguments import numbers
from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.docks import find_widget, show_widget
from napari_interp._gui.forms.controls import file_edit, path_of
from napari_interp._gui.forms.dumps import ConvBiasFields, RawFields, conv_bias_layers, tensor_layer
from napari_interp._gui.forms.straightening import StraightenFields
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.colours import WARNING
from napari_interp._gui.layers.opening import open_file
from napari_interp._gui.layers.placement import stored_orientation
from napari_interp._gui.layers.view import active_layer, bring_into_view, go_to, go_to_middle, show_plane
from napari_interp._gui.layers.volumes import (
    LayerData,
    add_layer,
    check_volume_layer,
    is_voxels,
    layer_geometry,
    volume_of,
)
from napari_interp._gui.preview.snapshot import size_text, take_snapshots
from napari_interp._gui.qt.layout import folded, labelled, row, set_text, text_label
from napari_interp._gui.qt.readouts import report_box, set_report
from napari_interp._gui.scenes import commands
from napari_interp._gui.scenes.recent import is_scene
from napari_interp._gui.widgets.dock import Dock
from napari_interp._io.errors import ChoiceError
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.steps import FromFile
from napari_interp._recipes.typed import parse_array
from napari_interp._render.display import PLANES
from napari_interp._spatial.geometry import SLIGHT_DEGREES
from napari_interp._spatial.orientation import turns
from napari_interp._spatial.summary import describe, spelt_out
from napari_interp.ascend import read_bin
from napari_interp.ascend._conv_bias import is_conv_bias_folder


@dataclass(frozen=True, eq=False)
class _Opened:
    """What a worker has read. A ConvBias folder also gives a report, and a voxel to look at."""

    layers: list[LayerData]
    notes: str = ""
    recipes: Sequence[FromFile] = ()
    others: tuple[str, ...] = ()
    report: str = ""
    look_at: tuple[int, ...] = ()


class Open(Dock):
    """Reads a file into layers, and describes the selected one."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.path = file_edit(
            "A volume file, a folder of DICOM or TIFF slices, a raw .bin, or a ConvBias folder."
        )
        folder = self.action("Folder…", "Choose a folder.", self._choose_folder)
        self.series = widgets.ComboBox(label="series", tooltip="Which of the volumes here to open.")
        self.kind = widgets.ComboBox(
            label="open as",
            choices=[("guess", None), ("image", "image"), ("labels", "labels")],
            tooltip="A mask opens as labels.",
        )
        self._series_row, self._kind_row = labelled(self.series), labelled(self.kind)
        self.raw, self.conv_bias = RawFields(), ConvBiasFields()
        self.info, self.report = text_label(), report_box("How the dump compares with the golden file.")
        self.straightening = StraightenFields(
            self.action(
                "Straighten to patient axes", "Resample this oblique or tilted layer.", self.straighten
            )
        )
        self.spacing = widgets.LineEdit(tooltip="One number or three, in mm, in the order shown above.")
        set_spacing = self.action("Set", "Give the selected layer this spacing, in mm.", self.set_spacing)
        planes = [
            self.action(
                name, f"Turn napari's canvas to the {name} view.", partial(show_plane, self.viewer, name)
            )
            for name in PLANES
        ]
        self._show_planes = self.action(
            "Show three planes",
            "Open Planes, which also sets the window.",
            partial(show_widget, self.viewer, "Planes"),
        )
        self.pack = widgets.CheckBox(
            text="pack all the data into the scene",
            tooltip="For a colleague. Otherwise the scene refers to the files that you have not changed.",
        )
        scenes = row(
            self.action(
                "Open scene…", "Carry on with saved work.", partial(commands.ask_to_open, self.viewer)
            ),
            self.action(
                "Save scene…", f"Save all your work in one file ({commands.SAVE_KEYS}).", self._save_scene
            ),
        )
        self.body.extend(
            [
                row(self.path, folder),
                self._series_row,
                self._kind_row,
                self.raw,
                self.conv_bias,
                self.action("Open", "Read it into a new layer.", self.open),
                self.report,
                scenes,
                self.pack,
                self.info,
                self.straightening,
                labelled(row(*planes, label="napari's canvas", tooltip="In radiological convention.")),
                self._show_planes,
                folded("Set the spacing", labelled(row(self.spacing, set_spacing, label="spacing, mm"))),
            ]
        )
        self._describer = self.add_worker()
        self._estimator = self.add_worker(lambda error: self.straightening.show_estimate(error_text(error)))
        self.finish()
        self.kept.add({"path": self.path, "open as": self.kind} | self.raw.named_controls("raw"))
        self.kept.add({name: getattr(self.conv_bias, name) for name in ("arguments", "dtype", "dump")})
        self.path.changed.connect(self._path_changed)
        self.straightening.spacing.changed.connect(lambda: self.attempt(self._estimate))
        self.path.line_edit.native.returnPressed.connect(lambda: self.attempt(self.open))
        self.listen(self.viewer.layers.selection.events.active, self._describe)
        self._path_changed()
        self._describe()

    def _save_scene(self) -> None:
        if path := commands.ask_to_save(self.viewer, pack=self.pack.value):
            self.say(f"Saved {path.name}.")

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self.native, "Open a folder"):
            self.path.value = folder

    def _path_changed(self) -> None:
        path = path_of(self.path)
        is_raw = path is not None and path.suffix.lower() == ".bin"
        is_case = path is not None and _is_case(path)
        self.series.choices, self._series_row.visible = (), False
        self.raw.visible, self.conv_bias.visible = is_raw, is_case
        self._kind_row.visible = not (is_raw or is_case)

    def open(self) -> None:
        if (path := path_of(self.path)) is None:
            raise ValueError("no file is chosen; choose a file or a folder")
        if is_scene(path):
            commands.open_soon(self.viewer, path)
            return
        work: Callable[[Progress], _Opened]
        if _is_case(path):
            work = partial(_read_case, self.conv_bias.reader(path))
        elif path.suffix.lower() == ".bin":
            work = partial(_read_raw, partial(read_bin, path, **self.raw.keywords()), path.stem)
        else:
            work = partial(_read, path, self.kind.value, self.series.value)
        self.run(work, self._show)

    def fail(self, error: Exception) -> None:
        if not isinstance(error, ChoiceError):
            super().fail(error)
            return
        self._offer([(text, key) for key, text in error.choices.items()])
        self.say(f"There are {len(error.choices)} series here. Choose one, and press Open again.")

    def _offer(self, choices: list[tuple[str, str | None]]) -> None:
        self.series.choices, self._series_row.visible = choices, True

    def _show(self, opened: _Opened) -> None:
        with self.changing_layers():
            layers = [add_layer(self.viewer, *layer) for layer in opened.layers]
        for layer, recipe in zip(layers, opened.recipes):
            origins.remember(self.viewer, layer, origins.Origin(recipe))
        if opened.others:
            self._offer([("the first image", None), *((key, key) for key in opened.others)])
        if opened.look_at:
            go_to(self.viewer, layers[-1], opened.look_at)
        else:
            bring_into_view(self.viewer, layers[-1])
        self.viewer.canvas.overlays.scale_bar.visible = bool(opened.recipes)
        self.say(opened.notes, WARNING)
        set_report(self.report, opened.report)
        if opened.recipes:
            commands.offer_work_on(self.viewer, opened.recipes[0].path)

    def layer_edited(self, layer: Any) -> None:
        if layer is active_layer(self.viewer):
            self.later(self._describe)

    def _selected(self) -> Any:
        check_volume_layer(layer := active_layer(self.viewer))
        return layer

    def _describe(self, event: Any = None) -> None:
        self._describer.cancel()
        self._estimator.cancel()
        self.straightening.visible = False
        try:
            layer = self._selected()
            volume = volume_of(layer) if is_voxels(layer) else None
        except (ValueError, TypeError):
            volume = None
        if volume is None:
            set_text(self.info, "Select a volume to see its geometry.")
            return
        geometry, name, order = layer_geometry(layer), layer.name, stored_orientation(layer)
        if geometry.tilt_degrees > SLIGHT_DEGREES:
            self.straightening.offer(geometry)
            self._estimate()
        self.spacing.value = " ".join(f"{step:.7g}" for step in geometry.spacing[_stored_axes(layer)])

        def text_of(progress: Progress) -> str:
            facts = describe(volume, order) | {"axes grow": spelt_out(order or geometry.orientation)}
            return "\n".join([name, *(f"{key}: {text}" for key, text in facts.items())])

        self._describer.start(text_of, partial(set_text, self.info))

    def set_spacing(self) -> None:
        layer = self._selected()
        typed = parse_array(self.spacing.value.replace("x", " "), "spacing")
        spacing = numbers("spacing", typed.ravel().tolist(), above=0)
        ratio = np.array(spacing)[np.argsort(_stored_axes(layer))] / layer_geometry(layer).spacing
        with self.changing_layers():
            layer.scale = [*layer.scale[:-3], *(layer.scale[-3:] * ratio)]
        self.viewer.reset_view()
        self.say("")
        self._describe()

    def _estimate(self) -> None:
        settings = self.straightening.settings()
        (snapshot,) = take_snapshots(self.viewer, self._selected(), OPERATIONS["resample"], settings)
        self.straightening.show_estimate("")
        self._estimator.start(
            lambda progress: f"Result: {size_text(snapshot.planned()[1])}", self.straightening.show_estimate
        )

    def straighten(self) -> None:
        self.resample_layer(self._selected(), self.straightening.settings(), self._show_straightened)

    def _show_straightened(self, copy: Any) -> None:
        # In its new frame the copy lies elsewhere in the viewer.
        go_to_middle(self.viewer, copy)
        if (planes := find_widget(self.viewer, "Planes")) is not None:
            planes.steering.straighten()


def _stored_axes(layer: Any) -> list[int]:
    """The layer's axes in the order of its file, in which it is described."""
    order = stored_orientation(layer)
    return [axis for axis, _ in turns(layer_geometry(layer), order)] if order else [0, 1, 2]


def _is_case(path: Path) -> bool:
    """Whether a path is a ConvBias folder. The reader explains one that the system refuses."""
    with suppress(OSError):
        return is_conv_bias_folder(path)
    return False


def _read(path: Path, kind: Any, series: str | None, progress: Progress) -> _Opened:
    opening = open_file(path, progress, kind, series)
    return _Opened(
        opening.layers, " ".join(f"{note}." for note in opening.notes), opening.recipes, opening.others
    )


def _read_raw(read: Callable[[], Any], name: str, progress: Progress) -> _Opened:
    return _Opened([tensor_layer(read(), name)])


def _read_case(read: Callable[[], Any], progress: Progress) -> _Opened:
    view = read()
    return _Opened(conv_bias_layers(view), report=view.report, look_at=view.worst)
