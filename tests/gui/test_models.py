"""Diagnose lists an ONNX model's nodes, and opens them in Compare modes."""

import numpy as np
from onnx import helper

from napari_interp import functional
from tests.diagnose.models import model_of, run, saved
from tests.gui.driving import on_screen, scan

NAME = "<b>up</b>"
KERNEL = np.arange(9, dtype=np.float32).reshape(1, 1, 3, 3)


def small_model(width=14):
    asymmetric = {"mode": "linear", "coordinate_transformation_mode": "asymmetric"}
    nodes = [
        helper.make_node("Conv", ["x", "weight"], ["a"], "conv", strides=[2, 2], pads=[1] * 4),
        helper.make_node("Resize", ["a", "", "scales"], ["b"], NAME, **asymmetric),
        helper.make_node("ConvTranspose", ["b", "weight"], ["c"], "back", strides=[2, 2]),
        helper.make_node("GridSample", ["c", "grid"], ["y"], "warp", mode="nearest"),
    ]
    weights = {"weight": KERNEL, "scales": np.float32([1, 1, 2, 3]), "grid": np.float32([[[[0.1, 0.3]]]])}
    return model_of(nodes, {"x": (1, 1, 12, width)}, weights)


def opened(gui, row):
    gui["Diagnose"].model.table.widget.native.setCurrentCell(row, 0)
    gui.press("Diagnose", "Open in Compare modes")
    return gui["Compare modes"]


def test_nodes_are_listed_and_open_on_a_phantom_of_their_shape(gui, tmp_path):
    widget = gui["Diagnose"]
    widget.input.file.value = saved(small_model("width"), tmp_path)
    gui.wait()
    assert "no size for axis 3 ('width'); give one, as in the field 'shape'" in widget.message.value
    widget.model.shape.value = "width=14"
    assert gui.press("Diagnose", "Apply") == f"Nodes to look at (1 of 4): Resize '{NAME}'."
    assert widget.model.table.rows[1] == (f"Resize '{NAME}'", "no call", "follows")
    assert widget.verdict.native.toPlainText().startswith(f"Resize '{NAME}': (1, 1, 6, 7) to (1, 1, 12, 21)")

    compare = opened(gui, 0)
    phantom = compare.source.value.data
    expected = functional.conv2d(phantom[None], KERNEL, stride=2, padding=1)[0, 0]
    assert phantom.shape == (1, 12, 14) and compare.summary.value.startswith("Conv 'conv'.")
    np.testing.assert_allclose(on_screen(gui.layers["zeros"]), expected, rtol=1e-5, atol=0.1)
    compare.live.value = False
    compare.operations["filter"].set({"stride": (1, 1, 1)})
    assert not compare.summary.value


def test_the_diverging_node_is_selected_and_opens_on_the_users_image(gui, tmp_path):
    layer, widget, right = gui.add(scan()), gui["Diagnose"], small_model()
    del right.graph.node[1].attribute[0]
    x = np.random.default_rng(0).random((1, 1, 12, 14), np.float32)
    np.savez(tmp_path / "tensors.npz", x=x, y=run(right, x=x))
    widget.model.tensors.value, widget.model.file.value = (
        tmp_path / "tensors.npz",
        saved(small_model(), tmp_path),
    )
    gui.wait()
    assert widget.message.value.startswith(f"The first node that diverges is Resize '{NAME}'")
    assert [row[1] for row in widget.model.table.rows] == ["equal", "diverges", "equal", "equal"]
    compare = opened(gui, widget.model.table.widget.native.currentRow())
    settings = compare.operations["resize"].settings()
    assert compare.source.value == layer and compare.previewing
    assert (settings["scale"], settings["coordinates"]) == ((1, 2, 3), "asymmetric")
    widget.model.file.line_edit.value = ""
    assert not widget.verdict.native.toPlainText() and widget.model.results.native.isHidden()
