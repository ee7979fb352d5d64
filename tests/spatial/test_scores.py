"""`argmax=True` against the argmax of all the sampled scores."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_interp as ni
from napari_interp import functional
from tests.kernels.inputs import BACKENDS, HALVES, LAYOUTS, laid_out, noise, same, spoilt, tilted
from tests.references import index_of, world
from tests.references import resize as slow_resize


def smooth_scores(*shape, dtype=np.float32):
    """Classes win in patches, so that some cells have one winner and others several."""
    return (gaussian_filter(noise(*shape), 2, axes=(-3, -2, -1)) * 300).astype(dtype)


def is_past_the_faces(scan, scores):
    index = np.round(index_of(world(scan), scores), 9)
    return ((index < -0.5) | (index > np.array(scores.shape[-3:]) - 0.5)).any(axis=-1)


def assert_best(labels, sampled, slack=1e-4):
    """Where two classes are within rounding of each other, either may win."""
    chosen = np.take_along_axis(sampled, labels[..., None, :, :, :].astype(int), -4)[..., 0, :, :, :]
    assert (sampled.max(axis=-4) - chosen <= slack).all()
    assert len(np.unique(labels)) > 2


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, *HALVES])
def test_against_the_slow_loop(dtype, backend):
    scores = ni.Volume(smooth_scores(2, 5, 6, 7, 9, dtype=dtype), tilted(1))
    labels = ni.resize(scores, size=(11, 5, 20), argmax=True, backend=backend)
    assert (labels.kind, labels.shape, labels.data.dtype) == ("labels", (2, 11, 5, 20), np.uint8)
    same(labels.affine, ni.resize(scores, size=(11, 5, 20)).affine)
    assert_best(labels.data, slow_resize(scores.data.astype(float), (11, 5, 20)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "circular", "itk"])
@pytest.mark.parametrize("name", ["linear", "nearest", "spline", "area", ("nearest", "linear", "linear")])
def test_onto_a_flipped_grid_that_overhangs(name, padding_mode, backend):
    scores = ni.Volume(smooth_scores(6, 9, 12, 22), tilted(2))
    steps = np.array([[0.6, 0, 0, -2], [0, -0.8, 0, 14.3], [0, 0, 1.3, -4], [0, 0, 0, 1]])
    scan = ni.Volume(np.empty((20, 22, 25)), scores.affine @ steps)
    options = {"interpolation": name, "padding_mode": padding_mode, "fill": 0, "backend": backend}
    labels = ni.resample_like(scores, scan, argmax=True, **options).data
    sampled = ni.resample_like(scores, scan, **options).data
    if (name, padding_mode) == ("spline", "zeros"):
        sampled[:, is_past_the_faces(scan, scores)] = 0
    assert_best(labels, sampled)
    assert not labels[(sampled == 0).all(axis=0)].any()


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["linear", "nearest", "cubic", "spline"])
def test_onto_a_turned_or_reordered_grid(name, backend):
    scores = ni.Volume(smooth_scores(6, 9, 12, 22), tilted(3))
    straight = ni.resample(ni.Volume(scores.data[0], scores.affine), spacing=1.5, straighten=True)
    for scan in straight, ni.reorient(ni.resize(ni.Volume(scores.data[0], scores.affine), scale=1.43), "ASL"):
        options = {"interpolation": name, "fill": 0, "backend": backend}
        labels = ni.resample_like(scores, scan, argmax=True, **options)
        sampled = ni.resample_like(scores, scan, **options).data
        if name in ("cubic", "spline"):
            sampled[:, is_past_the_faces(scan, scores)] = 0
        assert_best(labels.data, sampled)
        assert not labels.data[(sampled == 0).all(axis=0)].any()


@pytest.mark.parametrize("name", ["cubic", "spline"])
def test_a_kernel_that_rings_invents_no_label_outside(name):
    scores = ni.Volume(np.float32([0, 0, 1]).reshape(3, 1, 1, 1) * np.ones((4, 4, 4)), np.eye(4))
    scan = ni.Volume(np.empty((4, 4, 40)), np.diag([1, 1, 0.5, 1]))
    for padding_mode, inside in ("zeros", 8), (None, 7):  # The eighth lies on the last face.
        labels = ni.resample_like(
            scores, scan, argmax=True, interpolation=name, padding_mode=padding_mode
        ).data
        assert (labels == [2] * inside + [0] * (40 - inside)).all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_ties_nan_and_infinities_go_as_in_numpy(backend):
    whole_numbers = np.rint(noise(4, 5, 6, 7))
    masked = np.where(whole_numbers < 0, -np.inf, whole_numbers)
    for data in whole_numbers, masked, spoilt(whole_numbers), np.zeros((3, 2, 2, 2)):
        scores = ni.Volume(data, np.eye(4))
        expected = ni.resize(scores, scale=2, method="gather", backend=backend).data.argmax(axis=0)
        same(ni.resize(scores, scale=2, argmax=True, backend=backend).data, expected.astype(np.uint8))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_and_dask_give_the_same_labels(layout):
    data = smooth_scores(5, 9, 12, 22)
    sampled = ni.resize(ni.Volume(data, np.eye(4)), scale=1.7).data
    for given in laid_out(data, layout), da.from_array(data, (2, 4, 5, 9)):
        assert_best(np.asarray(ni.resize(ni.Volume(given, np.eye(4)), scale=1.7, argmax=True).data), sampled)


def test_more_than_256_classes_get_a_wider_type():
    scores = ni.Volume(np.eye(300, dtype=np.float32)[:, [0, 255, 299]].reshape(300, 1, 1, 3), np.eye(4))
    same(ni.resample(scores, spacing=1, argmax=True).data.ravel(), np.uint16([0, 255, 299]))
    with pytest.raises(ValueError, match="labels up to 299"):
        ni.resample(scores, spacing=1, argmax=True, dtype="uint8")


@pytest.mark.parametrize(
    ("mode", "size"), [("linear", (40,)), ("bilinear", (9, 40)), ("trilinear", (7, 9, 40))]
)
def test_interpolate_against_pytorch(mode, size):
    torch = pytest.importorskip("torch")
    scores = noise(2, 5, *(4, 6, 11)[-len(size) :])
    expected = torch.nn.functional.interpolate(torch.from_numpy(scores), size, mode=mode).argmax(1).numpy()
    same(functional.interpolate(scores, size, mode=mode, argmax=True), expected.astype(np.uint8))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", ["linear", "spline"])
def test_the_enlarged_scores_are_never_held(name, backend):
    scores, options = ni.Volume(noise(60, 20, 24, 28), np.eye(4)), {"interpolation": name, "backend": backend}
    # Compiling under tracemalloc is slow.
    ni.resize(scores, scale=1.5, argmax=True, **options)
    tracemalloc.start()
    try:
        ni.resize(scores, scale=7, argmax=True, **options)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < scores.data.nbytes * 7**3 / 4


@pytest.mark.parametrize(
    ("volume", "message"),
    [
        (ni.Volume(noise(4, 5, 6), np.eye(4)), r"give \(classes, D, H, W\)"),
        (ni.Volume(noise(1, 4, 5, 6), np.eye(4)), "two or more classes"),
        (ni.Volume(noise(2, 4, 5, 6, dtype=np.uint8), np.eye(4), "labels"), "read it as an image"),
    ],
)
def test_what_is_not_scores_is_refused(volume, message):
    with pytest.raises(ValueError, match=message):
        ni.resize(volume, scale=2, argmax=True)
