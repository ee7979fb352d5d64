"""One planner for every operator, kernel and edge rule, each a function of a volume."""

from functools import partial
from typing import get_args

import numpy as np

from napari_interp import Volume, make_transform
from napari_interp._kernels.edges import PaddingMode
from napari_interp._spatial.cropping import plan_crop
from napari_interp._spatial.filtering import plan_apply_filter, plan_convolve, plan_gaussian
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.intensity import plan_clip, plan_normalise
from napari_interp._spatial.resizing import plan_resample, plan_resample_like, plan_resize
from napari_interp._spatial.transforms import DisplacementField
from napari_interp._spatial.warping import plan_warp
from tests.kernels.inputs import CONV_PADDINGS, noise, tilted


def scan(*leading, dtype=np.float32):
    return Volume(noise(*leading, 9, 12, 22, dtype=dtype), tilted(1))


def _turned(volume, twist=0, **options):
    move = make_transform(volume, rotate=(10, -20, 30), shift=(4, -3, 2), scale=0.8, twist=twist)
    return plan_warp(volume, move, **options)


def _through_grid(volume, **options):
    grid = np.moveaxis(np.mgrid[-1.4:1.4:7j, -1.2:1.6:9j, -2:1.1:20j], 0, -1)[..., ::-1].copy()
    grid[0, 0, :3, 0], grid[-1] = (np.nan, np.inf, 1e30), -np.inf
    return plan_warp(volume, grid, **options)


def _through_field(volume, **options):
    """A field on a coarser grid, parallel to the source's, that covers only a part of it."""
    grid = Geometry((3, 4, 6), volume.affine @ np.diag([2.5, 2.2, 3.1, 1]))
    return plan_warp(volume, DisplacementField(noise(3, *grid.shape) * 2, grid), **options)


def _onto_wider(volume, **options):
    """A parallel grid, flipped on one axis, that overhangs the source."""
    steps = np.array([[1.7, 0, 0, -4], [0, -0.8, 0, 14.3], [0, 0, 1.3, -9], [0, 0, 0, 1]])
    return plan_resample_like(volume, Volume(np.empty((11, 22, 30)), volume.affine @ steps), **options)


def _cropped(volume, backend=None, **options):
    """It only copies, so it has no back end to choose."""
    return plan_crop(volume, size=(5, 15, 30), **options)


def _levelled(planner, volume, backend=None, fill=None, **options):
    """It has no compiled loops, and reads nothing outside."""
    return planner(volume, **options)


def _of_labels(planner, volume, **options):
    return planner(Volume(volume.data, volume.affine, "labels"), **options)


EXACT = {
    "resize": partial(plan_resize, size=(20, 7, 90), method="gather"),
    "resize nearest": partial(plan_resize, size=(4, 30, 9), interpolation="nearest"),
    "resize vote": partial(_of_labels, plan_resize, scale=1.3, interpolation="vote"),
    "vote on two axes": partial(_of_labels, _onto_wider, interpolation=("nearest", "vote", "vote")),
    "resize shape": partial(_of_labels, plan_resize, scale=(1.2, 0.4, 0.5)),
    "shape on two axes": partial(_of_labels, _onto_wider, interpolation=("nearest", "shape", "shape")),
    "shape by a grid": partial(_of_labels, _through_grid),
    "three kernels": partial(_onto_wider, interpolation=("nearest", "cubic", "linear"), method="gather"),
    "field": _through_field,
    "resample area": partial(plan_resample, spacing=3, interpolation="area", method="gather"),
    "straighten": partial(plan_resample, spacing=2, straighten=True, interpolation="linear"),
    "to int16": partial(plan_resize, scale=1.5, dtype="int16", method="gather"),
    "warp vote": partial(_of_labels, _turned, interpolation="vote"),
    "twist": partial(_turned, twist=40),
    "twist border": partial(_turned, twist=40, padding_mode="border", interpolation="nearest"),
    "crop and pad": _cropped,
    "median": partial(plan_apply_filter, name="median", size=(3, 1, 5), padding_mode="zeros"),
    "sparse median": partial(plan_apply_filter, name="median", stride=(4, 5, 1), dilation=(1, 1, 7), bias=1),
    "clip": partial(_levelled, plan_clip, low=-0.5, high=1),
    "normalise": partial(_levelled, plan_normalise, mean=0.25, std=3),
    "gaussian": partial(plan_gaussian, sigma=1.5, method="gather"),
    "magnitude": partial(plan_apply_filter, name="sobel_magnitude", padding_mode="zeros", method="gather"),
    "channels": partial(plan_convolve, kernel=noise(3, 2, 3, 2), bias=(1, 2, 3), method="direct"),
}
EDGES = {
    f"{name} {edge} {kernel}": partial(planner, padding_mode=edge, interpolation=kernel)
    for name, planner in (
        ("affine", _turned),
        ("grid", _through_grid),
        ("parallel", partial(_onto_wider, method="gather")),
    )
    for edge in get_args(PaddingMode)
    for kernel in ("linear", "nearest", "cubic")
}
ROUNDED = {
    "straighten and antialias": partial(plan_resample, spacing=3.3, straighten=True),
    "resize matrix": partial(plan_resize, size=(20, 7, 90), method="matrix"),
    "antialias matrix": partial(_onto_wider, antialias=True, interpolation="cubic", method="matrix"),
    "sharpen": partial(plan_apply_filter, name="sharpen", sigma=1, padding_mode="zeros", bias=2),
    "laplacian": partial(plan_apply_filter, name="laplacian"),
    "separable channels": partial(plan_convolve, kernel=noise(2, 1, 1, 4), method="separable"),
}
"""Plans that may use BLAS or an FFT, whose rounding depends on the box."""
for edge in CONV_PADDINGS:
    strided = partial(plan_convolve, padding_mode=edge, stride=(1, 2, 1), dilation=(2, 1, 1), padding=4)
    EXACT[f"direct {edge}"] = partial(strided, kernel=noise(3, 2, 4), method="direct")
    EXACT[f"mean {edge}"] = partial(
        plan_apply_filter, name="mean", size=4, padding_mode=edge, method="gather"
    )
    for method in ("matrix", "fft"):
        ROUNDED[f"{method} {edge}"] = partial(strided, kernel=noise(2, 3, 2, 4), method=method)

for edge in ("zeros", "border", "reflection", "circular", "itk", "scipy_wrap"):
    for name, planner in (("affine", _turned), ("grid", _through_grid), ("parallel", _onto_wider)):
        ROUNDED[f"{name} {edge} spline"] = partial(planner, padding_mode=edge, interpolation="spline")

PLANS = EXACT | EDGES | ROUNDED
