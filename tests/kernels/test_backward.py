"""Every linear operator's transpose, and the compiled gradients of a grid against NumPy's."""

from typing import get_args

import numpy as np
import pytest

from napari_interp._kernels.backward.spreading import spread
from napari_interp._kernels.edges import PaddingMode
from napari_interp.functional import grid_sample_backward
from tests.kernels.inputs import BACKENDS, LAYOUTS, close, laid_out, noise, spoilt
from tests.kernels.plans import PLANS, scan

NOT_SUMS = ("vote", "shape", "median", "clip", "normalise", "magnitude", "sharpen", "laplacian", "to int16")
LINEAR = [name for name in PLANS if not any(word in name for word in NOT_SUMS)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", LINEAR)
def test_spreading_is_the_transpose_of_the_operator(name, backend):
    volume = scan(dtype=float)
    plan = PLANS[name](volume, fill=0, backend=backend)
    bias = np.reshape([1, 2, 3], (3, 1, 1, 1)) if name == "channels" else 0
    gradient, shares = noise(*plan.shape, dtype=float, seed=1), []
    total = spread(plan.operator, gradient, volume.data.shape, shares.append)
    assert total.shape == volume.data.shape
    assert np.vdot(total, volume.data) == pytest.approx(np.vdot(gradient, plan.run().data - bias), abs=1e-8)
    assert shares[-1] == 1


@pytest.mark.parametrize("name", ["warp vote", "median", "magnitude"])
def test_an_operator_that_is_no_sum_is_refused(name):
    plan = PLANS[name](scan())
    with pytest.raises(ValueError, match="no weighted sum"):
        spread(plan.operator, np.ones(plan.shape), scan().data.shape)


def agree(*arrays, **options):
    compiled, plain = (grid_sample_backward(*arrays, **options, backend=name) for name in BACKENDS[::-1])
    for one, other in zip(compiled, plain):
        # An infinity and a NaN differ only by the order of the sums.
        close(*(np.where(np.isfinite(array), array, np.nan) for array in (one, other)), 2e-4)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding_mode", get_args(PaddingMode))
def test_compiled_gradients_on_thin_inputs_and_wild_grids(padding_mode, mode):
    for number, shape in enumerate([(3, 4, 9), (1, 2, 5), (2, 1, 2), (3, 2, 1)]):
        counts = (2, 1, 133) if number % 2 else (2, 11, 1)
        grid = noise(1, *counts, 3)
        grid.flat[[0, 4, 8, 9, 13, 17, 18]] = np.nan, np.inf, -np.inf, 1, -1, 1, -37.3
        options = {"mode": mode, "padding_mode": padding_mode, "align_corners": number > 1, "fill": -2}
        agree(noise(1, 2, *counts), noise(1, 2, *shape), grid, **options)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border"])
def test_compiled_gradients_of_values_that_are_not_finite(padding_mode, mode):
    grid, source, gradient = noise(1, 2, 3, 19, 3) * 0.7, noise(1, 2, 6, 7, 9), noise(1, 2, 2, 3, 19)
    agree(gradient, spoilt(source), grid, mode=mode, padding_mode=padding_mode)
    agree(spoilt(gradient), source, grid, mode=mode, padding_mode=padding_mode)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_compiled_gradients_of_arrays_in_any_layout(layout):
    arrays = noise(2, 2, 2, 3, 19), noise(2, 2, 3, 4, 5), noise(2, 2, 3, 19, 3)
    for mode in ("bilinear", "bicubic"):
        agree(*(laid_out(array, layout) for array in arrays), mode=mode)
