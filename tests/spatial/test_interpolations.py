"""The names of interpolations in the signatures agree with their one table."""

from typing import get_args

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._spatial.interpolations import (
    DEFAULT_INTERPOLATION,
    INTERPOLATIONS,
    Interpolation,
    WarpInterpolation,
    interpolations_for,
)
from napari_interp._spatial.volume import Kind


def test_a_resize_offers_every_interpolation():
    assert get_args(Interpolation) == ("auto", *INTERPOLATIONS)


def test_a_warp_offers_those_that_need_no_parallel_grids():
    anywhere = [name for name, rule in INTERPOLATIONS.items() if not rule.averages]
    assert get_args(WarpInterpolation) == ("auto", *anywhere)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_auto_means_the_default_of_each_kind(kind):
    default = DEFAULT_INTERPOLATION[kind]
    assert default in interpolations_for(kind)
    volume = ni.Volume(np.int16([[[1, 5, 20]]]), np.eye(4), kind)
    named = ni.resize(volume, size=(1, 1, 7), interpolation=default)
    np.testing.assert_array_equal(ni.resize(volume, size=(1, 1, 7)).data, named.data)
