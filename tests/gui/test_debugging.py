"""Probe, Diagnose, and raw dumps."""

import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp import ascend
from napari_interp._cli.main import main
from tests.gui.driving import noise, on_screen, pump, scan

MARKS = "probe: taps and sample"


def point_at(gui, layer, index):
    gui.viewer.dims.set_point(0, layer.data_to_world(index)[0])
    gui.viewer.cursor.position = tuple(layer.data_to_world(index))
    gui.wait()
    return gui["Probe"].probed


def test_the_probe_follows_the_cursor_on_a_preview_and_a_result(gui):
    source = gui.add(scan())
    gui.set("Resize", scale=(1, 1, 2))
    probe, preview = gui["Probe"], gui.layers[-1]
    # Output 5 of a doubled axis reads position 2.25.
    expected = 0.75 * source.data[2, 3, 2] + 0.25 * source.data[2, 3, 3]
    assert point_at(gui, preview, (2, 3, 5)).explained.total == pytest.approx(expected)
    assert [(tap, weight) for tap, _, weight in probe.table.rows] == [
        ("2, 3, 2", "0.75"),
        ("2, 3, 3", "0.25"),
    ]
    np.testing.assert_array_equal(gui.layers[MARKS].data, [(2, 3, 2), (2, 3, 3), (2, 3, 2.25)])
    gui.set("Resize", scale=(1, 1, 1))
    assert probe.probed.value == source.data[2, 3, 5]
    gui.press("Resize", "Apply")
    assert probe.result.value.name == "scan, 1x"
    assert point_at(gui, probe.result.value, (2, 9, 0)).value == source.data[2, 9, 0]
    assert point_at(gui, probe.result.value, (2, 50, 0)).index == (2, 9, 0)
    assert gui.layers[-1].name == MARKS and gui["Resize"].source.value is source
    gui.undock("Probe")
    assert MARKS not in gui.names


def test_the_probe_shows_a_receptive_field_and_goes_to_the_source(gui):
    source = gui.add(scan())
    result = gui.apply("Filter", "mean")
    probe = gui["Probe"]
    assert point_at(gui, result, (4, 0, 5)).explained.total == pytest.approx(result.data[4, 0, 5])
    assert "3 to 5, -1 to 1, 4 to 6" in probe.text.value and "33% of the weight is padding" in probe.sum.value
    gui["Probe"].follow.value = False
    gui.viewer.dims.set_current_step(0, 0)
    gui.press("Probe", "Show on the source")
    assert not result.visible and gui.viewer.dims.current_step[0] == 4
    gui.layers.remove(source)
    assert "still open" in gui.press("Probe", "Show on the source")


