"""The fourth pane: what its pixels show, where a click lands, and how it follows the layers."""

import dask.array as da
import numpy as np
import pytest
from PIL import Image

import napari_interp as ni
from tests.gui import mouse
from tests.gui.driving import on_screen, press, scan, volume_of
from tests.gui.test_labels import stroke
from tests.render.test_planes import AFFINES

pytestmark = pytest.mark.unstyled

SHAPE = (16, 44, 32)
RED, GREEN = np.array([-9.0, 5, 6]), np.array([8.0, -6, -7])
"""From the volume's middle, in RAS mm: the red ball is left, anterior and superior."""
RIGHT_AND_DOWN = {
    "A": [(-1, 0, 0), (0, 0, -1)],
    "P": [(1, 0, 0), (0, 0, -1)],
    "L": [(0, -1, 0), (0, 0, -1)],
    "R": [(0, 1, 0), (0, 0, -1)],
    "S": [(1, 0, 0), (0, -1, 0)],
    "I": [(-1, 0, 0), (0, -1, 0)],
}


def middle_of(affine):
    return (affine @ [*(np.array(SHAPE) - 1) / 2, 1])[:3]


def balls(affine=AFFINES["flipped"], dtype=np.uint8):
    points = np.moveaxis(np.indices(SHAPE), 0, -1) @ affine[:3, :3].T + affine[:3, 3] - middle_of(affine)
    red, green = (np.linalg.norm(points - centre, axis=-1) < 5 for centre in (RED, GREEN))
    labels = [
        {"value": 1, "name": "red", "colour": "#ff0000"},
        {"value": 2, "name": "green", "colour": "#00ff00"},
    ]
    return ni.Volume((red + 2 * green).astype(dtype), affine, "labels", description={"labels": labels})


def body(affine=AFFINES["flipped"]):
    """A CT of a box of water, with bone where the balls are."""
    values = np.full(SHAPE, -1000, np.int16)
    values[2:-2, 5:-5, 3:-3] = 0
    return ni.Volume(np.where(balls(affine).data, 900, values).astype(np.int16), affine)


def centre_of(pixels, channel):
    """The mean x and y of the pixels that are plainly of one colour."""
    rgb = pixels[..., :3].astype(int)
    rows, columns = np.nonzero(2 * rgb[..., channel] - rgb.sum(axis=-1) > 40)
    assert len(rows) > 50
    return np.array([columns.mean(), rows.mean()]) + 0.5


def drawn(gui):
    gui.wait()
    return {part.name: part.mesh for part in gui["Planes"].in_3d.exhibit.parts}


def box_of(mesh):
    return np.array([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)])


def test_every_side_shows_the_patient_unmirrored_and_a_click_lands_in_the_organ(shown):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    planes, pane = shown["Planes"], shown["Planes"].in_3d
    for name, affine in AFFINES.items():
        shown.layers.clear()
        shown.add(balls(affine))
        # napari's buttons that roll and flip the axes would mirror the patient.
        shown.viewer.dims.order, shown.viewer.scene.camera.orientation = (1, 0, 2), ("away", "down", "right")
        shown.wait()
        for side in RIGHT_AND_DOWN if name == "oblique" else "A":
            pane.sheet.views[side].native.click()
            pixels = shown.viewer.screenshot(canvas_only=True, flash=False)
            for channel, centre in enumerate((RED, GREEN)):
                from_middle = (
                    centre_of(pixels, channel) - np.array(pixels.shape[1::-1]) / 2
                ) / shown.viewer.scene.camera.zoom
                np.testing.assert_allclose(from_middle, RIGHT_AND_DOWN[side] @ centre, atol=0.6)
            np.testing.assert_allclose(
                [pane.camera.plane.right, pane.camera.plane.down], RIGHT_AND_DOWN[side], atol=1e-6
            )
        at = QPoint(*centre_of(pixels, 0).astype(int).tolist())
        QTest.mouseClick(pane.sheet.parent(), Qt.MouseButton.LeftButton, pos=at)
        shown.wait()
        assert np.linalg.norm(planes.state.crosshair.position - middle_of(affine) - RED) < 2.5
        assert planes.stage.readout.text.startswith("red")


