"""The backward aclnn operators. Their rules come from their pages and sources in Huawei's hicann/ops-cv."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape, native, working_dtype
from napari_interp._core.threads import thread_count
from napari_interp._kernels.backward.tables import spread_by_tables
from napari_interp.ascend import _contract as contract
from napari_interp.ascend._contract import DEFAULT_PRODUCT, as_ncdhw, invalid
from napari_interp.ascend._executor import Executor, bookkeeping_bytes, executor_of
from napari_interp.functional import grid_sample_backward
from napari_interp.functional._interpolate import resize_job

_LONGEST_AXIS, _COUNT_LIMIT, _MEMORY_LIMIT = 2**20, 2**31, 60 * 2**30
_POINTS_AT_ONCE, _BYTES_PER_POINT = 2**17, 500
"""The most that one thread holds of a grid, which is in the NumPy back end."""


def grid_sampler_3d_backward(
    grad_output: Array,
    input: Array,
    grid: Array,
    interpolation_mode: int,
    padding_mode: int,
    align_corners: bool,
    output_mask: Sequence[bool] | None,
    input_grad: Array,
    grid_grad: Array,
    *,
    format: str = "NCDHW",
    product: str = DEFAULT_PRODUCT,
) -> Executor:
    """Check a call of aclnnGridSampler3DBackward, and return an executor with `workspace_size` and `run()`.

    All five tensors have one dtype. They may be non-contiguous, and empty except along the input's D, H
    and W. The grid's gradient is 0 under nearest and where border clips, and reflection turns its sign.

    Parameters
    ----------
    grad_output : (N, C, Do, Ho, Wo) array, or (N, Do, Ho, Wo, C) in NDHWC
        The gradient of the loss with respect to the samples.
    input, grid, interpolation_mode, padding_mode, align_corners
        Those of the forward call, as `grid_sampler_3d` describes them.
    output_mask : two bools
        Whether to fill `input_grad`, and whether to fill `grid_grad`. None fills neither, as on the NPU.
    input_grad, grid_grad : arrays
        The arrays to fill, in the shapes of `input` and `grid`. Both are required, whatever the mask. They
        must be writable, and share no memory with any other tensor.
    format : {"NCDHW", "NDHWC", "ND"}
        The order of the axes of `grad_output`, `input` and `input_grad`. ND is read as NCDHW.
        NDHWC takes no float64.
    product : str
        The hardware whose rules apply, as for `grid_sampler_3d`.

    Returns
    -------
    Executor
        Its `run()` overwrites the gradients that the mask asks for. Its `workspace_size` estimates the bytes
        that `run()` allocates on this computer, which are not the bytes that the NPU needs.

    Raises
    ------
    AclnnError
        If the operator would refuse the call.

    Examples
    --------
    >>> ramp, grid = np.array([10.0, 20]).reshape(1, 1, 1, 1, 2), np.zeros((1, 1, 1, 1, 3))
    >>> grads = np.empty_like(ramp), np.empty_like(grid)
    >>> grid_sampler_3d_backward(np.ones((1,) * 5), ramp, grid, 0, 1, False, (True, True), *grads).run()
    >>> grads[0].ravel(), grads[1].ravel()
    (array([0.5, 0.5]), array([10.,  0.,  0.]))
    """
    inputs = {"input": input, "grad_output": grad_output, "grid": grid}
    outputs = {"input_grad": input_grad, "grid_grad": grid_grad}
    contract.check_present(**inputs, **outputs)
    contract.check_tensors(contract.GRID_SAMPLER_BACKWARD, product, format, inputs, outputs)
    options = contract.checked_sampler(interpolation_mode, padding_mode, align_corners)
    mask = _checked_mask(output_mask)
    source = as_ncdhw(input, format)
    contract.check_grid(source, grid)
    if format == "NDHWC" and input.dtype.name == "float64":
        raise invalid("NDHWC takes no float64; use NCDHW")
    if 0 in source.shape[2:]:
        raise invalid(f"input has shape {input.shape}, so a volume has no voxel; only N and C may be 0")
    contract.check_shape("grad_output", grad_output, source.shape[:2] + grid.shape[1:4], format)
    contract.check_shape("input_grad", input_grad, source.shape, format)
    contract.check_shape("grid_grad", grid_grad, grid.shape, "ND")
    if not any(mask):
        return executor_of([])
    gradient, targets = as_ncdhw(grad_output, format), (as_ncdhw(input_grad, format), grid_grad)

    def fill() -> None:
        results = grid_sample_backward(gradient, source, grid, *options) if gradient.size else (0, 0)
        for is_wanted, target, result in zip(mask, targets, results):
            if is_wanted:
                target[...] = result

    return Executor(_sampler_workspace(gradient, source, grid) if gradient.size else 0, fill)


def _checked_mask(mask: Any) -> list[bool]:
    if mask is None:
        return [False, False]
    if np.asarray(mask, dtype=object).shape != (2,):
        raise invalid(f"output_mask is {mask!r}; give True or False for each of input_grad and grid_grad")
    return [contract.checked_flag(f"output_mask[{place}]", flag) for place, flag in enumerate(mask)]


def _sampler_workspace(gradient: Array, source: Array, grid: Array) -> int:
    """Both sums, their rounded copies, the inputs in the sums' type, and each thread's positions."""
    values = 2 * source.size + 2 * grid.size + gradient.size
    points = thread_count() * min(grid[0].size // 3, _POINTS_AT_ONCE)
    held = (values + points * source.shape[1]) * working_dtype(source.dtype).itemsize + source.nbytes
    return held + points * _BYTES_PER_POINT + bookkeeping_bytes(len(source))


def upsample_trilinear_3d_backward(
    grad_out: Array,
    output_size: Sequence[int],
    input_size: Sequence[int],
    align_corners: bool,
    scales_d: float,
    scales_h: float,
    scales_w: float,
    grad_input: Array,
    *,
    format: str = "NCDHW",
    product: str = DEFAULT_PRODUCT,
) -> Executor:
    """Check a call of aclnnUpsampleTrilinear3dBackward, and return an executor, as the forward call does.

    Both tensors have one dtype. They may be non-contiguous. N and C may be 0, and no axis may pass 2^20.

    Parameters
    ----------
    grad_out : (N, C, Do, Ho, Wo) array, or (N, Do, Ho, Wo, C) in NDHWC
        The gradient of the loss with respect to the resized volumes.
    output_size : three positive integers
        Its (Do, Ho, Wo), in voxels.
    input_size : five integers
        The (N, C, D, H, W) of the forward call's input, whatever the format.
    align_corners, scales_d, scales_h, scales_w
        Those of the forward call, as `upsample_trilinear_3d` describes them.
    grad_input : (N, C, D, H, W) array, or (N, D, H, W, C) in NDHWC
        The array to fill. It must be writable, and share no memory with `grad_out`.
    format : {"NCDHW", "NDHWC", "ND"}
        The order of the axes of `grad_out` and `grad_input`. ND is read as NCDHW.
    product : str
        The hardware whose rules apply. "Atlas A2", "Atlas A3" and "Atlas inference series" take every dtype,
        and "Atlas training series" all but bfloat16. "Ascend 950PR", "Ascend 950DT" and "Atlas 200I/500 A2"
        refuse the call.

    Returns
    -------
    Executor
        Its `run()` overwrites `grad_input`. Its `workspace_size` estimates the bytes that `run()` allocates
        on this computer, which are not the bytes that the NPU needs.

    Raises
    ------
    AclnnError
        If the operator would refuse the call.

    Examples
    --------
    >>> gradient, out = np.arange(4.0).reshape(1, 1, 1, 1, 4), np.empty((1, 1, 1, 1, 2))
    >>> upsample_trilinear_3d_backward(gradient, (1, 1, 4), out.shape, False, 0, 0, 0, out).run()
    >>> out.ravel()
    array([1.25, 4.75])
    """
    inputs, outputs = {"grad_out": grad_out}, {"grad_input": grad_input}
    contract.check_present(**inputs, output_size=output_size, input_size=input_size, **outputs)
    contract.check_tensors(contract.UPSAMPLE_BACKWARD, product, format, inputs, outputs)
    size, shape = contract.checked_size(output_size), _checked_input_size(input_size)
    corners = contract.checked_flag("align_corners", align_corners)
    contract.check_shape("grad_out", grad_out, shape[:2] + size, format)
    contract.check_shape("grad_input", grad_input, shape, format)
    _check_limits(shape, size)
    factors = contract.checked_factors((scales_d, scales_h, scales_w), corners, shape[2:], size)
    if grad_out.size == 0:
        return executor_of([])
    target = as_ncdhw(grad_input, format)
    # The forward call is only planned, so any array of its input's shape will do.
    forward: Any = resize_job(target, size, factors, "trilinear", corners).operator
    job = spread_by_tables(forward.tables, as_ncdhw(grad_out, format), native(target.dtype), "auto", "auto")
    return executor_of([(job, target)])


def _checked_input_size(size: Any) -> Shape:
    given = np.asarray(size, dtype=object)
    if given.shape != (5,) or not all(map(contract.is_integer, given)) or min(given[2:]) < 1:
        raise invalid(f"input_size is {size!r}; give five integers (N, C, D, H, W), the last three positive")
    return tuple(map(int, given))


def _check_limits(shape: Shape, size: Shape) -> None:
    if (longest := max(shape + size)) > _LONGEST_AXIS:
        raise invalid(f"an axis has {longest} values; each may have at most 2^20 = {_LONGEST_AXIS}")
    volumes, lengths = math.prod(shape[:2]), shape[2:]
    counts = {"N * C * Do * Ho": volumes * math.prod(size[:2]), "H * W": math.prod(lengths[1:])}
    for name, count in counts.items():
        if count >= _COUNT_LIMIT:
            raise invalid(f"{name} is {count}; it must be below 2^31 = {_COUNT_LIMIT}")
    # The operator resizes W, then H, then D, and keeps every stage in float32.
    stages = (math.prod(size[:kept] + lengths[kept:]) for kept in range(4))
    if (needed := 4 * volumes * sum(stages)) >= _MEMORY_LIMIT:
        raise invalid(f"the operator would hold {needed / 2**30:.1f} GiB, and needs less than 60; use less")
