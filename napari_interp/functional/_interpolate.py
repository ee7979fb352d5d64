"""Resizing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import one_of, switch
from napari_interp._core.arrays import Array, DType, Shape, working_dtype
from napari_interp._core.sizes import check_memory
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.coordinates import Coordinates, chosen_coordinates, resize_map, resize_target
from napari_interp._kernels.edges import PaddingMode, edge_of
from napari_interp._kernels.job import Job
from napari_interp._kernels.labelling import BestClass, label_dtype
from napari_interp._kernels.sampling import ROUNDINGS, Kernel, Rounding, Sampling, sampling_of
from napari_interp._kernels.separable import Method, separable
from napari_interp._kernels.weights import AxisWeights, ResizedAxis, copying, pooled, resizing, sampled
from napari_interp.functional._tensors import as_5d, result_dtype, tensor

_MODES: dict[str, tuple[Kernel, Shape]] = {
    "nearest": ("nearest", (3, 4, 5)),
    "nearest-exact": ("nearest", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
    "tricubic": ("cubic", (5,)),
    "spline": ("spline", (3, 4, 5)),
    "lanczos": ("lanczos", (3, 4, 5)),
    "area": ("area", (3, 4, 5)),
}
"""For each mode, its kernel and the ranks of input that it takes."""
_BLENDING = ("linear", "cubic", "spline", "lanczos")
_OPTIONS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "align_corners": (None, ("linear", "cubic", "spline")),
    "antialias": (None, _BLENDING),
    "coordinates": (get_args(Coordinates), (*_BLENDING, "nearest")),
    "rounding": (ROUNDINGS, ("nearest",)),
    "padding_mode": (get_args(PaddingMode), (*_BLENDING, "nearest")),
}
"""For each option, its choices and the kernels that it has a meaning for."""
LINEAR_MODES = {3: "linear", 4: "bilinear", 5: "trilinear"}
"""The linear mode for each rank of input, which counts N and C."""


def interpolate(
    input: ArrayLike,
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
    argmax: bool = False,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Array:
    """Resize the spatial axes of `input`.

    Parameters
    ----------
    input : (N, C, W), (N, C, H, W) or (N, C, D, H, W) array
        The lines, images or volumes to resize.
    size : int, or one for each spatial axis, optional
        The output's length in voxels. Give this or `scale_factor`.
    scale_factor : float, or one for each spatial axis, optional
        A factor `s` makes `floor(n * s)` outputs, `1 / s` apart. Giving that size may space them otherwise.
    mode : str, optional
        "linear", "bilinear", "trilinear", "bicubic" or "tricubic", which must fit the number of spatial axes;
        "nearest", "nearest-exact" or "area"; "lanczos", which needs `antialias`, as in PyTorch; or "spline",
        the cubic B-spline through the voxels, which PyTorch lacks. The default is the linear mode that fits
        the input, where PyTorch's is "nearest".
    align_corners : bool, optional
        Whether the end samples lie on the end voxels' centres. For the linear, cubic and spline modes.
    recompute_scale_factor : bool, optional
        Use `scale_factor` only to find the size, and then take the step from that size.
    antialias : bool
        Widen the kernel when shrinking. For the linear, cubic, spline and Lanczos modes.
    coordinates : str, optional
        One of ONNX's rules in place of PyTorch's: "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
        "asymmetric" or "align_corners". With it, the other defaults are ONNX's too.
    rounding : {"round_prefer_floor", "round_prefer_ceil", "round_half_even", "floor", "ceil"}, optional
        How the nearest modes pick their voxel, in place of PyTorch's way.
    padding_mode : str, optional
        What lies outside, as in `grid_sample`, in place of PyTorch's way.
    argmax : bool
        The channels are class scores. Return the result's `argmax(1)`, without ever holding that result.
    method : {"auto", "gather", "matrix"}
        Whether to sum weighted rows or to multiply by a weight matrix. Only speed and rounding differ.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    array
        With the input's N, C and float type. Integers give float32, except under the nearest modes.
        With `argmax` it has no C, and is of the smallest unsigned type that holds the classes' numbers.

    Examples
    --------
    >>> interpolate(np.arange(4.0).reshape(1, 1, 4), size=8, mode="linear").ravel()
    array([0.  , 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3.  ])
    """
    source = tensor("input", input, (5, 4, 3))
    mode = mode_for(source, mode)
    counts, factors = target_of(source, size, scale_factor, recompute_scale_factor)
    if argmax and source.shape[1] < 2:
        raise ValueError(
            f"argmax needs the scores of two or more classes, and input has shape {source.shape}"
        )
    if argmax:
        shape = source.shape[:1] + counts
        dtype = label_dtype(source.shape[1])
    else:
        picks = mode in ("nearest", "nearest-exact")
        shape = source.shape[:2] + counts
        dtype = result_dtype(source.dtype, picks)
    # Refused here, a result that does not fit costs no weight tables.
    check_memory(shape, dtype, remedy="choose a smaller size or scale_factor")
    job = resize_job(
        source,
        counts,
        factors,
        mode,
        align_corners,
        antialias=antialias,
        coordinates=coordinates,
        rounding=rounding,
        padding_mode=padding_mode,
        method=method,
        backend=backend,
    )
    if argmax:
        best = BestClass(job.operator, source.shape[1])
        job = Job(best, job.source, best.traits.dtype)
    return job.compute().reshape(shape)


def mode_for(source: Array, mode: str | None) -> str:
    return LINEAR_MODES[source.ndim] if mode is None else mode


def target_of(
    source: Array, size: Any, scale_factor: Any, recompute: bool | None
) -> tuple[Shape, Sequence[float | None]]:
    """The output's spatial shape, and the factors that set its steps. None means that the size does."""
    if switch("recompute_scale_factor", recompute) and size is not None:
        raise ValueError(
            "recompute_scale_factor has no meaning with a size; give scale_factor, or leave it out"
        )
    counts, factors = resize_target(source.shape[2:], size, scale_factor, "scale_factor")
    return counts, (None,) * len(counts) if recompute else factors


