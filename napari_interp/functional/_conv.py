"""Convolution, its transpose and its gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.sizes import check_grid
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.backward.convolution import spread_by_convolution, weight_gradient
from napari_interp._kernels.convolution import ConvMethod, convolution
from napari_interp._kernels.edges import FilterPaddingMode
from napari_interp._kernels.stencil import Stencil
from napari_interp.functional._operands import Operands
from napari_interp.functional._tensors import gradient_of, rounded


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
    operands = Operands.checked(input, weight, bias, groups, axes=3)
    return operands.convolved(operands.operator(stride, padding, dilation, padding_mode, method, backend))


def conv2d(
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
    """Apply a 2-D convolution as PyTorch does: a cross-correlation, in which the kernel is not flipped.

    Parameters
    ----------
    input : (N, Cin, H, W) or (Cin, H, W) array
        The images to filter.
    weight : (Cout, Cin / groups, Kh, Kw) array
        A kernel for each output channel, and each input channel of its group.
    bias, stride, padding, dilation, groups, padding_mode, method, backend
        As in `conv3d`, with two numbers where that takes three.

    Returns
    -------
    (N, Cout, Ho, Wo) or (Cout, Ho, Wo) array
        Of the input's float type, or float32 for integers.

    Examples
    --------
    >>> conv2d(np.arange(6.0).reshape(1, 1, 2, 3), np.ones((1, 1, 2, 2))).ravel()
    array([ 8., 12.])
    """
    operands = Operands.checked(input, weight, bias, groups, axes=2)
    return operands.convolved(operands.operator(stride, padding, dilation, padding_mode, method, backend))


def conv_transpose3d(
    input: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    output_padding: int | Sequence[int] = 0,
    groups: int = 1,
    dilation: int | Sequence[int] = 1,
    *,
    method: ConvMethod = "auto",
    backend: Backend = "auto",
) -> Array:
    """Apply a transposed 3-D convolution, in which each input voxel adds a copy of the kernel to the output.

    On each axis, tap k of input i lands on output `i * stride + k * dilation - padding`.

    Parameters
    ----------
    input : (N, Cin, D, H, W) or (Cin, D, H, W) array
        The volumes to enlarge.
    weight : (Cin, Cout / groups, Kd, Kh, Kw) array
        A kernel for each input channel, and each output channel of its group.
        The two channel axes are in the opposite order to `conv3d`'s.
    bias : (Cout,) array, optional
        Added to each output channel.
    stride : int or three ints
        The step between the copies of the kernel, in output voxels.
    padding : int or three ints
        The voxels that are cut from each side of the output.
    output_padding : int or three ints
        The voxels that are then added after the end. It is less than the stride or the dilation.
    groups, dilation, method, backend
        As in `conv3d`. PyTorch has the first two in this order here.

    Returns
    -------
    (N, Cout, Do, Ho, Wo) or (Cout, Do, Ho, Wo) array
        Of the input's float type, or float32 for integers.

    Examples
    --------
    A kernel of three taps overlaps itself unevenly at a stride of two, which makes a checkerboard:

    >>> conv_transpose3d(np.ones((1, 1, 1, 1, 3)), np.ones((1, 1, 1, 1, 3)), stride=2).ravel()
    array([1., 1., 2., 1., 2., 1., 1.])
    """
    operands = Operands.checked(input, weight, bias, groups, axes=3, is_transposed=True)
    source, kernels = operands.source, operands.weight
    stencil = transposed_stencil(
        source.shape[2:], kernels.shape[2:], stride, padding, output_padding, dilation
    )
    forward = convolution(stencil, kernels, None, operands.groups, source.dtype, method, backend)
    total = spread_by_convolution(forward, source)
    if operands.bias is not None:
        with np.errstate(invalid="ignore", over="ignore"):
            total += operands.bias.astype(total.dtype).reshape(-1, 1, 1, 1)
    return operands.in_own_rank(rounded(total, source.dtype))


def transposed_stencil(
    lengths: Shape, kernel: Shape, stride: Any, padding: Any, output_padding: Any, dilation: Any
) -> Stencil:
    """Check a transposed convolution's options, and lay out the convolution whose transpose it is."""
    steps, gaps = integers("stride", stride), integers("dilation", dilation)
    cut, added = integers("padding", padding, least=0), integers("output_padding", output_padding, least=0)
    if any(extra >= max(step, gap) for extra, step, gap in zip(added, steps, gaps)):
        raise ValueError(
            f"output_padding is {output_padding!r}; it must be less than the stride or the dilation"
        )
    axes = zip(lengths, steps, kernel, gaps, cut, added)
    shape = tuple(
        (n - 1) * step + (k - 1) * gap + 1 - 2 * side + extra for n, step, k, gap, side, extra in axes
    )
    if min(shape) < 1:
        raise ValueError(f"padding is {padding!r}, which cuts away all of the output; use less")
    check_grid(shape)
    return Stencil(shape, kernel, steps, gaps, cut, lengths, "zeros")


def conv3d_backward(
    grad_output: ArrayLike,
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
) -> tuple[Array, Array, Array]:
    """Give the gradients of `conv3d` with respect to its input, its weight and its bias.

    Parameters
    ----------
    grad_output : (N, Cout, Do, Ho, Wo) or (Cout, Do, Ho, Wo) array
        The gradient of the loss with respect to the convolution's result.
    input, weight : arrays
        Those of the forward call.
    bias : (Cout,) array, optional
        That of the forward call. No gradient depends on it, so it may be left out.
    stride, padding, dilation, groups, padding_mode, method, backend
        As in the forward call. `conv3d` describes them.

    Returns
    -------
    grad_input, grad_weight, grad_bias : arrays
        The first has the shape and float type of `input`, and the second those of `weight`. The third is
        (Cout,), of the weight's float type. Integers give float32.

    Examples
    --------
    >>> ramp, kernel = np.arange(4.0).reshape(1, 1, 1, 1, 4), np.ones((1, 1, 1, 1, 2))
    >>> [gradient.ravel() for gradient in conv3d_backward(np.ones((1, 1, 1, 1, 3)), ramp, kernel)]
    [array([1., 2., 2., 1.]), array([3., 6.]), array([3.])]
    """
    operands = Operands.checked(input, weight, bias, groups, axes=3)
    source, kernels = operands.source, operands.weight
    forward = operands.operator(stride, padding, dilation, padding_mode, method, backend)
    shape = (len(source), len(kernels), *forward.stencil.shape)
    gradient = gradient_of(grad_output, shape if operands.has_batch else shape[1:]).reshape(shape)
    of_input = rounded(spread_by_convolution(forward, gradient), source.dtype)
    of_weight = rounded(weight_gradient(forward, source, gradient), kernels.dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        of_bias = rounded(gradient.sum(axis=(0, 2, 3, 4), dtype=np.float64), kernels.dtype)
    return operands.in_own_rank(of_input), of_weight, of_bias