def test_surfaces_follow_the_brush_the_list_of_labels_and_a_script(shown):
    pane, measure = shown["Planes"].in_3d, shown["Measure"]
    mask = shown.add(balls(dtype=np.int32))
    before, layer = drawn(shown), shown.layers["3-D surfaces"]
    assert shown.viewer.dims.ndisplay == 3 and shown.layers.selection.active is mask
    np.testing.assert_allclose(pane.camera.plane.normal, (0, -1, 0), atol=1e-6)

    mask.selected_label, measure.brush.diameter.value = 1, 4
    measure.brush.take_up("paint")
    centre = middle_of(AFFINES["flipped"]) + RED
    stroke(shown, "axial", centre, centre + np.array([15, 0, 0]))
    after = drawn(shown)
    assert after["green"] is before["green"]
    assert box_of(after["red"])[1, 0] == pytest.approx(centre[0] + 17, abs=1.5)

    # Moving the crosshair leaves napari nothing to draw again.
    vertices = layer.vertices
    mouse.wheel(shown["Planes"].panes["axial"], 2)
    assert drawn(shown) == after and layer.vertices is vertices

    press(measure, "Only this")
    assert list(drawn(shown)) == ["red"] and len(layer.vertices) == len(after["red"].vertices)
    press(measure, "Show all")
    mask.data_setitem(np.nonzero(mask.data == 1), 0)
    assert list(drawn(shown)) == ["green"]
    mask.undo()
    assert list(drawn(shown)) == ["red", "green"]


def test_naparis_own_tools_get_a_slice_and_closing_leaves_nothing(gui):
    planes, mask = gui["Planes"], gui.add(balls())
    gui.wait()
    planes.go_to(middle_of(AFFINES["flipped"]) + RED)
    position, mask.mode = planes.state.crosshair.position, "paint"
    gui.wait()
    assert gui.viewer.dims.ndisplay == 2 and list(gui.layers) == [mask] and on_screen(mask).max() == 1
    np.testing.assert_array_equal(planes.state.crosshair.position, position)
    gui.viewer.dims.ndisplay = 3
    assert len(drawn(gui)) == 2 and mask.mode == "pan_zoom"
    planes.in_3d.viewpoint.look_from("L")
    gui.undock("Planes")
    assert gui.viewer.dims.ndisplay == 2 and list(gui.layers) == [mask]
    gui["Planes"], gui.wait()
    np.testing.assert_allclose(gui["Planes"].in_3d.camera.plane.normal, (1, 0, 0), atol=1e-6)


def test_a_scan_with_no_mask_offers_skin_bone_and_renderings(gui):
    pane, ct = gui["Planes"].in_3d, gui.add(body())
    window, meshes = list(ct.contrast_limits), drawn(gui)
    assert list(meshes) == ["bone", "skin"]
    centres = middle_of(AFFINES["flipped"]) + np.array([RED, GREEN])
    np.testing.assert_allclose(box_of(meshes["bone"]), [centres.min(0) - 5, centres.max(0) + 5], atol=1.7)
    pane.mode.value = "maximum intensity"
    gui.wait()
    rendered = gui.layers["3-D rendering"]
    assert len(gui.layers) == 2 and rendered.rendering == "mip" and ct.contrast_limits == window
    np.testing.assert_allclose(rendered.extent.world, ct.extent.world, atol=1e-6)
    assert [shown.source.name for shown in gui["Planes"].state.scene.layers] == ["scan"]


def test_align_shows_both_scans_as_they_now_lie(shown):
    shown["Planes"], shown.add(body(), "first"), shown.add(body(), "second")
    align = shown["Align"]
    shown.wait()
    align.change(align.alignment.shifted(np.array([3.0, -4, 0])))
    meshes = drawn(shown)
    np.testing.assert_allclose(
        box_of(meshes["moving"]) - box_of(meshes["fixed"]), [(3, -4, 0)] * 2, atol=0.01
    )


