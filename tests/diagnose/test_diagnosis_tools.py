"""Real outputs of other tools are each named, and `apply` then reproduces the tool on a fresh input."""

import numpy as np
import pytest
import SimpleITK as sitk

from napari_interp import diagnose
from tests.diagnose.answers import assert_code_gives
from tests.diagnose.peers import (
    itk_map,
    itk_resample,
    onnx_grid,
    onnx_resize,
    scipy_map,
    scipy_zoom,
    skimage,
    torch_grid,
    torch_resize,
)

LINE, IMAGE, VOLUME = (2, 2, 61), (1, 2, 23, 31), (1, 1, 9, 14, 11)
RULE = "coordinate_transformation_mode"

# The tool, the input's shape, and words that the description of some match must hold.
RESIZES = [
    (torch_resize(size=(13, 9, 20), mode="trilinear"), VOLUME, "mode='trilinear', align_corners=False"),
    (torch_resize(size=(13, 9, 20), mode="trilinear", align_corners=True), VOLUME, "align_corners=True"),
    (torch_resize(scale_factor=1.3, mode="trilinear"), VOLUME, "scale factor 1.3,"),
    (torch_resize(scale_factor=(0.37, 1.05, 2.71), mode="trilinear"), VOLUME, "0.37 x 1 x 2.71"),
    (torch_resize(scale_factor=0.6180339, mode="linear"), LINE, "scale factor 0.61803"),
    (torch_resize(size=(13, 9, 20), mode="nearest"), VOLUME, "mode='nearest')"),
    (torch_resize(size=82, mode="nearest"), (1, 1, 2), "nearest (floor)"),
    (torch_resize(size=46, mode="nearest"), (1, 1, 14), "positions in float32"),
    (torch_resize(scale_factor=1.7, mode="nearest-exact"), IMAGE, "mode='nearest-exact'"),
    (torch_resize(size=(4, 9, 16), mode="area"), VOLUME, "mode='area'"),
    (torch_resize(scale_factor=(1.5, 0.7), mode="bicubic"), IMAGE, "mode='bicubic'"),
    (torch_resize(scale_factor=1.1, mode="bicubic"), (1, 1, 7, 9), "scale factor 1.1,"),
    (torch_resize(scale_factor=1.1, mode="nearest"), (1, 1, 7, 9, 8), "scale factor 1.1:"),
    (torch_resize(scale_factor=0.5, mode="trilinear"), (1, 1, 6, 8, 5), "scale factor 0.5,"),
    (torch_resize(size=(9, 12), mode="bilinear", antialias=True), IMAGE, "antialias=True"),
    (torch_resize(scale_factor=0.45, mode="bicubic", antialias=True), IMAGE, "antialias=True"),
    (torch_resize(size=(40, 50), mode="bicubic", antialias=True), IMAGE, "antialias=True"),
    (
        torch_resize(size=(9, 12), mode="bicubic", antialias=True, align_corners=True),
        IMAGE,
        "align_corners=True, antialias=True",
    ),
    (onnx_resize((13, 9, 20), mode="linear", **{RULE: "asymmetric"}), VOLUME, f'{RULE}="asymmetric"'),
    (onnx_resize((1, 9, 20), mode="linear", **{RULE: "pytorch_half_pixel"}), VOLUME, "pytorch_half_pixel"),
    (
        onnx_resize(scales=(1.3, 0.6), mode="linear", **{RULE: "half_pixel_symmetric"}),
        IMAGE,
        "half_pixel_symmetric",
    ),
    (onnx_resize((6, 7, 22)), VOLUME, 'nearest_mode="round_prefer_floor"'),
    (
        onnx_resize(scales=(1.3, 0.6), nearest_mode="ceil", **{RULE: "asymmetric"}),
        IMAGE,
        'nearest_mode="ceil"',
    ),
    (
        onnx_resize((45, 61), nearest_mode="round_prefer_ceil", **{RULE: "align_corners"}),
        IMAGE,
        "prefer_ceil",
    ),
    (onnx_resize((40, 17), mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1), IMAGE, "exclude_outside=1"),
    (onnx_resize(scales=(1.7, 1.7), mode="cubic", cubic_coeff_a=-0.6), IMAGE, "cubic_coeff_a=-0.6"),
    (onnx_resize((4, 5, 6), mode="linear", antialias=1), VOLUME, "antialias=1"),
    (onnx_resize(scales=(0.4, 0.6), mode="cubic", antialias=1), IMAGE, "antialias=1"),
    (scipy_zoom(1.6), VOLUME, "order=3, mode='constant', grid_mode=False)"),
    (scipy_zoom((1.5, 0.37), order=1), (1, 1, 16, 64), "order=1, mode='constant', grid_mode=False)"),
    (scipy_zoom(0.7, order=0), IMAGE, "order=0"),
    (scipy_zoom(1.6, mode="nearest"), IMAGE, "order=3, mode='nearest'"),
    (scipy_zoom(1.6, order=5, mode="reflect", grid_mode=True), VOLUME, "order=5, mode='reflect'"),
    (scipy_zoom(1.6, order=2, mode="grid-wrap", grid_mode=True), IMAGE, "order=2, mode='grid-wrap'"),
    (scipy_zoom(2, order=1, mode="grid-constant", cval=-3.5, grid_mode=True), VOLUME, "cval=-3.5"),
    (skimage("resize", (4, 20, 5)), VOLUME, "order=1, mode='reflect', anti_aliasing=True)"),
    (skimage("rescale", 0.4, order=0), IMAGE, "order=0, mode='reflect', anti_aliasing=True)"),
    (skimage("rescale", 2.3, order=3), IMAGE, "order=3, mode='reflect', clip=True)"),
    (skimage("resize", (9, 12), order=3, mode="constant", cval=1), IMAGE, "mode='constant', cval=1.0"),
    (skimage("resize_local_mean", (9, 12)), IMAGE, "resize_local_mean"),
    (itk_resample((13, 10, 16), (0.7, 1.4, 0.7), sitk.sitkLinear, fill=-9.0), VOLUME, "defaultPixelValue=-9"),
    (itk_resample((18, 28, 22), (0.5, 0.5, 0.5), sitk.sitkNearestNeighbor), VOLUME, "sitkNearestNeighbor"),
    (itk_resample((13, 28, 22), (0.67, 0.5, 0.5), sitk.sitkBSpline), VOLUME, "sitkBSpline"),
]

