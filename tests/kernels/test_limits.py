"""Absurd sizes and numbers give a right result in memory that follows the job, or else a quick refusal."""

import itertools
import tracemalloc
import warnings
from contextlib import contextmanager
from functools import partial

import dask.array as da
import numpy as np
import pytest

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._kernels import weights
from napari_interp.functional import affine_grid, conv3d, grid_sample, interpolate
from tests.kernels.inputs import BACKENDS, CONV_PADDINGS, close, noise, same, tilted


@contextmanager
def at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def correlated(data, kernel, stride, padding, dilation, mode):
    """Tap by tap, with NumPy's padding of each axis's indices. The index -1 reads an added 0."""
    numpy_mode = {"zeros": "constant", "replicate": "edge", "circular": "wrap"}.get(mode, mode)
    lines = [np.pad(np.arange(1, n + 1), padding, numpy_mode) - 1 for n in data.shape]
    total, data = 0, np.pad(data.astype(float), (0, 1))
    for tap in np.ndindex(kernel.shape):
        read = [
            line[k * dilation : len(line) - (taps - 1 - k) * dilation : stride]
            for line, k, taps in zip(lines, tap, kernel.shape)
        ]
        total += kernel[tap] * data[np.ix_(*read)]
    return total


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("method", ["auto", "direct", "matrix", "separable", "fft"])
@pytest.mark.parametrize("mode", CONV_PADDINGS)
def test_memory_follows_the_job_under_any_dilation_padding_and_stride(mode, method, backend):
    data, kernel = noise(16, 15, 17), np.einsum("i,j,k->ijk", [1, 2, -1], [3, 1, 2], [0.5, -1, 0.25])
    options = {"padding_mode": mode, "method": method, "backend": backend}
    for placing in (1, 400, 400), (1, 9, 9), (499, 2000, 1), (301, 1000, 702), (2**62, 0, 2):
        attempt = partial(conv3d, data[None], kernel[None, None], None, *placing, **options)
        close(attempt()[0], correlated(data, kernel, *placing, mode))
        with at_most(10):
            attempt()


@pytest.mark.parametrize("mode", CONV_PADDINGS)
def test_a_long_dilation_gives_the_same_bits_in_any_chunk(mode):
    data, options = noise(16, 15, 30), {"dilation": (40, 7, 3), "padding_mode": mode, "method": "direct"}
    found, expected = (
        ni.convolve(ni.Volume(array, tilted(1)), noise(3, 3, 3), **options).data
        for array in (da.from_array(data, (5, 4, 29)), data)
    )
    same(found.compute(), expected)


def test_a_long_dilation_on_a_long_axis_is_not_laid_out_as_a_matrix():
    line = noise(1, 1, 30_000)
    with at_most(20):
        found = conv3d(
            line[None], np.ones((1, 1, 1, 1, 3)), dilation=10_000, method="separable", backend="numpy"
        )
    close(found.ravel(), line.reshape(3, -1).sum(axis=0))


LONG = (2**24, 2**16, 1)


@pytest.mark.parametrize(
    "attempt",
    [
        partial(ni.resize, size=LONG),
        partial(ni.resize, scale=np.divide(LONG, 4)),
        partial(ni.resample, spacing=np.divide(4, LONG)),
        partial(ni.crop, size=LONG),
        partial(ni.apply_filter, name="mean", padding=(2**22, 2**14, 0)),
        lambda volume: interpolate(volume.data[None, None], LONG),
        lambda volume: interpolate(volume.data[None, None], (2**20, 2**20, 1), mode="area"),
    ],
)
def test_a_result_that_cannot_fit_is_refused_before_its_tables(attempt):
    with at_most(5), pytest.raises(MemoryError, match="smaller size"):
        attempt(ni.Volume(noise(4, 4, 4), np.eye(4)))


