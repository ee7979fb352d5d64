"""The C loops against NumPy, on the sizes, strides and positions that could make them leave an array.

Each array is an allocation of its own, so that under the address sanitizer any step outside it fails.
"""

import itertools
from typing import get_args

import numpy as np
import pytest

import napari_interp as ni
from napari_interp import functional
from napari_interp._core import arrays, threads
from napari_interp._kernels import compiled, numpy_backend
from napari_interp._kernels.compiled import library
from napari_interp._kernels.edges import PaddingMode, edge_of
from napari_interp._kernels.job import Job
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions, GivenPositions, GridPositions
from napari_interp._kernels.sampling import ROUNDINGS, Sampling
from napari_interp._kernels.weights import copying
from napari_interp._spatial.resizing import plan_resize
from tests.kernels.inputs import HALVES, LAYOUTS, close, laid_out, noise, same, spoilt, tilted

TYPES = [
    np.dtype(name) for name in ("?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8", *HALVES)
]
EDGES = sorted({edge_of(name) for name in get_args(PaddingMode)})
EDGES += ["clamp_past_faces", "clamp_past_centres"]
RULES = list(itertools.product(EDGES, ["nearest", "linear", "cubic", "b_spline", "vote"]))
SHAPES = [(1, 1, 1), (1, 5, 9), (2, 1, 3), (4, 6, 1), (5, 4, 19)]
WIDTHS = [1, 2, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 81, 127, 128, 129, 137]
"""These lie on both sides of a vector, a block of vectors and a run of points."""
WILD = [np.nan, np.inf, -np.inf, 1e300, -1e300, 2.0**31, -(2.0**31), 2.0**63, 1e-320, -0.0]

pytestmark = pytest.mark.filterwarnings("ignore:This looks like a mask", "ignore:These labels are too small")


@pytest.fixture(params=["chosen", "baseline"])
def instructions(request, monkeypatch):
    """The libraries that this processor gets, and those that the oldest of its kind would."""
    if request.param == "baseline":
        loaded = {np.dtype(real).char: library._load("baseline", real) for real in library.REALS}
        monkeypatch.setattr(library, "_libraries", lambda: loaded)


def on_both(call, *arguments, **options):
    return [call(*arguments, **options, backend=backend) for backend in ("compiled", "numpy")]


def values_on_both(call, *arguments, **options):
    return [volume.data for volume in on_both(call, *arguments, **options)]


def values(shape, dtype, seed=0):
    return noise(*shape, dtype=dtype, seed=seed).copy()


def sampled(data, positions, sampling, votes=False, *, backend):
    copies = votes or sampling.kernel == "nearest"
    dtype = arrays.native(data.dtype) if copies else arrays.working_dtype(data.dtype)
    return Job(
        Points(positions, data.shape[-3:], data.dtype, dtype, sampling, backend, 1, votes), data, dtype
    ).compute()


def around(shape, count, random):
    """Positions inside, on every face, and a few lengths outside."""
    spread = np.array([random.uniform(-2.2 * n - 3, 3.2 * n + 3, count) for n in shape])
    inside = np.array([random.uniform(0, n - 1, count) for n in shape])
    near = np.array([random.integers(-6, 2 * n + 5, count) / 2 for n in shape])
    return np.choose(random.choice(3, (3, count), p=(0.1, 0.6, 0.3)), [spread, inside, near])


def listed(index):
    return GivenPositions(tuple(index[:, None, None]), (1, 1, index.shape[1]))


@pytest.mark.parametrize(("edge", "kernel"), RULES)
def test_every_edge_rule_at_any_position(edge, kernel, instructions):
    random = np.random.default_rng(0)
    for shape, rounding in zip(SHAPES, ROUNDINGS):
        data = values(shape, np.int16) // 20 if kernel == "vote" else values(shape, np.float32)
        sampling = Sampling("linear" if kernel == "vote" else kernel, edge, rounding)
        index = around(shape, 300, random)
        index[random.integers(0, 3, 9), random.integers(0, 300, 9)] = WILD[:3] * 3
        close(*on_both(sampled, data, listed(index), sampling, kernel == "vote"), 3e-5)


