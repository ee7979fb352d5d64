"""The Measure widget: its two tables, and the rulers and regions."""

import gc
import weakref
from dataclasses import replace

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import napari_interp as ni
from tests.gui import mouse
from tests.gui.driving import organs, pump, scan
from tests.render.test_surfaces import read_glb

pytestmark = pytest.mark.unstyled

VOXEL_ML = 2.5 * 0.8 * 1.25 / 1000
NAMES = {"labels": [{"value": 5, "name": "<b>liver", "colour": "#112233"}, {"value": 9, "name": "=1+1"}]}


def named_organs():
    return ni.Volume(organs().data, organs().affine, "labels", description=NAMES)


@pytest.fixture
def measure(gui):
    widget = gui["Measure"]
    gui.add(ni.Volume(scan().data, scan().affine, description={"unit": "HU"}))
    gui.add(named_organs(), "organs")
    gui.wait()
    return widget


def cells(widget):
    """The table as it reads on screen, by heading."""
    from qtpy.QtCore import Qt

    model = widget.table.model()
    return {
        " ".join(model.headerData(column, Qt.Orientation.Horizontal).split()): [
            model.index(row, column).data() for row in range(model.rowCount())
        ]
        for column in range(model.columnCount())
    }


def test_the_table_lists_each_label_of_the_newest_mask_on_its_scan(measure):
    liver, speck = scan().data[4:, 2:5, 3:9], scan().data[1, 8, 1]
    assert cells(measure) == {
        "name": ["<b>liver", "=1+1"],
        "mL": [f"{36 * VOXEL_ML:.2g}", f"{VOXEL_ML:.2g}"],
        "mean HU": [f"{liver.mean():.1f}", f"{speck:.1f}"],
        "SD": [f"{liver.std():.1f}", "0.0"],
        "min": [f"{liver.min():.0f}", f"{speck:.0f}"],
        "max": [f"{liver.max():.0f}", f"{speck:.0f}"],
    }
    assert measure.sheet.rows.colours[0] == "#112233"


def test_a_click_on_a_sorted_row_goes_to_its_organ(shown, measure, tmp_path):
    from qtpy.QtCore import Qt

    planes = shown["Planes"]
    measure.native.parent().raise_()
    measure.table.sortByColumn(1, Qt.SortOrder.AscendingOrder)
    assert cells(measure)["name"] == ["=1+1", "<b>liver"]
    shown.wait()
    mouse.click(measure.table.viewport(), (20, 10))
    shown.wait()
    np.testing.assert_allclose(planes.state.crosshair.position, (scan().affine @ [1, 8, 1, 1])[:3], atol=1e-6)
    measure.exports.save_table(tmp_path / "labels.csv")
    shown.wait()
    saved = pd.read_csv(tmp_path / "labels.csv")
    assert list(saved["name"]) == ["'=1+1", "<b>liver"]
    np.testing.assert_allclose(saved["volume_ml"], [VOXEL_ML, 36 * VOXEL_ML])


def test_the_table_follows_paint_and_its_undoing(gui, measure):
    mask = gui.layers["organs"]
    mask.brush_size = 1
    for edit, voxels in ((lambda: mask.paint((2, 1, 1), 9), [36, 2]), (mask.undo, [36, 1])):
        edit()
        gui.wait()
        assert list(measure.sheet.saved["voxels"]) == voxels


def test_after_a_step_it_shows_what_changed_with_the_lost_label_first(gui, measure):
    gui.apply("Resize", scale=0.5)
    gui.press("Resize", "What did it change?")
    with pytest.warns(UserWarning, match="are lost: 9"):
        small = ni.resize(scan(), scale=0.5), ni.resize(organs(), scale=0.5)
    expected = ni.measure_change(organs(), small[1], images=(scan(), small[0]))
    pd.testing.assert_frame_equal(measure.sheet.saved[expected.columns[2:]], expected.iloc[:, 2:], rtol=1e-5)
    assert cells(measure)["name"][0] == "=1+1" and cells(measure)["Δ vol. %"][0] == "lost"
    assert measure.title.value.startswith("From 2.5 x 0.8 x 1.25 mm to 5 x 1.6 x 2.5 mm.")
    gui.layers.remove("scan")
    gui.layers.remove("organs")
    gui.wait()
    pd.testing.assert_frame_equal(measure.sheet.saved[expected.columns[2:]], expected.iloc[:, 2:], rtol=1e-5)


def test_a_warp_has_no_dice_and_a_crop_marks_what_it_cuts(gui, measure):
    gui.apply("Warp", shift=(1.25, 0, 0))
    assert "Dice" not in cells(measure) and "moved on purpose" in measure.message.value
    gui["Crop"].source.value = gui.layers["scan"]
    gui.apply("Crop", "a box", box=(0, 5, 0, 10, 0, 12))
    assert cells(measure)["name"] == ["<b>liver (cut)", "=1+1"]
    assert cells(measure)["Δ vol. %"] == ["-50.0", "+0.0"]


def test_two_opened_masks_can_be_compared(gui, measure):
    gui.add(replace(organs(), data=np.roll(organs().data, 1, axis=2)), "other")
    gui.press("Measure", "What did it change?")
    assert "was not made here" in measure.title.value and measure.sheet is None
    measure.before.value = gui.layers["organs"]
    gui.wait()
    assert cells(measure)["shift mm"] == ["1.25", "1.25"]
    np.testing.assert_allclose(measure.sheet.saved["dice"], [5 / 6, 0])


