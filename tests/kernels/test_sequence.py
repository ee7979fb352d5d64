"""Operators in sequence, and what every operator promises."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

from napari_interp import Affine, Volume
from napari_interp._kernels import combined
from napari_interp._kernels.combined import InSequence
from napari_interp._kernels.job import Job
from napari_interp._kernels.lazy.graph import lazy_result
from napari_interp._kernels.sampling import Sampling
from napari_interp._spatial.filtering import plan_convolve, plan_gaussian
from napari_interp._spatial.resizing import plan_resize
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import BACKENDS, close, noise, same
from tests.kernels.stores import Recording

DATA = noise(9, 30, 41, dtype=float)
MATRIX = np.array([[0.9, 0.1, 0, -1], [-0.1, 1, 0.2, -2], [0, -0.2, 1.1, 3], [0, 0, 0, 1]])


def volume(data=DATA):
    return Volume(data, np.eye(4))


def smooth_then_warp(backend="auto"):
    first = plan_gaussian(volume(), sigma=1, padding_mode="zeros", method="gather", backend=backend)
    second = plan_warp(volume(), Affine(MATRIX), padding_mode="zeros", backend=backend)
    return InSequence(first.operator, second.operator, fill=-3)


def by_scipy():
    smooth = ndimage.gaussian_filter(DATA, 1, mode="constant", cval=-3)
    return ndimage.affine_transform(smooth, MATRIX, order=1, mode="grid-constant", cval=-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_filter_then_a_warp_is_scipys_in_any_box_and_lazily(backend, monkeypatch):
    operator = smooth_then_warp(backend)
    everything = Job(operator, DATA, DATA.dtype).compute()
    close(everything, by_scipy(), 1e-9)
    monkeypatch.setattr(combined, "COPY_VOXELS", 300)
    box = np.s_[2:5, 7:29, 30:41]
    same(Job(operator, DATA, DATA.dtype).compute(box), everything[box])
    same(lazy_result(Job(operator, da.from_array(DATA, 8), DATA.dtype), None).compute(), everything)


def test_a_box_reads_only_what_the_first_needs_for_the_second():
    store = Recording(DATA)
    Job(smooth_then_warp(), store, DATA.dtype).compute(np.s_[4:5, 15:16, 20:21])
    # Two taps of the warp, widened by the Gaussian's four on each side.
    assert len(store.reads) == 1 and max(store.reads[0]) <= 2 + 8 + 1


def test_three_steps_with_channels_and_leading_axes():
    data, weight = noise(2, 3, 5, 6, 7, dtype=float), noise(4, 3, 1, 3, 2, dtype=float)
    mixing = plan_convolve(volume(data), weight)
    merging = plan_convolve(mixing.run(), weight.reshape(3, 4, 1, 3, 2)[:1], padding="valid")
    expected = merging.run().data
    operator = InSequence(mixing.operator, merging.operator)
    close(Job(operator, data, data.dtype).compute(), expected, 1e-9)
    larger = plan_resize(volume(), scale=2)
    steps = InSequence(smooth_then_warp(), larger.operator, fill=-3)
    zoomed = ndimage.zoom(by_scipy(), 2, order=1, mode="nearest", grid_mode=True)
    close(Job(steps, DATA, DATA.dtype).compute(), zoomed, 1e-9)
    with pytest.raises(ValueError, match="channels"):
        Job(InSequence(mixing.operator, larger.operator), data, data.dtype).compute()


def test_a_sequence_explains_its_voxel_by_the_last_steps_taps():
    job, expected = Job(smooth_then_warp(), DATA, DATA.dtype), by_scipy()
    for index in [(0, 0, 0), (4, 15, 20), (8, 29, 40)]:
        explained = job.explain(index)
        assert explained.values.shape == (1, 2, 2, 2)
        close(explained.total, expected[index], 1e-9)


def test_an_unknown_kernel_raises():
    with pytest.raises(ValueError, match="kernel is 'hamming'"):
        Sampling("hamming", "border")
