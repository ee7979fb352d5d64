"""The manifest, the reader, the samples, and how the widgets sit in the window."""

import fnmatch
import json
import ntpath
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._samples import volumes as samples
from napari_interp._samples.synthetic_dicom import write_series
from tests.gui.driving import PLUGIN, WIDGETS, assert_same_volume, noise, organs, pump, scan, volume_of


def series(folder, number=1, seed=0):
    volume = ni.Volume(
        noise(dtype="int16", seed=seed), np.diag([1, 1, 1, 1.0])[:, [2, 1, 0, 3]] * (2, -1, -1, 1)
    )
    return volume, write_series(volume, folder, number=number)


def test_the_manifest_is_valid_and_every_command_imports(display):
    from npe2.cli import app
    from typer.testing import CliRunner

    done = CliRunner().invoke(app, ["validate", str(Path(ni.__file__).with_name("napari.yaml")), "--imports"])
    assert done.exit_code == 0, done.output


def test_the_patterns_take_dicom_names_and_leave_pictures_and_films(shared_viewer):
    from npe2 import PluginManager

    def offered(name):
        readers = PluginManager.instance().iter_compatible_readers(f"/data/{name}")
        return any(reader.command.startswith(PLUGIN) for reader in readers)

    ours = ["a.nii.gz", "A.NII", "a.b.DCM", "DICOMDIR", "dicomdir", "IM1", "I50", "CT.1.2.840.16573", "0001"]
    others = ["cat1.png", "CAT.PNG", "a.jpg", "a.mp4", "a.h5", "a.jp2", "a.csv"]
    assert [name for name in ours + others if offered(name)] == ours


@pytest.mark.parametrize("folder", ["", "C:\\data\\", "C:\\1.2.840.5\\"])
def test_the_patterns_on_windows_where_case_is_ignored(shared_viewer, monkeypatch, folder):
    from npe2 import PluginManager, _plugin_manager

    def as_on_windows(path, pattern):
        return fnmatch.fnmatchcase(ntpath.normcase(path), ntpath.normcase(pattern))

    def offered(name):
        readers = PluginManager.instance().iter_compatible_readers(folder + name)
        return any(reader.command.startswith(PLUGIN) for reader in readers)

    monkeypatch.setattr(_plugin_manager, "fnmatch", as_on_windows)
    ours = ["A.NII", "DICOMDIR", "IM1", "I1", "IMG7", "IMAGE3", "I50", "CT.1.2.840.16573", "5A3F2C1B"]
    others = ["cat1.png", "a.mp4", "a.h5", "a.hdf5", "a.jp2", "a.csv"]
    assert [name for name in ours + others if offered(name)] == ours


def test_the_reader_opens_a_series_from_any_of_its_files_and_names_no_patient(gui, tmp_path):
    volume, paths = series(tmp_path / "Doe Jane")
    paths = [path.rename(path.with_name(f"IM{place}")) for place, path in enumerate(paths)]
    layers = [
        *gui.viewer.open(paths[3], plugin=None),
        *gui.viewer.open(paths, stack=True, plugin=PLUGIN),
        *gui.viewer.open(paths[0].parent, plugin=PLUGIN),
        gui.open(paths[0].parent),
    ]
    assert len(layers) == 4
    for layer in layers:
        assert_same_volume(volume_of(layer), volume)
    gui.apply("Resize", "match another layer", like=layers[0])
    told = json.dumps([(layer.name, layer.metadata) for layer in gui.layers]).lower()
    assert not [word for word in ("doe", "phantom", tmp_path.name.lower()) if word in told]


def test_the_reader_opens_a_dicomdir(gui, tmp_path):
    import pydicom
    from pydicom.fileset import FileSet

    (volume, paths), files = series(tmp_path / "loose"), FileSet()
    for tags in map(pydicom.dcmread, paths):
        tags.StudyDate, tags.StudyTime, tags.StudyID = "20200101", "120000", "1"
        files.add(tags)
    files.write(tmp_path / "disc")
    files._stage["t"].cleanup()
    (layer,) = gui.viewer.open(tmp_path / "disc" / "DICOMDIR", plugin=None)
    assert_same_volume(volume_of(layer), volume)


def test_open_lists_several_series(gui, tmp_path):
    series(tmp_path, 1)
    second, _ = series(tmp_path, 2, seed=1)
    opener = gui["Open"]
    opener.path.value = tmp_path
    assert "There are 2 series" in gui.press("Open", "Open") and not gui.layers
    opener.series.value = opener.series.choices[1]
    gui.press("Open", "Open")
    assert_same_volume(volume_of(gui.layers[0]), second)


def test_open_overrides_the_guess_and_names_a_bad_file(gui, tmp_path):
    ni.write(ni.Volume(noise(dtype="uint8") % 3, scan().affine, "labels"), tmp_path / "mask.nii")
    gui["Open"].kind.value = "image"
    gui["Open"].path.line_edit.value = f' "{tmp_path / "mask.nii"}" '
    gui.press("Open", "Open")
    assert type(gui.layers[0]).__name__ == "Image"
    (tmp_path / "cut.nii.gz").write_bytes(b"\x1f\x8b")
    gui.open(tmp_path / "cut.nii.gz")
    assert "cut.nii.gz" in gui["Open"].message.value and gui.names == ["mask"]


