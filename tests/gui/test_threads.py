"""The window never computes: which thread reads the voxels, and what the window does meanwhile."""

import threading
import zlib

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from tests.gui.driving import PLUGIN, WIDGETS, noise, on_screen, organs, scan, until, volume_of

SHAPE = (16, 20, 24)


class Watched:
    """Another plugin's array. It records the threads that read it, and can hold them up."""

    def __init__(self, data):
        self._data, self.shape, self.dtype = data, data.shape, data.dtype
        self.ndim, self.size = data.ndim, data.size
        self.threads, self.open, self.error = set(), threading.Event(), None
        self.open.set()

    def __getitem__(self, key):
        self.threads.add(threading.current_thread())
        assert self.open.wait(60)
        if self.error:
            raise self.error
        return self._data[key]

    def __array__(self, dtype=None, copy=None):
        return self[...]


def watched_layer(gui, as_dask=False):
    """It is hidden, since napari itself reads a visible layer on the GUI thread."""
    store = Watched(noise(SHAPE))
    data = da.from_array(store, chunks=8, meta=np.empty((0, 0, 0), "f4"), name=False) if as_dask else store
    layer = gui.viewer.add_image(data, name="source", contrast_limits=(0, 200), visible=False)
    store.threads.clear()
    return store, layer


def on_threads(monkeypatch, owner, name):
    threads, real = set(), getattr(owner, name)

    def recorded(*args, **keywords):
        threads.add(threading.current_thread())
        return real(*args, **keywords)

    monkeypatch.setattr(owner, name, recorded)
    return threads


def off_gui(threads):
    return bool(threads) and threading.main_thread() not in threads


@pytest.mark.parametrize("as_dask", [False, True])
def test_no_widget_reads_or_plans_on_the_gui_thread(gui, tmp_path, monkeypatch, as_dask):
    from napari_interp._recipes.steps import Step

    planners = on_threads(monkeypatch, Step, "plan")
    store, source = watched_layer(gui, as_dask)
    [gui[name] for name in WIDGETS], gui.wait()
    gui.set("Warp", twist=20)
    for step in (2, 9):
        gui.viewer.dims.set_current_step(0, step), gui.wait()
    gui.press("Open", "coronal"), gui.press("Open", "axial")
    for text in ("Copy as Python", "Copy as command", "Show deformation", "Remove", "Apply"):
        gui.press("Warp", text)
    gui["Probe"].voxel.value = (1, 2, 3)
    gui["Filter"].source.value = gui.layers["source, twisted 20°"]
    gui.apply("Filter").save(tmp_path / "result.nii")
    source.save(tmp_path / "source.nii")
    gui["Compare modes"].source.value, gui["Compare modes"].operation.value = source, "resize"
    gui.wait()
    gui.viewer.dims.set_current_step(0, 5), gui.wait()
    assert off_gui(store.threads) and off_gui(planners)


def test_a_mask_is_fingerprinted_off_the_gui_thread(gui, tmp_path, monkeypatch):
    from types import SimpleNamespace

    from napari_interp._gui.layers import origins

    threads = set()

    def crc32(data, start=0):
        if not data.startswith(b"{"):
            threads.add(threading.current_thread())
        return zlib.crc32(data, start)

    monkeypatch.setattr(origins, "zlib", SimpleNamespace(crc32=crc32))
    ni.write(organs(), tmp_path / "mask.nii.gz")
    gui.viewer.open(tmp_path / "mask.nii.gz", plugin=PLUGIN)
    gui.open(tmp_path / "mask.nii.gz")
    gui.set("Warp", twist=5)
    gui.press("Warp", "Copy as command"), gui.press("Warp", "Apply")
    assert off_gui(threads)


def test_a_slow_slice_is_blank_until_it_arrives_and_passed_slices_are_skipped(gui, boxes):
    store, _ = watched_layer(gui)
    gui.set("Filter", "mean")
    preview, before = gui.layers[-1], len(boxes)
    store.open.clear()
    for step in (1, 2, 3, 12):
        gui.viewer.dims.set_current_step(0, step)
    assert not preview._slice.image.raw.any()
    store.open.set()
    expected = ndimage.uniform_filter(noise(SHAPE), 3, mode="nearest")
    np.testing.assert_allclose(on_screen(preview), expected[12], atol=1e-3)
    assert len(boxes) == before + 2


