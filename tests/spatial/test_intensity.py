"""Clipping, normalising and the median, against NumPy and SciPy."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from tests.kernels.inputs import close, noise, same, tilted

CT = ni.Volume(noise(7, 10, 13, dtype=np.int16) * np.int16(10), tilted(1), description={"unit": "HU"})
LABELS = np.zeros(CT.shape, np.uint8)
LABELS[1:4, 2:9, 3:6], LABELS[5:, :3, 8:] = 4, 9
MASK = ni.Volume(LABELS, CT.affine, "labels")
MODES = {"replicate": "nearest", "reflect": "mirror", "circular": "wrap", "zeros": "constant"}


@pytest.mark.parametrize(
    ("dtype", "window", "result"),
    [
        ("int16", {"low": -160, "high": 240}, "int16"),
        ("int16", {"high": 0}, "int16"),
        ("int16", {"low": -0.5}, "float32"),
        ("uint8", {"low": -160, "high": 240.0}, "uint8"),
        ("uint8", {"low": 300}, "float32"),
        ("float64", {"low": 0.1, "high": 0.3}, "float64"),
    ],
)
def test_clipping_keeps_the_type_where_it_can_and_always_the_unit(dtype, window, result):
    scan = ni.Volume(CT.data.astype(dtype), CT.affine, description=CT.description)
    clipped = ni.clip(scan, **window)
    same(clipped.data, np.clip(scan.data.astype(float), window.get("low"), window.get("high")).astype(result))
    assert clipped.description.unit == "HU"


def test_clipping_keeps_every_digit_of_wide_integers_and_nan():
    wide = ni.clip(ni.Volume(np.int32([[[2**30 + 1, -5]]]), np.eye(4)), low=0)
    same(wide.data, np.int32([[[2**30 + 1, 0]]]))
    close(ni.clip(ni.Volume([[[np.nan, np.inf, 1]]], np.eye(4)), high=2).data, [[[np.nan, 2, 1]]])


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({}, ...),
        ({"within": MASK}, LABELS > 0),
        ({"within": ni.reorient(ni.resize(MASK, scale=3), "LIA"), "label": 9}, LABELS == 9),
    ],
    ids=["scan", "mask", "label on another grid"],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_normalising_measures_the_scan_or_its_mask(options, chosen, lazy):
    scan, values = ni.Volume(da.from_array(CT.data, 5), CT.affine) if lazy else CT, CT.data[chosen]
    scores, shares = (ni.normalise(scan, by=by, **options) for by in ("z_score", "range"))
    close(np.asarray(scores.data), (CT.data - values.mean()) / values.std())
    close(np.asarray(shares.data), (CT.data - values.min()) / np.ptp(values))
    assert scores.data.dtype == np.float32 and scores.description.unit is None


def test_normalising_by_given_numbers():
    close(ni.normalise(CT, mean=0, std=50).data, CT.data / 50)
    close(ni.normalise(CT, low=-100, high=300).data, (CT.data + 100) / 400)


def test_padding_and_nan_are_not_measured_and_a_large_mean_costs_no_digits():
    data = np.float32([[[-3024, np.nan, 1e7, 1e7 + 2]]])
    scan = ni.Volume(data, np.eye(4), description={"padding": (-3024, -3024)})
    close(ni.normalise(scan).data, [[[-1, np.nan, -1, 1]]])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ni.clip(CT), "give low, high or both"),
        (lambda: ni.clip(CT, low=5, high=5), "low must be below high"),
        (lambda: ni.clip(MASK, low=1), "would change the labels"),
        (lambda: ni.normalise(CT, mean=1), "either mean and std, or low and high"),
        (lambda: ni.normalise(CT, mean=1, std=0), "std is 0"),
        (lambda: ni.normalise(CT, mean=1, std=2, within=MASK), "leave out within"),
        (lambda: ni.normalise(CT, within=CT), "within is an image"),
        (lambda: ni.normalise(CT, label=4), "within is not given"),
        (lambda: ni.normalise(CT, within=MASK, label=5), "label 5 of the mask holds no voxel"),
        (lambda: ni.normalise(ni.clip(CT, high=-9000)), "every voxel of the scan is -9000"),
        (lambda: ni.apply_filter(CT, "median", size=(3, 4, 3)), "give odd numbers"),
        (lambda: ni.apply_filter(CT, "median", size=17), "up to 3375 voxels"),
    ],
)
def test_what_cannot_work_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [3, (1, 5, 3), (5, 1, 1)])
def test_the_median_is_scipys(mode, size):
    median = ni.apply_filter(CT, "median", size=size, padding_mode=mode, fill=7)
    same(median.data, ndimage.median_filter(CT.data, size, mode=MODES[mode], cval=7).astype(np.float32))
    close(median.affine, CT.affine)
    assert median.description.unit == "HU"


def test_a_strided_dilated_median_and_nan():
    footprint = np.zeros((1, 1, 9), bool)
    footprint[..., ::4] = True
    median = ni.apply_filter(CT, "median", size=(1, 1, 3), dilation=4, stride=(3, 4, 5))
    close(median.data, ndimage.median_filter(CT.data, footprint=footprint, mode="nearest")[::3, ::4, ::5])
    spoilt = ni.apply_filter(ni.Volume([[[1, 9, 2, np.nan, 5, 6]]], np.eye(4)), "median", size=(1, 1, 3))
    close(spoilt.data, [[[1, 2, np.nan, np.nan, np.nan, 6]]])


def test_a_median_can_be_compared_under_paddings_only():
    layers = ni.compare(ni.apply_filter, CT, "median")
    close(layers["from padding"].data[[0, 0, 3], [0, 4, 4], [0, 5, 5]], [19 / 27, 9 / 27, 0])
    for view in ("matrix", "pytorch"):
        with pytest.raises(ValueError, match=r"no median filter|needs one matrix"):
            ni.compare(ni.apply_filter, CT, "median", view=view)