def test_a_scene_brings_back_the_view_but_holds_no_surfaces(gui, tmp_path):
    pane, _ = gui["Planes"].in_3d, gui.add(balls(AFFINES["oblique"]))
    pane.mode.value = "organs and slices"
    gui.wait()
    pane.viewpoint.look_from("R")
    view, names = pane.camera.plane, [layer.name for layer in gui.layers]
    ni.save_scene(gui.viewer, tmp_path / "work.scene")
    pane.viewpoint.look_from("S")
    ni.open_scene(gui.viewer, tmp_path / "work.scene")
    gui.widgets.clear()
    assert list(drawn(gui)) == ["red", "green"] and [layer.name for layer in gui.layers] == names
    assert "3-D slices" in names
    np.testing.assert_allclose(gui["Planes"].in_3d.camera.plane.key, view.key, atol=1e-6)


def test_a_huge_lazy_scan_is_not_read_for_3d(gui):
    blocks = []
    counted = da.ones((1024,) * 3, "f4", chunks=64).map_blocks(
        lambda block: blocks.append(1) or block, dtype="f4"
    )
    pane = gui["Planes"].in_3d
    gui.wait()
    gui.viewer.add_image(counted, contrast_limits=(0, 2), name="huge")
    assert not drawn(gui) and "'huge' is read on demand, and is too large" in pane.note
    assert gui.viewer.dims.ndisplay == 3 and len(blocks) < 16**3 / 2


def test_a_mask_of_too_many_labels_is_refused_in_the_pane(gui):
    pane, cells = gui["Planes"].in_3d, np.arange(2100, dtype=np.uint16).reshape(10, 14, 15)
    gui.add(ni.Volume(cells.repeat(8, axis=2), AFFINES["flipped"], "labels"))
    assert not drawn(gui) and "2099 labels, and up to 2000" in pane.note


def test_a_preview_shows_with_its_boxes_its_grid_its_folds_and_the_probes_taps(gui):
    pane, affine = gui["Planes"].in_3d, AFFINES["oblique"]
    gui.add(body(affine)), gui.add(balls(affine), "mask")
    before = drawn(gui)
    gui.set("Warp", shift=(4, 0, 0))
    np.testing.assert_allclose(box_of(drawn(gui)["red"]) - box_of(before["red"]), [(4, 0, 0)] * 2, atol=0.9)
    box, grid = pane.exhibit.lines
    assert (box.name, grid.name) == ("source and output", "where the output reads")
    lowest = [lines.vectors.cumsum(axis=1).min(axis=(0, 1)) for lines in (grid, box)]
    np.testing.assert_allclose(lowest[0] - lowest[1], (-4, 0, 0), atol=0.02)

    probe = gui["Probe"]
    probe.voxel.value = 8, 20, 16
    gui.wait()
    preview = probe.result.value
    read_at = (volume_of(preview).affine @ [8, 20, 16, 1])[:3] - (4, 0, 0)
    assert len(pane.taps.points) == 8
    np.testing.assert_allclose(
        [pane.taps.sample, pane.taps.weights @ pane.taps.points], [read_at] * 2, atol=1e-3
    )
    gui.undock("Probe")
    assert pane.taps is None

    gui.set("Warp", elastic=40)
    assert "folds" in drawn(gui)
    gui["Warp"].drop_preview()
    assert drawn(gui) == before and len(gui.layers) == 3


def test_one_preview_shows_at_a_time_and_hides_what_its_mask_hides(gui, tmp_path):
    from napari.components import ViewerModel

    from napari_interp._gui.layers.labels import hide_labels

    planes, _, mask = gui["Planes"], gui.add(body()), gui.add(balls(), "mask")
    hide_labels(gui.viewer, mask, [(2, 0)], [(1, 0), (2, 0)])
    gui.wait()
    planes.go_to(middle_of(AFFINES["flipped"]) + RED)
    position = planes.state.crosshair.position
    for shift in (3, 4):
        gui.set("Warp", shift=(shift, 0, 0))
        assert list(drawn(gui)) == ["red"] and not mask.visible
    ni.save_scene(gui.viewer, tmp_path / "work.scene")
    ni.open_scene(later := ViewerModel(), tmp_path / "work.scene")
    assert later.layers["mask"].visible
    gui.set("Filter", "mean")
    assert gui.names == ["scan", "scan, mean 3x3x3 (preview)", "mask"] and mask.visible
    planes.choose_tool("paint")
    gui.wait()
    assert gui.names == ["scan", "mask"]
    np.testing.assert_allclose(planes.state.crosshair.position, position)