def resize_job(
    source: Array,
    counts: Shape,
    factors: Sequence[float | None],
    mode: str,
    align_corners: bool | None,
    *,
    antialias: bool = False,
    coordinates: str | None = None,
    rounding: str | None = None,
    padding_mode: str | None = None,
    method: str = "auto",
    backend: str = "auto",
    for_backward: bool = False,
) -> Job:
    """The job on the 5-D view of `source`. A factor of None means "use the size" on that axis."""
    align_corners, antialias = switch("align_corners", align_corners), switch("antialias", antialias)
    rules = {"coordinates": coordinates, "rounding": rounding, "padding_mode": padding_mode}
    kernel = _checked_kernel(source, mode, {"align_corners": align_corners, "antialias": antialias, **rules})
    as_pytorch = coordinates is None and rounding is None
    rule = chosen_coordinates(coordinates, align_corners, "asymmetric" if mode == "nearest" else "half_pixel")
    # PyTorch's antialiasing follows Pillow, with its cubic constant and its edges.
    pillow = antialias and as_pytorch
    edge = edge_of(padding_mode or ("exclude" if pillow else "border"), rule == "align_corners")
    default_rounding = "round_prefer_ceil" if mode == "nearest-exact" else "round_prefer_floor"
    cubic_a = -0.5 if pillow else -0.75
    sampling = sampling_of(kernel, edge, rounding or default_rounding, cubic_a, source.dtype)
    # A line or an image is a volume whose first axes have one voxel, which is copied.
    tables = [pooled(1, 1) if kernel == "area" else copying(1)] * (5 - source.ndim)
    for length, count, factor in zip(source.shape[2:], counts, factors):
        if as_pytorch and count == length:
            factor = None
        if kernel == "area":
            tables.append(pooled(length, count))
        elif kernel == "nearest" and as_pytorch:
            tables.append(_nearest_table(length, count, factor, mode, source.dtype, for_backward))
        else:
            tables.append(_table(length, count, factor, rule, sampling, antialias, as_pytorch))
    picks = kernel == "nearest"
    dtype = result_dtype(source.dtype, picks)
    operator = separable(tuple(tables), dtype, method=method, backend=backend, picks=picks)
    return Job(operator, as_5d(source), dtype)


