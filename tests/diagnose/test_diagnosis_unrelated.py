"""Arrays that have nothing to do with each other get "no match", however odd their shapes and values."""

import numpy as np
import pytest

from napari_interp._diagnose import investigate


def noise(shape, seed):
    return np.random.default_rng(seed).normal(size=(1, 1, *shape))


def assert_no_match(source, output):
    report = investigate(source, output)
    assert not any(candidate.matches for candidate in report)
    assert report[0].apply(source).shape == output.shape


@pytest.mark.parametrize(("shape", "size", "seed"), [((7, 2, 7), (1, 2, 12), 5), ((7, 1, 2), (1, 1, 2), 0)])
def test_noise_shrunk_to_one_slice(shape, size, seed):
    assert_no_match(noise(shape, seed), noise(size, seed + 10))


def test_nans_against_a_mask(capfd):
    source = np.where(noise((3, 12, 12), 0) > 1.5, np.nan, noise((3, 12, 12), 1)).astype(np.float32)
    assert_no_match(source, (noise((12, 1, 2), 2) > 0).astype(np.uint8))
    # LAPACK prints its complaints.
    assert capfd.readouterr() == ("", "")


def test_values_near_the_largest_float():
    assert_no_match(noise((5, 7, 2), 0), np.abs(noise((2, 1, 12), 1)).clip(1, 2) * 8e307)
