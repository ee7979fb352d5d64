"""Planes in a window: what the panes show, and what the mouse does to them."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import napari_interp as ni
from napari_interp._samples.phantom import LABELS, phantom
from tests.gui import mouse
from tests.gui.driving import noise, organs, press, pump, scan
from tests.render.test_planes import AFFINES, phantom_mask

pytestmark = pytest.mark.unstyled


@pytest.fixture
def planes(shown):
    """The three planes, with napari's slice as the fourth. The 3-D pane has tests of its own."""
    shown["Planes"].in_3d.mode.value = "napari's slice"
    shown["Planes"].look.crosshair.value = False
    return shown["Planes"]


@pytest.fixture
def chest(shown, planes):
    """The phantom's CT and its mask, as layers."""
    layers = [shown.add(volume, name) for volume, name in zip(phantom((32, 50, 60)), ("ct", "organs"))]
    shown.wait()
    return layers


def pixels_of(pane):
    from napari_interp._gui.qt.images import as_pixels

    return as_pixels(pane.grab().toImage())[..., :3]


def colour_at(pane, point):
    x, y = pane.plane.to_pixel(np.array(point, float)).astype(int)
    return pixels_of(pane)[y, x].tolist()


def readout(gui):
    gui.wait()
    return gui["Planes"].stage.readout.text


def message(gui):
    gui.wait()
    return gui["Planes"].stage.message.value


@pytest.mark.parametrize("storage", ["SAR", "LSA", "oblique"])
def test_the_left_lung_is_painted_on_the_right_of_the_screen(shown, planes, storage):
    mask = phantom_mask(storage)
    colours = [{"value": 1, "colour": "#0000ff"}, {"value": 2, "colour": "#00ff00"}]
    lungs = ni.Volume(mask.data * (mask.data < 3), mask.affine, "labels", description={"labels": colours})
    shown.add(lungs).opacity = 1
    planes.look.masks.value = "filled"
    shown.wait()
    planes.go_to(np.array([-80.0, 0, 40]))
    shown.wait()

    def columns(name, colour):
        return np.nonzero((pixels_of(planes.panes[name]) == colour).all(axis=-1))[1]

    for name in ("axial", "coronal"):
        assert columns(name, (0, 0, 255)).mean() < planes.panes[name].width() / 2
        assert columns(name, (0, 255, 0)).mean() > planes.panes[name].width() / 2
    assert len(columns("sagittal", (0, 255, 0))) and not len(columns("sagittal", (0, 0, 255)))


def test_a_click_moves_the_crosshair_the_readout_and_naparis_slider(shown, planes, chest):
    ct, mask = chest
    index = np.argwhere(mask.data == LABELS.index("left kidney")).mean(axis=0).round().astype(int)
    point = (phantom((32, 50, 60))[0].affine @ [*index, 1])[:3]
    for name in ("axial", "coronal"):
        mouse.click(planes.panes[name], planes.panes[name].plane.to_pixel(point))
    assert shown.layers.selection.active is mask
    assert readout(shown).startswith(f"{ct.data[tuple(index)]} HU  |  left kidney\nR {point[0]:.1f}  A")
    np.testing.assert_allclose(planes.state.crosshair.position, point, atol=1e-6)
    assert shown.viewer.dims.current_step[0] == index[0]


def test_only_a_left_click_on_naparis_canvas_moves_the_crosshair(shown, planes, chest):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    canvas, start = shown.viewer.window._qt_viewer.canvas.native, planes.state.crosshair.position
    canvas.grabFramebuffer()
    for button, moves in ((Qt.MouseButton.MiddleButton, False), (Qt.MouseButton.LeftButton, True)):
        QTest.mouseClick(canvas, button, pos=canvas.rect().center() + QPoint(40, 0))
        assert (planes.state.crosshair.position[0] < start[0]) == moves


def test_a_readout_that_is_too_long_loses_whole_parts(shown, planes, chest):
    fitted = planes.stage.readout.fitting("  |  ".join(["-1024 HU"] * 30)).split("  |  ")
    assert 3 < len(fitted) < 30 and set(fitted[:-1]) == {"-1024 HU"} and fitted[-1] == "…"


def test_naparis_slider_and_the_wheel_step_through_slices(shown, planes, chest):
    start = planes.state.crosshair.position
    shown.viewer.dims.set_current_step(0, shown.viewer.dims.current_step[0] + 3)
    shown.wait()
    np.testing.assert_allclose(planes.state.crosshair.position - start, (0, 0, -36), atol=1e-6)
    for notches in (1, 0.5, 0.5):
        mouse.wheel(planes.panes["axial"], notches)
    np.testing.assert_allclose(planes.state.crosshair.position - start, (0, 0, -12), atol=1e-6)