def test_the_command_refuses_it_too(tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(weights, "table")
    np.save(tmp_path / "in.npy", noise(4, 4, 4))
    for out in "out.npy", "out.ome.zarr":
        assert main(["resize", str(tmp_path / "in.npy"), str(tmp_path / out), "--size", *map(str, LONG)]) == 2
        assert "smaller size" in capsys.readouterr().err


def test_a_long_table_takes_little_more_memory_than_it_keeps():
    line, count = noise(1, 1, 50), 2**21
    with at_most(85 * count / 1e6):
        found = interpolate(line, count, mode="linear", align_corners=True, backend="numpy", method="gather")
    close(found.ravel(), np.interp(np.linspace(0, 49, count), np.arange(50), line.ravel()))


@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic"])
def test_a_table_that_is_built_in_pieces_is_the_same(interpolation, monkeypatch):
    volume = ni.Volume(noise(1, 2, 9), np.eye(4))
    wider = ni.Volume(np.empty((1, 2, 9000)), np.diag([1, 1, 0.002, 1]) - 4 * np.eye(4, k=1) * [0, 0, 0, 1])
    expected = ni.resample_like(volume, wider, interpolation=interpolation, method="gather").data
    monkeypatch.setattr(weights, "_PIECE_ENTRIES", 1000)
    same(ni.resample_like(volume, wider, interpolation=interpolation, method="gather").data, expected)


def test_a_spacing_of_1e308_with_a_wide_kernel(tmp_path, capsys):
    np.save(tmp_path / "in.npy", noise(4, 5, 6))
    flags = ["--spacing", "2", "1e308", "3", "--antialias", "--interpolation", "cubic"]
    assert main(["resample", str(tmp_path / "in.npy"), str(tmp_path / "out.npy"), *flags]) == 2
    assert "spacing" in capsys.readouterr().err


ABSURD = [1.7e308, 1e300, 1e160, 1e39, 3e38, 1e19, 2**63, 2**31, 10**400]
ABSURD += [1e-8, 1e-39, 1e-160, 1e-308, 5e-324]


PLACING = ("stride", "padding", "dilation")
TAKE_THREE = ("spacing", "size", "scale", "scale_factor", "rotate", "shift", "shear", "kernel", *PLACING)


def moved(volume, options, **deformation):
    transform = ni.make_transform(volume, **{"elastic": 1} | deformation)
    return ni.jacobian(transform, volume), ni.warp(volume, transform, **options)


def numeric_options(volume, random):
    """Pairs of a call, with its other options picked at random, and the names of its numeric options."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    tensor, kernel, backend = volume.data[None, None], np.ones((1, 2, 3)), pick(*BACKENDS)
    edge = pick("zeros", "border", "reflection", "circular", "exclude", "scipy_wrap")
    sampling = {"interpolation": pick("linear", "cubic", "nearest"), "padding_mode": edge, "backend": backend}
    resizing = pick({"antialias": True, "interpolation": "cubic"}, {"interpolation": "area"}, sampling)
    filtering = {"padding_mode": pick(*CONV_PADDINGS), "backend": backend}
    name = pick("sharpen", "laplacian_of_gaussian", "sobel_magnitude", "mean")
    method = pick("direct", "matrix", "fft", "separable")
    mode = pick({"mode": "area"}, {"mode": "nearest"}, {"antialias": True})
    return [
        (partial(ni.resample, volume, **resizing), ["spacing"]),
        (partial(ni.resample, volume, spacing=1, straighten=True, **sampling), ["spacing", "fill"]),
        (partial(ni.resize, volume, **resizing), ["size", "scale"]),
        (
            partial(moved, volume, sampling),
            ["rotate", "shift", "scale", "shear", "twist", "bulge", "elastic", "seed"],
        ),
        (partial(moved, volume, sampling, elastic=0), ["rotate", "shift", "scale"]),
        (partial(ni.crop, volume, box=[(1, 2)] * 3, size=9), ["margin", "size", "fill"]),
        (partial(ni.apply_filter, volume, name, **filtering), ["sigma", "size", "amount", "bias", *PLACING]),
        (partial(ni.gaussian, volume, sigma=1, **filtering), ["sigma", "fill"]),
        (partial(ni.convolve, volume, kernel=kernel, method=method), ["kernel", "bias", *PLACING]),
        (partial(interpolate, tensor, **mode), ["size", "scale_factor"]),
        (partial(grid_sample, tensor, np.ones((1, 1, 1, 2, 3)), pick("bilinear", "nearest")), ["fill"]),
        (partial(conv3d, tensor, kernel[None, None], method=method, **filtering), PLACING),
        (lambda size: affine_grid(np.eye(3, 4)[None], (1, 1, *size)), ["size"]),
    ]


def absurd_calls(seed):
    random = np.random.default_rng(seed)
    affine = [tilted(seed), np.diag([0.7, 1, 2.5, 1]), np.eye(4) + 0.3 * np.eye(4, k=1)][seed % 3]
    volume = ni.Volume(noise(4, 5, 6), affine)
    for number, sign in itertools.product(ABSURD, (1, -1)):
        for call, names in numeric_options(volume, random):
            for name in names:
                three = [sign * number] * 3 if random.random() < 0.3 else [2, 2, 2]
                three[random.integers(3)] = sign * number
                yield partial(call, **{name: three if name in TAKE_THREE else sign * number})


@pytest.mark.parametrize("seed", range(2))
def test_absurd_numbers_give_a_result_or_a_clear_refusal(seed):
    refused = 0
    for attempt in absurd_calls(seed):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", UserWarning)
            try:
                attempt()
            except (ValueError, TypeError, MemoryError) as error:
                # Ours give a remedy after a semicolon, and NumPy's do not.
                assert "; " in str(error)
                refused += 1
    assert refused > 100
