"""The five functions. Each works out its positions with SciPy's own steps, because those decide ties."""

import warnings
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike
from scipy.ndimage import affine_transform as scipy_affine_transform
from scipy.ndimage import map_coordinates as scipy_map_coordinates
from scipy.ndimage import rotate as scipy_rotate
from scipy.ndimage import shift as scipy_shift
from scipy.ndimage import zoom as scipy_zoom
from scipy.special import cosdg, sindg

from napari_interp._core.arrays import Array, Shape
from napari_interp.ndimage._call import ForSciPy, check_ordinary, checked_call, real_numbers
from napari_interp.ndimage._sampling import along_lines, at_coordinates, in_planes, through_matrix


def zoom(
    input: ArrayLike,
    zoom: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """Resize an array, as `scipy.ndimage.zoom` does.

    It departs from SciPy in one way. Where rounding puts SciPy's last position just past the last value, so
    that it gives `cval` or wraps round, this gives the last value.

    Parameters
    ----------
    input : array
        The values to resize.
    zoom : float, or one for each axis
        A factor `z` turns `n` values into `round(n * z)`.
    output : array or dtype, optional
        Where the result goes, or its type. By default it has the input's type.
    order : int
        The order of the spline, from 0 (nearest) to 5. Orders 2, 4 and 5 are computed by SciPy.
    mode : str
        What lies outside: "constant", "grid-constant", "nearest", "mirror", "reflect", "grid-mirror", "wrap"
        or "grid-wrap".
    cval : float
        The value outside, under the two constant modes.
    prefilter : bool
        Whether to prefilter. Turn it off only if `input` holds spline coefficients already.
    grid_mode : bool
        Keep the outer faces of the end voxels in place, and not their centres.

    Returns
    -------
    array
        The sampled values. Integers are rounded, with halves going away from zero, and clipped.

    Examples
    --------
    >>> zoom(np.array([0.0, 3.0]), 2, order=1)
    array([0., 1., 2., 3.])
    """
    source = np.asarray(input)
    if not grid_mode and mode in ("constant", "wrap"):
        # Only a rounding error can put a position outside. Inside, SciPy treats both modes as "mirror".
        mode = "mirror"
    try:
        factors = real_numbers(zoom, source.ndim)
        if (factors == 1).all():
            raise ForSciPy  # SciPy then only copies.
        shape = tuple(round(n * factor) for n, factor in zip(source.shape, _as_given(zoom, source.ndim)))
        call = checked_call(source, shape, output, order, mode, cval, prefilter)
        lines = [_zoomed(length, count, grid_mode) for length, count in zip(source.shape, shape)]
        result = call.delivered(along_lines(call, lines))
    except ForSciPy:
        pass
    else:
        if grid_mode and mode in ("constant", "wrap"):
            advice = f"It is recommended to use mode = grid-{mode} instead of {mode} when grid_mode is True."
            warnings.warn(advice, stacklevel=2)
        return result
    return scipy_zoom(input, zoom, output, order, mode, cval, prefilter, grid_mode=grid_mode)


def _as_given(factors: Any, count: int) -> list[Any]:
    """A factor for each axis, in its own type, since a length times a float32 can round differently."""
    return list(factors) if np.ndim(factors) else [factors] * count


def _zoomed(length: int, count: int, grid_mode: bool) -> Array:
    outputs = np.arange(count, dtype=np.float64)
    if grid_mode:
        return (outputs + 0.5) * (length / count) - 0.5
    return outputs * ((length - 1) / max(count - 1, 1))


def shift(
    input: ArrayLike,
    shift: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    """Move an array's values along its axes, as `scipy.ndimage.shift` does.

    Parameters
    ----------
    input : array
        The values to move.
    shift : float, or one for each axis
        How many places they move towards higher indices. It may hold a fraction.
    output, order, mode, cval, prefilter
        As for `zoom`.

    Returns
    -------
    array
        The sampled values, in the input's shape. Integers are rounded as in `zoom`.

    Examples
    --------
    >>> shift(np.array([0.0, 2.0, 4.0]), 0.5, order=1, mode="nearest")
    array([0., 1., 3.])
    """
    source = np.asarray(input)
    try:
        call = checked_call(source, source.shape, output, order, mode, cval, prefilter)
        lines = [np.arange(n) - distance for n, distance in zip(call.shape, real_numbers(shift, source.ndim))]
        return call.delivered(along_lines(call, lines))
    except ForSciPy:
        pass
    return scipy_shift(source, shift, output, order, mode, cval, prefilter)


def rotate(
    input: ArrayLike,
    angle: float,
    axes: Any = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    """Turn each plane of an array about its centre, as `scipy.ndimage.rotate` does.

    Parameters
    ----------
    input : array
        The values to turn, with two or more axes.
    angle : float
        The angle in degrees. It is anticlockwise, if the plane's first axis runs down and its second right.
    axes : two integers
        The axes of the plane, in either order.
    reshape : bool
        Whether the result grows to hold the whole turned plane. If not, it has the input's shape.
    output, order, mode, cval, prefilter
        As for `zoom`.

    Returns
    -------
    array
        The sampled values. Integers are rounded as in `zoom`.

    Examples
    --------
    >>> rotate(np.array([[1, 2, 3], [4, 5, 6]]), 90)
    array([[3, 6],
           [2, 5],
           [1, 4]])
    """
    source = np.asarray(input)
    try:
        plane, turn = _plane_axes(axes, source.ndim), _turn(angle)
        shape = np.array(source.shape)
        centre = (shape[plane] - 1) / 2
        if reshape:
            shape[plane] = np.floor(np.abs(turn) @ shape[plane] + 0.5)
        call = checked_call(source, shape, output, order, mode, cval, prefilter, rank=2)
        return call.delivered(in_planes(call, plane, turn, centre - turn @ ((shape[plane] - 1) / 2)))
    except ForSciPy:
        pass
    return scipy_rotate(source, angle, axes, reshape, output, order, mode, cval, prefilter)


def _plane_axes(axes: Any, rank: int) -> list[int]:
    """Two different axes, counted from the front and in rising order."""
    if real_numbers(axes).ndim != 1:
        raise ForSciPy
    try:
        first, second = sorted(normalize_axis_tuple(tuple(axes), rank))
    except (TypeError, ValueError):
        raise ForSciPy from None
    return [first, second]


def _turn(angle: Any) -> Array:
    """The matrix from an output's place about the centre to its input's. It is exact at right angles."""
    if real_numbers(angle).ndim:
        raise ForSciPy
    cosine, sine = cosdg(angle), sindg(angle)
    return np.array([[cosine, sine], [-sine, cosine]], np.float64)


def affine_transform(
    input: ArrayLike,
    matrix: ArrayLike,
    offset: Any = 0.0,
    output_shape: Any = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    """Sample an array at `matrix @ index + offset`, as `scipy.ndimage.affine_transform` does.

    Parameters
    ----------
    input : array
        The values to sample.
    matrix : array
        The map from output indices to input indices: a square matrix, its diagonal, or a homogeneous matrix.
    offset : float, or one for each axis
        The input index that output 0 reads. It is ignored beside a homogeneous matrix, which has its own.
    output_shape : tuple of int, optional
        The result's shape. By default it is that of `output`, or else that of `input`.
    output, order, mode, cval, prefilter
        As for `zoom`.

    Returns
    -------
    array
        The sampled values. Integers are rounded, with halves going away from zero, and clipped.

    Examples
    --------
    >>> affine_transform(np.array([0.0, 2.0, 4.0]), [[1]], offset=0.5, order=1, mode="nearest")
    array([1., 3., 4.])
    """
    source = np.asarray(input)
    like = output if isinstance(output, np.ndarray) else source
    shape = like.shape if output_shape is None else output_shape
    try:
        call = checked_call(source, shape, output, order, mode, cval, prefilter)
        steps, shifts = _steps_and_shifts(matrix, offset, source.ndim, call.shape)
        if steps.ndim == 2:
            return call.delivered(through_matrix(call, steps, shifts))
        lines = [(np.arange(n) + shift / step) * step for n, step, shift in zip(call.shape, steps, shifts)]
        return call.delivered(along_lines(call, lines))
    except ForSciPy:
        pass
    return scipy_affine_transform(input, matrix, offset, output_shape, output, order, mode, cval, prefilter)


def _steps_and_shifts(matrix: ArrayLike, offset: Any, rank: int, shape: Shape) -> tuple[Array, Array]:
    steps = real_numbers(matrix)
    if steps.shape == (rank + 1, rank + 1) and np.array_equal(steps[-1], np.eye(rank + 1)[-1]):
        steps = steps[:-1]
    if steps.shape == (rank, rank + 1):
        steps, offset = steps[:, :-1], steps[:, -1]
    is_diagonal = steps.shape == (rank,) == (len(shape),) and steps.all()
    if len(shape) > 3 or not (is_diagonal or steps.shape == (rank, len(shape))):
        raise ForSciPy
    return steps, real_numbers(offset, rank)


def map_coordinates(
    input: ArrayLike,
    coordinates: ArrayLike,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
) -> Array:
    """Sample an array at any indices, as `scipy.ndimage.map_coordinates` does.

    Parameters
    ----------
    input : array
        The values to sample.
    coordinates : array
        The indices to read. The first axis has an entry for each axis of `input`, and the others give the
        result's shape.
    output, order, mode, cval, prefilter
        As for `zoom`.

    Returns
    -------
    array
        The sampled values. Integers are rounded, with halves going away from zero, and clipped.

    Examples
    --------
    >>> map_coordinates(np.array([[0.0, 1.0], [2.0, 3.0]]), [[0.5, 1], [0.5, 0]], order=1)
    array([1.5, 2. ])
    """
    source, indices = np.asarray(input), np.asarray(coordinates)
    try:
        call = checked_call(source, indices.shape[1:], output, order, mode, cval, prefilter)
        if len(indices) != source.ndim or indices.dtype.kind == "b":
            raise ForSciPy
        check_ordinary(indices)
        return call.delivered(at_coordinates(call, indices))
    except ForSciPy:
        pass
    return scipy_map_coordinates(source, indices, output, order, mode, cval, prefilter)
