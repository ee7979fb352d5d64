"""Resampling along one axis, at any evenly spaced positions."""

from dataclasses import replace
from typing import Literal, get_args

from numpy.typing import ArrayLike

from napari_interp._core.arguments import checked_fill, integers, numbers, one_of
from napari_interp._core.arrays import Array
from napari_interp._core.sizes import check_grid, check_memory
from napari_interp._kernels.coordinates import AxisMap
from napari_interp._kernels.edges import PaddingMode, edge_of
from napari_interp._kernels.job import Job
from napari_interp._kernels.sampling import ROUNDINGS, Rounding, sampling_of
from napari_interp._kernels.separable import separable
from napari_interp._kernels.weights import copying, resizing
from napari_interp.functional._tensors import as_5d, result_dtype, tensor

AxisMode = Literal["nearest", "linear", "cubic", "spline", "lanczos", "sinc", "area"]
_MOST_LOBES = 16


def resample_axis(
    input: ArrayLike,
    axis: int,
    size: int,
    *,
    start: float = 0.0,
    step: float = 1.0,
    mode: AxisMode = "linear",
    antialias: bool = False,
    padding_mode: PaddingMode = "border",
    fill: float = 0.0,
    rounding: Rounding = "round_prefer_ceil",
    cubic_a: float = -0.75,
    lobes: int = 3,
) -> Array:
    """Resample one spatial axis, so that output i reads the input at index `start + step * i`.

    PyTorch has no such function. It covers the resizes that `interpolate` has no arguments for.

    Parameters
    ----------
    input : (N, C, W), (N, C, H, W) or (N, C, D, H, W) array
        The lines, images or volumes to resample.
    axis : int
        The axis of `input`, which is neither N nor C. A negative one counts from the last.
    size : int
        The output's length along it.
    start, step : float
        The index that the first output reads, and the positive distance to the next, in input voxels.
    mode : {"linear", "nearest", "cubic", "spline", "lanczos", "sinc", "area"}
        The kernel. "sinc" is ITK's Lanczos, whose weights are not scaled to sum to 1. "area" weighs each
        voxel by its overlap with the output's.
    antialias : bool
        Widen a blending kernel by `step`, if that is above 1.
    padding_mode : str
        What lies outside, as in `grid_sample`. "reflection" mirrors about the outer faces.
    fill : float
        The value outside, under "zeros", "itk" and "scipy_constant".
    rounding : {"round_prefer_ceil", "round_prefer_floor", "round_half_even", "floor", "ceil"}
        How "nearest" picks its voxel.
    cubic_a : float
        The constant of Keys' kernel, which "cubic" uses.
    lobes : int
        The radius of "lanczos" and "sinc" in voxels, up to 16.

    Returns
    -------
    array
        Of the input's float type. Integers give float32, except under "nearest".

    Examples
    --------
    >>> resample_axis([[[0.0, 10, 20, 30]]], -1, 3, start=0.5, step=1.25).ravel()
    array([ 5. , 17.5, 30. ])
    """
    source = tensor("input", input, (5, 4, 3))
    (along,) = integers("axis", axis, 1, least=-source.ndim)
    if along >= source.ndim or along % source.ndim < 2:
        raise ValueError(f"axis is {axis!r}; an input of shape {source.shape} has 2 to {source.ndim - 1}")
    one_of("mode", mode, get_args(AxisMode))
    one_of("rounding", rounding, ROUNDINGS)
    (count,) = integers("size", size, 1)
    line = AxisMap(count, scale=numbers("step", step, 1, above=0)[0], offset=numbers("start", start, 1)[0])
    check_grid((count,))
    along = along % source.ndim
    picks = mode == "nearest"
    edge = edge_of(padding_mode)
    shape = (*source.shape[:along], count, *source.shape[along + 1 :])
    dtype = result_dtype(source.dtype, picks)
    check_memory(shape, dtype, remedy="choose a smaller size")
    plain = sampling_of(mode, edge, rounding, numbers("cubic_a", cubic_a, 1)[0], source.dtype)
    widened = max(line.scale, 1.0) if antialias and not picks else 1.0
    (lobes,) = integers("lobes", lobes, 1, most=_MOST_LOBES)
    sampling = replace(plain, stretch=line.scale if mode == "area" else widened, lobes=lobes)
    tables = [copying(length) for length in as_5d(source).shape[2:]]
    tables[along - source.ndim] = resizing(line, source.shape[along], sampling)
    fill = checked_fill(fill, dtype)
    operator = separable(tuple(tables), dtype, method="auto", backend="auto", fill=fill, picks=picks)
    return Job(operator, as_5d(source), dtype).compute().reshape(shape)
