"""The one spline prefilter, against SciPy's recursive filter."""

import numpy as np
import pytest
from scipy.ndimage import spline_filter1d

from napari_interp._kernels.prefilter import prefilter_table
from napari_interp._kernels.splines import prefilter_kernel, prefilter_radius
from tests.kernels.inputs import noise

ORDERS = [2, 3, 4, 5]
RADIUS = 48
"""Beyond it, even the weights of order 5 vanish in float64."""


def response_to_an_impulse(order):
    return spline_filter1d(np.eye(4 * RADIUS + 1)[2 * RADIUS], order)[RADIUS:-RADIUS]


@pytest.mark.parametrize("order", ORDERS)
def test_the_kernel_is_scipys_response_to_an_impulse(order):
    np.testing.assert_allclose(prefilter_kernel(RADIUS, order), response_to_an_impulse(order), 0, 1e-13)


@pytest.mark.parametrize(("dtype", "most"), [("float32", 2e-7), ("float64", 3e-14)])
def test_the_weights_that_the_cubic_cuts_off_are_as_small_as_its_docstring_says(dtype, most):
    is_cut_off = np.abs(np.arange(-RADIUS, RADIUS + 1)) > prefilter_radius(np.dtype(dtype))
    assert 0 < np.abs(response_to_an_impulse(3)[is_cut_off]).sum() < most


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("edge", "mode"), [("mirror", "mirror"), ("symmetric", "reflect"), ("circular", "grid-wrap")]
)
def test_the_table_gives_scipys_coefficients(edge, mode, order):
    line = noise(30, dtype=np.float64)
    table = prefilter_table(len(line), prefilter_kernel(RADIUS, order), edge, margin=0)
    found = (table.weight * line[table.index]).sum(axis=1)
    np.testing.assert_allclose(found, spline_filter1d(line, order, mode=mode), 0, 1e-12)
