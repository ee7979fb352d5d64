"""identify finds what a function does from its own probes, and real tools' defaults are explained."""

import warnings

import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp._bench.real_tools import TOOLS
from napari_interp.testing import identify
from tests.diagnose.answers import assert_code_gives

torch = pytest.importorskip("torch")
F = torch.nn.functional
SHAPE = (13, 17, 22)


def noise(shape, seed=5):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_identified(function, shape, words, x=None, **options):
    diagnosis, x = identify(function, shape, **options), noise(shape) if x is None else x
    best, expected = diagnosis[0], np.asarray(function(torch.from_numpy(x) if options.get("device") else x))
    assert best.matches and words in best.words and not diagnosis.notes
    np.testing.assert_allclose(best.apply(x), expected, atol=1e-4 * np.abs(expected).max(), strict=True)
    assert_code_gives(best, expected, x=x, weight=best.settings.get("weight"), bias=best.settings.get("bias"))
    return best


def test_a_turn_far_beyond_what_diagnose_finds():
    def turned(volume):
        return ndimage.rotate(volume, 115, (0, 2), order=1)

    assert_identified(turned, SHAPE, "turns by 115 degrees")


def test_a_window_that_unit_noise_would_never_reach():
    def prepared(x):
        return F.interpolate((x.clamp(-160, 240)[..., 2:9, :] - 40) / 200, (9, 12, 15), mode="trilinear")

    best = assert_identified(
        prepared, (1, 1, *SHAPE), "clip to -160 and 240", 200 * noise((1, 1, *SHAPE)), device="cpu"
    )
    assert (best.settings["gain"], best.settings["offset"]) == (0.005, -0.2)


def test_a_z_score_is_found_to_depend_on_the_data():
    def prepared(x):
        return ndimage.zoom((x - x.mean()) / x.std(), 1.3, order=1)

    assert_identified(prepared, SHAPE, "the input has mean 0", 7 * noise(SHAPE) + 3)


def test_other_numbers_that_depend_on_the_data_are_owned_up_to():
    diagnosis = identify(lambda x: x[::-1] / np.abs(x).mean(), (20, 31))
    assert diagnosis.matched and "depend on the data" in diagnosis.text


def test_images_and_volumes_with_channels():
    assert_identified(
        lambda x: F.interpolate(x, (20, 9), mode="bicubic"), (2, 3, 14, 17), "cubic", device="cpu"
    )
    assert_identified(
        lambda x: x[:, ::2].transpose(0, 3, 2, 1), (2, *SHAPE), "transpose the input's axes to WHD"
    )


@pytest.mark.parametrize(
    "options", [{"padding": 1}, {"stride": (1, 2, 3), "dilation": (2, 1, 1), "groups": 2}]
)
def test_a_convolutions_weight_is_read_from_it(options):
    layer = torch.nn.Conv3d(4, 6, (3, 2, 3), **options).requires_grad_(False)
    best = assert_identified(
        layer, (1, 4, *SHAPE), f"stride {layer.stride}, dilation {layer.dilation}", device="cpu"
    )
    np.testing.assert_allclose(best.settings["weight"], layer.weight, atol=1e-6)
    np.testing.assert_allclose(best.settings["bias"], layer.bias, atol=1e-6)


@pytest.mark.parametrize("sigma", [(0.5, 1, 0), (1, 1, 1), (0, 0, 1.5)])
def test_a_filter(sigma):
    assert_identified(lambda x: ndimage.gaussian_filter(x, sigma), SHAPE, "reflection about the outer faces")


def test_labels_of_an_integer_type():
    labels = np.random.default_rng(0).integers(0, 200, SHAPE, np.uint8)
    assert_identified(
        lambda x: ndimage.zoom(x[::-1], 1.4, order=0), SHAPE, "flip along D", labels, dtype="uint8"
    )


def test_a_function_that_is_not_linear_is_no_match():
    assert not identify(lambda x: ndimage.median_filter(x, 3), (14, 19)).matched


@pytest.mark.parametrize(
    ("function", "shape", "message"),
    [
        (np.ravel, SHAPE, "must keep the number of axes"),
        (lambda x: x + np.random.default_rng().random(), SHAPE, "another result each time"),
        (np.abs, (0, 3), "shape is"),
    ],
)
def test_refusals(function, shape, message):
    with pytest.raises(ValueError, match=message):
        identify(function, shape)


@pytest.mark.parametrize("window", [(-160, 240), (100, 300)])
def test_a_window_before_a_z_score(window):
    def prepare(x):
        windowed = np.clip(x, *window)
        return (windowed - windowed.mean()) / windowed.std()

    diagnosis, fresh = identify(prepare, (12, 14, 16)), 700 * noise((12, 14, 16))
    assert diagnosis.matched and not diagnosis.notes
    np.testing.assert_allclose(diagnosis[0].apply(fresh), prepare(fresh), atol=1e-4)


def test_ties_that_float32_decides_get_code_in_our_names():
    def pick(x):
        return x[..., np.rint(np.arange(33, dtype=np.float32) / np.float32(1.2)).astype(int)]

    best, x = identify(pick, (5, 6, 28))[0], noise((5, 6, 28))
    assert best.matches and "candidate" not in best.code["napari-interp"]
    assert_code_gives(best, pick(x), x=x)


def test_a_turn_in_a_plane_with_scipys_default_edge():
    def turn(x):
        return ndimage.rotate(x, 12, axes=(1, 2), reshape=False, order=1, cval=-1024)

    best, x = identify(turn, (14, 20, 22))[0], noise((14, 20, 22))
    assert best.matches and "turns by 12 degrees" in best.words
    assert_code_gives(best, turn(x), x=x)


@pytest.mark.parametrize("name", TOOLS)
def test_a_real_tools_default_is_explained(name):
    (module, draw), shape = TOOLS[name], (16, 20, 24)
    with warnings.catch_warnings(action="ignore"):
        pytest.importorskip(module)
        tool, x = draw(np.random.default_rng(1), shape), noise(shape)
        output = tool(x)[None, None]
    best = ni.diagnose(x[None, None], output)[0]
    assert best.matches
    assert_code_gives(best, output, x=x[None, None])
