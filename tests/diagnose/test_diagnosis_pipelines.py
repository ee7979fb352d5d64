"""Diagnose sees through the steps around a resize, and finds an affine."""

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_interp as ni
from napari_interp._samples.phantom import phantom
from tests.diagnose.answers import assert_code_gives
from tests.diagnose.peers import itk_resample, onnx_resize, per_volume, scipy_zoom, torch_resize

SHAPE = (1, 1, 16, 21, 26)
LINEAR = torch_resize(size=(22, 17, 35), mode="trilinear")


def noise(shape=SHAPE, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.fixture(scope="module")
def scan():
    return phantom((36, 44, 50))[0].data[None, None].astype(np.float32)


def pad(array, *widths, **options):
    return np.pad(array, ((0, 0), (0, 0), *widths), **options)


def standardised(array, axis=None):
    return (array - array.mean(axis, keepdims=True)) / array.std(axis, keepdims=True)


def by_axis(x):
    planes = ndimage.zoom(x[0, 0], (1, 1.4, 0.8), order=3, mode="nearest", grid_mode=True)
    return torch_resize(size=(23, *planes.shape[1:]), mode="nearest")(planes[None, None])


PIPELINES = {
    "flip along D and W; then resize": lambda x: LINEAR(x[:, :, ::-1, :, ::-1].copy()),
    "transpose the input's axes to WDH": lambda x: LINEAR(x).transpose(0, 1, 4, 2, 3),
    "crop to [2, 14) along D and [5, 26) along W; then resize": lambda x: LINEAR(x[:, :, 2:14, :, 5:].copy()),
    "then crop to [3, 20) along D": lambda x: LINEAR(x)[:, :, 3:20, :, 4:30],
    "pad by (2, 3) with -1.5 along D": lambda x: LINEAR(pad(x, (2, 3), (0, 0), (4, 1), constant_values=-1.5)),
    "then pad by (1, 4) with its end voxels": lambda x: pad(LINEAR(x), (1, 4), (2, 2), (0, 0), mode="edge"),
    "then multiply by 0.25 and add -3": lambda x: LINEAR(x) / 4 - 3,
    "clip to -1 and 0.8; then resize": lambda x: LINEAR(x.clip(-1, 0.8)),
    "then clip below at 0": lambda x: np.maximum(LINEAR(x), 0),
    "the result has mean 0 and deviation 1": lambda x: standardised(LINEAR(x)),
    "(nearest (floor), asymmetric coordinates) along D and (B-spline of order 3": by_axis,
    "then flip along H": lambda x: torch_resize(size=(9, 30, 20), mode="nearest")(x)[:, :, :, ::-1],
    "output i reading at": lambda x: torch_resize(scale_factor=1.3, mode="trilinear")(x)[:, :, 2:, 3:, :-4],
    "crop to [1, 14) along D; then resize to 9 x 21 x 11 (area": lambda x: torch_resize(
        size=(9, 21, 11), mode="area"
    )(x[:, :, 1:14].copy()),
}


@pytest.mark.parametrize("words", PIPELINES)
def test_a_pipeline_is_named_and_runs_on_other_values(words):
    tool, fresh = PIPELINES[words], noise(seed=1)
    best = ni.diagnose(noise(), tool(noise()))[0]
    assert best.matches and words in best.words
    np.testing.assert_allclose(best.apply(fresh), tool(fresh), atol=1e-4, strict=True)
    assert_code_gives(best, tool(fresh), x=fresh)


def test_a_scans_whole_preparation(scan):
    def prepared(x):
        windowed = (x[:, :, 3:33, 2:40, 6:].clip(-160, 240) + 160) / 400
        return torch_resize(size=(40, 32, 32), mode="trilinear")(windowed[..., ::-1].copy())

    best = ni.diagnose(scan, prepared(scan))[0]
    assert best.matches
    assert (best.settings["gain"], best.settings["offset"]) == pytest.approx((1 / 400, 0.4))
    assert best.settings["clip_before"] == (-160, 240)
    assert [axis["flip"] for axis in best.settings["axes"]] == ["", "", "before"]
    assert_code_gives(best, prepared(scan), x=scan)


def test_integers_that_were_resized_and_then_rescaled(scan):
    x = scan.astype(np.int16)
    output = (scipy_zoom(1.3, order=1)(x) / 1000).astype(np.float32)
    best = ni.diagnose(x, output)[0]
    assert best.matches and "rounded to integers; then multiply by 0.001" in best.words
    assert np.mean(np.abs(best.apply(x) - output) < 1e-6) > 0.98


def test_each_channel_of_images_has_its_own_gain():
    x, resize = noise((2, 3, 30, 41)), torch_resize(size=(44, 28), mode="bilinear")
    gains = np.float32([2, 0.5, -3]).reshape(3, 1, 1)
    output = resize(x[:, :, 4:, ::-1].copy()) * gains + 1
    best = ni.diagnose(x, output)[0]
    assert best.matches and best.settings["gain"] == pytest.approx([2, 0.5, -3] * 2, rel=1e-5)
    assert_code_gives(best, output, x=x)


@pytest.mark.parametrize("size", [(12, 19), (40, 47)])
def test_pillows_lanczos(size):
    pytest.importorskip("torch")
    tool = per_volume(
        lambda image: np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.LANCZOS))
    )
    x = noise((1, 1, 23, 31))
    best = ni.diagnose(x, tool(x))[0]
    assert best.matches and best.words.startswith("Lanczos with 3 lobes") and "PyTorch" in best.code
    assert_code_gives(best, tool(x), x=x)