def _checked_kernel(source: Array, mode: str, given: dict[str, Any]) -> Kernel:
    one_of("mode", mode, _MODES)
    kernel, ranks = _MODES[mode]
    if source.ndim not in ranks:
        fitting = ", ".join(name for name, (_, ranks) in _MODES.items() if source.ndim in ranks)
        raise ValueError(
            f"mode {mode!r} does not fit an input of shape {source.shape}; choose one of {fitting}"
        )
    for name, (choices, kernels) in _OPTIONS.items():
        value = given[name]
        if value and choices:
            one_of(name, value, choices)
        if value and kernel not in kernels:
            raise ValueError(
                f"{name}={value!r} has no meaning with mode {mode!r}; it is for {', '.join(kernels)}"
            )
    if kernel == "lanczos" and not given["antialias"]:
        raise ValueError("mode 'lanczos' always antialiases, as PyTorch's does; give antialias=True")
    return kernel


def pytorch_nearest(length: int, count: int, factor: float | None, mode: str, dtype: DType) -> Array:
    """The voxels that PyTorch picks. It rounds the ratio and the position to float32, which decides ties."""
    real = working_dtype(dtype)
    half = 0.5 if mode == "nearest-exact" else 0.0
    ratio = real.type(length / count if factor is None else 1 / factor)
    position = ((np.arange(count) + half) * ratio - half).astype(real).astype(np.float64)
    return np.floor((position + half).astype(np.float32)).astype(np.float64)


def _backward_nearest(length: int, count: int, factor: float | None, mode: str) -> Array:
    """The voxels that PyTorch's backward pass picks. It rounds otherwise, and so differs at a few ties."""
    half = 0.5 if mode == "nearest-exact" else 0.0
    ratio = np.float32(length / count if factor is None else 1 / factor)
    return np.floor(((np.arange(count) + half) * ratio).astype(np.float32)).astype(np.float64)


def _nearest_table(
    length: int, count: int, factor: float | None, mode: str, dtype: DType, for_backward: bool
) -> AxisWeights:
    """PyTorch's choice of voxels, with the rule that it follows except at some ties."""
    rule, rounding = ("asymmetric", "floor") if mode == "nearest" else ("half_pixel", "round_prefer_ceil")
    sampling = Sampling("nearest", "border", rounding)
    if for_backward:
        voxels = _backward_nearest(length, count, factor, mode)
    else:
        voxels = pytorch_nearest(length, count, factor, mode, dtype)
    picked = sampled(voxels, length, sampling)
    return replace(picked, rule=ResizedAxis(resize_map(length, count, rule, factor), sampling))


def _table(
    length: int,
    count: int,
    factor: float | None,
    rule: str,
    sampling: Sampling,
    antialias: bool,
    as_pytorch: bool,
) -> AxisWeights:
    axis = resize_map(length, count, rule, factor)
    if not antialias:
        return resizing(axis, length, sampling)
    ratio = length / count if factor is None else 1 / factor
    if as_pytorch and rule == "align_corners":
        # With antialiasing PyTorch takes the step of align_corners, but the offset of half_pixel.
        ratio = axis.scale if count > 1 else 0.0
        axis = replace(axis, offset=(ratio - 1) / 2)
    return resizing(axis, length, replace(sampling, stretch=max(ratio, 1.0)))
