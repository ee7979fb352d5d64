"""Layers carry a volume's description, from opening to saving."""

import nibabel as nib
import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import PLUGIN, clipboard, noise, on_screen, organs, scan, volume_of

LABELS = [{"value": 5, "name": "liver", "colour": "#dd8265"}, {"value": 9, "name": 'it\'s a "cyst"'}]


def named(dtype="uint8", labels=LABELS):
    return ni.Volume(organs().data.astype(dtype), scan().affine, "labels", description={"labels": labels})


def series(step=2.5):
    description = {"axes": [{"kind": "time", "step": step}], "unit": "Bq/ml", "space": "mni"}
    return ni.Volume(noise((4, 6, 10, 12)), scan().affine, description=description)


def status(layer, index):
    return layer.get_status(layer.data_to_world(index), world=True)["coordinates"]


def duplicate(gui, layer):
    from napari.layers._layer_actions import _duplicate_layer

    gui.layers.selection = [layer]
    _duplicate_layer(gui.layers)
    return gui.layers[f"{layer.name} copy"]


def test_a_time_slider_is_named_and_runs_in_seconds(gui, tmp_path, notices):
    image = nib.Nifti1Image(noise((12, 10, 6, 4)), np.diag([1.25, 0.8, 2.5, 1]))
    image.header.set_zooms((1.25, 0.8, 2.5, 2500))
    image.header.set_xyzt_units("mm", "msec")
    nib.save(image, tmp_path / "in.nii.gz")
    gui.add(scan())
    (layer,) = gui.viewer.open(tmp_path / "in.nii.gz", plugin=PLUGIN)
    dims = gui.viewer.dims
    assert dims.axis_labels[0] == "time" and dims.range[0] == pytest.approx((0, 7.5, 2.5), abs=1e-4)
    assert [f"{unit:~}" for unit in gui.layers.units] == ["s", "mm", "mm", "mm"] and notices == []
    gui.apply("Resize").save(tmp_path / "out.nii.gz")
    header = nib.load(tmp_path / "out.nii.gz").header
    assert (header.get_zooms()[3], header.get_xyzt_units()[1]) == (2.5, "sec")
    layer.scale = (4, *layer.scale[1:])
    assert volume_of(layer).description.axes[0].step == 4


def test_previews_results_and_duplicates_keep_the_description(gui, boxes):
    source = gui.add(volume := series())
    gui.viewer.dims.set_point(0, 5.0)
    gui.set("Filter", "mean")
    preview = gui.layers[-1]
    # The worker computed the very slice that napari then asked for, at the third time point.
    assert len(boxes) == 1
    expected = ni.apply_filter(volume, "mean").data[2, gui.viewer.dims.current_step[1]]
    np.testing.assert_allclose(on_screen(preview), expected, atol=1e-3)
    result = gui.apply("Filter")
    for layer in (source, preview, result, duplicate(gui, result)):
        assert volume_of(layer).description == volume.description
        assert (layer.axis_labels[0], layer.scale[0]) == ("time", 2.5)


@pytest.mark.parametrize(
    "axis", [{"kind": "channel"}, {"kind": "vector", "vectors": "itk"}, {"kind": "time"}]
)
def test_other_sliders_are_named(gui, axis):
    volume = ni.Volume(noise((3, 6, 10, 12)), scan().affine, description={"axes": [axis]})
    gui.add(volume)
    assert volume_of(gui.apply("Resize")).description == volume.description
    assert gui.viewer.dims.axis_labels[0] == axis["kind"]


def test_another_plugins_time_axis_and_label_names_count(gui):
    layer = gui.viewer.add_labels(
        noise((2, 6, 10, 12), "uint8") % 2,
        scale=(500, 1, 1, 1),
        units=("ms", "mm", "mm", "mm"),
        features={"name": ["", "tumour"]},
    )
    assert volume_of(layer).description.as_plain() == {
        "axes": [{"kind": "time", "step": 0.5}],
        "labels": [{"value": 1, "name": "tumour"}],
    }


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32"])
def test_labels_show_their_names_and_colours_and_other_values_stay_visible(gui, dtype):
    layer = gui.add(named(dtype, [*LABELS, {"value": 70000, "colour": "#010203"}]), "organs")
    gui.viewer.dims.set_current_step(0, 4)
    assert "liver" in status(layer, (4, 3, 4)) and "background" in status(layer, (4, 0, 0))
    np.testing.assert_allclose(layer.get_color(5), np.array([0xDD, 0x82, 0x65, 255]) / 255, atol=1e-6)
    others = [tuple(layer.get_color(value)) for value in (1, 2, 9, 120)]
    assert len(set(others)) == 4 and all(colour[3] == 1 for colour in others)
    assert layer.colormap.map(1000)[3] == 1 and layer.colormap.map(0)[3] == 0


