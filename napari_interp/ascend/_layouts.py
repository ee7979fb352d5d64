"""The blocked layouts that the NPU's matrix unit reads."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import Array, Shape, divide_up

C0 = 16
"""A block holds this many channels."""


def blocks(channels: int) -> int:
    """Count the blocks that these channels take up."""
    return divide_up(channels, C0)


def ndc1hwc0_shape(shape: Shape) -> Shape:
    batch, channels, depth, height, width = shape
    return batch, depth, blocks(channels), height, width, C0


def fractal_z_3d_shape(shape: Shape) -> Shape:
    cout, cin, kd, kh, kw = shape
    return kd * blocks(cin) * kh * kw, blocks(cout), C0, C0


def pad_channels(array: Array, *axes: int) -> Array:
    """Copy an array, with zeros appended on these axes up to whole blocks."""
    shape = [blocks(n) * C0 if axis in axes else n for axis, n in enumerate(array.shape)]
    padded = np.zeros(shape, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def _with_axes(name: str, value: ArrayLike, axes: str) -> Array:
    array = np.asarray(value)
    if array.ndim != len(axes.split(",")):
        raise ValueError(f"{name} has shape {array.shape}; give ({axes})")
    return array


def to_ndc1hwc0(array: ArrayLike) -> Array:
    """Lay an (N, C, D, H, W) array out as (N, D, C1, H, W, 16), with C1 = ceil(C / 16).

    Parameters
    ----------
    array : (N, C, D, H, W) array
        The values, of any dtype.

    Returns
    -------
    (N, D, C1, H, W, 16) array
        A contiguous copy of the same dtype. Channel c goes to block `c // 16`, place `c % 16`. The places
        left over hold zeros.

    Examples
    --------
    >>> to_ndc1hwc0(np.ones((2, 21, 3, 4, 5))).shape
    (2, 3, 2, 4, 5, 16)
    """
    source = _with_axes("array", array, "N, C, D, H, W")
    batch, channels, *space = source.shape
    split = pad_channels(source, 1).reshape(batch, blocks(channels), C0, *space)
    return np.ascontiguousarray(split.transpose(0, 3, 1, 4, 5, 2))


def from_ndc1hwc0(array: ArrayLike, channels: int | None = None) -> Array:
    """Convert an (N, D, C1, H, W, 16) array back to (N, C, D, H, W).

    Parameters
    ----------
    array : (N, D, C1, H, W, 16) array
        The values in NDC1HWC0, of any dtype.
    channels : int, optional
        The number of real channels, C, which must take up exactly C1 blocks of 16. Without it, the padding
        is kept as channels.

    Returns
    -------
    (N, C, D, H, W) array
        A contiguous copy of the same dtype.

    Examples
    --------
    >>> from_ndc1hwc0(np.ones((2, 3, 2, 4, 5, 16)), 21).shape
    (2, 21, 3, 4, 5)
    """
    source = _with_axes("array", array, "N, D, C1, H, W, 16")
    batch, depth, c1, height, width, c0 = source.shape
    if c0 != C0:
        raise ValueError(f"array has shape {source.shape}; the last axis of NDC1HWC0 has {C0} channels")
    (kept,) = integers("channels", c1 * C0 if channels is None else channels, 1, least=0)
    if blocks(kept) != c1:
        raise ValueError(f"channels is {kept}, which makes C1 = {blocks(kept)}, but array has C1 = {c1}")
    merged = source.transpose(0, 2, 5, 1, 3, 4).copy().reshape(batch, c1 * C0, depth, height, width)
    return np.ascontiguousarray(merged[:, :kept])


def to_fractal_z_3d(weight: ArrayLike) -> Array:
    """Lay (Cout, Cin, Kd, Kh, Kw) weights out as (Kd * Cin1 * Kh * Kw, N1, 16 out, 16 in).

    Parameters
    ----------
    weight : (Cout, Cin, Kd, Kh, Kw) array
        The weights of a 3-D convolution, of any dtype.

    Returns
    -------
    (Kd * Cin1 * Kh * Kw, N1, 16, 16) array
        A contiguous copy of the same dtype. Cin1 and N1 count the blocks of 16 input and output channels.
        The places left over hold zeros.

    Examples
    --------
    >>> to_fractal_z_3d(np.ones((19, 21, 1, 3, 3))).shape
    (18, 2, 16, 16)
    """
    source = _with_axes("weight", weight, "Cout, Cin, Kd, Kh, Kw")
    cout, cin, *kernel = source.shape
    split = pad_channels(source, 0, 1).reshape(blocks(cout), C0, blocks(cin), C0, *kernel)
    return split.transpose(4, 2, 5, 6, 0, 1, 3).copy().reshape(fractal_z_3d_shape(source.shape))


def from_fractal_z_3d(array: ArrayLike, shape: Sequence[int]) -> Array:
    """Convert weights in FRACTAL_Z_3D back to (Cout, Cin, Kd, Kh, Kw).

    Parameters
    ----------
    array : (Kd * Cin1 * Kh * Kw, N1, 16, 16) array
        The weights in FRACTAL_Z_3D, of any dtype. Cin1 is ceil(Cin / 16), and N1 is ceil(Cout / 16).
    shape : five integers
        The weights' own (Cout, Cin, Kd, Kh, Kw), without the padding channels.

    Returns
    -------
    (Cout, Cin, Kd, Kh, Kw) array
        A contiguous copy of the same dtype.

    Examples
    --------
    >>> from_fractal_z_3d(np.ones((18, 2, 16, 16)), (19, 21, 1, 3, 3)).shape
    (19, 21, 1, 3, 3)
    """
    if np.size(shape) != 5:
        raise ValueError(f"shape is {shape!r}; give (Cout, Cin, Kd, Kh, Kw)")
    source, logical = np.asarray(array), integers("shape", shape, 5)
    if source.shape != (stored := fractal_z_3d_shape(logical)):
        raise ValueError(f"array has shape {source.shape}, but {logical} weights are stored as {stored}")
    cout, cin, kd, kh, kw = logical
    split = source.reshape(kd, blocks(cin), kh, kw, blocks(cout), C0, C0).transpose(4, 5, 1, 6, 0, 2, 3)
    return split.reshape(blocks(cout) * C0, blocks(cin) * C0, kd, kh, kw)[:cout, :cin].copy()