@pytest.mark.parametrize(("edge", "kernel"), RULES)
def test_a_wild_position_reads_only_the_volume_or_the_fill(edge, kernel):
    """So far away, where a position folds to is decided by rounding. But a volume of ones gives only ones."""
    random, sampling = np.random.default_rng(1), Sampling("linear" if kernel == "vote" else kernel, edge)
    for shape in SHAPES:
        matrices = [np.where(random.random((3, 4)) < 0.3, random.choice(WILD, (3, 4)), 0.7) for _ in range(4)]
        with np.errstate(over="ignore"):
            grid = random.choice([*WILD, 0.3, -1, 1], (2, 3, 19, 3)).astype(np.float32)
        every = [AffinePositions(matrix, (2, 3, width)) for matrix, width in zip(matrices, (1, 3, 9, 19))]
        every += [listed(random.choice([*WILD, 0.5], (3, 99))), GridPositions(grid, shape, True)]
        for positions in every:
            found = sampled(
                np.ones(shape, np.float32), positions, sampling, kernel == "vote", backend="compiled"
            )
            close(found, np.ones(positions.shape))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("kernel", ["nearest", "linear", "cubic", "vote"])
def test_every_type_and_layout_is_sampled(dtype, kernel, instructions):
    random, sampling = np.random.default_rng(2), Sampling("linear" if kernel == "vote" else kernel, "zeros")
    data = values((2, 5, 6, 11), dtype)
    data = np.rint(data.astype(float) / 20).astype(dtype) if kernel == "vote" and dtype.kind in "iu" else data
    # The first points all lie inside, as the vector paths need, and reach the last voxel.
    inside = np.linspace((1, 1, 1), (3.99, 4.99, 9.99), 32).T
    positions = listed(np.hstack([inside, around((5, 6, 11), 43, random)]))
    expected = sampled(data, positions, sampling, kernel == "vote", backend="numpy")
    plain = sampled(data, positions, sampling, kernel == "vote", backend="compiled")
    close(plain, expected, 1e-4)
    for layout in LAYOUTS if dtype.kind != "V" else LAYOUTS[:1] + LAYOUTS[2:]:
        found = sampled(laid_out(data, layout), positions, sampling, kernel == "vote", backend="compiled")
        same(found, plain)


def test_exclude_is_accurate_where_little_weight_is_left():
    index = np.zeros((3, 40))
    index[2] = 5 - np.logspace(-8, -1, 40)
    close(*on_both(sampled, values((1, 1, 5), np.float32), listed(index), Sampling("cubic", "exclude")))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_grids_of_every_width(dtype, instructions):
    data = spoilt(values((1, 2, 4, 5, 6), dtype))
    for width in WIDTHS:
        grid = values((1, 1, 2, width, 3), dtype)
        for layout in ("contiguous", "fortran", "flipped", "unaligned"):
            close(*on_both(functional.grid_sample, data, laid_out(grid, layout)))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_resizes_of_every_width_and_type(dtype, instructions):
    random = np.random.default_rng(3)
    kernels = ["linear", "cubic", "spline", "nearest", "area", "linear"] * 3
    for width, kernel in zip(WIDTHS, kernels):
        shape = random.integers(1, 6), random.choice([1, 5, 6, 31, 34]), random.choice(WIDTHS)
        size = random.integers(1, 9), random.choice([1, 6, 32, 35]), width
        volume = ni.Volume(values(shape, dtype), tilted(1))
        close(*values_on_both(ni.resize, volume, size=size, interpolation=kernel), 2e-4)


@pytest.mark.parametrize("dtype", [dtype for dtype in TYPES if dtype.kind in "iu"], ids=str)
def test_the_ends_of_an_integer_type_survive_an_average(dtype, instructions):
    for end in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        data = np.full((1, 3, 7, 9), end, dtype)
        for size in [(5, 9, 20), (2, 9, 3), (3, 7, 12), (3, 7, 9)]:
            plan = plan_resize(ni.Volume(data, np.eye(4)), size=size, dtype=dtype)
            np.testing.assert_allclose(plan.job.compute().astype(float), float(end), rtol=1e-15)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_values_are_rounded_and_clipped_alike(dtype, real, instructions):
    ties = [0.5, 1.5, 2.5, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, 1e-7, 127.4]
    misfits = [[], [np.nan], [np.inf], [-1], [127.5], [65519.9, 65520], [2.0**31], [2.0**63], [2.0**64]]
    for width, misfit in zip(WIDTHS, misfits * 2):
        given = np.resize(np.array([*misfit, *ties], real), (1, 2, 2, width))
        found, expected = np.empty(given.shape, dtype), np.empty(given.shape, dtype)
        assert compiled.store(given, found) == arrays.store(given, expected)
        same(found.astype(float), expected.astype(float))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_labels_and_scores_between_parallel_grids(dtype, instructions):
    for seed, (shape, size) in enumerate(
        zip(SHAPES, [(3, 2, 9), (2, 10, 18), (5, 1, 1), (8, 3, 2), (7, 9, 40)])
    ):
        scores = ni.Volume(
            laid_out(values((4, *shape), dtype, seed), ["flipped", "gaps"][seed % 2]), np.eye(4)
        )
        found = ni.resize(scores, size=size, argmax=True).data
        blended = ni.resize(ni.Volume(scores.data.astype(float), np.eye(4)), size=size, backend="numpy").data
        close(np.take_along_axis(blended, found[None], 0)[0], blended.max(axis=0))
        labels = ni.Volume(
            np.random.default_rng(seed).integers(-2, 2, shape).astype(dtype), np.eye(4), "labels"
        )
        same(*values_on_both(ni.resize, labels, size=size, interpolation="vote"))