@pytest.mark.parametrize("typed", ["~x", "~no such user/a.nii", "a" * 300, "a" * 300 + ".bin", "a\0b"])
def test_a_path_that_the_system_refuses_gets_a_plain_message(gui, typed):
    gui.add(scan())
    for name, edit, text in (
        ("Open", gui["Open"].path, "Open"),
        ("Diagnose", gui["Diagnose"].input.file, "Apply"),
    ):
        edit.line_edit.value = typed
        message = gui.press(name, text)
        assert message and "Error" not in message and gui.names == ["scan"]


def test_the_samples(gui, monkeypatch):
    small = samples.phantom((8, 20, 24))
    monkeypatch.setattr(samples, "real_ct", lambda: small)
    for key in ("ramp", "checkerboard", "phantom", "real_ct"):
        gui.viewer.open_sample(PLUGIN, key)
    assert gui.names == [
        "ramp",
        "checkerboard",
        "phantom",
        "phantom labels",
        "abdomen CT",
        "abdomen CT labels",
    ]
    assert gui.layers["ramp"].data[1, 2, 3] == 234
    phantom = gui.layers["phantom"]
    assert phantom.contrast_limits == [-160, 240] and phantom.contrast_limits_range[0] <= -1000


def test_the_demo_opens_on_compare_modes(gui, tmp_path):
    ni.write(scan(), tmp_path / "ct.nii")
    gui.launch(tmp_path / "ct.nii", demo=True)
    assert [name.split(" (")[0] for name in gui.viewer.window.dock_widgets] == ["Planes", "Compare modes"]
    assert gui.viewer.canvas.grid.enabled and len(gui.layers) == 13


def test_a_scan_named_at_launch_fits_the_canvas_beside_the_docks(shown, tmp_path):
    ni.write(wide := scan((6, 10, 40)), tmp_path / "ct.nii")
    shown.launch(tmp_path / "ct.nii")
    pixels = wide.shape[2] * wide.spacing[2] * shown.viewer.scene.camera.zoom
    assert 0.9 < pixels / shown.viewer.canvas.size[1] <= 1


def test_a_mask_may_be_named_before_its_scan(shown, tmp_path):
    paths = [tmp_path / "organs.nii", tmp_path / "ct.nii"]
    ni.write(organs(), paths[0]), ni.write(scan(), paths[1])
    shown.launch(*paths)
    assert shown.names == ["ct", "organs"]
    ct, mask = (shown.layers[name] for name in shown.names)
    assert (shown["Measure"].image.value, shown["Measure"].mask.value) == (ct, mask)
    assert (shown["Resize"].source.value, shown["Resize"].mask.value) == (ct, mask)


def test_two_patients_on_one_grid_keep_their_masks_at_launch(gui, tmp_path):
    volumes = {"a": scan(), "a_mask": organs(), "b": scan(), "b_mask": organs()}
    for name, volume in volumes.items():
        ni.write(volume, tmp_path / f"{name}.nii")
    gui.launch(*(tmp_path / f"{name}.nii" for name in volumes))
    assert (gui["Resize"].source.value.name, gui["Resize"].mask.value.name) == ("b", "b_mask")
    gui["Measure"].mask.value = gui.layers["a_mask"]
    gui.wait()
    assert gui["Measure"].image.value.name == "a"
    assert [one.source.name for one in gui["Planes"].state.scene.layers] == list(volumes)


@pytest.mark.parametrize("order", list(permutations(["scan", "organs", "series"])))
def test_every_widget_takes_layers_in_any_order(gui, order):
    volumes = {"scan": scan(), "organs": organs(), "series": scan((2, 6, 10, 12))}
    widgets = [gui[name] for name in WIDGETS]
    for name in order:
        gui.add(volumes[name], name)
    for name in order:
        gui.wait()
        assert gui.layers[name] in gui["Crop"].source.choices
        gui.layers.remove(name)
    assert all(choice.value is None for widget in widgets for choice in widget.layer_choices)


def leaves(container):
    from magicgui import widgets

    for part in container:
        is_group = isinstance(part, widgets.Container)
        yield from leaves(part) if is_group else [] if isinstance(part, widgets.Label) else [part]


@pytest.mark.parametrize("name", WIDGETS)
def test_a_widget_fits_a_small_screen_and_explains_each_control(shown, name):
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QPushButton, QScrollArea

    shown.add(scan(), "a layer with a long name " * 4)
    widget = shown[name]
    # Qt keeps the width that earlier tests left, so the dock is dragged as narrow as it goes.
    pump()
    widget.native.window().resizeDocks([widget.native.parentWidget()], [1], Qt.Orientation.Horizontal)
    if hasattr(widget, "live"):
        widget.live.value = False
    for heading in widget.native.findChildren(QPushButton):
        if heading.text().startswith("▸"):
            heading.click()
    form = getattr(widget, "form", None)
    for by in form.by.choices if form else [None]:
        if form:
            form.by.value = by
        shown.wait(), pump(), pump()
        assert widget.native.findChild(QScrollArea).horizontalScrollBar().maximum() == 0
    window = widget.native.window()
    assert (window.width(), window.height()) == (1366, 768) and widget.native.width() < 400
    controls = [*leaves(widget.body), *leaves(widget)]
    assert len(controls) > 5
    assert [control for control in controls if not control.tooltip and control is not widget._bar] == []
