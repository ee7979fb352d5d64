"""Splines, one interpolation for each axis, and class scores, in the widgets."""

import numpy as np
import pytest
from scipy.ndimage import map_coordinates, zoom

import napari_interp as ni
from tests.gui.driving import noise, on_screen, organs, scan
from tests.gui.test_copy import assert_both_reproduce, run_python
from tests.gui.test_debugging import point_at


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def zoomed(data, factors, order):
    return zoom(data.astype(float), factors, order=order, mode="nearest", grid_mode=True)


def test_each_axis_starts_from_the_single_choice_and_is_previewed_applied_and_copied(gui):
    source, _ = gui.add(scan()), gui.add(organs(), "organs")
    gui["Resize"].source.value = source
    control = gui["Resize"].form.controls["interpolation"]
    control.all.value = "spline"
    control.all.value = "one for each axis"
    assert control.value == ("spline",) * 3
    control.parts[0].value = "nearest"
    gui.wait()
    expected, preview = (
        zoomed(source.data.repeat(2, axis=0), (1, 2, 2), 3),
        gui.layers["scan, 2x (preview)"],
    )
    np.testing.assert_allclose(preview.data[:], expected, atol=1e-3)
    result = gui.apply("Resize")
    np.testing.assert_allclose(result.data, expected, atol=1e-3)
    assert gui.layers["organs, 2x"].data.shape == expected.shape
    gui["Resize"].source.value = source
    assert_both_reproduce(gui, "Resize", result)


def test_each_axis_offers_only_what_suits_a_new_source(gui):
    image, mask = gui.add(scan()), gui.add(organs(), "organs")
    widget = gui["Resize"]
    widget.live.value, widget.source.value = False, image
    gui.set("Resize", interpolation=("nearest", "spline", "linear"))
    widget.source.value = mask
    assert widget.form.settings()["interpolation"] == ("nearest", "auto", "auto")


@pytest.mark.parametrize(("name", "settings"), [("Resize", {"scale": 1.7}), ("Warp", {"rotate": (5, 0, 20)})])
def test_the_probe_adds_up_a_spline(gui, name, settings):
    source = gui.add(scan())
    result = gui.apply(name, interpolation="spline", padding_mode="mirror", **settings)
    probe = gui["Probe"]
    probed = point_at(gui, result, (3, 4, 5))
    (expected,) = map_coordinates(source.data, probed.explained.position[:, None], float, mode="mirror")
    assert probed.explained.total == pytest.approx(expected, rel=1e-5) == probed.value
    assert "the 64 heaviest are listed" in probe.sum.value


def test_the_probe_stays_on_the_image_when_a_mask_is_carried_along(gui):
    source, _, probe = gui.add(scan()), gui.add(organs(), "organs"), gui["Probe"]
    gui["Resize"].source.value = source
    gui.set("Resize", interpolation="spline")
    assert "organs, 2x (preview)" in gui.names
    assert probe.result.value.name == "scan, 2x, spline (preview)"


def test_argmax_is_off_for_a_source_without_classes(gui):
    image, _ = gui.add(scan()), gui.add(ni.Volume(noise((4, 6, 10, 12)), scan().affine), "scores")
    gui.set("Resize", argmax=True)
    assert gui["Resize"].form.settings()["argmax"]
    gui["Resize"].source.value = image
    assert gui.apply("Resize").data.shape == (12, 20, 24)


def test_scores_become_a_labels_layer_that_the_probe_explains(gui):
    from napari.layers import Labels

    scores = noise((4, 6, 10, 12)) + np.random.default_rng(0).random((4, 6, 10, 12), np.float32)
    gui.add(ni.Volume(scores, scan().affine), "scores")
    sampled = zoomed(scores, (1, 2, 2, 2), 1)
    gui.set("Resize", argmax=True)
    assert isinstance(gui.layers[-1], Labels) and on_screen(gui.layers[-1]).any()
    result = gui.apply("Resize")
    assert isinstance(result, Labels) and gui["Resize"].message.value == "Made 'scores, 2x, argmax'."
    np.testing.assert_array_equal(result.data, sampled.argmax(axis=0))
    gui["Resize"].source.value = gui.layers["scores"]
    np.testing.assert_array_equal(run_python(gui, "Resize")["result"].data, result.data)
    probe = gui["Probe"]
    probe.result.value, probe.voxel.value = result, (3, 4, 5)
    gui.wait()
    assert probe.probed.explained.total == pytest.approx(sampled[:, 3, 4, 5].max())
    assert probe.text.value.startswith(f"Class {result.data[3, 4, 5]} scores highest")
    assert not gui.press("Probe", "Show on the source")
    assert gui.viewer.dims.current_step[0] == result.data[3, 4, 5]