def test_an_empty_mask_and_one_that_misses_the_image_get_plain_messages(gui, measure):
    gui.add(replace(organs(), data=np.zeros_like(organs().data)), "empty")
    gui.wait()
    assert measure.message.value == "The mask is empty: every voxel of it is 0."
    far = organs().affine.copy()
    far[:3, 3] += 500
    gui.add(replace(organs(), affine=far), "far")
    measure.image.value = gui.layers["scan"]
    gui.wait()
    assert measure.message.value.startswith("No label overlaps the image")
    assert cells(measure)["mean HU"] == ["", ""]


def test_a_lazy_mask_is_read_only_when_asked(gui):
    measure = gui["Measure"]
    gui.add(replace(organs(), data=da.from_array(organs().data, 4)), "lazy")
    gui.wait()
    assert measure.sheet is None
    gui.press("Measure", "Read them, and measure")
    assert list(measure.sheet.saved["voxels"]) == [36, 1]


def test_a_tab_that_is_behind_another_waits_until_it_is_in_front(shown):
    measure = shown["Measure"]
    shown["Open"].native.parent().raise_()
    pump()
    shown.add(organs(), "organs")
    shown.wait()
    assert measure.sheet is None
    measure.native.parent().raise_()
    pump()
    shown.wait()
    assert list(measure.sheet.saved["voxels"]) == [36, 1]


def test_a_deleted_mask_leaves_the_table_and_the_memory(gui, measure):
    voxels = weakref.ref(gui.layers["organs"].data)
    gui.layers.remove("organs")
    gui.wait()
    gc.collect()
    assert voxels() is None and measure.title.value.startswith("Open a mask")


def test_a_ruler_and_a_region_drawn_with_the_mouse(shown, tmp_path):
    """The image is the position to the right in mm, on a tilted grid with unequal sides."""
    affine = np.array([[0, 0, -3, 90], [0, -1.9, 0, 40], [5, -0.6, 0, -30], [0, 0, 0, 1.0]])
    shown.add(ni.Volume(90 - 3.0 * np.indices((20, 40, 60))[2], affine, description={"unit": "HU"}))
    planes, measure = shown["Planes"], shown["Measure"]
    shown.press("Measure", "Ruler")
    pane, height = planes.panes["axial"], planes.state.crosshair.position[2]

    def pixel(right, front):
        return pane.plane.to_pixel(np.array([right, front, height]))

    mouse.drag(pane, pixel(48, -14), pixel(-48, 14))
    shown.wait()
    assert measure.marks.text.value == "100.0 mm across 'scan'."
    measure.exports.save_curve(tmp_path / "profile.csv")
    shown.wait()
    profile = pd.read_csv(tmp_path / "profile.csv")
    np.testing.assert_allclose(profile["value HU"], 48 - 0.96 * profile["distance mm"], atol=1e-3)

    shown.press("Measure", "Region")
    mouse.drag(pane, pixel(30, 0), pixel(50, 0))
    shown.wait()
    mean, _, deviation = measure.marks.text.value.split()[1:4]
    # Across a disc, positions deviate by half of its radius.
    assert float(mean) == 30 and float(deviation) == pytest.approx(10, rel=0.03)

    shown.add(organs(), "organs")
    shown.wait()
    assert measure.marks.list.native.count() == 2
    mouse.wheel(pane, 3)
    assert not planes.state.marks_on(pane.plane)
    measure.marks.list.native.activated.emit(0)
    assert [mark.kind for mark in planes.state.marks_on(pane.plane)] == ["region", "ruler"]
    shown.press("Measure", "Remove")
    assert [mark.kind for mark in planes.state.marks] == ["region"]


def test_an_angle_is_drawn_by_clicks_or_by_a_drag_and_a_click(shown):
    affine = np.array([[0, 0, -3, 90], [0, -1.9, 0, 40], [5, -0.6, 0, -30], [0, 0, 0, 1.0]])
    shown.add(scan((20, 40, 60), affine))
    planes, measure = shown["Planes"], shown["Measure"]
    shown.press("Measure", "Angle")
    pane, height = planes.panes["axial"], planes.state.crosshair.position[2]

    def pixel(right, front):
        return pane.plane.to_pixel(np.array([right, front, height]))

    mouse.click(pane, pixel(-70, 30))
    pane.leaveEvent(None)
    for point in [(40, 0), (0, 0), (0, 0), (30, 30)]:
        assert not planes.state.marks, "an unfinished angle is no mark"
        mouse.move(pane, pixel(*point))
        pane.grab()
        mouse.click(pane, pixel(*point))
    shown.wait()
    assert measure.marks.text.value == "45.0°. Its supplement is 135.0°."

    mouse.drag(pane, pixel(0, 0), pixel(30, 0))
    mouse.drag(pane, pixel(-20, -30), pixel(-40, -30))
    mouse.click(pane, pixel(-80, 0))
    shown.wait()
    assert list(planes.state.captions.values()) == ["90.0°", "143.1°"]
    shown.press("Measure", "Remove")
    assert measure.marks.list.native.currentText() == "angle, 90.0°"


def test_surfaces_are_saved_as_the_labels_are_shown(gui, measure, dialogs, tmp_path):
    from napari_interp._gui.layers.labels import hide_labels

    layer = measure.mask.value
    hide_labels(gui.viewer, layer, [(5, 0)], [(5, 0), (9, 0)])
    dialogs.types.append(tmp_path / "shown")
    gui.press("Measure", "Save surfaces…")
    ((name, colour, _),) = read_glb(tmp_path / "shown.glb")
    assert name == "=1+1" and np.power(colour, 1 / 2.2) == pytest.approx(layer.get_color(9), abs=0.03)