def test_itks_lanczos():
    tool = itk_resample((20, 26, 32), (0.8, 0.8, 0.8), sitk.sitkLanczosWindowedSinc)
    best = ni.diagnose(noise(), tool(noise()))[0]
    assert best.matches and "ITK's Lanczos with 5 lobes" in best.words
    assert_code_gives(best, tool(noise()), x=noise())


def turning(shape, degrees, spacing=(1, 1, 1)):
    """A turn about an oblique axis, a stretch and a shift, from output indices to input indices."""
    turn = Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, -0.48, 0.64])).as_matrix()
    linear, middle = turn * spacing / np.reshape(spacing, (3, 1)) * (1.05, 0.95, 1), (np.array(shape) - 1) / 2
    return np.column_stack([linear, middle - linear @ middle + (1.5, -2.2, 0.7)])


@pytest.mark.parametrize(
    ("degrees", "spacing", "options", "words"),
    [
        (30, (1, 1, 1), {"order": 1, "cval": -1000}, "linear, -1000 beyond the end voxels' centres"),
        (-12, (2.5, 1, 1), {"order": 1, "mode": "nearest"}, "warp (linear"),
        (21, (1, 1, 1), {"order": 3, "mode": "grid-constant"}, "B-spline of order 3, zeros padding"),
        (17, (1, 1, 1), {"order": 0, "mode": "grid-constant"}, "nearest"),
    ],
)
def test_an_unknown_affine_on_a_scan(scan, degrees, spacing, options, words):
    matrix = turning(scan.shape[2:], degrees, spacing)
    output = ndimage.affine_transform(scan[0, 0], matrix, **options)[None, None]
    best = ni.diagnose(scan, output)[0]
    assert best.matches and words in best.words
    np.testing.assert_allclose(best.settings["matrix"], matrix, atol=1e-4 if options["order"] else 0.02)
    assert np.mean(np.abs(best.apply(scan) - output) < 0.1) > 0.999
    assert_code_gives(best, best.apply(scan), x=scan)


def test_simpleitk_turning_integers(scan):
    x = scan.astype(np.int16)
    image, transform = sitk.GetImageFromArray(x[0, 0]), sitk.Euler3DTransform((25, 20, 18), 0.2, -0.1, 0.3)
    output = sitk.GetArrayFromImage(sitk.Resample(image, transform, sitk.sitkLinear, 7))[None, None]
    best = ni.diagnose(x, output)[0]
    assert best.matches and "outer faces and 7 beyond" in best.words and "truncated to integers" in best.words
    # Rounded values fix the matrix less exactly, so a voxel on the input's face may fall on its other side.
    assert np.count_nonzero(np.abs(best.apply(x) - output) > 1) <= 4
    assert_code_gives(best, best.apply(x), atol=1, x=x)


def test_volumes_give_their_geometry_away():
    affine = np.array([[0, 0, -1.1, 3], [0.2, 0.9, 0, -7], [2.4, 0, 0.1, 1], [0, 0, 0, 1]])
    volume = ni.Volume(noise()[0, 0], affine)
    like = ni.Volume(np.empty((15, 14, 18)), ni.make_transform(volume, rotate=(80, 10, 50)).matrix @ affine)
    result = ni.resample_like(volume, like, interpolation="linear", fill=-4)
    diagnosis = ni.diagnose(volume, result)
    assert diagnosis.matched and diagnosis.residual.shape == result.shape and len(diagnosis.worst) == 3
    np.testing.assert_allclose(diagnosis[0].apply(volume), result.data, atol=1e-4, strict=True)
    assert_code_gives(diagnosis[0], result.data, x=volume.data)


def test_a_pipeline_is_for_its_own_shape():
    best = ni.diagnose(noise(), noise()[:, :, ::-1, 2:])[0]
    with pytest.raises(ValueError, match=r"steps are for \(1, 1, 16, 21, 26\)"):
        best.apply(noise((1, 1, 5, 6, 7)))


def test_a_fault_is_not_passed_off_as_a_crop_and_a_pad():
    output = onnx_resize((8, 21, 13), mode="linear")(noise())
    output[..., 10:] = 0
    diagnosis = ni.diagnose(noise(), output)
    assert not diagnosis.matched and diagnosis.causes == ("unwritten",)


def test_a_fault_in_a_pipeline_is_located():
    output = LINEAR(noise()[..., ::-1].copy()) * 3
    output[:, :, 4:8, 8:16, 16:24] = 0
    diagnosis = ni.diagnose(noise(), output)
    assert not diagnosis.matched and "flip along W" in diagnosis[0].words
    assert diagnosis.causes == ("unwritten",) and "D 4:8, H 8:16, W 16:24" in diagnosis.region.text


def test_another_body_is_no_match(scan):
    other = ndimage.map_coordinates(
        scan[0, 0], np.indices(scan.shape[2:]) * 0.9 + np.sin(np.indices(scan.shape[2:]) / 5), order=1
    )
    assert not any(candidate.matches for candidate in ni.diagnose(scan, other[None, None]))


@pytest.mark.parametrize("kind", ["noise", "mask", "constant"])
def test_unrelated_values_are_no_match(kind):
    other = noise((1, 1, 9, 30, 14), 5)
    output = {"noise": other, "mask": (other > 0).astype(np.float32), "constant": 0 * other + 2}[kind]
    assert not any(candidate.matches for candidate in ni.diagnose(noise(), output))
