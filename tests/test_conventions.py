"""Every row of docs/reference/conventions.md, against the tool that it names."""

import ast
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import SimpleITK as sitk
from skimage.transform import warp

from napari_interp._kernels.coordinates import Coordinates
from napari_interp._kernels.edges import PaddingMode
from napari_interp.functional import grid_sample, interpolate
from tests.diagnose import peers

PAGE = (Path(__file__).parents[1] / "docs/reference/conventions.md").read_text(encoding="utf-8")
TOOLS = {"PyTorch", "ONNX", "SciPy", "scikit-image", "ITK"}


def table(heading):
    """The first table under a heading, as one dict for each row."""
    section = PAGE.split(f"\n## {heading}", 1)[1]
    lines = section[section.index("\n|") :].strip().split("\n\n")[0].splitlines()
    names, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(names, row, strict=True)) for row in rows]


RESIZES, GRIDS, PADDINGS = table("Resizing"), table("Sampling at a grid"), table("Padding modes")


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=[" ".join(list(row.values())[:2]) for row in rows])


def their_arguments(row):
    call = ast.parse(row["Its call"].split("`")[1], mode="eval").body
    named = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    return named | ({"interpolator": getattr(sitk, call.args[0].id)} if call.args else {})


def our_arguments(row):
    return {name: cell == "True" or cell for name, cell in list(row.items())[2:] if cell}


def noise(*shape):
    return np.random.default_rng(0).standard_normal((1, 2, *shape), np.float32)


def ranks(row):
    """Two axes and three, as far as the tool has them."""
    call = row["Its call"]
    if "trilinear" in call or row["Tool"] == "ITK":
        return [3]
    return [2] if "bicubic" in call or "bilinear" in call else [2, 3]


def their_resize(row, x, size):
    options, lengths = their_arguments(row), np.array(x.shape[2:])
    if row["Tool"] == "PyTorch":
        return peers.torch_resize(size=size, **options)(x)
    if row["Tool"] == "ONNX":
        # ONNX Runtime has cubic in two dimensions only.
        return peers.onnx_resize(size, reference=x.ndim == 5 and row["mode"] == "cubic", **options)(x)
    if row["Tool"] == "SciPy":
        return peers.scipy_zoom(size / lengths, **options)(x)
    if row["Tool"] == "scikit-image":
        return peers.skimage("resize", size, **options)(x)
    spacing = lengths / size
    origin = (spacing - 1) / 2 * row["Its call"].endswith("same extent")
    return peers.itk_resample(size, spacing.tolist(), origin=origin.tolist(), **options)(x)


def our_mode(mode, axes):
    return {2: "bi", 3: "tri"}[axes] + mode if mode in ("linear", "cubic") else mode


@each(RESIZES)
def test_resize_row(row):
    # Halving and doubling make exact ties; the other sizes make none that rounding errors could decide.
    for shape, size in [((5, 7, 11), (13, 3, 25)), ((4, 8, 5), (2, 16, 9)), ((3, 4, 6), (7, 1, 3))]:
        for axes in ranks(row):
            x, ours = noise(*shape[-axes:]), our_arguments(row)
            ours["mode"] = our_mode(ours["mode"], axes)
            found = interpolate(x, size[-axes:], **ours)
            np.testing.assert_allclose(found, their_resize(row, x, size[-axes:]), atol=2e-5)


@each([row for row in RESIZES if row["Tool"] in ("PyTorch", "ONNX")])
def test_resize_row_by_factor(row):
    axes = ranks(row)[0]
    x, factors, ours = noise(*(5, 7, 11)[-axes:]), (1.73, 0.61, 2.37)[-axes:], our_arguments(row)
    ours["mode"] = our_mode(ours["mode"], axes)
    if row["Tool"] == "PyTorch":
        tool = peers.torch_resize(scale_factor=factors, **their_arguments(row))
    else:
        tool = peers.onnx_resize(scales=factors, **their_arguments(row))
    np.testing.assert_allclose(interpolate(x, scale_factor=factors, **ours), tool(x), atol=2e-5)


def their_sample(row, x, grid, index):
    options = their_arguments(row)
    if row["Tool"] == "PyTorch":
        return peers.torch_grid(**options)(x, grid)
    if row["Tool"] == "ONNX":
        return peers.onnx_grid(reference=x.ndim == 5 and "cubic" in row["mode"], **options)(x, grid)
    if row["Tool"] == "scikit-image":
        return peers.per_volume(lambda image, at: warp(image, np.moveaxis(at, -1, 0), **options))(x, index)
    return (peers.scipy_map if row["Tool"] == "SciPy" else peers.itk_map)(**options)(x, index)


@each(GRIDS)
def test_grid_row(row):
    for axes in ranks(row):
        # With lengths of 2**k + 1, quarters of a voxel are exact coordinates, so ties and faces are met.
        lengths = np.array((3, 5, 9)[-axes:])
        shape = (1, *(2, 6, 20)[-axes:], axes)
        index = np.random.default_rng(1).integers(-12, 4 * lengths + 12, shape) / 4
        index[..., ::2, :] %= lengths - 0.5
        x, grid = noise(*lengths), (2 * index / (lengths - 1) - 1)[..., ::-1].astype(np.float32)
        found = grid_sample(x, grid, **our_arguments(row))
        np.testing.assert_allclose(found, their_sample(row, x, grid, index), atol=2e-5)


@each(PADDINGS)
def test_padding_row(row):
    cells = {float(name[3:]): float(cell) for name, cell in row.items() if name.startswith("At ")}
    grid = np.array([[[(2 * index / 3 - 1, 0) for index in cells]]])
    found = grid_sample([[[[10.0, 20, 30, 40]]]], grid, "bilinear", row["padding_mode"].strip("`"), True)
    np.testing.assert_allclose(found.ravel(), list(cells.values()), atol=1e-9)


def test_the_tables_leave_nothing_out():
    assert {row["Tool"] for row in RESIZES} == {row["Tool"] for row in GRIDS} == TOOLS
    assert {row["padding_mode"].strip("`") for row in PADDINGS} == set(get_args(PaddingMode))
    assert {row["coordinates"] for row in RESIZES} >= set(get_args(Coordinates))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic", "area"])
def test_an_unchanged_length_is_copied(mode):
    np.testing.assert_array_equal(interpolate(noise(7, 9), scale_factor=1.1, mode=mode), noise(7, 9))


def test_a_tap_of_weight_zero_is_not_read():
    line = np.array([[[1, np.nan, 3, 4]]])
    found = interpolate(line, 7, mode="linear", align_corners=True)
    np.testing.assert_array_equal(found.ravel(), [1, np.nan, np.nan, np.nan, 3, 3.5, 4])


def test_nearest_uses_the_factor_at_every_size():
    x = noise(7, 9)
    expected = peers.onnx_resize(
        scales=(2.1, 2.1), nearest_mode="floor", coordinate_transformation_mode="asymmetric"
    )
    np.testing.assert_array_equal(interpolate(x, scale_factor=2.1, mode="nearest"), expected(x))


def test_an_antialiased_resize_to_width_one_follows_onnx():
    x = noise(9, 13)
    found = interpolate(x, (4, 1), mode="bilinear", antialias=True)
    for reference in (True, False):
        tool = peers.onnx_resize((4, 1), reference=reference, mode="linear", antialias=1, exclude_outside=1)
        np.testing.assert_allclose(found, tool(x), atol=1e-6)
