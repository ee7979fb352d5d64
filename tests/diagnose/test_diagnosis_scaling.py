"""Diagnose tells a statistic of the data from constants, at any stage, and says when it cannot."""

import numpy as np
import pytest
from scipy import ndimage

import napari_interp as ni
from napari_interp.testing import identify
from tests.diagnose.answers import assert_code_gives

SHAPE = (1, 1, 30, 41)


def scan(seed=0):
    """Noise whose mean and deviation differ with the seed, so that constants would not carry over."""
    noise = np.random.default_rng(seed).standard_normal(SHAPE, np.float32)
    return noise * (200 - 70 * seed) + 30 * seed + 25


def zoom(x, order=1):
    return ndimage.zoom(x, (1, 1, 1.3, 0.8), order=order, mode="nearest", grid_mode=True)


def crop(x):
    return x[..., 3:27, 4:]


def pad(x):
    return np.pad(x, ((0, 0), (0, 0), (2, 3), (4, 1)))


def z_score(x):
    return (x - x.mean()) / x.std()


def min_max(x):
    return (x - x.min()) / (x.max() - x.min())


TOOLS = {
    "then clip to -160 and 240; then scale so that the result has mean 0": lambda x: z_score(
        zoom(x).clip(-160, 240)
    ),
    "(a z-score); then clip to -1 and 1.5": lambda x: z_score(zoom(x, 0)).clip(-1, 1.5),
    "(a z-score); then clip to -1.5 and 2; then resize": lambda x: zoom(z_score(x).clip(-1.5, 2)),
    "the crop has mean 0 and deviation 1": lambda x: zoom(z_score(crop(x))),
    "(a z-score); then pad": lambda x: zoom(pad(z_score(x))),
    "with 0 along W; then scale so that the result has mean 0": lambda x: z_score(pad(zoom(x))),
    "the result has the range -1 to 1": lambda x: 2 * min_max(crop(zoom(x))) - 1,
}


@pytest.mark.parametrize("words", TOOLS)
def test_a_statistic_is_named_and_taken_afresh_from_other_values(words):
    tool, fresh = TOOLS[words], scan(1)
    diagnosis = ni.diagnose(scan(), tool(scan()))
    named = next(one for one in diagnosis if one.matches and words in one.words)
    assert "multiply" not in diagnosis.text and not diagnosis.notes
    # An extreme that lies within the crop leaves open which of the two was measured.
    assert named is diagnosis[0] or "the range" in words
    np.testing.assert_allclose(named.apply(fresh), tool(fresh), atol=1e-4, strict=True)
    assert_code_gives(named, tool(fresh), x=fresh)


def test_a_z_score_that_was_stored_in_float16_comes_before_constants():
    output = z_score(zoom(scan()).clip(-160, 240)).astype(np.float16)
    assert "z-score" in ni.diagnose(scan(), output)[0].words


def window(x):
    return (zoom(x).clip(-160, 240) + 160) / 400


def clipped_min_max(x):
    return min_max(zoom(x).clip(-160, 240))


def test_a_window_that_the_data_fills_cannot_be_told_from_a_min_max():
    diagnosis = ni.diagnose(scan(), window(scan()))
    assert "multiply by 0.0025 and add 0.4" in diagnosis[0].words
    assert "min-max" in diagnosis.text.partition("This data cannot tell it from:")[2]


@pytest.mark.parametrize("tool", [window, clipped_min_max])
def test_identify_tells_a_window_from_a_min_max(tool):
    diagnosis, narrow = identify(tool, SHAPE), scan() / 10
    assert diagnosis.matched and "cannot tell" not in diagnosis.text
    np.testing.assert_allclose(diagnosis[0].apply(narrow), tool(narrow), atol=1e-4)


def test_numbers_that_no_known_statistic_explains_are_doubted():
    diagnosis = ni.diagnose(scan(), zoom(scan()) / np.abs(scan()).mean())
    assert diagnosis.matched and "they hold only for this input" in diagnosis.text


def test_scipys_zero_at_a_last_sample_gets_code_that_runs():
    x = scan()[:, :, :5].repeat(4, axis=3)[..., :128] + np.arange(128, dtype=np.float32)
    output = ndimage.zoom(x[0, 0], (1, 1.2), order=1)[None, None]
    assert not output[..., -1].any()
    assert_code_gives(ni.diagnose(x, output)[0], output, x=x)
