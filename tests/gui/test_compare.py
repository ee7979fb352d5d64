"""Compare modes, and the layers of a deformation."""

import sys

import numpy as np
import pytest
from scipy import ndimage

from tests.gui.driving import on_screen, outer_corners, scan

NAME = "Compare modes"


def test_the_defaults_show_the_effects_and_clear_restores_the_view(gui, notices):
    source, viewer = gui.add(scan()), gui.viewer
    hidden = gui.add(scan(), "hidden")
    hidden.visible, gui.layers.selection.active = False, source
    compare = gui[NAME]
    assert compare.view.choices[:2] == ("modes", "precision") and "matrix" not in compare.view.choices
    viewer.scene.camera.update({"zoom": 17, "center": (0, 3, 4)})
    gui.press(NAME, "Apply")
    panels = list(gui.layers[2:])
    assert len(panels) == 12 and viewer.canvas.grid.enabled and not source.visible
    assert all(layer.name_overlay.visible for layer in panels)
    rows = {name: float(largest) for name, largest, _ in compare.table.rows}
    for mode in ("zeros", "border", "reflection"):
        on, off = (gui.layers[f"{mode}, align_corners={aligned}"].data for aligned in (True, False))
        difference = gui.layers[f"{mode}: True - False"]
        np.testing.assert_array_equal(difference.data, on - off)
        assert rows[difference.name] == pytest.approx(np.abs(on - off).max(), rel=1e-3)
        assert sum(difference.contrast_limits) == 0 and rows[difference.name] > 10
    before = panels[0].data
    compare.operations["warp"].set({"rotate": (0, 0, 40)})
    gui.wait()
    previews = [on_screen(layer) for layer in panels]
    gui.press(NAME, "Apply")
    assert list(gui.layers[2:]) == panels and not np.array_equal(panels[0].data, before)
    np.testing.assert_allclose([on_screen(layer) for layer in panels], previews, atol=1e-3)
    gui.press(NAME, "Clear")
    assert list(gui.layers) == [source, hidden] and (source.visible, hidden.visible) == (True, False)
    assert not viewer.canvas.grid.enabled and gui.layers.selection.active is source
    assert (viewer.scene.camera.zoom, viewer.scene.camera.center[1:]) == (17, (3, 4))
    assert compare.table.rows == [] and notices == []


def test_the_views_of_a_filter_and_a_warp(gui):
    source, compare = gui.add(scan()), gui[NAME]
    compare.operation.value = "filter"
    compare.operations["filter"].by.value = "mean"
    gui.wait()
    for ours, theirs in {"zeros": "constant", "reflect": "mirror", "circular": "wrap"}.items():
        expected = ndimage.uniform_filter(source.data, 3, mode=theirs)[gui.viewer.dims.current_step[0]]
        np.testing.assert_allclose(on_screen(gui.layers[ours]), expected, atol=1e-3)
    compare.live.value = False
    assert gui.names == ["scan"] and source.visible
    compare.operation.value, compare.view.value = "warp", "precision"
    gui.press(NAME, "Apply")
    assert any("bfloat16" in name for name in gui.names)
    assert all(float(largest) > 0 for _, largest, _ in compare.table.rows)


@pytest.mark.parametrize("reach", [0.0085, 88.0, 187.0])
def test_a_colour_bar_has_numbers_besides_zero(gui, monkeypatch, reach):
    from vispy.visuals.axis import _get_ticks_talbot

    from napari_interp._inspection.compare import panels

    monkeypatch.setattr(panels, "typical_reach", lambda *args: reach)
    gui.add(scan())
    gui[NAME].operation.value = "resize"
    gui.wait()
    low, high = gui.layers["True - False"].contrast_limits
    assert reach <= high == -low < 2 * reach
    assert np.isclose(_get_ticks_talbot(low, high, 0.5, 2), high).any()


def test_the_view_of_pytorch(gui):
    pytest.importorskip("torch")
    gui.add(scan())
    gui[NAME].view.value = "pytorch"
    gui.wait()
    ours, theirs, _ = map(on_screen, gui.layers[1:])
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_only_the_devices_that_pytorch_finds_are_offered(gui, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "is_available", lambda: False)
    assert gui[NAME].view.choices == ("modes", "precision", "pytorch")
    gui[NAME].live.value, gui[NAME].view.value = False, "pytorch"
    gui.add(scan())
    gui.wait()
    assert gui[NAME].device.choices == ("cpu", "cuda")


def test_the_view_of_pytorch_is_not_offered_without_it(gui, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert gui[NAME].view.choices == ("modes", "precision")


def test_weight_matrices_fill_their_cells_in_every_plane(gui):
    source, compare = gui.add(scan()), gui[NAME]
    compare.live.value = False
    compare.operation.value, compare.view.value = "resize", "matrix"
    gui.press(NAME, "Apply")
    assert float(compare.table.rows[0][1]) < 1e-3
    picture = gui.layers[-1]
    upright = on_screen(picture)
    for order in [(2, 0, 1), (1, 2, 0)]:
        gui.viewer.dims.order = order
        gui.wait()
        gui.viewer.dims.set_current_step(order[0], 1)
        np.testing.assert_array_equal(on_screen(picture), upright)
        corners = [picture.data_to_world(np.add(at, -0.5)) for at in ((0, 0, 0), picture.data.shape[:3])]
        np.testing.assert_allclose(np.mean(corners, 0), outer_corners(source).mean(0))
        np.testing.assert_allclose(np.ptp(corners, 0)[list(order[1:])], 15)
    gui.layers.selection = gui.layers[1:]
    gui.layers.remove_selected()
    gui.wait()
    assert source.visible and not gui.viewer.canvas.grid.enabled


def test_a_deformation_marks_and_counts_its_folds(gui):
    gui.add(scan())
    gui["Warp"].live.value = False
    gui.set("Warp", "typed matrix", matrix="-2 0 0 0\n0 1 0 0\n0 0 1 0")
    assert "720 voxels are folded" in gui.press("Warp", "Show deformation")
    np.testing.assert_allclose(gui.layers["Jacobian determinant"].data, -2, atol=1e-4)
    assert gui.layers["folded (720 voxels)"].data.all()
    gui.viewer.dims.set_current_step(0, 4)
    assert (gui.layers["deformed grid"].data[:, 0, 0] == 4).all()
    gui.press("Open", "sagittal")
    assert (gui.layers["displacement arrows"].data[:, 0, 2] == gui.viewer.dims.current_step[2]).all()
    gui.set("Warp", "sliders")
    assert gui.names == ["scan"]
