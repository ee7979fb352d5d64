"""The view of how much each input voxel counts, and the Probe from an input voxel."""

import threading

import numpy as np
import pytest

import napari_interp as ni
from tests.gui.driving import clipboard, on_screen, outer_corners, press, scan, until
from tests.gui.test_debugging import point_at

NAME, MARKS = "Compare modes", "probe: outputs reached"


def test_counts_lie_on_the_input_and_the_probe_adds_one_up(gui):
    source, widget = gui.add(scan()), gui[NAME]
    widget.live.value = False
    widget.operation.value, widget.view.value = "resize", "counts"
    assert widget.view.current_choice == "how much each input voxel counts"
    gui.press(NAME, "Apply")
    layer = gui.layers["align_corners=False"]
    np.testing.assert_allclose(outer_corners(layer), outer_corners(source))
    # The showcase takes 10 x 12 to 4 x 4, and 8 x 8 of those voxels are read.
    assert widget.table.rows[0][:3] == ("align_corners=False", "46.67", "0")
    assert layer.contrast_limits == pytest.approx([0, 2 * 0.4**2])
    gui.press(NAME, "Copy as Python")
    assert "counts" in clipboard()
    probe = gui["Probe"]
    probe.result.value = layer
    assert point_at(gui, layer, (2, 1, 1)).reach.total == pytest.approx(layer.data[2, 1, 1]) == 0.75**2
    assert probe.start.value == "input" and probe.table.rows == [("2, 0, 0", "0.5625")]
    probe.follow.value = False
    probe.layer_selected(gui.layers["align_corners=True"])
    assert probe.follow.value and probe.text.value == "Point at a voxel of it."


def test_an_operation_is_opened_with_its_own_settings_alone(gui):
    source, widget = gui.add(scan()), gui[NAME]
    widget.operations["filter"].set({"dilation": (2, 2, 2)})
    settings = {"kernel": "1 2 4", "stride": (1, 1, 2), "padding": "0 0 1"}
    widget.show_operation(source, "filter", settings, "counts")
    gui.wait()
    assert on_screen(gui.layers["zeros"])[0, :4].tolist() == [2, 5, 2, 5]
    widget.live.value = False
    settings = {"scale": (2, 2, 2), "coordinates": "asymmetric"}
    widget.show_operation(source, "resize", settings)
    widget.view.value = "counts"
    assert settings.items() <= widget.snapshot().step.settings.items()
    widget.show_operation(source, "warp", {"shift": (0, 0, 5)}, "counts")
    assert widget.snapshot().step.settings["rotate"] == (0, 0, 0)
    widget.clear_layers()


def test_the_pass_over_a_warp_is_off_the_gui_thread_and_can_be_cancelled(gui, monkeypatch):
    from napari_interp._explain.compare import counts

    threads, pause = [], threading.Event()

    def endless(operator, gradient, shape, progress):
        threads.append(threading.current_thread())
        while not pause.wait(0.002):
            progress(0.5)

    monkeypatch.setattr(counts, "spread", endless)
    gui.add(scan())
    gui[NAME].view.value = "counts"
    until(lambda: threads)
    press(gui[NAME], "Cancel")
    gui.wait()
    assert threading.main_thread() not in threads and gui.names == ["scan"]


def test_the_probe_starts_from_an_input_voxel_and_a_scene_keeps_that(gui, tmp_path):
    source = gui.add(scan())
    result, probe = gui.apply("Resize", scale=(1, 0.2, 2)), gui["Probe"]
    point_at(gui, result, (2, 0, 5))
    probe.start.value = "input"
    gui.wait()
    # That output read (2, 2, 2.25), whose nearest voxel is read by four outputs along the doubled axis.
    assert probe.voxel.value == (2, 2, 2) and "sum of weights: 2" in probe.sum.value
    assert [weight for _, weight in probe.table.rows] == ["0.25", "0.75", "0.75", "0.25"]
    assert sorted(gui.layers[MARKS].data.tolist()) == [[2, 0, at] for at in (3, 4, 5, 6)]
    np.testing.assert_allclose(gui.layers[MARKS].scale, result.scale)
    point_at(gui, source, (2, 4, 2))
    assert "counts for nothing" in probe.sum.value and MARKS not in gui.names
    assert "no output to show" in gui.press("Probe", "Show on the result")
    ni.save_scene(gui.viewer, tmp_path / "one.scene")
    gui.layers.remove(source)
    probe.start.value = "output"
    probe.start.value = "input"
    assert "has been deleted" in probe.text.value
    ni.open_scene(gui.viewer, tmp_path / "one.scene")
    gui.widgets.clear()
    assert gui["Probe"].start.value == "input"
