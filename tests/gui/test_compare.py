"""Compare modes, and the layers of a deformation."""

import sys
from itertools import combinations

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from tests.gui.driving import clipboard, on_screen, organs, outer_corners, pump, scan

NAME = "Compare modes"


def test_the_defaults_show_the_effects_and_clear_restores_the_view(gui, notices):
    source, viewer = gui.add(scan()), gui.viewer
    hidden = gui.add(scan(), "hidden")
    hidden.visible, gui.layers.selection.active = False, source
    compare = gui[NAME]
    assert compare.view.choices[:2] == ("modes", "counts") and "matrix" not in compare.view.choices
    viewer.scene.camera.update({"zoom": 17, "center": (0, 3, 4)})
    gui.press(NAME, "Apply")
    panels = list(gui.layers[2:])
    assert len(panels) == 12 and viewer.canvas.grid.enabled and not source.visible
    assert [len(tiles) for sentence, tiles in compare.grid.rows if sentence] == [4, 4, 4]
    rows = {name: float(largest) for name, largest, _ in compare.table.rows}
    for mode in ("zeros", "border", "reflection"):
        on, off = (gui.layers[f"{mode}, align_corners={aligned}"].data for aligned in (True, False))
        difference = gui.layers[f"{mode}: True - False"]
        np.testing.assert_array_equal(difference.data, on - off)
        assert rows[f"align_corners, with {mode}"] == pytest.approx(np.abs(on - off).max(), rel=1e-3)
        assert sum(difference.contrast_limits) == 0 and np.abs(on - off).max() > 10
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
    assert compare.table.rows == [] and compare.grid.rows == [] and notices == []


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
def test_a_colour_bar_has_round_ends_and_follows_its_layer(gui, monkeypatch, reach):
    from napari_interp._explain.compare import panels

    monkeypatch.setattr(panels, "typical_reach", lambda *args: reach)
    gui.add(scan())
    gui[NAME].operation.value = "resize"
    gui.wait()
    low, high = gui.layers["True - False"].contrast_limits
    assert reach <= high == -low < 2 * reach
    assert high == pytest.approx(float(f"{high:.0e}"))
    gui.layers["True - False"].contrast_limits = -reach, reach
    gui.wait()
    bar = gui[NAME].grid.rows[1][1][0].bar
    assert (bar.low, bar.high) == (f"{-reach:g}", f"{reach:g}")


def top_of_red(pixels, cell):
    """The row and the middle column of the highest line of pure red in a cell."""
    part = pixels[cell.top() : cell.bottom() + 1, cell.left() : cell.right() + 1]
    down, across = np.nonzero((part[..., :3] == (255, 0, 0)).all(axis=-1))
    return cell.top() + down.min(), cell.left() + across[down == down.min()].mean()


def test_captions_rest_on_their_pictures_at_any_size_and_in_any_plane(shown):
    from napari_interp._gui.qt.captions import Lettering

    shown.add(scan())
    viewer, grid = shown.viewer, shown[NAME].grid
    shown.press(NAME, "Apply")
    for layer in grid.layers.values():
        layer.colormap = {"colors": [(1, 0, 0, 1)] * 2, "name": "all red"}
    for size, order in (((1366, 768), (0, 1, 2)), ((1100, 900), (0, 1, 2)), ((1366, 600), (2, 0, 1))):
        viewer.window.resize(*size)
        viewer.dims.order = order
        pump(), shown.wait()
        pixels = viewer.screenshot(flash=False)
        tiles = [tile for _, row in grid.rows for tile in row]
        texts = [(box, text) for box, text, _ in Lettering(grid.rows, viewer.canvas.size[1]).texts()]
        captions = [box for box, text in texts if text in {tile.caption for tile in tiles}]
        assert len(texts) == 15 and not any(a.intersects(b) for (a, _), (b, _) in combinations(texts, 2))
        for tile, box in zip(tiles, captions, strict=True):
            top, middle = top_of_red(pixels, tile.cell)
            assert 0 < top - box.bottom() <= 5 and abs(middle - box.center().x()) <= 3
            assert tile.cell.contains(box)
            assert pixels[box.top() : box.bottom(), box.left() : box.right(), 1].max() > 100


def test_a_row_that_has_lost_a_layer_loses_its_sentence_and_a_closed_widget_leaves_names(gui):
    gui.add(scan())
    grid = gui[NAME].grid
    gui.press(NAME, "Apply")
    gui.layers["from padding, True"].visible = False
    gui.wait()
    assert [bool(sentence) for sentence, _ in grid.rows] == [True, False, False]
    assert grid.rows[1][1][-1].caption == "with zeros"
    gui.undock(NAME)
    assert all(layer.name_overlay.visible for layer in gui.layers[1:])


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
    assert gui[NAME].view.choices == ("modes", "counts", "precision", "pytorch")
    gui[NAME].live.value, gui[NAME].view.value = False, "pytorch"
    gui.add(scan())
    gui.wait()
    assert gui[NAME].device.choices == ("cpu", "cuda")


