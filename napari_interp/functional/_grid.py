"""Grid sampling."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import checked_fill, integers, one_of, switch
from napari_interp._core.arrays import Array, check_real, untensored, working_dtype
from napari_interp._core.sizes import check_memory
from napari_interp._kernels.backend import Backend, checked_backend
from napari_interp._kernels.edges import PaddingMode, edge_of
from napari_interp._kernels.job import Job, run_jobs
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import GridPositions
from napari_interp._kernels.sampling import ROUNDINGS, Kernel, Rounding, sampling_of
from napari_interp.functional._tensors import as_5d, result_dtype, tensor

_KERNELS: dict[str, Kernel] = {
    "bilinear": "linear",
    "trilinear": "linear",
    "nearest": "nearest",
    "bicubic": "cubic",
    "tricubic": "cubic",
    "spline": "spline",
}


def grid_sample(
    input: ArrayLike,
    grid: ArrayLike,
    mode: str = "bilinear",
    padding_mode: PaddingMode = "zeros",
    align_corners: bool | None = False,
    *,
    fill: float = 0.0,
    rounding: Rounding = "round_half_even",
    backend: Backend = "auto",
) -> Array:
    """Sample `input` at the normalised positions in `grid`.

    Parameters
    ----------
    input : (N, C, D, H, W) or (N, C, H, W) array
        The volumes or images to sample.
    grid : (N, Do, Ho, Wo, 3) or (N, Ho, Wo, 2) array
        Positions from -1 to 1. Each is (x, y, z): x runs along W, y along H and z along D. A NaN gives `fill`
        under every padding mode. So does an infinity, except that "border" and "exclude" read the edge voxel.
    mode : {"bilinear", "nearest", "bicubic", "spline"}
        Also spelt "trilinear" and "tricubic". Cubic follows PyTorch in 2-D and ONNX in 3-D.
        "spline", which PyTorch lacks, is the cubic B-spline through the voxels.
    padding_mode : str
        What lies outside: "zeros", "border" or "reflection", as in PyTorch. `napari_interp.resize` describes
        the others: "mirror", "symmetric", "circular", "exclude", "itk", "scipy_constant" and "scipy_wrap".
        `conv3d`'s names work too: "replicate" is "border", and "reflect" is "mirror".
    align_corners : bool
        Whether -1 and 1 are the centres of the end voxels, or else their outer faces.
    fill : float
        The value outside, under "zeros", "itk" and "scipy_constant", and for a position that is NaN.
    rounding : {"round_half_even", "round_prefer_ceil", "round_prefer_floor", "floor", "ceil"}
        How "nearest" picks its voxel.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    (N, C, Do, Ho, Wo) or (N, C, Ho, Wo) array
        Of the input's float type. Integers give float32, except under "nearest".

    Examples
    --------
    >>> ramp = np.array([10.0, 20, 30, 40]).reshape(1, 1, 1, 1, 4)
    >>> grid_sample(ramp, np.array([[0.0, 0, 0], [1, 0, 0]]).reshape(1, 1, 1, 2, 3)).ravel()
    array([25., 20.])
    """
    source = tensor("input", input, (5, 4))
    points = np.asarray(untensored(grid))
    jobs = grid_jobs(
        source, points, mode, padding_mode, align_corners, fill=fill, rounding=rounding, backend=backend
    )
    shape = source.shape[:2] + points.shape[1:-1]
    dtype = result_dtype(source.dtype, mode == "nearest")
    check_memory(shape, dtype, remedy="use a smaller grid")
    out = np.empty(shape, dtype)
    run_jobs(list(zip(jobs, as_5d(out))))
    return out


def grid_jobs(
    source: Array,
    grid: Array,
    mode: str,
    padding_mode: str,
    align_corners: bool | None,
    *,
    fill: float = 0.0,
    rounding: str = "round_half_even",
    backend: str = "auto",
    stepwise: bool = False,
) -> list[Job]:
    """A job for each item of the batch. `stepwise` finds even a blend's positions as PyTorch does."""
    one_of("mode", mode, _KERNELS)
    one_of("rounding", rounding, ROUNDINGS)
    align_corners = switch("align_corners", align_corners)
    _check_grid(source, grid)
    kernel = _KERNELS[mode]
    edge = edge_of(padding_mode, align_corners)
    if (kernel, edge, source.ndim) == ("cubic", "border", 5):
        edge = "clamp_past_centres" if align_corners else "clamp_past_faces"
    if source.ndim == 4:
        # An image is a volume of one slice, which every point reads at z = 0.
        source = as_5d(source)
        grid = np.concatenate([grid, np.zeros_like(grid[..., :1])], axis=-1)[:, None]
    picks = kernel == "nearest"
    shape = source.shape[2:]
    backend = checked_backend(backend)
    dtype = result_dtype(source.dtype, picks)
    fill = checked_fill(fill, dtype)
    sampling = sampling_of(kernel, edge, rounding, -0.75, source.dtype)
    blends_in_float32 = stepwise and working_dtype(source.dtype) == np.float32
    in_float32 = (picks or blends_in_float32) and working_dtype(grid.dtype) == np.float32
    jobs = []
    for item, points in zip(source, grid):
        positions = GridPositions(points, shape, align_corners, in_float32, stepwise=picks or stepwise)
        jobs.append(Job(Points(positions, shape, item.dtype, dtype, sampling, backend, fill), item, dtype))
    return jobs


