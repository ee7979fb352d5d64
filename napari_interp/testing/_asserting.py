"""Hold one output against the call that it should have come from."""

import warnings
from collections.abc import Callable
from typing import Any

from napari_interp._diagnose.faults.examination import examine_call
from napari_interp._diagnose.faults.findings import Findings


class Mismatch(AssertionError):
    """An output is not what it should be. `causes` names the fault, and `findings` has the rest."""

    causes: tuple[str, ...]
    findings: Findings


def assert_matches(output: Any, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Findings:
    """Assert that `output` is `function(*args, **kwargs)`, and name the bug if it is not.

    The tolerance follows from the types, the sizes and the number of taps. It allows positions and sums in
    float32, or in float64 if every array is float64, and then one rounding to the output's type.

    Parameters
    ----------
    output : array, tensor or Volume, or a tuple of those
        What the kernel returned. A tensor may be on any device, be bfloat16 and carry a gradient. For a
        backward pass, give its gradients in the function's order, with None for any that it did not compute.
    function : callable
        `interpolate`, `grid_sample`, `conv2d`, `conv3d` or `conv_transpose3d` of `napari_interp.functional`
        or of PyTorch, with that library's defaults; or `interpolate_backward`, `grid_sample_backward` or
        `conv3d_backward`.
    *args
        The function's positional arguments. Arrays may be tensors or Volumes. A grid may have its components
        first, or be the (N, 3, 4) theta of `affine_grid`.
    **kwargs
        The function's keyword arguments.

    Returns
    -------
    Findings
        The details of the match: `max_error`, `residual`, and in `untried` what this data did not test.

    Raises
    ------
    AssertionError
        If the shape or any voxel is wrong. The error's `causes` is a tuple of names, simplest first:
        "align_corners", "padding", "rounding", "swapped_weights", "shift", "axis_order", "channel_order",
        "precision", "unwritten", "seam", "gain", "flipped_kernel", "dilation", "padding_split", "bias",
        "channel_tail", "strides", "scale", "kernel", "accumulation", or just "unknown". Its `findings`
        holds all that the message says, as fields.

    Warns
    -----
    UserWarning
        If a match proves little, because the input is constant or the output holds integers.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_interp.functional import interpolate
    >>> x = np.random.default_rng(0).random((1, 1, 4, 5, 6))
    >>> try:
    ...     assert_matches(interpolate(x, 9, align_corners=True), interpolate, x, 9)
    ... except AssertionError as error:
    ...     error.causes
    ('align_corners',)
    """
    __tracebackhide__ = True
    findings = examine_call(output, function, args, kwargs)
    if not findings.matched:
        error = Mismatch(findings.text)
        error.causes, error.findings = findings.causes, findings
        raise error
    for note in findings.notes:
        warnings.warn(note, stacklevel=2)
    return findings