def test_zoom_keeps_the_point_under_the_pointer_and_pan_carries_it(shown, planes, chest):
    pane = planes.panes["coronal"]
    held, fitting = pane.plane.to_patient(80, 60), pane.plane.mm_per_pixel
    mouse.drag(pane, (80, 60), (80, -60), "Right")
    assert pane.plane.mm_per_pixel == pytest.approx(fitting / 2)
    mouse.drag(pane, (80, 60), (110, 50), keys="Shift")
    np.testing.assert_allclose(pane.plane.to_pixel(held), (110, 50), atol=1e-6)
    shown.press("Planes", "Patient planes")
    assert pane.plane.mm_per_pixel == pytest.approx(fitting)


def test_dragging_a_dot_turns_the_other_two_planes(shown, planes, chest):
    planes.look.crosshair.value = True
    shown.wait()
    pane, crosshair = planes.panes["axial"], planes.state.crosshair
    centre, reach = pane.plane.to_pixel(crosshair.position), 0.36 * min(pane.plane.size)
    mouse.drag(pane, centre + np.array([reach, 0]), centre + reach * np.array([np.sqrt(3) / 2, 0.5]))
    assert [crosshair.obliquity(name) for name in planes.panes] == pytest.approx([0, 30, 30])
    # The coronal line was dragged from the left towards the back.
    np.testing.assert_allclose(crosshair.planes["coronal"].right, (-np.sqrt(3) / 2, -0.5, 0), atol=1e-9)


def test_a_double_click_fills_the_space_and_another_shares_it_again(shown, planes, chest):
    pane, width = planes.panes["sagittal"], planes.panes["sagittal"].width()
    position = planes.state.crosshair.position
    for others_show in (False, True):
        mouse.double_click(pane, (100, 100))
        shown.wait()
        assert planes.panes["axial"].isVisible() == others_show == (pane.width() < 1.5 * width)
        np.testing.assert_array_equal(planes.state.crosshair.position, position)


def test_a_mask_is_drawn_over_a_scan_that_was_opened_after_it(shown, planes):
    shown.add(organs(), "organs"), shown.add(scan())
    shown.wait()
    assert [one.source.name for one in planes.state.scene.layers] == ["scan", "organs"]


def test_the_window_follows_presets_numbers_and_drags_while_the_mask_is_selected(shown, planes, chest):
    ct, controls = chest[0], planes.window_controls
    controls.choose("lung")
    assert ct.contrast_limits == [-1350, 150]
    for typed, expected in (("nothing", "the level is 'nothing'"), ("100", "")):
        controls.level.value = typed
        controls.level.native.setModified(True)
        controls.level.native.editingFinished.emit()
        assert message(shown).startswith(expected)
    assert ct.contrast_limits == [-650, 850]
    mouse.drag(planes.panes["axial"], (20, 90), (170, 90), keys="Control")
    assert ct.contrast_limits == pytest.approx([-1400, 1600])


def test_an_image_that_is_no_ct_starts_on_percentiles(gui):
    data = noise((20, 30, 40))
    data[0, 0, :3] = 1e6
    assert gui.add(ni.Volume(data, np.eye(4))).contrast_limits == [1, 199]


def test_paint_and_its_undoing_show_in_the_panes(shown, planes):
    shown.add(replace(scan(), data=np.zeros(scan().shape))).contrast_limits = (0, 1)
    mask = shown.add(organs(), "organs")
    planes.look.masks.value, mask.opacity, mask.brush_size = "filled", 1, 1
    point = (scan().affine @ [2, 6, 6, 1])[:3]
    shown.wait()
    planes.go_to(point)
    mask.paint((2, 6, 6), 5)
    shown.wait()
    colour = np.rint(255 * mask.get_color(5)[:3]).tolist()
    assert [colour_at(pane, point) for pane in planes.panes.values()] == [colour] * 3
    mask.undo()
    shown.wait()
    assert [colour_at(pane, point) for pane in planes.panes.values()] == [[0, 0, 0]] * 3