NORMALISED = [
    (torch_grid(align_corners=False), VOLUME, "mode='bilinear', padding_mode='zeros', align_corners=False"),
    (torch_grid(padding_mode="border", align_corners=True), VOLUME, "'border', align_corners=True"),
    (torch_grid(padding_mode="reflection", align_corners=False), VOLUME, "'reflection', align_corners=False"),
    (torch_grid(mode="nearest", padding_mode="reflection", align_corners=True), VOLUME, "mode='nearest'"),
    (torch_grid(mode="bicubic", padding_mode="border", align_corners=False), IMAGE, "mode='bicubic'"),
    (onnx_grid(padding_mode="reflection", align_corners=1), VOLUME, 'GridSample<mode="linear"'),
    (onnx_grid(mode="nearest"), IMAGE, 'GridSample<mode="nearest"'),
    (onnx_grid(mode="cubic", padding_mode="border"), IMAGE, 'GridSample<mode="cubic", padding_mode="border"'),
    (lambda x, grid: onnx_grid()(x, grid[..., ::-1].copy()), VOLUME, "zyx order"),
    (lambda x, grid: onnx_grid()(x, grid.astype("float16").astype("f4")), VOLUME, "grid rounded to float16"),
    (lambda x, grid: onnx_grid()(x, grid.astype("bfloat16").astype("f4")), IMAGE, "grid rounded to bfloat16"),
    (lambda x, grid: onnx_grid()(x + 7, grid) - 7, VOLUME, "fill -7"),
]

SCIPY_MODES = ["constant", "grid-constant", "nearest", "reflect", "mirror", "wrap", "grid-wrap"]
IN_VOXELS = [
    *((scipy_map(mode=mode), VOLUME, f"order=3, mode={mode!r}") for mode in SCIPY_MODES),
    *((scipy_map(order=1, mode=mode), IMAGE, f"order=1, mode={mode!r}") for mode in SCIPY_MODES),
    (scipy_map(order=0, cval=2.5), VOLUME, "order=0, mode='constant', cval=2.5)"),
    (scipy_map(order=1, cval=np.nan), LINE, "cval=float('nan')"),
    (scipy_map(order=4, mode="grid-constant", cval=-2), IMAGE, "order=4, mode='grid-constant', cval=-2.0)"),
    (itk_map(sitk.sitkLinear, fill=-1000.0), VOLUME, "sitkLinear, defaultPixelValue=-1000"),
    (itk_map(sitk.sitkBSpline), VOLUME, "sitkBSpline"),
]


def cases(rows):
    return pytest.mark.parametrize(("tool", "shape", "words"), rows, ids=[row[2] for row in rows])


def check(tool, words, first, fresh):
    output = tool(*first)
    candidates = diagnose(first[0], output, grid=first[1] if len(first) > 1 else None)
    assert candidates[0].matches
    assert any(words in one.description for one in candidates if one.matches), candidates
    assert candidates[0].max_error == pytest.approx(
        np.nanmax(np.abs(candidates[0].apply(*first) - output)), abs=1e-6
    )
    np.testing.assert_allclose(candidates[0].apply(*fresh), tool(*fresh), atol=5e-5, strict=True)
    assert_code_gives(candidates[0], tool(*fresh), **dict(zip(("x", "grid"), fresh)))


def noise(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def grid_for(shape, seed, low, high):
    counts = (5, 12, 40)[5 - len(shape) :]
    return np.random.default_rng(seed).uniform(low, high, (shape[0], *counts, len(counts))).astype(np.float32)


@cases(RESIZES)
def test_resize(tool, shape, words):
    check(tool, words, [noise(shape, 1)], [noise(shape, 2)])


@cases(NORMALISED)
def test_normalised_grid(tool, shape, words):
    check(tool, words, *([noise(shape, seed), grid_for(shape, seed, -1.4, 1.4)] for seed in (1, 2)))


@cases(IN_VOXELS)
def test_grid_in_voxels(tool, shape, words):
    beyond = np.array(shape[2:]) + 3
    check(tool, words, *([noise(shape, seed), grid_for(shape, seed, -4, beyond)] for seed in (1, 2)))
