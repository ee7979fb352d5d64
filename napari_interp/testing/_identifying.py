"""Find what any function from array to array does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import integers
from napari_interp._core.sizes import check_memory
from napari_interp._diagnose import Diagnosis
from napari_interp._diagnose.identifying import identify_probed
from napari_interp._diagnose.probes import ProbedFunction
from napari_interp.testing._devices import NUMPY_NOTE, checked_dtype, handed_over


def identify(
    function: Callable[[Any], Any],
    shape: Sequence[int],
    *,
    dtype: DTypeLike = "float32",
    device: str | None = None,
) -> Diagnosis:
    """Find what a function does to an array, by calling it on constants, ramps, impulses and noise.

    This finds all that `diagnose` does. The output need not resemble the input, so any affine warp can be
    found, and so can a convolution's weight. The function is called a few dozen times.

    Parameters
    ----------
    function : callable
        The function to identify. It takes one array, and returns an array or a tensor with as many axes.
        The same input must always give the same output.
    shape : sequence of int
        The shape to call it on: (N, C, D, H, W), (C, D, H, W), a lone (D, H, W), (H, W) or (W,), or
        (N, C, H, W). Unequal sides of 12 or more give the clearest answer.
    dtype : dtype
        The type of the arrays to call it on.
    device : str, optional
        Give the function PyTorch tensors on this device, such as "cpu" or "cuda", in place of NumPy arrays.

    Returns
    -------
    list of Candidate
        The candidates, as `diagnose` returns them. Their `apply` and their code take the same arrays as
        `function`.

    Examples
    --------
    >>> identify(lambda x: 2 * x[::-1] + 1, (10, 20))[0].words
    'flip along H; then multiply by 2 and add 1'
    """
    if not callable(function):
        raise TypeError(
            f"function is a {type(function).__name__}; give something that can be called on an array"
        )
    if not 1 <= np.size(shape) <= 5:
        raise ValueError(f"shape has {np.size(shape)} numbers; give one to five lengths, such as array.shape")
    lengths = integers("shape", shape, np.size(shape))
    check_memory((16, *lengths), np.float64, "probing it", "choose a smaller shape")
    calling = partial(_called, function, device)
    lacking_axes = min(5 - len(lengths), 2)  # of N and C
    probed = ProbedFunction(calling, lengths, checked_dtype("dtype", dtype), lacking_axes)
    if len(lengths) != 4:
        return identify_probed(probed)
    # A function that leaves the second axis alone may work on images, which PyTorch's calls tell apart.
    as_images = ProbedFunction(calling, lengths, probed.dtype, 0)
    # A function that normalises divides by 0 on a constant.
    with np.errstate(all="ignore"):
        keeps_channels = as_images(1.0).shape[:2] == lengths[:2]
    if keeps_channels and (diagnosis := identify_probed(as_images)).matched:
        return diagnosis
    return identify_probed(probed)


def _called(function: Callable[[Any], Any], device: str | None, array: Any) -> Any:
    try:
        return function(handed_over(array, device))
    except (AttributeError, TypeError) as error:
        if device is None:
            error.add_note(NUMPY_NOTE)
        raise
