"""Filter a volume with a kernel, or with a filter named and sized in millimetres."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from napari_interp._core.arguments import integers, numbers, one_of
from napari_interp._core.arrays import Array, DType, Shape, check_real, untensored, working_dtype
from napari_interp._kernels.backend import Backend, checked_backend
from napari_interp._kernels.combined import Combined
from napari_interp._kernels.convolution import ConvMethod, convolution, separable_filter
from napari_interp._kernels.edges import FilterPaddingMode
from napari_interp._kernels.median import Median
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.separable import Method
from napari_interp._kernels.stencil import Stencil
from napari_interp._spatial import filter_kernels as kernels
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.plan import (
    Plan,
    computing_dtype,
    finished,
    make_plan,
    planner_for,
    with_new_meaning,
)
from napari_interp._spatial.volume import Volume, geometry_of

FilterName = Literal[
    "gaussian", "mean", "median", "sobel", "sobel_magnitude", "laplacian", "laplacian_of_gaussian", "sharpen"
]
Counts = int | Sequence[int]
Options = dict[str, Any]

MOST_MEDIAN_TAPS = 15**3
FILTER_SHAPES = ("sigma", "size", "axis", "amount")
"""The arguments of `apply_filter` that shape a kernel."""
FILTER_USES = {
    "gaussian": ("sigma",),
    "mean": ("size",),
    "median": ("size",),
    "sobel": ("axis",),
    "sobel_magnitude": (),
    "laplacian": (),
    "laplacian_of_gaussian": ("sigma",),
    "sharpen": ("sigma", "amount"),
}
"""The arguments among `FILTER_SHAPES` that each filter uses."""
_PER_LENGTH = {"sobel": "/mm", "sobel_magnitude": "/mm", "laplacian": "/mm²", "laplacian_of_gaussian": "/mm²"}
"""What each derivative adds to the unit of the values."""


def convolve(
    volume: Volume,
    kernel: ArrayLike,
    *,
    bias: float | Sequence[float] = 0.0,
    stride: Counts = 1,
    padding: Counts | str = "same",
    dilation: Counts = 1,
    padding_mode: FilterPaddingMode = "border",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: ConvMethod = "auto",
    backend: Backend = "auto",
) -> Volume:
    """Apply a convolution to an image, as `conv3d` does: the kernel is not flipped.

    Each output lies at its kernel's centre.

    Parameters
    ----------
    volume : Volume
        An image. Axes before the last three pass through.
    kernel : array
        The weights, of shape (Kd, Kh, Kw). A kernel with fewer axes lies along the last ones.
        (Cout, Kd, Kh, Kw) or (Cout, 1, Kd, Kh, Kw) adds a channel axis before the spatial ones, and
        (Cout, Cin, Kd, Kh, Kw) mixes the volume's own channels.
    bias : float, or one for each output channel
        Added to every output, in the result's units.
    stride : int or three ints
        The step between outputs, in voxels.
    padding : "same", "valid", int or three ints
        The voxels added on each side. With an even kernel, "same" puts the extra one after the data.
    dilation : int or three ints
        The step between the kernel's entries, in voxels.
    padding_mode : {"border", "zeros", "mirror", "symmetric", "circular"}
        What lies outside the volume. See `resize` for these modes and their other names. The default repeats
        the edge voxel, so the end slices are not darkened.
    fill : float, optional
        The value outside the volume under "zeros", in the image's units. By default it is the lower of 0
        and the channel's minimum.
    dtype : dtype, optional
        By default float32, but float64 keeps its type. Integer results are rounded and clipped.
    method : {"auto", "direct", "matrix", "separable", "fft"}
        The form of the computation. They differ only in speed and rounding.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    Volume
        An image, which is lazy if `volume` is.

    Examples
    --------
    >>> convolve(Volume([[[0, 0, 1, 0, 0]]], np.eye(4)), [1, 2, 3]).data.ravel()
    array([0., 3., 2., 1., 0.], dtype=float32)
    """
    return finished(plan_convolve(**locals()))


@planner_for(convolve)
def plan_convolve(volume: Volume, kernel: ArrayLike, bias: Any, **options: Any) -> Plan:
    geometry = _image_geometry(volume)
    weight = _as_weight(kernel, volume.shape)
    biases = np.array(numbers("bias", bias, len(weight)))
    stencil = _stencil(geometry, weight.shape[2:], options)
    added = biases if biases.any() else None
    dtype = _filtered_dtype(volume, options)
    operator = convolution(stencil, weight, added, 1, dtype, options["method"], options["backend"])
    operator = replace(operator, has_channels=weight.shape[1] > 1)
    gains = weight.sum(axis=(1, 2, 3, 4), dtype=np.float64)
    return replace(_plan(volume, stencil, operator, options, _is_neutral(gains, biases)), kernel=weight)


def apply_filter(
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
    padding_mode: FilterPaddingMode = "border",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Volume:
    """Smooth, sharpen or differentiate an image with a named filter.

    Derivatives are per mm, on sheared grids too.

    Parameters
    ----------
    volume : Volume
        An image. Axes before the last three pass through.
    name : str
        "gaussian", "mean", "median", "sobel", "sobel_magnitude", "laplacian", "laplacian_of_gaussian" or
        "sharpen".
    sigma : float or three
        The Gaussian's standard deviation in mm, for "gaussian", "laplacian_of_gaussian" and "sharpen".
    size : int or three ints
        The width of "mean" or "median", in voxels. That of a median is odd.
    axis : {0, 1, 2}
        The spatial axis along which "sobel" differentiates.
    amount : float
        "sharpen" adds this many times the image's difference from its Gaussian.
    bias : float
        Added to every output, in the result's units.
    stride : int or three ints
        The step between outputs, in voxels.
    padding : "same", "valid", int or three ints
        The voxels added on each side. With an even kernel, "same" puts the extra one after the data.
    dilation : int or three ints
        The step between the kernel's entries, in voxels.
    padding_mode : {"border", "zeros", "mirror", "symmetric", "circular"}
        What lies outside the volume. See `resize` for these modes and their other names. The default repeats
        the edge voxel, so the end slices are not darkened.
    fill : float, optional
        The value outside the volume under "zeros", in the image's units. By default it is the lower of 0
        and the channel's minimum.
    dtype : dtype, optional
        By default float32, but float64 keeps its type. Integer results are rounded and clipped.
    method : {"auto", "gather", "matrix"}
        Whether to sum weighted rows or to multiply by a weight matrix. Only speed and rounding differ.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    Volume
        An image, which is lazy if `volume` is.

    Raises
    ------
    ValueError
        When `sigma`, `size`, `axis` or `amount` is changed for a filter that does not use it.

    Examples
    --------
    >>> ramp = Volume(10.0 * np.arange(5).reshape(1, 1, 5), np.diag([1, 1, 2, 1]))
    >>> apply_filter(ramp, "sobel", axis=2).data.ravel()
    array([2.5, 5. , 5. , 5. , 2.5])
    """
    return finished(plan_apply_filter(**locals()))


@planner_for(apply_filter)
def plan_apply_filter(volume: Volume, name: str, bias: Any, method: str, **options: Any) -> Plan:
    geometry = _image_geometry(volume)
    one_of("name", name, FILTER_USES)
    one_of("method", method, get_args(Method))
    steps = geometry.affine[:3, :3] * integers("dilation", options["dilation"])
    sigma, size, axis, amount = (options.pop(shape) for shape in FILTER_SHAPES)
    _refuse_unused(name, sigma=sigma, size=size, axis=axis, amount=amount)
    (factor,) = numbers("amount", amount, 1)
    (offset,) = numbers("bias", bias, 1)
    if name == "median":
        plan = _plan_median(volume, size, offset, options)
    else:
        kernel = kernels.named(name, steps, _checked_sigma(sigma), _checked_size(size), axis, factor)
        if isinstance(kernel, kernels.Terms):
            plan = _plan_terms(volume, kernel, offset, method, options)
        else:
            plan = plan_convolve(volume, kernel, bias=offset, **options)
    unit = None
    if volume.description.unit and not offset:
        unit = volume.description.unit + _PER_LENGTH.get(name, "")
    return replace(plan, description=replace(plan.description, unit=unit))


def _plan_terms(volume: Volume, kernel: kernels.Terms, bias: float, method: str, options: Options) -> Plan:
    stencil = _stencil(geometry_of(volume), kernel.shape, options)
    dtype = _filtered_dtype(volume, options)
    backend = options["backend"]
    parts = tuple(
        separable_filter(stencil, lines, dtype, method=method, backend=backend) for lines in kernel.terms
    )
    operator = parts[0] if len(parts) == 1 and not bias else Combined(parts, kernel.combine, bias)
    plan = _plan(volume, stencil, operator, options, _is_neutral(kernel.sum(), bias))
    return replace(plan, kernel=kernel if kernel.is_linear else None)


def _plan_median(volume: Volume, size: Counts, bias: float, options: Options) -> Plan:
    widths = integers("size", size)
    if not all(width % 2 for width in widths):
        raise ValueError(f"size is {size!r}; a median needs a middle voxel, so give odd numbers")
    if math.prod(widths) > MOST_MEDIAN_TAPS:
        raise ValueError(
            f"size is {size!r}; a median takes up to {MOST_MEDIAN_TAPS} voxels, as in 15 x 15 x 15"
        )
    checked_backend(options["backend"])
    stencil = _stencil(geometry_of(volume), widths, options)
    operator = Median(stencil, working_dtype(_filtered_dtype(volume, options)), bias)
    return _plan(volume, stencil, operator, options, neutral=not bias)


def _refuse_unused(name: str, **shapes: Any) -> None:
    defaults = inspect.signature(apply_filter).parameters
    advice = f"it takes {' and '.join(FILTER_USES[name])}" if FILTER_USES[name] else "leave it out"
    for shape, value in shapes.items():
        if shape not in FILTER_USES[name] and np.any(np.asarray(value) != defaults[shape].default):
            raise ValueError(f"{shape} is {value!r}, but the filter {name} does not use it; {advice}")


def gaussian(
    volume: Volume,
    *,
    sigma: float | Sequence[float],
    padding_mode: FilterPaddingMode = "border",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Volume:
    """Smooth an image with a Gaussian of `sigma` mm, cut off at four sigma.

    Parameters
    ----------
    volume : Volume
        An image. Axes before the last three pass through.
    sigma : float or three
        The standard deviation in mm. One number is round in the patient, on sheared grids too. Three follow
        the volume's axes, and 0 leaves an axis alone.
    padding_mode : {"border", "zeros", "mirror", "symmetric", "circular"}
        What lies outside the volume. See `resize` for these modes and their other names. The default repeats
        the edge voxel, so the end slices are not darkened.
    fill : float, optional
        The value outside the volume under "zeros", in the image's units. By default it is the lower of 0
        and the channel's minimum.
    dtype : dtype, optional
        By default float32, but float64 keeps its type. Integer results are rounded and clipped.
    method : {"auto", "gather", "matrix"}
        Whether to sum weighted rows or to multiply by a weight matrix. Only speed and rounding differ.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    Volume
        An image on the same grid, which is lazy if `volume` is.

    Examples
    --------
    >>> gaussian(Volume([[[0, 0, 100, 0, 0]]], np.diag([1, 1, 2, 1])), sigma=1).data.round().ravel()
    array([ 0., 11., 79., 11.,  0.], dtype=float32)
    """
    return finished(plan_gaussian(**locals()))


@planner_for(gaussian)
def plan_gaussian(volume: Volume, **options: Any) -> Plan:
    return plan_apply_filter(volume, "gaussian", **options)


def _checked_sigma(sigma: object) -> tuple[float, ...]:
    widths = numbers("sigma", sigma)
    if min(widths) < 0:
        raise ValueError(f"sigma is {sigma!r}; it is a width in mm and cannot be negative")
    return widths


def _checked_size(size: object) -> Shape:
    widths = integers("size", size)
    limit = 2 * kernels.MAX_RADIUS + 1
    if max(widths) > limit:
        raise ValueError(f"size is {size!r}; the widest mean is {limit} voxels")
    return widths


def _image_geometry(volume: Volume) -> Geometry:
    geometry = geometry_of(volume)
    if volume.kind == "labels":
        raise ValueError("a filter would invent labels; read the volume as an image to filter it")
    return geometry


def _as_weight(kernel: ArrayLike, shape: Shape) -> Array:
    weight = np.asarray(untensored(kernel))
    check_real("kernel", weight.dtype)
    if not 1 <= weight.ndim <= 5 or weight.size == 0:
        raise ValueError(f"kernel has shape {weight.shape}; give (Kd, Kh, Kw) or (Cout, Cin, Kd, Kh, Kw)")
    if not np.isfinite(weight).all():
        raise ValueError("kernel holds NaN or infinity, which would reach every voxel")
    weight = weight[:, None] if weight.ndim == 4 else weight[(None,) * (5 - weight.ndim)]
    if weight.shape[1] != 1 and shape[-4:-3] != weight.shape[1:2]:
        raise ValueError(f"kernel takes {weight.shape[1]} channels, but the volume has shape {shape}")
    return weight


def _filtered_dtype(volume: Volume, options: Options) -> DType:
    """The type that the operator takes its input to have, from which its own precision follows."""
    needs_double = computing_dtype(volume, options["dtype"]) == np.float64
    return np.dtype(np.float64) if needs_double else volume.data.dtype


def _stencil(geometry: Geometry, kernel: Shape, options: Options) -> Stencil:
    placing = (options[name] for name in ("stride", "padding", "dilation", "padding_mode"))
    return Stencil.checked(geometry.shape, kernel, *placing)


def _is_neutral(gain: Array, bias: ArrayLike) -> bool:
    """Whether a filter leaves a constant about as it is."""
    return bool(np.allclose(gain, 1, atol=0.05)) and not np.any(bias)


def _plan(volume: Volume, stencil: Stencil, operator: Operator, options: Options, neutral: bool) -> Plan:
    first_centre = (np.array(stencil.spans) - 1) / 2 - stencil.before
    target = geometry_of(volume).regridded(stencil.shape, stencil.stride, first_centre)
    uses_fill = stencil.edge == "zeros"
    plan = make_plan(
        volume, operator, target, options["dtype"], options["fill"], uses_fill=uses_fill, blends=True
    )
    return plan if neutral else with_new_meaning(plan)
