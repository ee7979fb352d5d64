import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._render.display import contrast_of
from napari_interp._spatial.filtering import plan_apply_filter
from napari_interp._spatial.summary import describe
from tests.kernels.inputs import noise


def test_describe_a_tilted_scan_with_bad_voxels():
    affine = np.diag([0.002, 0.002, 0.002, 1])
    affine[1, 0] = 0.002
    assert describe(ni.Volume([[[np.nan, -2, np.inf, 7]]], affine)) == {
        "shape": "1 x 1 x 4, float64 image",
        "spacing": "2.82843 x 2 x 2 µm",
        "orientation": "RAS, 45.0° oblique, 45.0° sheared",
        "range": "-2 to 7",
    }


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 10**4, 10**4, 10**4)])
def test_a_lazy_volume_is_only_sampled(shape):
    data = da.broadcast_to(da.ones(1), shape, chunks=(*shape[:-1], 1))
    assert describe(ni.Volume(data, np.eye(4)))["range"] == "1 to 1 (in a sample)"


def test_a_ct_keeps_its_window_until_a_filter_changes_its_units():
    ct = ni.Volume(np.clip(noise(6, 7, 8) * 900, -1000, 2000), np.eye(4))
    smooth, edges = (plan_apply_filter(ct, name) for name in ("gaussian", "sobel"))
    assert contrast_of(smooth, smooth.run().data) == (-160, 240)
    low, high = contrast_of(edges, values := edges.run().data)
    assert values.std() < high == -low <= np.abs(values).max()
