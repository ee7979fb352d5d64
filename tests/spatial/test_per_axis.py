"""One interpolation for each axis."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import zoom

import napari_interp as ni
from tests.kernels.inputs import BACKENDS, close, noise, same, tilted

ORDERS = {"nearest": 0, "linear": 1, "spline": 3}
SCAN, SIZE = ni.Volume(noise(5, 16, 19), tilted(1)), (12, 11, 30)


@pytest.mark.filterwarnings("ignore:Nearest is along")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("names", [*itertools.permutations(ORDERS), ("nearest", "linear", "linear")])
def test_it_is_scipy_one_axis_at_a_time(names, backend):
    expected = SCAN.data.astype(float)
    for axis, name in enumerate(names):
        factors = np.where(np.arange(3) == axis, np.divide(SIZE, SCAN.shape), 1)
        expected = zoom(expected, factors, order=ORDERS[name], mode="nearest", grid_mode=True)
    close(ni.resize(SCAN, size=SIZE, interpolation=names, backend=backend).data, expected)


def test_the_names_follow_the_volumes_axes_and_not_the_references():
    names = np.array(["nearest", "spline", "linear"])
    expected = ni.resize(SCAN, size=SIZE, interpolation=names)
    for code in "RAS", "IPL", "ASL":
        reference = ni.reorient(expected, code)
        found = ni.resample_like(SCAN, reference, interpolation=names, padding_mode="border")
        close(found.data, reference.data)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_vote_within_slices_never_mixes_two_slices(backend):
    labels = ni.Volume(noise(*SCAN.shape, dtype=np.uint8) % 5, SCAN.affine, "labels")
    found = ni.resize(labels, size=SIZE, interpolation=("nearest", "vote", "vote"), backend=backend)
    in_plane = ni.resize(labels, size=(5, *SIZE[1:]), interpolation="vote")
    same(found.data, ni.resize(in_plane, size=SIZE, interpolation="nearest").data)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("linear", "spline"), "one for each of three axes"),
        (("linear", "spline", "sinc"), "interpolation is 'sinc'; choose one of"),
        (("linear", "vote", "linear"), "'vote' does not suit kind 'image'"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        ni.resize(SCAN, scale=2, interpolation=names)


def test_nearest_across_the_thick_slices_is_doubted():
    thick = ni.Volume(SCAN.data, np.diag([1, 1, 5, 1]))
    with pytest.warns(UserWarning, match="Nearest is along an axis of 1 mm, while slices of 5 mm"):
        ni.resample(thick, spacing=1, interpolation=("nearest", "linear", "linear"))


def test_a_turned_grid_takes_only_one_name():
    with pytest.raises(ValueError, match="needs output axes parallel"):
        ni.resample(SCAN, spacing=2, straighten=True, interpolation=("nearest", "linear", "linear"))
