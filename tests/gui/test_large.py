"""Layers that must never be read whole."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from tests.gui.driving import assert_same_volume, noise, on_screen, outer_corners, scan, volume_of
from tests.kernels.stores import Recording

SHAPE = (64, 24, 32)


class Slices(Recording):
    def __init__(self, data):
        super().__init__(data)
        self.touched = set()

    def __getitem__(self, box):
        self.touched.update(np.ravel(np.arange(self.shape[0])[box[0]]).tolist())
        return super().__getitem__(box)


def layer_over(gui, store, kind):
    lazy = da.from_array(store, chunks=(2, 24, 32), meta=np.empty((0, 0, 0), store.dtype), name=False)
    data = {"dask": lazy, "store": store, "multiscale": [lazy, noise(SHAPE)[::2, ::2, ::2]]}[kind]
    return gui.viewer.add_image(data, contrast_limits=(0, 200))


@pytest.mark.parametrize("kind", ["dask", "store", "multiscale"])
def test_previews_and_results_read_only_about_the_slice(gui, kind):
    data = noise(SHAPE)
    layer_over(gui, store := Slices(data), kind)
    gui["Open"]
    gui.set("Warp", rotate=(0, 0, 90))
    gui["Warp"].live.value = False
    gui.set("Filter", "mean")
    expected = ndimage.uniform_filter(data, 3, mode="nearest")
    np.testing.assert_allclose(on_screen(gui.layers[-1]), expected[31], atol=1e-3)
    assert "on demand" in gui.press("Filter", "Apply")
    gui.viewer.dims.set_point(0, 33)
    np.testing.assert_allclose(on_screen(gui.layers[-1]), expected[33], atol=1e-3)
    # Slices 32 to 39 are the sample for the range, which the filter widens by a chunk.
    assert store.touched <= {*range(2), *range(28, 42)}
    assert max(map(np.prod, store.reads)) <= data.size // 6


def test_compare_modes_stays_on_the_slice_of_a_lazy_layer(gui):
    layer_over(gui, store := Slices(noise(SHAPE)), "dask")
    gui["Compare modes"].live.value, gui["Compare modes"].operation.value = False, "resize"
    gui.press("Compare modes", "Apply")
    assert len(gui.layers) == 5 and store.touched <= {*range(2), *range(28, 40)}


def test_a_multiscale_zarr_opens_lazily_and_its_results_chain_and_save(gui, tmp_path):
    pytest.importorskip("zarr")
    volume = scan((4, 600, 8))
    ni.write(volume, tmp_path / "big.ome.zarr")
    source = gui.open(tmp_path / "big.ome.zarr")
    assert source.multiscale and "in a sample" in gui["Open"].info.value
    gui.apply("Resize", scale=(2, 0.1, 1), antialias=True)
    result = gui.apply("Filter")
    np.testing.assert_allclose(outer_corners(result), outer_corners(source), atol=1e-9)
    result.save(str(tmp_path / "out.nii"))
    expected = ni.gaussian(ni.resize(volume, scale=(2, 0.1, 1), antialias=True), sigma=2)
    assert_same_volume(ni.read(tmp_path / "out.nii"), expected, atol=1e-3)
    assert_same_volume(volume_of(result), expected, atol=1e-3)