@pytest.mark.parametrize("other", [-70000, 70000])
def test_an_atlas_with_large_labels_is_drawn_in_its_colours(gui, other):
    atlas = [{"value": 614454277, "colour": "#ff0000"}, {"value": other, "colour": "#0000ff"}]
    values = np.int32([614454277, other, 0, 614454278, 2**31 - 1, -(2**31)])
    layer = gui.add(ni.Volume(values.reshape(1, 2, 3), np.eye(4), "labels", description={"labels": atlas}))
    grey = (200, 200, 200, 255)
    expected = [(255, 0, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0), grey, grey, grey]
    np.testing.assert_allclose(255 * layer.colormap.map(values), expected, atol=1e-3)
    gui.set("Resize", by="scale", scale=(1, 2, 2))
    gui.set("Resize", by="scale", scale=(1, 3, 3))
    np.testing.assert_allclose(255 * gui.layers[-1].colormap.map(values), expected, atol=1e-3)


def test_a_painted_mask_keeps_its_names_when_carried_copied_and_saved(gui, tmp_path):
    gui.add(scan())
    mask = gui.add(named(), "organs")
    mask.paint((2, 5, 5), 7)
    mask.features = {"index": [0, 5, 9, 7], "name": ["background", "Leber", LABELS[1]["name"], "new"]}
    expected = [LABELS[0] | {"name": "Leber"}, {"value": 7, "name": "new"}, LABELS[1]]
    gui["Warp"].source.value, gui["Warp"].mask.value = gui.layers["scan"], mask
    gui.apply("Warp", rotate=(0, 0, 10))
    gui.press("Warp", "Copy as Python")
    exec(clipboard(), scope := {"viewer": gui.viewer})
    assert scope["mask"].description.as_plain()["labels"] == expected
    for layer in (mask, gui.layers["organs, turned 10°"], duplicate(gui, mask)):
        layer.save(tmp_path / "saved.nrrd")
        saved = ni.read(tmp_path / "saved.nrrd", kind="labels")
        assert [(one.value, one.name) for one in saved.description.labels] == [
            (one["value"], one["name"]) for one in expected
        ]
        assert saved.description.labels[0].colour == "#dd8265" and 7 in saved.data


def test_overlapping_labels_of_one_value_keep_both_names(gui):
    labels = [{"value": 1, "name": "lung", "layer": 0}, {"value": 1, "name": "nodule", "layer": 1}]
    volume = ni.Volume(np.ones((2, 3, 4, 5), np.uint8), np.eye(4), "labels", description={"labels": labels})
    layer = gui.add(volume)
    assert "lung / nodule" in list(layer.features["name"])
    assert volume_of(layer).description == volume.description


def test_the_unit_is_shown_wherever_values_are(gui):
    gui.add(ni.Volume(noise(), scan().affine, description={"unit": "Gy"}))
    gui["Open"], gui.wait()
    assert "199 Gy" in gui["Open"].info.value
    gui.press("Compare modes", "Apply")
    units = [name.split(", ")[-1] for name, _, _ in gui["Compare modes"].table.rows]
    assert units == [*["Gy"] * 5, "mm", "share", "share"]
    assert volume_of(gui.layers["from padding, True"]).description.unit is None
    gui.press("Compare modes", "Clear")
    gui.apply("Resize")
    gui["Probe"].voxel.value = (1, 2, 3)
    gui.wait()
    assert gui["Probe"].sum.value.count(" Gy") == 2
    assert gui["Probe"].table.widget.native.horizontalHeaderItem(1).text() == "value, Gy"


@pytest.mark.parametrize(("unit", "window"), [(None, [-160, 240]), ("HU", [-160, 240]), ("ms", [-1000, 199])])
def test_the_window_and_the_range_leave_padding_out_and_mind_the_unit(gui, unit, window):
    data = noise(dtype="int16")
    data[0], data[1, 0, 0] = -3024, -1000
    layer = gui.add(ni.Volume(data, scan().affine, description={"padding": (-3024, -3024), "unit": unit}))
    assert layer.contrast_limits == window and layer.contrast_limits_range[0] == -1000


def test_the_sampled_fill_leaves_padding_out(gui):
    import dask.array as da

    data = np.full((16, 20, 24), -900, np.int16)
    data[:, :1] = -3024
    gui.add(ni.Volume(da.from_array(data), scan().affine, description={"padding": (-3024, -3024)}))
    result = gui.apply("Warp", shift=(3, 0, 0))
    assert "The fill is -900" in gui["Warp"].message.value
    np.testing.assert_allclose(result.data[:], -900, atol=1e-3)


def test_apply_says_each_time_that_values_were_clipped(gui):
    source = gui.add(ni.Volume(noise() - 1000, scan().affine))
    for dtype, is_clipped in (("uint8", True), ("int16", False), ("uint8", True)):
        gui["Resize"].source.value = source
        gui.apply("Resize", dtype=dtype)
        assert ("clipped to 0 or 255" in gui["Resize"].message.value) == is_clipped


def test_the_preview_of_a_mask_with_colours_follows_the_controls(gui):
    mask, resize = gui.add(named(), "organs"), gui["Resize"]
    for scale in (1.5, 3):
        resize.form.set({"scale": (scale,) * 3})
        gui.wait()
    preview = gui.layers[-1]
    assert preview.data.shape == (18, 30, 36) and "18 x 30 x 36" in resize.summary.native.text()
    assert np.array_equal(preview.get_color(5), mask.get_color(5))
