"""Filter a volume with a kernel, or with a filter named and sized in millimetres."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from napari_interp._kernels.arrays import Array, Shape, check_real
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.checks import integers, numbers, one_of
from napari_interp._kernels.combined import Combined, Unchannelled
from napari_interp._kernels.convolution import ConvMethod, convolution, separable_filter
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.separable import Method
from napari_interp._kernels.stencil import ConvPaddingMode, Stencil
from napari_interp._spatial import filter_kernels as kernels
from napari_interp._spatial.account import Filtered
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.plan import Plan, executing, make_plan
from napari_interp._spatial.volume import Volume, geometry_of

FilterName = Literal[
    "gaussian", "mean", "sobel", "sobel_magnitude", "laplacian", "laplacian_of_gaussian", "sharpen"
]
Counts = int | Sequence[int]


def plan_convolve(
    volume: Volume,
    kernel: ArrayLike,
    *,
    bias: float | Sequence[float] = 0.0,
    stride: Counts = 1,
    padding: Counts | str = "same",
    dilation: Counts = 1,
    padding_mode: ConvPaddingMode = "replicate",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: ConvMethod = "auto",
    backend: Backend = "auto",
) -> Plan:
    """Cross-correlate an image with a kernel, as `conv3d` does. Each output lies at its kernel's centre.

    Parameters
    ----------
    volume : Volume
    kernel : array
        (Kd, Kh, Kw); fewer axes mean the last ones. (Cout, Kd, Kh, Kw) or (Cout, 1, Kd, Kh, Kw) adds a
        channel axis before the spatial ones. (Cout, Cin, Kd, Kh, Kw) mixes the volume's own channel axis.
    bias : number, or one per output channel
    stride, padding, dilation
        In voxels, as for `conv3d`.
    padding_mode : {"replicate", "zeros", "reflect", "circular"}
        The default repeats the edge, so the end slices are not darkened. Under "zeros" a tap outside
        counts as `fill`: by default the image's minimum.

    Other options are as in `resize` and `conv3d`.

    Examples
    --------
    >>> convolve(Volume([[[0, 0, 1, 0, 0]]], np.eye(4)), [1, 2, 3]).data.ravel()
    array([0., 3., 2., 1., 0.], dtype=float32)
    """
    geometry, weight = _image_geometry(volume), _as_weight(kernel, volume.shape)
    offsets = np.array(numbers("bias", bias, len(weight)))
    stencil = Stencil.checked(geometry.shape, weight.shape[2:], stride, padding, dilation, padding_mode)
    operator = convolution(
        stencil,
        weight,
        offsets if offsets.any() else None,
        1,
        volume.data.dtype,
        method=method,
        backend=backend,
    )
    if weight.shape[1] == 1:
        operator = Unchannelled((operator,), 0)
    return _plan(volume, Filtered(stencil, weight, offsets), operator, dtype, fill)


def plan_apply_filter(
    volume: Volume,
    name: FilterName,
    *,
    sigma: float | Sequence[float] = 2.0,
    size: Counts = 3,
    axis: int = 0,
    amount: float = 1.0,
    bias: float = 0.0,
    stride: Counts = 1,
    padding: Counts | str = "same",
    dilation: Counts = 1,
    padding_mode: ConvPaddingMode = "replicate",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Plan:
    """Apply a named filter. Derivatives are per mm, on sheared grids too.

    Parameters
    ----------
    volume : Volume
    name : str
        "gaussian" (`sigma` in mm), "mean" (`size` in voxels), "sobel" (along spatial axis `axis`, 0 to 2),
        "sobel_magnitude", "laplacian", "laplacian_of_gaussian" (`sigma`), or "sharpen", which adds `amount`
        times the difference from a Gaussian of `sigma`.

    Other options are as in `convolve`.

    Examples
    --------
    >>> ramp = Volume(10.0 * np.arange(5).reshape(1, 1, 5), np.diag([1, 1, 2, 1]))
    >>> apply_filter(ramp, "sobel", axis=2).data.ravel()
    array([2.5, 5. , 5. , 5. , 2.5])
    """
    geometry = _image_geometry(volume)
    one_of("name", name, get_args(FilterName))
    one_of("method", method, get_args(Method))
    steps = geometry.affine[:3, :3] * integers("dilation", dilation)
    found = kernels.named(
        name, steps, _checked_sigma(sigma), _checked_size(size), axis, numbers("amount", amount, 1)[0]
    )
    (offset,) = numbers("bias", bias, 1)
    if isinstance(found, np.ndarray):
        stencil = Stencil.checked(geometry.shape, found.shape, stride, padding, dilation, padding_mode)
        whole = convolution(
            stencil,
            found[None, None],
            np.array([offset]),
            1,
            volume.data.dtype,
            method="auto",
            backend=backend,
        )
        account = Filtered(stencil, found[None, None], np.array([offset]))
        return _plan(volume, account, Unchannelled((whole,), 0), dtype, fill)
    stencil = Stencil.checked(
        geometry.shape, tuple(map(len, found.terms[0])), stride, padding, dilation, padding_mode
    )
    parts = [
        separable_filter(stencil, lines, volume.data.dtype, method=method, backend=backend)
        for lines in found.terms
    ]
    operator = (
        parts[0] if len(parts) == 1 and not offset else Combined(tuple(parts), 0, found.combine, offset)
    )
    return _plan(volume, Filtered(stencil, found, np.array([offset])), operator, dtype, fill)


def plan_gaussian(
    volume: Volume,
    *,
    sigma: float | Sequence[float],
    padding_mode: ConvPaddingMode = "replicate",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Plan:
    """Smooth an image with a Gaussian of `sigma` mm, cut off at four sigma.

    One number is round in the patient, on sheared grids too. Three follow the volume's axes, and 0 leaves
    an axis alone. Other options are as in `convolve`.

    Examples
    --------
    >>> gaussian(Volume([[[0, 0, 100, 0, 0]]], np.diag([1, 1, 2, 1])), sigma=1).data.round().ravel()
    array([ 0., 11., 79., 11.,  0.], dtype=float32)
    """
    return plan_apply_filter(
        volume,
        "gaussian",
        sigma=sigma,
        padding_mode=padding_mode,
        fill=fill,
        dtype=dtype,
        method=method,
        backend=backend,
    )


def _checked_sigma(sigma: object) -> tuple[float, ...]:
    if min(found := numbers("sigma", sigma)) < 0:
        raise ValueError(f"sigma is {sigma!r}; it is a width in mm and cannot be negative")
    return found


def _checked_size(size: object) -> Shape:
    if max(found := integers("size", size)) > (limit := 2 * kernels.MAX_RADIUS + 1):
        raise ValueError(f"size is {size!r}; the widest mean is {limit} voxels")
    return found


def _image_geometry(volume: Volume) -> Geometry:
    geometry = geometry_of(volume)
    if volume.kind == "labels":
        raise ValueError("a filter would invent labels; read the volume as an image to filter it")
    return geometry


def _as_weight(kernel: ArrayLike, shape: Shape) -> Array:
    weight = np.asarray(kernel)
    check_real("kernel", weight.dtype)
    if not 1 <= weight.ndim <= 5 or weight.size == 0:
        raise ValueError(f"kernel has shape {weight.shape}; give (Kd, Kh, Kw) or (Cout, Cin, Kd, Kh, Kw)")
    if not np.isfinite(weight).all():
        raise ValueError("kernel holds NaN or infinity, which would reach every voxel")
    weight = weight[:, None] if weight.ndim == 4 else weight[(None,) * (5 - weight.ndim)]
    if weight.shape[1] != 1 and shape[-4:-3] != weight.shape[1:2]:
        raise ValueError(f"kernel takes {weight.shape[1]} channels, but the volume has shape {shape}")
    return weight


def _plan(
    volume: Volume, account: Filtered, operator: Operator, dtype: DTypeLike | None, fill: float | None
) -> Plan:
    stencil = account.stencil
    first_centre = (np.array(stencil.spans) - 1) / 2 - stencil.before
    target = geometry_of(volume).regridded(stencil.shape, stencil.stride, first_centre)
    return replace(make_plan(volume, operator, target, dtype, fill, stencil.edge == "zeros"), account=account)


convolve = executing(plan_convolve)
apply_filter = executing(plan_apply_filter)
gaussian = executing(plan_gaussian)
