"""Convolution."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import Array, check_real, untensored
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.convolution import ConvMethod, convolution
from napari_interp._kernels.edges import FilterPaddingMode
from napari_interp._kernels.job import Job
from napari_interp._kernels.stencil import Stencil
from napari_interp.functional._tensors import result_dtype, tensor


def conv3d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    padding_mode: FilterPaddingMode = "zeros",
    method: ConvMethod = "auto",
    backend: Backend = "auto",
) -> Array:
    """Apply a 3-D convolution as PyTorch does: a cross-correlation, in which the kernel is not flipped.

    Parameters
    ----------
    input : (N, Cin, D, H, W) or (Cin, D, H, W) array
        The volumes to filter.
    weight : (Cout, Cin / groups, Kd, Kh, Kw) array
        A kernel for each output channel, and each input channel of its group.
    bias : (Cout,) array, optional
        Added to each output channel.
    stride : int or three ints
        The step between outputs, in voxels.
    padding : "same", "valid", int or three ints
        The voxels added on each side. With an even kernel, "same" puts the extra one after the data.
    dilation : int or three ints
        The step between the kernel's entries, in voxels.
    groups : int
        The channels are cut into this many groups, and each output reads only its own.
    padding_mode : {"zeros", "reflect", "replicate", "circular"}
        What the padding holds. `grid_sample`'s names work too: "border" is "replicate", "mirror" is
        "reflect", and "symmetric" and "reflection" mirror about the outer faces.
    method : {"auto", "direct", "matrix", "separable", "fft"}
        The form of the computation. They differ only in speed and rounding.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    (N, Cout, Do, Ho, Wo) or (Cout, Do, Ho, Wo) array
        Of the input's float type, or float32 for integers.

    Examples
    --------
    >>> impulse = np.array([0.0, 0, 1, 0, 0]).reshape(1, 1, 1, 1, 5)
    >>> conv3d(impulse, np.array([1.0, 2, 3]).reshape(1, 1, 1, 1, 3), padding="same").ravel()
    array([0., 3., 2., 1., 0.])
    """
    given = np.asarray(untensored(input))
    source = tensor("input", given[None] if given.ndim == 4 else given, (5,))
    kernels = np.asarray(untensored(weight))
    offsets = None if bias is None else np.asarray(untensored(bias))
    (groups,) = integers("groups", groups, 1)
    _check_channels(source, kernels, offsets, groups)
    stencil = Stencil.checked(source.shape[2:], kernels.shape[2:], stride, padding, dilation, padding_mode)
    operator = convolution(stencil, kernels, offsets, groups, source.dtype, method, backend)
    out = Job(operator, source, result_dtype(source.dtype)).compute()
    return out[0] if given.ndim == 4 else out


def _check_channels(source: Array, weight: Array, bias: Array | None, groups: int) -> None:
    check_real("weight", weight.dtype)
    if weight.ndim != 5 or weight.size == 0:
        raise ValueError(
            f"weight has shape {weight.shape}; give (Cout, Cin / groups, Kd, Kh, Kw), none of them 0"
        )
    if len(weight) % groups:
        raise ValueError(f"weight has {len(weight)} output channels, which {groups} groups do not divide")
    if source.shape[1] != weight.shape[1] * groups:
        raise ValueError(
            f"input has {source.shape[1]} channels, but a weight of shape {weight.shape} "
            f"with groups={groups} takes {weight.shape[1] * groups}"
        )
    if bias is not None:
        check_real("bias", bias.dtype)
        if bias.shape != (len(weight),):
            raise ValueError(
                f"bias has shape {bias.shape}; give ({len(weight)},), one for each output channel"
            )