def _check_grid(source: Array, grid: Array) -> None:
    check_real("grid", grid.dtype)
    if grid.ndim != source.ndim or grid.shape[-1] != source.ndim - 2:
        layout = "(N, Do, Ho, Wo, 3)" if source.ndim == 5 else "(N, Ho, Wo, 2)"
        raise ValueError(f"grid has shape {grid.shape}; an input of shape {source.shape} needs {layout}")
    if len(grid) != len(source):
        raise ValueError(
            f"input has a batch of {len(source)} and grid one of {len(grid)}; they must be equal"
        )


def affine_grid(theta: ArrayLike, size: Sequence[int], align_corners: bool | None = False) -> Array:
    """Make the normalised grid of an affine map, for `grid_sample` with the same `align_corners`.

    Parameters
    ----------
    theta : (N, 3, 4) or (N, 2, 3) array
        The matrices from normalised output positions (x, y, z, 1) to normalised input positions.
    size : (N, C, D, H, W) or (N, C, H, W)
        The shape of the output that the grid is for.
    align_corners : bool
        Whether -1 and 1 are the centres of the end voxels, or else their outer faces.

    Returns
    -------
    (N, D, H, W, 3) or (N, H, W, 2) array
        Normalised positions in x, y, z order, of theta's float type.

    Examples
    --------
    >>> affine_grid(np.eye(3, 4)[None], (1, 1, 1, 1, 4))[0, 0, 0, :, 0]
    array([-0.75, -0.25,  0.25,  0.75])
    """
    matrices, axes = np.asarray(untensored(theta)), np.size(size) - 2
    check_real("theta", matrices.dtype)
    if axes not in (2, 3) or matrices.shape != (size[0], axes, axes + 1):
        raise ValueError(
            f"theta has shape {matrices.shape} and size is {size!r}; "
            "give (N, 3, 4) with (N, C, D, H, W), or (N, 2, 3) with (N, C, H, W)"
        )
    shape = integers("size", list(size[2:]), axes)
    dtype = result_dtype(matrices.dtype)
    check_memory((len(matrices), *shape, axes), dtype, "the grid", "use a smaller size")
    out = np.empty((len(matrices), *shape, axes), dtype)
    # An axis of one voxel lies at 0 under both conventions.
    corners = switch("align_corners", align_corners)
    first, *others = ((2 * np.arange(n) - (n - 1)) / max(n - corners, 1) for n in shape)
    for item, matrix in zip(out, matrices.astype(np.float64)):
        columns = matrix.T[axes - 1 :: -1]
        terms = (line[..., None] * step for line, step in zip(np.ix_(*others), columns[1:]))
        plane = matrix[:, -1] + sum(terms)
        for position, layer in zip(first, item):
            layer[...] = plane + position * columns[0]
    return out