def test_the_probe_takes_the_panel_under_a_real_mouse_and_holds_on_a_click(shown):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest

    shown.add(scan())
    shown["Compare modes"].operation.value = "resize"
    probe = shown["Probe"]
    shown.wait(), probe.native.parent().raise_(), pump()
    canvas = shown.viewer.window._qt_viewer.canvas.native
    canvas.grabFramebuffer()
    for across, name in ((0.75, "align_corners=True"), (0.25, "align_corners=False")):
        place = QPoint(int(canvas.width() * across), canvas.height() // 4)
        QTest.mouseMove(canvas, place), QTest.qWait(50), shown.wait()
        assert probe.result.value.name == name
        assert probe.probed.explained.total == pytest.approx(
            on_screen(probe.result.value)[probe.probed.index[1:]]
        )
    QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=place)
    assert not probe.follow.value and MARKS not in shown.names
    for picture in (probe.plot, probe.inset):
        image = picture.grab().toImage()
        assert len({image.pixel(x, image.height() // 2) for x in range(image.width())}) > 2


def doubled(data):
    return ndimage.zoom(data, 2, order=1)


def test_diagnose_with_defaults_names_the_convention_of_the_selected_layer(gui):
    gui.viewer.add_image(noise())
    gui.viewer.add_image(doubled(noise()))
    assert gui.press("Diagnose", "Apply") == "A convention matches."
    assert "align_corners" in gui["Diagnose"].verdict.value and len(gui.layers) == 2


def test_a_planted_bug_is_shown_where_it_is_in_a_file_with_turned_axes(gui, tmp_path):
    wrong = doubled(noise())
    wrong[9, 4, 15] += 500
    for name, data in (("in", noise()), ("out", wrong)):
        ni.write(ni.Volume(data, np.eye(4)), tmp_path / f"{name}.nii")
        layer = gui.open(tmp_path / f"{name}.nii")
    for _ in range(2):
        assert "Nothing matches" in gui.press("Diagnose", "Apply")
    assert gui.names == ["in", "out", "residual"]
    residual = gui.layers[-1]
    np.testing.assert_allclose(np.abs(residual.data), 500 * (layer.data > 400), atol=0.01)
    assert np.abs(on_screen(residual)).max() == pytest.approx(500)


def test_diagnose_reads_files_dumps_and_grids(gui, tmp_path):
    data = noise((1, 2, 4, 5, 6))
    grid = np.random.default_rng(1).uniform(-1.2, 1.2, (1, 3, 4, 5, 3)).astype(np.float32)
    index = (np.moveaxis(grid[0], -1, 0)[::-1].T + 1).T / 2 * np.reshape((3, 4, 5), (3, 1, 1, 1))
    output = np.array([[ndimage.map_coordinates(one, index, order=1, mode="nearest") for one in data[0]]])
    np.save(tmp_path / "in.npy", data), np.save(tmp_path / "grid.npy", grid)
    np.moveaxis(output, 1, -1).tofile(tmp_path / "out.bin")
    widget = gui["Diagnose"]
    widget.input.file.value, widget.output.file.value = tmp_path / "in.npy", tmp_path / "out.bin"
    widget.grid.file.value, raw = tmp_path / "grid.npy", widget.output.raw
    raw.shape.value, raw.dtype.value, raw.order.value = "1 2 3 4 5", "float32", "NDHWC"
    assert gui.press("Diagnose", "Apply") == "A convention matches."
    assert "border" in widget.verdict.value
    raw.dtype.value = "float16"
    assert "480" in gui.press("Diagnose", "Apply") and widget.verdict.value == ""
    raw.dtype.value, raw.order.value, widget.grid.file.value = "float32", "NCDHW", None
    widget.grid.layer.value = gui.viewer.add_image(grid[0], rgb=False)
    assert "Nothing matches" in gui.press("Diagnose", "Apply")
    assert gui.layers["residual"].data.shape == (1, 2, 3, 4, 5)


def test_an_expected_call_names_the_bug_and_the_probe_explains_the_tools_voxels(gui, tmp_path):
    data = noise((5, 6, 8))
    wrong = ndimage.zoom(data, 2, order=1)
    for name, array in (("in", data), ("out", wrong)):
        ni.write(ni.Volume(array, np.eye(4)), tmp_path / f"{name}.nii")
    source, output = (gui.open(tmp_path / f"{name}.nii") for name in ("in", "out"))
    widget = gui["Diagnose"]
    widget.input.layer.value, widget.output.layer.value, widget.expect.value = source, output, "interpolate"
    assert "does not match. Cause: align_corners" in gui.press("Diagnose", "Apply")
    assert "Worst voxel" in widget.verdict.value and gui.names == ["in", "out", "residual"]
    right = ndimage.zoom(ni.read(tmp_path / "in.nii").data, 2, order=1, mode="nearest", grid_mode=True)
    for layer in (gui.layers["residual"], output):
        gui["Probe"].result.value = layer
        probed = point_at(gui, layer, (3, 4, 5))
        assert probed.value == output.data[3, 4, 5]
        assert probed.value - probed.explained.total == pytest.approx(
            gui.layers["residual"].data[3, 4, 5], abs=1e-4
        )
        assert np.isclose(right, probed.explained.total).any()
        # The taps are listed in the file's order, and marked on the layer in the viewer's.
        marked = gui.layers[MARKS].data[:-1, 1:]
        assert {tuple(point) for point in marked.tolist()} == {(1, 2), (1, 3), (2, 2), (2, 3)}
        point_at(gui, layer, (0, 0, 0))
    gui["Probe"].start.value = "input"
    reached = point_at(gui, source, (1, 0, 2))
    assert reached.reach.total == pytest.approx(8) and len(reached.outputs) == 4 * 3 * 4
    assert [reached.outputs.min(axis=0).tolist(), reached.outputs.max(axis=0).tolist()] == [
        [1, 0, 3],
        [4, 2, 6],
    ]
    widget.expect.value = "align_corners=True"
    assert "It matches the call" in gui.press("Diagnose", "Apply")
    widget.expect.value = "align_corners True"
    assert "write it as Python" in gui.press("Diagnose", "Apply")


def test_a_convolution_from_files_is_probed_too(gui, tmp_path):
    data, weight = noise((2, 3, 4, 5, 6)), noise((2, 3, 1, 2, 3))
    widget = gui["Diagnose"]
    output = ni.functional.conv3d(data, weight[..., ::-1], padding="same")
    for choice, array in ((widget.input, data), (widget.output, output), (widget.weight, weight)):
        np.save(path := tmp_path / f"{choice.role}.npy", array)
        choice.file.value = path
    assert (
        gui.press("Diagnose", "Apply") == "A convention matches."
        and "flipped along W" in widget.verdict.value
    )
    widget.expect.value = "padding=same"
    assert "flipped_kernel" in gui.press("Diagnose", "Apply") and gui.names == ["tool output", "residual"]
    gui["Probe"].voxel.value = (1, 2, 3)
    gui.wait()
    probed = gui["Probe"].probed
    n, c = probed.index[:2]
    assert probed.value == output[n, c, 1, 2, 3]
    assert probed.explained.total == pytest.approx((data[n, :, 1:2, 2:4, 2:5] * weight[c]).sum(), rel=1e-5)
    np.save(tmp_path / "spread.npy", ni.functional.conv_transpose3d(output, weight[..., ::-1]))
    widget.input.file.value, widget.output.file.value = widget.output.file.value, tmp_path / "spread.npy"
    widget.expect.value = "conv_transpose3d"
    message = gui.press("Diagnose", "Apply")
    assert "flipped_kernel" in message and "Probe" not in message


def test_open_shows_a_bfloat16_dump_as_float32(gui, tmp_path):
    import ml_dtypes

    data = noise((2, 3, 2, 4, 5))
    ascend.to_ndc1hwc0(data).astype(ml_dtypes.bfloat16).tofile(tmp_path / "x.bin")
    raw = gui["Open"].raw
    raw.shape.value, raw.dtype.value, raw.order.value = "2,3,2,4,5", "bfloat16", "NDC1HWC0"
    np.testing.assert_array_equal(gui.open(tmp_path / "x.bin").data, data, strict=True)
    assert gui.viewer.dims.axis_labels[:2] == ("batch", "channel")


def test_a_conv_bias_folder_opens_on_the_wrong_block(gui, tmp_path):
    arguments, folder = "2 5 3 6 8 19 1 1 1 1 1 1 1 1 1 0 0 0 float16", tmp_path / "data"
    assert main(["ascend", "gen-data", *arguments.split(), "--data", str(folder)]) == 0
    output = ascend.read_bin(folder / "golden.bin", (2, 19, 3, 6, 8), "float32", "NDC1HWC0")
    output[1, 17, 2, 2:4, 4:] += 8
    ascend.to_ndc1hwc0(output).astype("<f2").tofile(tmp_path / "out.bin")
    fields = gui["Open"].conv_bias
    fields.arguments.value, fields.dump.value = arguments, tmp_path / "out.bin"
    gui.open(folder)
    assert gui.names == ["input", "golden", "result", "error", "wrong values"]
    assert gui.viewer.dims.current_step[:3] == (1, 17, 2) and "Error count: 8" in gui["Open"].report.value
    np.testing.assert_allclose(on_screen(gui.layers["error"])[2:4, 4:], 8, atol=0.02)