def test_the_view_of_pytorch_is_not_offered_without_it(gui, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert gui[NAME].view.choices == ("modes", "counts", "precision")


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


def choose_interpolators(gui, spacing):
    compare = gui[NAME]
    compare.live.value = False
    compare.operation.value, compare.view.value = "resize", "interpolators"
    compare.operations["resize"].by.value = "spacing"
    compare.live.value = True
    compare.operations["resize"].set({"spacing": spacing})
    gui.wait()
    return compare


def test_interpolators_preview_score_the_scans_mask_and_are_copied_and_probed(gui):
    gui.add(ni.Volume(7 * scan().data - 1000, scan().affine))
    mask = gui.add(organs(), "organs")
    compare = choose_interpolators(gui, 2)
    assert compare.mask.value is mask and compare.table.rows[0][0] == "round trip by linear, HU"
    previews = [on_screen(layer) for layer in gui.layers[2:]]
    assert not gui.press(NAME, "Apply")
    for layer, preview in zip(gui.layers[2:], previews, strict=True):
        np.testing.assert_allclose(on_screen(layer), preview, atol=1e-3)
    gui.press(NAME, "Copy as Python")
    exec(clipboard(), names := {"viewer": gui.viewer})
    assert list(names["result"]) == gui.names[2:]
    table, scores = names["result"].table, compare.scores.table
    assert [row[0] for row in scores.rows] == ["whole scan", "average organ", "label 5", "label 9"]
    np.testing.assert_allclose(np.float64([row[1:] for row in scores.rows]), table.iloc[:4, 3:9], rtol=0.01)
    is_bold = [scores.widget.native.item(0, column).font().bold() for column in range(1, 7)]
    assert list(table.columns[3:9][is_bold]) == [table["best"][0]]
    compare.scores.measure.value = "mean_change"
    assert float(scores.rows[1][3]) == pytest.approx(table["cubic"][5], rel=0.01)
    probe = gui["Probe"]
    probe.result.value, probe.voxel.value = gui.layers["cubic"], (1, 2, 3)
    gui.wait()
    assert probe.probed.explained.total == pytest.approx(gui.layers["cubic"].data[1, 2, 3], rel=1e-5)
    compare.mask.value = None
    gui.press(NAME, "Apply")
    assert len(scores.rows) == 1 and compare.scores.measure.value == "round_trip_rms"


def test_a_mask_is_compared_under_its_three_interpolations(gui):
    source, mask = gui.add(scan()), gui.add(organs(), "organs")
    compare = gui[NAME]
    assert compare.source.value is source
    compare.source.value = mask
    assert (compare.operation.choices, compare.view.choices) == (("resize",), ("interpolators",))
    assert not gui.press(NAME, "Apply") and gui.names[2:] == ["nearest", "vote", "shape"]
    for layer in gui.layers[2:]:
        assert np.array_equal(layer.data, ni.resize(organs(), scale=2, interpolation=layer.name))
        assert np.array_equal(layer.get_color(5), mask.get_color(5))
    compare.scores.measure.value = "volume_percent"
    assert [row[:2] for row in compare.scores.table.rows[1:]] == [["label 5", "0"], ["label 9", "0"]]
    probe = gui["Probe"]
    probe.result.value, probe.voxel.value = gui.layers["shape"], np.argwhere(gui.layers["shape"].data == 9)[0]
    gui.wait()
    assert "The sample lies deepest in label 9" in probe.sum.native.text()
    compare.source.value = source
    assert len(compare.operation.choices) == 3


def test_a_lazy_scan_is_scored_whole_while_its_layers_stay_on_the_slice(gui):
    gui.add(ni.Volume(da.from_array(scan().data, 4), scan().affine))
    compare = choose_interpolators(gui, 2)
    gui.add(ni.Volume(0 * organs().data, scan().affine, "labels"), "empty")
    gui.wait()
    assert "no label of the mask lies in the scan" in gui.press(NAME, "Apply")
    gui.layers.remove("empty")
    assert not gui.press(NAME, "Apply") and not isinstance(gui.layers["cubic"].data, np.ndarray)
    expected = ni.compare(ni.resample, scan(), spacing=2, view="interpolators").table.iloc[0, 3:9]
    np.testing.assert_allclose(np.float64(compare.scores.table.rows[0][1:]), np.float64(expected), rtol=0.01)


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