def test_a_sheared_scan_is_rendered_in_its_place_and_lines_show_from_the_front(shown, notices):
    pane, affine = shown["Planes"].in_3d, AFFINES["gantry"]
    shown.add(body(affine))
    pane.mode.value = "maximum intensity"
    shown.wait()
    rendered = shown.layers["3-D rendering"]
    bright = [pane.camera.point_at(rendered.data_to_world(at)) for at in np.argwhere(rendered.data > 500)]
    np.testing.assert_allclose(np.mean(bright, axis=0), middle_of(affine) + (RED + GREEN) / 2, atol=1)
    pane.mode.value = "bone"
    shown.set("Warp", rotate=(0, 20, 0))
    red, _, blue = np.moveaxis(
        shown.viewer.screenshot(canvas_only=True, flash=False)[..., :3].astype(int), -1, 0
    )
    assert (red - blue > 100).sum() > 1000 and (blue - red > 100).sum() > 300 and not notices


def test_naparis_own_3d_shows_a_preview_thinned_and_in_its_place(gui):
    volume = scan((5, 191, 7))
    gui.add(volume), gui.set("Filter", "mean")
    preview, gui.viewer.dims.ndisplay = gui.layers[-1], 3
    np.testing.assert_allclose(on_screen(preview), ni.apply_filter(volume, "mean").data[:, ::2], atol=1e-3)
    assert preview._slice.tile_to_data.scale.tolist() == [1, 2, 1]
    assert preview.data[:, :, :].shape == volume.shape


def test_compare_modes_shows_where_padding_came_in_and_its_grid_is_flat(gui):
    compare, middle = gui["Compare modes"], middle_of(AFFINES["flipped"])
    gui["Planes"], gui.add(body())
    compare.operations["warp"].set({"rotate": (0, 0, 0), "scale": (1, 1, 1), "shift": (0, 0, 10)})
    gui.wait()
    assert gui.viewer.canvas.grid.enabled and gui.viewer.dims.ndisplay == 2 and len(gui.layers) == 13
    compare.in_3d.value = True
    low, high = box_of(drawn(gui)["padding came in"]) - middle
    # The scan is 40 mm tall and has moved up by 10 mm, so its lowest quarter is padding.
    np.testing.assert_allclose([low[2], high[2]], [-20, -10], atol=1.5)
    assert gui.viewer.dims.ndisplay == 3 and not gui.layers["scan"].visible
    gui.press("Compare modes", "Clear")
    assert list(drawn(gui)) == ["bone", "skin"]


def test_a_figure_and_a_movie_hold_the_3d_pane_and_a_legend(shown, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_interp._gui.planes.saving._MOVIE_FRAMES", 2)
    planes = shown["Planes"]
    shown.add(balls(AFFINES["gantry"]))
    shown.wait()
    view, planes.figure.legend.value = planes.in_3d.camera.plane, True
    planes.look.crosshair.value = False
    planes.figure.sides[0].value, planes.figure.sides[1].value = 700, 600
    shown.wait()
    planes.figure.save(tmp_path / "figure.png")
    shown.wait()
    figure = np.array(Image.open(tmp_path / "figure.png"))
    red, green = (centre_of(figure[300:, 300:580], channel) for channel in (0, 1))
    assert red[0] > green[0] + 50 and red[1] < green[1] - 50
    assert centre_of(figure[:, 600:], 0)[1] < centre_of(figure[:, 600:], 1)[1] < 80

    planes.figure.legend.value = False
    planes.figure.save_movie(tmp_path / "turn.gif")
    shown.wait()
    with Image.open(tmp_path / "turn.gif") as movie:
        front, back = (np.array(movie.seek(frame) or movie.convert("RGB")) for frame in (0, 1))
    np.testing.assert_allclose(centre_of(back, 0), (540, 0) + (-1, 1) * centre_of(front, 0), atol=4)
    np.testing.assert_allclose(planes.in_3d.camera.plane.key, view.key, atol=1e-6)