def test_negative_zero_votes_with_zero():
    labels = ni.Volume(np.float32([[[0, 3], [-0.0, 5]], [[-0.0, 3], [0, 3]]]), np.eye(4), "labels")
    assert ni.resize(labels, size=1, interpolation="vote").data.item() == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("outputs", [1, 3, 4, 5, 6, 7, 8, 9, 14])
def test_any_number_of_channels_and_any_width(outputs, dtype, instructions):
    for seed, width in enumerate(WIDTHS[:11]):
        groups, stride = 1 + seed % 2, (1, 2, 2 if seed % 5 == 4 else 1)
        data, weight = (
            values((2, 3 * groups, 3, 5, width + 4), dtype),
            values((outputs * groups, 3, 2, 1, 3), dtype),
        )
        data = laid_out(data, LAYOUTS[seed % len(LAYOUTS)])
        close(*on_both(functional.conv3d, data, weight, None, stride, 0, (2, 1, 2), groups, method="direct"))


def test_arrays_that_do_not_fit_their_tables_are_refused():
    block, out = np.zeros((1, 2, 3, 4), np.float32), np.zeros((1, 2, 3, 5), np.float32)
    with pytest.raises(IndexError):
        compiled.blend_axis(block, 0, copying(5), slice(0, 5), 2, out)
    with pytest.raises(IndexError):
        compiled.pick(block, [np.arange(2), np.arange(3), np.arange(5)], (2,), out)
    with pytest.raises(IndexError):
        compiled.correlate(block[None], np.ones((1, 1, 1, 1, 1), np.float32), (1, 1, 1), (1, 1, 1), out[None])
    assert not out.any()


def test_the_same_bytes_on_any_number_of_threads(monkeypatch):
    scan = ni.Volume(values((37, 70, 90), np.int16), tilted(1))
    turn, results = ni.make_transform(scan, rotate=(5, 10, 15)), []
    for cores in (1, 2, 7):
        monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _, n=cores: range(n), raising=False)
        assert threads.thread_count() == cores
        made = [ni.gaussian(scan, sigma=2), ni.convolve(scan, noise(5, 3, 3, 3))]
        for kernel in ("linear", "cubic", "spline"):
            made += [
                ni.warp(scan, turn, interpolation=kernel),
                ni.resize(scan, scale=1.2, interpolation=kernel),
            ]
        results.append([volume.data.tobytes() for volume in made])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("loops", [compiled, numpy_backend], ids=["compiled", "numpy"])
@pytest.mark.parametrize(
    ("counts", "cell"), [((2, 3, 5), (3, 2, 3)), ((1, 1, 1), (1, 1, 1)), ((2, 1, 4), (1, 3, 4))]
)
def test_the_moments_of_cells_are_those_of_a_slow_loop(loops, counts, cell):
    random = np.random.default_rng(0)
    fixed, moving = (
        random.random(np.multiply(counts, cell) + np.array([2, 2, 9]), np.float32) for _ in range(2)
    )
    for volume in (fixed, moving):
        volume[random.random(volume.shape) < 0.03] = np.nan
    expected, out = np.zeros((21, *counts)), np.empty((21, *counts), np.float32)
    for voxel in np.ndindex(*np.multiply(counts, cell)):
        at = np.add(voxel, 1)
        slopes = [(moving[*(at + step)] - moving[*(at - step)]) / 2 for step in np.eye(3, dtype=int)]
        terms = np.array([1, fixed[*at], moving[*at], *slopes])
        if np.isfinite(terms).all():
            expected[:, *np.floor_divide(voxel, cell)] += np.outer(terms, terms)[np.triu_indices(6)]
    loops.sum_moments(fixed, moving, cell, out)
    np.testing.assert_allclose(out, expected, atol=1e-5)
