"""`interpolation="spline"` against SciPy and SimpleITK, and what a NaN does to it."""

import dask.array as da
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.ndimage import map_coordinates

import napari_interp as ni
from napari_interp import functional
from tests.kernels.inputs import BACKENDS, close, noise, same, tilted
from tests.references import index_of, world

SCIPY_MODES = {
    "zeros": "grid-constant",
    "border": "nearest",
    "mirror": "mirror",
    "symmetric": "reflect",
    "circular": "grid-wrap",
    "scipy_constant": "constant",
    "scipy_wrap": "wrap",
}
SHAPE = (15, 18, 25)


def by_scipy(volume, index, padding_mode, fill):
    """SciPy pads by only 12 voxels where the spline goes on changing outside, so it is given more."""
    data, mode = volume.data.astype(float), SCIPY_MODES[padding_mode]
    if padding_mode in ("zeros", "border"):
        outside = {"mode": "edge"} if padding_mode == "border" else {"constant_values": fill}
        data, index = np.pad(data, 30, **outside), index + 30
    return map_coordinates(data, np.moveaxis(index, -1, 0), order=3, mode=mode, cval=fill)


def overhanging(volume):
    """A parallel grid, flipped on one axis, that reaches outside on every side."""
    steps = np.array([[1.7, 0, 0, -4.1], [0, -0.8, 0, 21.3], [0, 0, 1.3, -9.2], [0, 0, 0, 1]])
    return ni.Volume(np.empty((14, 32, 33)), volume.affine @ steps)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("padding_mode", SCIPY_MODES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 4e-6)])
def test_resizes_and_warps_against_scipy(dtype, tolerance, padding_mode, backend):
    volume = ni.Volume(noise(*SHAPE, dtype=dtype), tilted(1))
    options = {"interpolation": "spline", "padding_mode": padding_mode, "fill": -2, "backend": backend}
    parallel = ni.resample_like(volume, overhanging(volume), **options)
    close(parallel.data, by_scipy(volume, index_of(world(parallel), volume), padding_mode, -2), tolerance)
    for twist in 0, 30:
        move = ni.make_transform(volume, rotate=(10, -20, 30), scale=0.8, twist=twist)
        index = index_of(move(world(volume).reshape(-1, 3)).reshape(*SHAPE, 3), volume)
        close(ni.warp(volume, move, **options).data, by_scipy(volume, index, padding_mode, -2), tolerance)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("degrees", [0, 20])
def test_against_simpleitk_up_to_its_edges(degrees, backend):
    volume = ni.Volume(noise(*SHAPE, dtype=np.int16), np.eye(4))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    steps = np.array([[0.7, 0, 0, -1.03], [0, cos, -sin, 2.31], [0, sin, cos, -3.17], [0, 0, 0, 1]])
    turn = sitk.AffineTransform(steps[2::-1, 2::-1].ravel().tolist(), steps[2::-1, 3].tolist())
    image = sitk.GetImageFromArray(volume.data.astype(float))
    expected = sitk.GetArrayFromImage(sitk.Resample(image, turn, sitk.sitkBSpline, 7))
    options = {"interpolation": "spline", "padding_mode": "itk", "fill": 7, "backend": backend}
    close(ni.resample_like(volume, ni.Volume(volume.data, steps), **options).data, expected, 1e-4)


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_passes_through_the_voxels_even_on_the_shortest_axes(backend):
    for shape in (1, 2, 3), (4, 1, 30):
        volume = ni.Volume(noise(*shape, dtype=np.int16) * 100, tilted(2))
        options = {"interpolation": "spline", "dtype": "int16", "backend": backend}
        same(ni.resize(volume, scale=3, **options).data[1::3, 1::3, 1::3], volume.data)
        same(ni.warp(volume, ni.make_transform(volume), **options).data, volume.data)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("dtype", "reach"), [("float32", 14), ("float64", 26)])
def test_a_nan_stays_within_its_reach(dtype, reach, bad, backend):
    clean = ni.Volume(noise(60, 62, 70, dtype=dtype), np.eye(4))
    data, place = clean.data.copy(), (28, 30, 33)
    data[place] = bad
    spoilt, options = (
        ni.Volume(data, clean.affine),
        {"interpolation": "spline", "fill": 0, "backend": backend},
    )
    for degrees in 0, 10:
        turn = ni.make_transform(clean, rotate=(0, degrees, 0), shift=(0.3, 0.4, 0.6))
        grid = ni.Volume(clean.data, turn.matrix @ clean.affine)
        found, expected = (ni.resample_like(volume, grid, **options).data for volume in (spoilt, clean))
        distance = np.abs(index_of(world(grid), clean) - place).max(axis=-1)
        close(found[distance >= reach], expected[distance >= reach])
        assert not np.isfinite(found[distance < 1]).any()


def test_a_dask_source_of_small_chunks_shows_no_seams():
    volume = ni.Volume(noise(2, 40, 45, 50), tilted(3))
    lazy = ni.Volume(da.from_array(volume.data, (1, 7, 16, 11)), volume.affine)
    twist = ni.make_transform(volume, rotate=(5, 10, 15), twist=20)
    for call in (
        lambda v: ni.resample(v, spacing=1.1, interpolation="spline"),
        lambda v: ni.warp(v, twist, interpolation="spline"),
    ):
        close(call(lazy).data.compute(), call(volume).data)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_functional_forms_against_scipy(rank):
    data, size = noise(*SHAPE[-rank:], dtype=np.float64), (20, 11, 40)[-rank:]
    lines = [np.linspace(0, n - 1, count) for n, count in zip(data.shape, size)]
    index = np.array(np.meshgrid(*lines, indexing="ij"))
    expected = map_coordinates(data, index, order=3, mode="mirror")
    options = {"mode": "spline", "align_corners": True, "padding_mode": "reflection"}
    close(functional.interpolate(data[None, None], size, **options)[0, 0], expected, 1e-11)
    if rank > 1:
        grid = (np.moveaxis(index, 0, -1) / (np.array(data.shape) - 1) * 2 - 1)[None, ..., ::-1]
        close(functional.grid_sample(data[None, None], grid, **options)[0, 0], expected, 1e-11)
