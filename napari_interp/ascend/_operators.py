"""The forward aclnn operators. As on the NPU, a call only checks and plans, and its executor then runs it."""

import math
from collections.abc import Sequence

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.sizes import check_axes
from napari_interp.ascend import _contract as contract
from napari_interp.ascend._contract import DEFAULT_PRODUCT, as_ncdhw, invalid
from napari_interp.ascend._executor import Executor, executor_of
from napari_interp.functional._grid import grid_jobs
from napari_interp.functional._interpolate import resize_job

_VOXEL_LIMIT = 2**31 - 1


def grid_sampler_3d(
    input: Array,
    grid: Array,
    interpolation_mode: int,
    padding_mode: int,
    align_corners: bool,
    out: Array,
    *,
    format: str = "NCDHW",
    product: str = DEFAULT_PRODUCT,
) -> Executor:
    """Check a call of aclnnGridSampler3D, and return an executor with `workspace_size` and `run()`.

    All three tensors have one dtype. They may be empty or non-contiguous.

    Parameters
    ----------
    input : (N, C, D, H, W) array, or (N, D, H, W, C) in NDHWC
        The volumes to sample, as float16, bfloat16, float32 or float64.
    grid : (N, Do, Ho, Wo, 3) array
        The positions, which run from -1 to 1 across the input. Each is (x, y, z): x runs along W, y along H,
        and z along D.
    interpolation_mode : {0, 1}
        0 is bilinear and 1 is nearest.
    padding_mode : {0, 1, 2}
        What lies outside the input: 0 is zeros, 1 is border and 2 is reflection.
    align_corners : bool
        If true, -1 and 1 are the centres of the end voxels. If false, they are their outer faces.
    out : (N, C, Do, Ho, Wo) array, or (N, Do, Ho, Wo, C) in NDHWC
        The array to fill. It must be writable, and share no memory with `input` or `grid`.
    format : {"NCDHW", "NDHWC", "ND"}
        The order of the axes of `input` and `out`. ND is read as NCDHW.
        NDHWC needs float32, bilinear, and C a multiple of 4.
    product : str
        The hardware whose rules apply. "Atlas A2", "Atlas A3", "Ascend 950PR" and "Ascend 950DT" take every
        dtype, and "Atlas training series" takes all but bfloat16. "Atlas inference series" and
        "Atlas 200I/500 A2" refuse the call.

    Returns
    -------
    Executor
        Its `run()` fills `out`. Its `workspace_size` estimates the bytes that `run()` allocates on this
        computer, which are not the bytes that the NPU needs.

    Raises
    ------
    AclnnError
        If the operator would refuse the call.

    Examples
    --------
    >>> ramp, out = np.array([10.0, 20]).reshape(1, 1, 1, 1, 2), np.empty((1, 1, 1, 1, 1))
    >>> grid_sampler_3d(ramp, np.zeros((1, 1, 1, 1, 3)), 0, 0, False, out).run()
    >>> out.item()
    15.0
    """
    contract.check_present(input=input, grid=grid, out=out)
    contract.check_tensors(
        contract.GRID_SAMPLER, product, format, {"input": input, "grid": grid}, {"out": out}
    )
    mode, padding, corners = contract.checked_sampler(interpolation_mode, padding_mode, align_corners)
    source = as_ncdhw(input, format)
    contract.check_grid(source, grid)
    if (voxels := math.prod(source.shape[2:])) >= _VOXEL_LIMIT:
        raise invalid(f"input has D * H * W = {voxels}; it must be below {_VOXEL_LIMIT}")
    if format == "NDHWC":
        _check_channels_last(source, mode)
    contract.check_shape("out", out, source.shape[:2] + grid.shape[1:4], format)
    if out.size and not input.size:
        raise invalid(f"input has shape {input.shape}; it has no voxel to fill a non-empty out from")
    jobs = grid_jobs(source, grid, mode, padding, corners) if out.size else []
    return executor_of(list(zip(jobs, as_ncdhw(out, format))))


