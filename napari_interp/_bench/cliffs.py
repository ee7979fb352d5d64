"""Every operation, interpolation and type beside float32, to find the ones that are out of line."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from napari_interp._bench.measuring import Lines, Scale, heading, row
from napari_interp._bench.sample import scan_and_mask, smooth_field
from napari_interp._bench.works import ROTATION
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import gaussian
from napari_interp._spatial.resizing import resample, resample_like
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

SHAPE = (80, 256, 256)
DTYPES = ("float32", "float64", "float16", "uint8", "int16", "uint16", "int32", "int64")
OUT_OF_LINE = 3
"""A cell that takes more than this many times as long as the same work on float32 is marked."""
_SAME_TAPS = {"nearest": "nearest", "vote": "linear", "shape": "cubic"}
"""For each way to sample labels, the way to sample an image that reads the same taps."""
Call = Callable[..., Volume]


def _operations(scale: Scale, scan: Volume) -> Iterator[tuple[str, Call, tuple[str, ...]]]:
    any_grid = ("nearest", "linear", "cubic", "spline")
    yield "to 1 mm", partial(resample, spacing=1), (*any_grid, "area")
    yield "to 3 mm", partial(resample_like, reference=resample(scan, spacing=3)), (*any_grid, "area")
    yield "rotation", partial(warp, transform=make_transform(scan, rotate=ROTATION)), any_grid
    yield "field", partial(warp, transform=smooth_field(scale, scan)), any_grid


def _in_type(volume: Volume, dtype: str) -> Volume:
    """Convert a volume. An image is first scaled to values that every type holds."""
    values = volume.data
    if volume.kind == "image":
        values = (values - float(values.min())) * (200 / (float(values.max()) - float(values.min()))) + 20
    return Volume(values.astype(dtype), volume.affine, volume.kind)


def _nanoseconds(scale: Scale, call: Call, volumes: list[Volume], **options: Any) -> list[float]:
    """Time a call that keeps the type, for each voxel of its result, or of its input if that is larger."""
    calls = [partial(call, volume, dtype=volume.data.dtype, **options) for volume in volumes]
    voxels = max(math.prod(volumes[0].shape), *(math.prod(each().shape) for each in calls))
    return [seconds / voxels * 1e9 for seconds in scale.race(*calls, turn=0.03)]


def _row(name: str, times: list[float], usual: float) -> str:
    cells = (f"**{time:.2f}**" if time > OUT_OF_LINE * usual else f"{time:.2f}" for time in times)
    return row(name, *cells, f"{max(times) / usual:.1f}x")


def cliffs(scale: Scale) -> Lines:
    dtypes = ("float32", "int16") if scale.quick else DTYPES
    scan, mask = scan_and_mask(scale, SHAPE)
    images, masks = ([_in_type(volume, dtype) for dtype in dtypes] for volume in (scan, mask))
    yield from heading(f"ns per voxel, from {scale.text(*SHAPE)}", *dtypes, "Slowest / float32")
    for name, call, interpolations in _operations(scale, scan):
        in_float32 = {}
        for interpolation in interpolations:
            times = _nanoseconds(scale, call, images, interpolation=interpolation)
            in_float32[interpolation] = times[0]
            yield _row(f"{name}, {interpolation}", times, times[0])
        for interpolation, for_image in _SAME_TAPS.items():
            times = _nanoseconds(scale, call, masks, interpolation=interpolation)
            yield _row(f"{name}, labels, {interpolation}", times, in_float32[for_image])
    times = _nanoseconds(scale, partial(gaussian, sigma=2), images)
    yield _row("Gaussian, sigma 2", times, times[0])