def test_whoever_indexes_a_preview_gets_its_voxels_while_napari_has_a_blank(gui):
    from tests.gui.test_meaning import duplicate

    store, _ = watched_layer(gui)
    gui.set("Filter", "mean")
    preview, seen = gui.layers[-1], []

    def read_as_another_plugin(event):
        assert not preview._slice.image.raw.any()
        store.open.set()
        seen.append(preview.data[12:13, :, :])

    store.open.clear()
    preview.events.set_data.connect(read_as_another_plugin)
    gui.viewer.dims.set_current_step(0, 12)
    preview.events.set_data.disconnect(read_as_another_plugin)
    expected = ndimage.uniform_filter(noise(SHAPE), 3, mode="nearest")
    np.testing.assert_allclose(seen[0], expected[12:13], atol=1e-3)
    gui.wait()
    store.threads.clear()
    np.testing.assert_allclose(on_screen(duplicate(gui, preview)), expected[12], atol=1e-3)
    assert off_gui(store.threads)


def test_a_slice_that_fails_is_reported_once(gui, notices):
    store, _ = watched_layer(gui)
    gui.set("Filter", "mean")
    store.error = OSError("the disk is gone")
    gui.viewer.dims.set_current_step(0, 1)
    assert not on_screen(gui.layers[-1]).any()
    assert ["the disk is gone" in text for text in notices] == [True]


def test_a_lazy_result_gives_its_voxels_in_3d(gui):
    watched_layer(gui)
    result = gui.apply("Filter", "mean")
    gui.viewer.dims.ndisplay = 3
    expected = ndimage.uniform_filter(noise(SHAPE), 3, mode="nearest")
    for key in (np.s_[:4, :4, :4], np.s_[:, :, :], np.s_[..., ::-2], np.s_[3, ..., 1]):
        np.testing.assert_allclose(result.data[key], expected[key], atol=1e-3)
    np.testing.assert_allclose(on_screen(result), expected, atol=1e-3)


def test_twisting_a_huge_layer_computes_only_slices(gui, boxes):
    gui.viewer.add_image(da.ones((1024,) * 3, "f4", chunks=(16, 256, 256)), contrast_limits=(0, 2))
    gui["Open"], gui["Filter"]
    result = gui.apply("Warp", twist=30)
    assert "too large to show in 3-D" in gui["Warp"].message.value
    assert on_screen(result)[512, 512] == pytest.approx(1)
    gui.layers[0].visible, gui.viewer.dims.ndisplay = False, 3
    gui.wait()
    assert max(map(np.prod, boxes)) == 1024**2


def test_our_reads_pass_by_naparis_dask_cache(gui):
    from dask.callbacks import Callback

    _, layer = watched_layer(gui, as_dask=True)
    hooked = []
    with Callback(start=hooked.append):
        np.testing.assert_array_equal(volume_of(layer).data[2:4], noise(SHAPE)[2:4])
    assert hooked == []


def when_the_dialog_shows(act):
    from qtpy.QtCore import QTimer
    from qtpy.QtWidgets import QApplication

    def look():
        if dialog := QApplication.activeModalWidget():
            act(dialog)
        else:
            QTimer.singleShot(10, look)

    QTimer.singleShot(0, look)


def test_the_window_lives_while_a_layer_is_saved_and_save_returns_when_it_is_done(gui, tmp_path):
    store, layer = watched_layer(gui)
    store.open.clear()
    when_the_dialog_shows(lambda dialog: store.open.set())
    layer.save(tmp_path / "out.nii.gz")
    np.testing.assert_array_equal(ni.read(tmp_path / "out.nii.gz").data, noise(SHAPE))
    store.error = OSError("the disk is gone")
    with pytest.raises(OSError, match="the disk is gone"):
        layer.save(tmp_path / "other.nii.gz")


def test_a_cancelled_save_raises_and_leaves_no_file(gui, tmp_path):
    from qtpy.QtCore import QTimer

    store, layer = watched_layer(gui)
    store.open.clear()
    when_the_dialog_shows(lambda dialog: (dialog.cancel(), QTimer.singleShot(100, store.open.set)))
    with pytest.raises(OSError, match="cancelled"):
        layer.save(tmp_path / "out.nii.gz")
    assert list(tmp_path.iterdir()) == []


def test_the_reader_and_the_samples_work_off_the_gui_thread(gui, tmp_path, monkeypatch):
    from napari_interp._gui import hooks
    from napari_interp._gui.layers import opening

    ni.write(scan(), tmp_path / "scan.nii.gz")
    threads = [on_threads(monkeypatch, opening, "load"), on_threads(monkeypatch, hooks, "layer_data")]
    gui.viewer.open(tmp_path / "scan.nii.gz", plugin=PLUGIN)
    gui.viewer.open_sample(PLUGIN, "ramp")
    until(lambda: gui.names == ["scan", "ramp"])
    assert all(map(off_gui, threads))
