"""The gradients of a resize and of a grid sampler."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import Array, untensored, working_dtype
from napari_interp._core.sizes import check_grid, check_memory
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.backward.points import grid_gradients
from napari_interp._kernels.backward.tables import spread_by_tables
from napari_interp._kernels.coordinates import Coordinates
from napari_interp._kernels.edges import PaddingMode
from napari_interp._kernels.sampling import Rounding
from napari_interp._kernels.separable import Method
from napari_interp.functional._grid import grid_jobs
from napari_interp.functional._interpolate import mode_for, resize_job, target_of
from napari_interp.functional._tensors import as_5d, gradient_of, result_dtype, rounded, tensor


def interpolate_backward(
    grad_output: ArrayLike,
    input_shape: Sequence[int],
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str | None = None,
    align_corners: bool | None = False,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    *,
    coordinates: Coordinates | None = None,
    rounding: Rounding | None = None,
    padding_mode: PaddingMode | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Array:
    """Give the gradient of `interpolate` with respect to its input.

    Each input voxel gets the gradient of every output that read it, times the weight that it had there.
    The nearest modes break ties as PyTorch's backward pass does, which at a few sizes is not as its forward
    pass does. Name a `rounding` in both calls to have the exact transpose there too.

    Parameters
    ----------
    grad_output : (N, C, W), (N, C, H, W) or (N, C, D, H, W) array
        The gradient of the loss with respect to the resized tensor.
    input_shape : sequence of ints
        The shape of the forward call's input. N and C may be left out.
    size, scale_factor : optional
        As in the forward call. The default is the size of `grad_output`. If the forward call had a
        `scale_factor`, give it here too, since it can space the outputs otherwise than their size does.
    mode, align_corners, recompute_scale_factor, antialias, coordinates, rounding, padding_mode
        As in the forward call. `interpolate` describes them.
    method, backend
        The form of the computation, and the code that computes, as in `interpolate`.

    Returns
    -------
    array
        Of the input's shape, and of `grad_output`'s float type. Integers give float32.

    Examples
    --------
    Shrinking from six voxels to two reads only two of them:

    >>> interpolate_backward(np.ones((1, 1, 2)), (1, 1, 6)).ravel()
    array([0., 1., 0., 0., 1., 0.])
    """
    gradient = tensor("grad_output", grad_output, (5, 4, 3))
    source = blank_input(input_shape, gradient)
    shape, dtype = source.shape, source.dtype
    if size is None and scale_factor is None:
        size, recompute_scale_factor = gradient.shape[2:], None
    counts, factors = target_of(source, size, scale_factor, recompute_scale_factor)
    gradient_of(gradient, shape[:2] + counts)
    rules: dict[str, Any] = {"coordinates": coordinates, "rounding": rounding, "padding_mode": padding_mode}
    mode = mode_for(source, mode)
    forward: Any = resize_job(
        source, counts, factors, mode, align_corners, antialias=antialias, for_backward=True, **rules
    )
    job = spread_by_tables(forward.operator.tables, as_5d(gradient), dtype, method, backend)
    return job.compute().reshape(shape)


def blank_input(given: Any, gradient: Array) -> Array:
    """Check a resize's `input_shape`, and give zeros of that shape that take no memory."""
    axes = gradient.ndim - 2
    if np.ndim(given) != 1 or len(given) not in (axes, axes + 2):
        shown = f"an array of shape {np.shape(given)}" if np.ndim(given) > 1 else repr(given)
        raise ValueError(
            f"input_shape is {shown}; give the {axes + 2} lengths of the input, such as input.shape"
        )
    lengths = integers("input_shape", list(given[-axes:]), axes)
    if len(given) > axes and tuple(given[:2]) != gradient.shape[:2]:
        raise ValueError(
            f"input_shape is {tuple(given)} and grad_output has shape {gradient.shape}; "
            "their N and C must be equal"
        )
    check_grid(lengths)
    shape, dtype = gradient.shape[:2] + lengths, result_dtype(gradient.dtype)
    check_memory(shape, dtype, remedy="give a smaller input_shape")
    return np.broadcast_to(np.zeros((), dtype), shape)


def grid_sample_backward(
    grad_output: ArrayLike,
    input: ArrayLike,
    grid: ArrayLike,
    mode: str = "bilinear",
    padding_mode: PaddingMode = "zeros",
    align_corners: bool | None = False,
    *,
    fill: float = 0.0,
    rounding: Rounding = "round_half_even",
    backend: Backend = "auto",
) -> tuple[Array, Array]:
    """Give the gradients of `grid_sample` with respect to its input and its grid.

    The grid's gradient is the input's slope at each position, times the voxels that one unit of the grid
    spans. It changes sign where the position is reflected. It is 0 under "nearest", where "border" clips the
    position, and for a position that is NaN or infinite.

    A linear sample has no one slope at a whole index. As in PyTorch, the slope towards the next voxel is
    taken there, and the index is worked out in float32 unless the input or the grid is float64.

    Parameters
    ----------
    grad_output : (N, C, Do, Ho, Wo) or (N, C, Ho, Wo) array
        The gradient of the loss with respect to the samples.
    input, grid : arrays
        Those of the forward call.
    mode, padding_mode, align_corners, fill, rounding
        As in the forward call. `grid_sample` describes them.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    grad_input, grad_grid : arrays
        Of the shapes and float types of `input` and `grid`. Integers give float32.

    Examples
    --------
    >>> ramp = np.array([10.0, 20, 30, 40]).reshape(1, 1, 1, 4)
    >>> grad_input, grad_grid = grid_sample_backward(np.ones((1, 1, 1, 1)), ramp, [[[[0.0, 0.0]]]])
    >>> grad_input.ravel(), grad_grid[..., 0].item()
    (array([0. , 0.5, 0.5, 0. ]), 20.0)
    """
    source = tensor("input", input, (5, 4))
    points = np.asarray(untensored(grid))
    real = working_dtype(source.dtype)
    check_memory((2, *source.shape), real, "the input's gradient", "use a smaller input")
    check_memory(points.shape, real, "the grid's gradient", "use a smaller grid")
    values = source.astype(real, order="C", copy=False)
    options: dict[str, Any] = {"fill": fill, "rounding": rounding, "backend": backend}
    jobs = grid_jobs(values, points, mode, padding_mode, align_corners, stepwise=True, **options)
    gradient = gradient_of(grad_output, source.shape[:2] + points.shape[1:-1])
    samplers: list[Any] = [job.operator for job in jobs]
    of_input, of_grid = grid_gradients(samplers, as_5d(values), as_5d(gradient), points.shape[-1])
    of_grid = of_grid.reshape(points.shape)
    return rounded(of_input.reshape(source.shape), source.dtype), rounded(of_grid, points.dtype)