def _check_channels_last(source: Array, mode: str) -> None:
    if (source.dtype.name, mode, source.shape[1] % 4) != ("float32", "bilinear", 0):
        raise invalid(
            "NDHWC needs float32, bilinear and C a multiple of 4, and this call has "
            f"{source.dtype.name}, {mode} and C = {source.shape[1]}; use NCDHW"
        )


def upsample_trilinear_3d(
    input: Array,
    output_size: Sequence[int],
    align_corners: bool,
    scales_d: float,
    scales_h: float,
    scales_w: float,
    out: Array,
    *,
    format: str = "NCDHW",
    product: str = DEFAULT_PRODUCT,
) -> Executor:
    """Check a call of aclnnUpsampleTrilinear3d, and return an executor with `workspace_size` and `run()`.

    Both tensors have one dtype. They may be non-contiguous. The batch may be empty, but no other axis.

    Parameters
    ----------
    input : (N, C, D, H, W) array, or (N, D, H, W, C) in NDHWC
        The volumes to resize, as float16, bfloat16, float32 or float64.
    output_size : three positive integers
        The output's (Do, Ho, Wo), in voxels.
    align_corners : bool
        If true, the centres of the end voxels stay in place and the scales are ignored.
    scales_d, scales_h, scales_w : float
        The output voxels per input voxel along D, H and W. They are used only if all three are positive.
        Each then sets its axis's step to 1 / scale, and must give `output_size = floor(n * scale)` for an
        axis of n voxels. Otherwise every axis takes its step from `output_size`.
    out : (N, C, Do, Ho, Wo) array, or (N, Do, Ho, Wo, C) in NDHWC
        The array to fill. It must be writable, and share no memory with `input`.
    format : {"NCDHW", "NDHWC", "ND"}
        The order of the axes of `input` and `out`. ND is read as NCDHW.
    product : str
        The hardware whose rules apply. "Atlas A2" and "Atlas A3" take every dtype, "Ascend 950PR" and
        "Ascend 950DT" all but float64, and "Atlas training series" all but bfloat16. "Atlas inference series"
        takes float16 and float32, with no infinity in the input. "Atlas 200I/500 A2" refuses the call.

    Returns
    -------
    Executor
        Its `run()` fills `out`. Its `workspace_size` estimates the bytes that `run()` allocates on this
        computer, which are not the bytes that the NPU needs.

    Raises
    ------
    AclnnError
        If the operator would refuse the call.

    Examples
    --------
    >>> ramp, out = np.array([0.0, 4]).reshape(1, 1, 1, 1, 2), np.empty((1, 1, 1, 1, 4))
    >>> upsample_trilinear_3d(ramp, (1, 1, 4), False, 1.0, 1.0, 2.0, out).run()
    >>> out.ravel()
    array([0., 1., 3., 4.])
    """
    contract.check_present(input=input, output_size=output_size, out=out)
    contract.check_tensors(contract.UPSAMPLE, product, format, {"input": input}, {"out": out})
    size = contract.checked_size(output_size)
    corners = contract.checked_flag("align_corners", align_corners)
    source = as_ncdhw(input, format)
    if 0 in source.shape[1:]:
        raise invalid(f"input has shape {input.shape}, so a volume has no voxel; only the batch may be empty")
    factors = contract.checked_factors((scales_d, scales_h, scales_w), corners, source.shape[2:], size)
    contract.check_shape("out", out, source.shape[:2] + size, format)
    if out.size == 0:
        return executor_of([])
    if product == contract.INFERENCE_SERIES and _has_infinity(source):
        raise invalid(f"input holds an infinity, which {product} does not support; replace it")
    check_axes(size)
    return executor_of([(resize_job(source, size, factors, "trilinear", corners), as_ncdhw(out, format))])


def _has_infinity(tensor: Array) -> bool:
    """Look for an infinity among the extremes, which needs no mask as large as the tensor."""
    return any(np.isinf(extreme.reduce(tensor, axis=None)) for extreme in (np.fmin, np.fmax))
