"""Measure's list of labels, and the brush in the three panes."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._samples.synthetic_dicom import write_series
from tests.gui import mouse
from tests.gui.driving import assert_same_volume, noise, organs, press, scan, volume_of
from tests.gui.test_measure import cells, named_organs

pytestmark = pytest.mark.unstyled

TILTED = np.array([[0, 0, -3, 90], [0, -1.9, 0, 40], [5, -0.6, 0, -30], [0, 0, 0, 1.0]])


def type_name(measure, name):
    box = measure.list.name.native
    box.selectAll()
    box.insert(name)
    box.editingFinished.emit()


def opacities(gui, mask, values):
    """How opaque each value is on napari's canvas, and in each of the mask's volumes in the panes."""
    looks = [shown.look for shown in gui["Planes"].state.scene.layers if shown.source.name == mask.name]
    maps = [mask.colormap.map, *(look.colours for look in looks)]
    return [colours(np.array(values, mask.dtype))[:, 3].tolist() for colours in maps]


def stroke(gui, name, *points):
    """Drag through points in the patient, with no step between them."""
    planes = gui["Planes"]
    planes.go_to(np.array(points[0]), snap=False)
    pane = planes.panes[name]
    pixels = [pane.plane.to_pixel(np.array(point)) for point in points]
    mouse.press(pane, pixels[0])
    for pixel in pixels[1:]:
        mouse.move(pane, pixel, "Left")
    mouse.release(pane, pixels[-1])
    gui.wait()


def at(mask, *index):
    return (volume_of(mask).affine @ [*index, 1])[:3]


def test_names_and_colours_are_saved_and_carried_and_hiding_is_only_carried(gui, tmp_path, monkeypatch):
    from qtpy.QtGui import QColor
    from qtpy.QtWidgets import QColorDialog

    from napari_interp._gui.session import record_of

    measure, mask = gui["Measure"], gui.add(organs(), "organs")
    mask.features = {"index": [5], "grade": ["high"]}
    gui["Planes"], gui.wait()
    usual = measure.sheet.rows.colours[1]
    measure.go_to_row(0)
    monkeypatch.setattr(QColorDialog, "getColor", staticmethod(lambda *_: QColor("#123456")))
    type_name(measure, " Left_kidney ")
    measure.list.swatch.native.click()
    gui.press("Measure", "Add label")
    type_name(measure, "right kidney")
    gui.wait()
    assert cells(measure)["name"] == ["Left_kidney", "label 9", "right kidney"]
    assert cells(measure)["mL"][2] == "" and mask.selected_label == 10
    assert record_of(mask).has_unsaved_labels and "high" in list(mask.features["grade"])

    measure.list.search.value = "KIDNEY left"
    gui.press("Measure", "Hide all")
    assert cells(measure)["name"] == ["Left_kidney"]
    assert opacities(gui, mask, [5, 9, 10]) == [[0, 1, 1]] * 2
    gui.press("Measure", "Only this")
    assert opacities(gui, mask, [5, 9, 10]) == [[0, 0, 1]] * 2
    assert measure.sheet.rows.colours[:2] == ["#123456", usual]

    mask.save(tmp_path / "organs.nii")
    assert not record_of(mask).has_unsaved_labels
    for kept in (ni.read(tmp_path / "organs.nii"), volume_of(result := gui.apply("Resize", scale=1))):
        np.testing.assert_array_equal(kept.data, organs().data)
        kidney, added = kept.description.labels
        assert (kidney.name, kidney.colour, added.name) == ("Left_kidney", "#123456", "right kidney")
    assert opacities(gui, result, [5, 9, 10]) == [[0, 0, 1]] * 2


def test_a_new_mask_is_painted_in_each_pane_and_undone_with_naparis_strokes(shown):
    shown.add(scan((12, 30, 20), TILTED))
    shown["Planes"], shown.press("Measure", "New")
    measure, mask = shown["Measure"], shown.layers["scan mask"]
    np.testing.assert_allclose(volume_of(mask).affine, volume_of(shown.layers["scan"]).affine)
    measure.brush.diameter.value = 0.1
    shown.viewer.dims.order = (2, 1, 0)
    stroke(shown, "axial", at(mask, 3, 4, 2), at(mask, 3, 4, 17))
    stroke(shown, "coronal", at(mask, 5, 9, 6), at(mask, 9, 9, 6))
    stroke(shown, "sagittal", at(mask, 1, 20, 11), at(mask, 1, 25, 11))
    expected = np.zeros(mask.data.shape)
    expected[3, 4, 2:18] = expected[5:10, 9, 6] = expected[1, 20:26, 11] = 1
    np.testing.assert_array_equal(mask.data, expected)
    mask.brush_size = 1
    mask.paint((0, 0, 0), 1)
    for button, voxels in (("Undo", 27), ("Undo", 21), ("Redo", 27)):
        shown.press("Measure", button)
        assert list(measure.sheet.saved["voxels"]) == [voxels]
    shown.press("Measure", "Erase")
    stroke(shown, "axial", at(mask, 3, 4, 2), at(mask, 3, 4, 9), at(mask, 3, 4, 11))
    assert mask.data.sum() == 17
    mask.undo()
    np.testing.assert_array_equal(mask.data, expected)
    shown.viewer.dims.order = (0, 1, 2)


@pytest.mark.parametrize("owner", ["a file", "another layer", "booleans"])
def test_paint_never_reaches_an_array_that_is_not_the_masks_own(display, tmp_path, owner):
    from napari.components import ViewerModel

    from napari_interp._gui.layers.strokes import Stroke

    np.save(tmp_path / "mask.npy", organs().data > 0 if owner == "booleans" else organs().data)
    data = np.load(tmp_path / "mask.npy", mmap_mode="r+" if owner == "a file" else None)
    before, viewer = np.array(data), ViewerModel()
    if owner == "another layer":
        viewer.add_labels(data)
    mask = viewer.add_labels(data[:])
    mask.selected_label = 2
    Stroke(viewer, mask, erases=False).cover(np.array([[2, 5, 5]]))
    assert mask.data[2, 5, 5] == 2
    np.testing.assert_array_equal(data, before)


def test_a_wide_label_is_painted_where_the_canvas_misses_its_mask(shown):
    shown.add(scan((20, 10, 12)))
    mask = shown.add(replace(organs(), data=organs().data.astype(np.int32) * 20000), "atlas")
    planes, measure = shown["Planes"], shown["Measure"]
    shown.press("Measure", "Paint")
    measure.go_to_row(1)
    shown.wait()
    planes.go_to(at(mask, 15, 1, 1))
    shown.wait()
    mouse.click(pane := planes.panes["coronal"], pane.plane.to_pixel(at(mask, 2, 1, 1)))
    assert mask.data[2, 1, 1] == 180000


def test_overlapping_labels_that_share_a_value_are_hidden_and_painted_apart(shown):
    data = np.zeros((2, 6, 10, 12), np.uint8)
    data[0, 1:5, 1:9, 1:9], data[1, 2, 3, 3], data[1, 2, 3, 5] = 1, 1, 2
    names = [("lung", 1, 0), ("nodule", 1, 1), ("vessel", 2, 1)]
    labels = [{"name": name, "value": value, "layer": layer} for name, value, layer in names]
    mask = shown.add(ni.Volume(data.copy(), scan().affine, "labels", description={"labels": labels}), "mask")
    _, measure = shown["Planes"], shown["Measure"]
    shown.wait()
    measure.go_to_row(1)
    shown.press("Measure", "Only this")
    assert opacities(shown, mask, [1]) == [[1], [0], [1]]
    shown.press("Measure", "Paint")
    measure.brush.diameter.value = 0.1
    stroke(shown, "axial", at(mask, 2, 3, 3), at(mask, 2, 3, 6))
    data[1, 2, 3, [4, 6]] = 1
    np.testing.assert_array_equal(mask.data, data)
    measure.go_to_row(0)
    shown.wait()
    assert opacities(shown, mask, [1]) == [[0], [0], [1]] and measure.list.name.value == "lung"


def test_what_cannot_be_painted_or_added_gets_a_plain_message(gui):
    measure = gui["Measure"]
    gui.wait()
    assert "no mask to paint" in gui.press("Measure", "Paint")
    gui.add(replace(named_organs(), data=da.from_array(organs().data, 4)), "lazy")
    gui.wait(), gui.press("Measure", "Read them, and measure"), gui.press("Measure", "Hide all")
    assert measure.sheet.rows.shown == [False, False]
    assert "read on demand" in gui.press("Measure", "Paint")
    assert not measure.brush.tools["paint"].native.isChecked()

    full = np.arange(256, dtype=np.uint8).reshape(4, 8, 8)
    gui.add(ni.Volume(full, scan().affine, "labels", description={"labels": [{"value": 300, "name": "big"}]}))
    gui.wait()
    press(measure, "Add label")
    assert "has no value left" in measure.message.value
    with pytest.raises(ValueError, match="big has the value 300, which uint8 cannot hold"):
        measure.go_to_row(255)


def test_a_mask_is_saved_as_dicom_seg_on_its_scans_own_series(gui, dialogs, tmp_path, monkeypatch):
    import pydicom
    from qtpy.QtWidgets import QFileDialog

    ct = ni.Volume(noise(dtype="int16"), scan().affine)
    files = [write_series(ct, tmp_path / f"study/{number}", number=number)[0] for number in (1, 2)]
    first, second = (pydicom.dcmread(file).SeriesInstanceUID for file in files)
    folders = [str(files[0].parent)]
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", staticmethod(lambda *_: folders.pop()))

    def saved_on():
        gui["Measure"].native.parent().raise_()
        gui.wait()
        dialogs.types = [tmp_path / "organs"]
        assert gui.press("Measure", "Save DICOM SEG…").startswith("Saved")
        assert_same_volume(ni.read(path := tmp_path / "organs.dcm"), organs())
        (series,) = pydicom.dcmread(path).ReferencedSeriesSequence
        path.unlink()
        return series.SeriesInstanceUID

    gui.add(organs(), "organs")
    assert saved_on() == first
    gui.open(tmp_path / "study")
    gui["Open"].series.value = "2"
    gui.press("Open", "Open")
    assert saved_on() == second