def test_a_preview_is_drawn_as_its_result_will_be(shown, planes, chest):
    shown.set("Warp", rotate=(10, 20, 30))
    assert any(name.endswith("(preview)") for name in shown.names)
    previews = [pixels_of(pane) for pane in planes.panes.values()]
    shown.press("Warp", "Apply")
    for pane, preview in zip(planes.panes.values(), previews):
        assert (np.abs(pixels_of(pane).astype(int) - preview) > 1).mean() < 1e-3
    shown.layers["ct, turned"].visible = False
    shown.wait()
    assert (pixels_of(planes.panes["axial"]) != previews[0]).mean() > 0.05


def test_a_tilted_scan_is_named_and_can_be_shown_in_its_own_slices(shown, planes):
    shown.add(scan(affine=AFFINES["gantry"]))
    assert message(shown).startswith("This scan is tilted by 18°")
    shown.press("Planes", "Scan's own slices")
    assert planes.state.crosshair.obliquity("axial") == pytest.approx(np.degrees(np.arctan(0.25 / 0.76)))
    assert not message(shown)


def test_a_typed_position_is_reached_or_refused(shown, planes, chest):
    def go(typed):
        planes.steering.typed_point.value = typed
        press(planes, "Go")
        return message(shown)

    assert not go("10 -20.5 30") and "R 10.0  A -20.5  S 30.0 mm" in readout(shown)
    assert "type three numbers" in go("1 2")
    assert "outside the scan" in go("0 0 900")


def test_deleting_a_layer_ends_a_drag_with_a_message_and_frees_it(shown, planes):
    voxels, pane = weakref.ref(shown.add(scan()).data), planes.panes["axial"]
    shown.add(organs(), "organs")
    shown.wait()
    mouse.press(pane, (100, 100))
    shown.layers.remove("scan")
    mouse.move(pane, (120, 120), "Left")
    mouse.release(pane, (120, 120))
    assert message(shown) == "'scan' was deleted, so the drag has ended."
    gc.collect()
    assert voxels() is None


def test_layers_that_cannot_be_shown_are_named(shown, planes):
    layer = shown.add(scan())
    shown.viewer.add_image(noise((10, 12)), name="photo", units=layer.units[-2:])
    assert "'photo' is not in the panes: it is 2-D" in message(shown)
    shown.layers.remove("photo")
    layer.visible = False
    assert message(shown).startswith("Every volume is hidden")


def test_the_panes_follow_the_time_slider(shown, planes):
    shown.add(ni.Volume(np.float32([5, 70])[:, None, None, None] + np.zeros((2, 4, 5, 6)), scan().affine))
    for time, value in enumerate(("5\n", "70\n")):
        shown.viewer.dims.set_current_step(0, time)
        assert readout(shown).startswith(value)


@pytest.mark.parametrize("size", [(900, 300), (250, 700)])
def test_a_figure_has_its_size_and_all_three_planes(shown, planes, chest, tmp_path, size):
    for side, pixels in zip(planes.figure.sides, size):
        side.value = pixels
    planes.figure.save(tmp_path / "planes.png")
    assert message(shown).startswith("Saved")
    figure = np.array(Image.open(tmp_path / "planes.png"))
    assert figure.shape == (*size[::-1], 3)
    for cell in np.array_split(figure, 3, axis=int(size[0] > size[1])):
        assert cell.std() > 40
        # The white of the scale bar, and of the letter on the left, lies over black.
        assert cell[-12:, 10:30].max() == 255 and cell[len(cell) // 2 - 8 :][:16, :14].max() > 200
    with pytest.raises(ValueError, match=r"end its name with \.png"):
        planes.figure.save(tmp_path / "planes.nii")


def test_the_empty_window_offers_the_tour_which_leads_back_to_the_organs(shown, planes):
    from qtpy.QtWidgets import QPushButton

    def offered():
        return {one.text(): one for one in planes.stage.findChildren(QPushButton) if one.isVisible()}

    shown["Compare modes"], shown["Measure"]
    assert {"Open a file…", "CT phantom with labels"} < set(offered())
    offered()["Take the Compare modes tour"].click()
    shown.wait()
    assert shown["Compare modes"].grid.showing and not planes.panes["axial"].isVisible()
    offered()["See the scan and its organs in three planes"].click()
    shown.wait()
    assert shown.names == ["phantom", "phantom labels"] and planes.panes["axial"].isVisible()
    assert list(shown["Measure"].sheet.saved["name"]) == list(LABELS[1:])


def test_closing_planes_gives_the_space_back_to_the_canvas(shown, chest):
    width = shown.viewer.canvas.size[1]
    shown.undock("Planes")
    pump()
    assert shown.viewer.canvas.size[1] > 1.9 * width
    assert shown.viewer.screenshot(flash=False)[..., :3].max() > 200
