"""An edge rule with two names is held to the same values, and gets the same report, under either."""

from itertools import product

import numpy as np
import pytest

from napari_interp.functional import conv3d, grid_sample, interpolate
from napari_interp.testing import assert_matches, check
from tests.testing.cases import KERNELS

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 2, 5, 7, 9), np.float32)
GRID = RANDOM.uniform(-1.6, 1.6, (1, 5, 6, 7, 3)).astype(np.float32)
WEIGHT = RANDOM.standard_normal((3, 2, 3, 3, 3), np.float32)
CALLS = {
    interpolate: ((X, (11, 15, 20)), {"mode": "tricubic"}),
    grid_sample: ((X, GRID), {}),
    conv3d: ((X, WEIGHT), {"padding": 2}),
}
NAMES = [("border", "replicate"), ("mirror", "reflect"), ("symmetric", "reflection")]


def failure(*args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        assert_matches(*args, **kwargs)
    return caught.value


@pytest.mark.parametrize("names", NAMES, ids="-".join)
@pytest.mark.parametrize("function", CALLS)
def test_assert_matches(function, names):
    args, options = CALLS[function]
    right = function(*args, **options, padding_mode=names[0])
    wrapped = function(*args, **options, padding_mode="circular")
    for name in names:
        assert assert_matches(right, function, *args, **options, padding_mode=name).matched
    for output, cause in ((wrapped, "padding"), (2 * right, "gain")):
        first, second = (failure(output, function, *args, **options, padding_mode=name) for name in names)
        assert first.causes == second.causes == (cause,)
        assert str(first).replace(repr(names[0]), repr(names[1])) == str(second)
        assert not any(name in words for name in names for words in first.findings.instead)


@pytest.mark.parametrize("name", ["border", "replicate"])
def test_a_cubic_that_clamps_only_its_taps_is_not_said_to_use_the_padding_that_was_asked_for(name):
    margin, lengths = 6, np.array(X.shape[:1:-1])
    padded = np.pad(X, [(0, 0)] * 2 + [(margin, margin)] * 3, "edge")
    output = grid_sample(padded, (GRID * lengths / (lengths + 2 * margin)).astype(np.float32), "bicubic")
    findings = failure(output, grid_sample, X, GRID, "bicubic", name).findings
    assert findings.causes == ("padding",) and "only its taps were clamped" in findings.instead[0]


def test_the_worst_voxel_of_a_symmetric_convolution_lists_voxels_of_the_input():
    weight = np.ones((1, 1, 1, 1, 3), np.float32)
    line, options = X[:, :1, :1, :1], {"padding": (0, 0, 2), "padding_mode": "symmetric"}
    output = conv3d(line, weight, **options)
    output[..., 0] += 1
    worst = failure(output, conv3d, line, weight, **options).findings.worst
    assert worst.position == (0, 0, -1)
    assert [tap.voxel for tap in worst.taps] == ["0, 0, -2 → 0, 0, 1", "0, 0, -1 → 0, 0, 0", "0, 0, 0"]


# A sampler's "reflection" follows align_corners, so it is a second name only in a convolution.
@pytest.mark.parametrize(("function", "names"), [*product(CALLS, NAMES[:2]), (conv3d, NAMES[2])])
def test_check_hands_over_the_name_that_it_was_given(function, names):
    def report(name):
        given = set()

        def kernel(*arrays, padding_mode, **options):
            given.add(padding_mode)
            return function(*arrays, **options, padding_mode=names[0])

        axes = {interpolate: 1, grid_sample: 2, conv3d: 3}[function]
        found = check(kernel, function, padding_mode=name, dtypes=["float32"], axes=axes, contiguous=True)
        assert found.passed and given == {name}
        return found.text

    first, second = map(report, names)
    assert first == second and not any(f"padding_mode={name!r}" in first for name in names)


@pytest.mark.parametrize("names", NAMES, ids="-".join)
def test_check_names_a_convolutions_wrong_padding_alike(names):
    def always_zeros(x, weight, padding, padding_mode):
        return KERNELS["conv3d"](x, weight, padding=padding)

    options = {"padding": 2, "dtypes": ["float32"], "contiguous": True}
    first, second = (check(always_zeros, conv3d, padding_mode=name, **options) for name in names)
    assert first.causes == second.causes and first.causes[0] == "padding"
    assert first.text.replace(repr(names[0]), repr(names[1])) == second.text
