"""Warp, Resize and Filter: Apply, the preview, masks and bad input."""

import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from tests.gui.driving import (
    assert_same_volume,
    noise,
    on_screen,
    outer_corners,
    press,
    scan,
    until,
    volume_of,
)

CHANGES = {
    "Warp": {"rotate": (10, -20, 30), "twist": 40},
    "Resize": {"scale": (1.5, 0.7, 2)},
    "Filter": {"sigma": (2, 1, 3)},
}


def test_apply_with_defaults_works_on_the_selected_layer(gui):
    gui.add(scan((4, 5, 6)), "other")
    source = gui.add(scan())
    data = source.data
    for name in CHANGES:
        gui.layers.selection.active = source
        gui[name], gui.wait()
        assert gui.press(name, "Apply").startswith("Made 'scan, ")
    warped, resized, smooth = gui.layers[2:]
    assert "6 x 10 x 12 at 2.5 x 0.8 x 1.25 mm" in gui["Filter"].summary.value
    np.testing.assert_allclose(warped.data, data, atol=1e-3)
    zoomed = ndimage.zoom(data, 2, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(resized.data, zoomed, atol=1e-3)
    blurred = ndimage.gaussian_filter(data, 2 / source.scale, mode="nearest")
    np.testing.assert_allclose(smooth.data, blurred, atol=0.05)
    for result in (warped, resized, smooth):
        np.testing.assert_allclose(outer_corners(result), outer_corners(source), atol=1e-9)


@pytest.mark.parametrize("name", CHANGES)
def test_the_preview_is_the_result_and_costs_a_slice(gui, boxes, name):
    source = gui.add(scan())
    gui.set(name, **CHANGES[name])
    preview, seen = gui.layers[-1], {}
    assert gui.layers.selection.active is source
    for plane in ("axial", "coronal", "sagittal"):
        gui.press("Open", plane)
        seen[plane] = gui.viewer.dims.point, on_screen(preview)
    assert boxes and all(1 in shape for shape in boxes)
    gui.viewer.dims.ndisplay = 3
    assert sorted(on_screen(preview).shape) == sorted(preview.data.shape)
    assert all(1 in shape for shape in boxes)
    gui.viewer.dims.ndisplay = 2
    np.testing.assert_array_equal(on_screen(preview), seen["sagittal"][1])
    gui.press(name, "Apply")
    (result,) = gui.layers[1:]
    for plane, (point, picture) in seen.items():
        gui.press("Open", plane)
        gui.viewer.dims.point = point
        np.testing.assert_allclose(on_screen(result), picture, atol=1e-4)


def test_the_preview_follows_its_source(gui):
    source = gui.add(scan())
    gui.set("Resize", scale=(1, 1, 2))
    preview = gui.layers[-1]
    source.data = np.full((6, 10, 14), 7, np.float32)
    source.scale, source.translate = (2, 1, 3), (1, -5, 9)
    gui.wait()
    assert (on_screen(preview) == 7).all() and preview.data.shape == (6, 10, 28)
    np.testing.assert_allclose(outer_corners(preview), outer_corners(source))


def test_the_preview_keeps_a_true_name_and_the_users_window(gui):
    source = gui.add(scan())
    source.contrast_limits = (50, 60)
    gui.set("Filter", sigma=(1, 1, 1))
    preview = gui.layers[-1]
    assert preview.contrast_limits == [50, 60]
    assert preview.contrast_limits_range == [source.data.min(), source.data.max()]
    preview.contrast_limits = (20, 90)
    gui.set("Filter", "mean")
    assert (preview.name, preview.contrast_limits) == ("scan, mean 3x3x3 (preview)", [20, 90])
    gui["Filter"].live.value = False
    assert gui.names == ["scan"]


def test_the_newest_preview_replaces_the_others_and_changes_no_widgets_choice(gui):
    source = gui.add(scan())
    gui["Warp"], gui["Resize"]
    gui.add(ni.Volume(noise(dtype="uint8") % 3, scan().affine, "labels"), "mask")
    gui.set("Warp", twist=5)
    gui.set("Resize", scale=(1, 1, 3))
    gui.set("Warp", twist=9)
    assert gui.names[2:] == ["scan, twisted 9° (preview)", "mask, twisted 9° (preview)"]
    assert not gui.layers["mask"].visible
    assert gui["Warp"].source.value is gui["Resize"].source.value is source


def test_progress_cancel_and_restart(gui, gate):
    gui.add(scan())
    warp = gui["Warp"]
    press(warp, "Apply")
    until(lambda: warp._bar.value == 40)
    assert gui.press("Warp", "Cancel") == "Cancelled. No layer was changed."
    assert gui.names == ["scan"]
    warp.live.value = False
    for shift in (1, 2, 3):
        warp.form.set({"shift": (shift, 0, 0)})
        press(warp, "Apply")
    gate.set()
    gui.wait()
    (result,) = gui.layers[1:]
    assert result.metadata["napari_interp"]["settings"]["shift"] == [3, 0, 0]


def test_layers_that_are_no_volumes_get_a_plain_message(gui):
    names = (*CHANGES, "Compare modes")
    assert all("no layer is chosen" in gui.press(name, "Apply") for name in names)
    assert "there is no input" in gui.press("Diagnose", "Apply")
    assert "no file is chosen" in gui.press("Open", "Open")
    gui.viewer.add_image(noise((8, 9)), name="flat")
    assert all("'flat' is 2-D" in gui.press(name, "Apply") for name in names)
    gui.viewer.add_image(noise((4, 8, 9, 3), "uint8"), name="colour", rgb=True)
    assert all("'colour' is an RGB layer" in gui.press(name, "Apply") for name in names)
    gui.add(scan())
    gui.wait()
    assert [gui[name].message.value for name in names] == [""] * 4
    assert gui.names == ["flat", "colour", "scan"]


def test_bad_settings_get_a_plain_message_and_change_no_layer(gui, tmp_path):
    source = gui.add(scan())
    np.save(tmp_path / "grid.npy", np.zeros((4, 5, 6, 2)))
    cases = [
        ("Warp", "grid file", {}, "no grid file yet"),
        ("Warp", "grid file", {"grid": tmp_path / "grid.npy"}, "(4, 5, 6, 2)"),
        ("Warp", "grid file", {"grid": tmp_path / "gone.npy"}, "gone.npy"),
        ("Warp", "typed matrix", {"matrix": "1 2 3"}, "matrix"),
        ("Warp", "sliders", {"fill": "air"}, "air"),
        ("Filter", "mean", {"size": (9, 3, 3), "padding": "valid"}, "kernel"),
        ("Filter", "typed kernel", {"kernel": "1 2\n3"}, "kernel"),
        ("Resize", "match another layer", {}, "no layer to match"),
        ("Resize", "size", {"size": (9000, 9000, 9000)}, "TB"),
    ]
    for name, by, settings, cause in cases:
        gui[name].live.value = False
        gui.set(name, by, **settings)
        message = gui.press(name, "Apply")
        assert cause in message and "Error" not in message
        assert list(gui.layers) == [source]
    np.testing.assert_array_equal(source.data, noise())


@pytest.mark.parametrize("interpolation", ["nearest", "vote"])
def test_a_mask_on_another_grid_is_carried_along(gui, interpolation):
    image = scan()
    mask = ni.resize(ni.Volume(noise(dtype="uint8") % 3 * 7, image.affine, "labels"), scale=(1, 2, 2))
    gui.add(image)
    warp = gui["Warp"]
    warp.mask.value, warp.mask_interpolation.value = gui.add(mask, "mask"), interpolation
    gui.set("Warp", rotate=(0, 0, 25))
    seen = on_screen(gui.layers[f"mask, turned 25°, {interpolation} (preview)"])
    gui.press("Warp", "Apply")
    assert gui.names == ["scan", "mask", "scan, turned 25°", f"mask, turned 25°, {interpolation}"]
    turn = ni.make_transform(image, rotate=(0, 0, 25))
    expected = ni.warp(ni.resample_like(mask, image), turn, interpolation=interpolation)
    assert_same_volume(volume_of(gui.layers[-1]), expected)
    assert gui.layers[-1].data.dtype == np.uint8
    np.testing.assert_array_equal(on_screen(gui.layers[-1]), seen)


def test_match_another_layer_and_the_warning_when_they_barely_overlap(gui):
    reference = gui.viewer.add_image(noise((3, 4, 5)), scale=(4, 2, 2), translate=(1, 0.5, 1), units="mm")
    source = gui.add(scan())
    result = gui.apply("Resize", "match another layer", like=reference, interpolation="linear")
    index = (np.indices((3, 4, 5)).T * (4, 2, 2) + (1, 0.5, 1)) / source.scale
    np.testing.assert_allclose(result.data, ndimage.map_coordinates(source.data, index.T, order=1), atol=1e-3)
    np.testing.assert_allclose(outer_corners(result), outer_corners(reference))
    reference.translate = (500, 0, 0)
    assert "overlap" in gui.press("Resize", "Apply")


def test_leading_axes_pass_through(gui):
    data = noise((3, 6, 10, 12))
    source = gui.viewer.add_image(data, scale=(5, 2, 1, 1), translate=(100, 0, 0, 0))
    gui.set("Filter", "mean")
    gui.viewer.dims.set_point(0, 110)
    seen = on_screen(gui.layers[-1])
    result = gui.apply("Filter")
    expected = ndimage.uniform_filter(data, (1, 3, 3, 3), mode="nearest")
    np.testing.assert_allclose(result.data, expected, atol=1e-3)
    np.testing.assert_array_equal(result.extent.world, source.extent.world)
    np.testing.assert_allclose(seen, on_screen(result), atol=1e-4)


def test_weights_with_several_output_channels_add_a_slider(gui, tmp_path):
    weights = np.random.default_rng(1).normal(size=(2, 1, 3, 3, 3)).astype(np.float32)
    np.save(tmp_path / "weights.npy", weights)
    source = gui.add(scan())
    gui.set("Filter", sigma=(1, 1, 1))
    gui.set("Filter", "weights file", weights=tmp_path / "weights.npy")
    assert gui.names == ["scan", "scan, convolved with weights (preview)"]
    gui.viewer.dims.set_point(0, 1)
    seen = on_screen(gui.layers[-1])
    gui.press("Filter", "Apply")
    expected = [ndimage.correlate(source.data, kernel[0], mode="nearest") for kernel in weights]
    np.testing.assert_allclose(gui.layers[-1].data, expected, atol=1e-2)
    np.testing.assert_allclose(seen, on_screen(gui.layers[-1]), atol=1e-2)


def test_lengths_suit_a_specimen_in_micrometres(gui):
    source = gui.viewer.add_image(noise((12, 40, 40)), scale=(1, 0.5, 0.5), units="um")
    smooth = gui.apply("Filter")
    expected = ndimage.gaussian_filter(source.data, 0.2 / source.scale, mode="nearest")
    np.testing.assert_allclose(smooth.data, expected, atol=0.05)
    gui.layers.selection.active = source
    moved = gui.apply("Warp", shift=(-0.001, 0, 0))
    np.testing.assert_allclose(moved.data[..., 2:], source.data[..., :-2], atol=1e-2)
    gui.add(scan())
    assert gui["Filter"].form.settings()["sigma"] == (2, 2, 2)
