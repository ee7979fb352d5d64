"""Mistakes that amount to another call: the kernel ignored an option, or the strides of an array."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.functions import ARRAYS
from napari_interp._diagnose.faults.simulation import Suspect, listed
from napari_interp._diagnose.given import as_array
from napari_interp.functional._interpolate import LINEAR_MODES


def _read_as_contiguous(array: Array) -> Array | None:
    """Give what a kernel sees that takes an array for contiguous, unless it would read outside the array."""
    span = int(np.dot(np.subtract(array.shape, 1), array.strides)) + array.itemsize
    if array.flags.c_contiguous or min(array.strides) < 0 or span < array.nbytes:
        return None
    return np.lib.stride_tricks.as_strided(array, (array.size,), (array.itemsize,)).reshape(array.shape)


def _without_strides(arguments: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    arrays = {name: as_array(name, arguments[name]) for name in ARRAYS if arguments.get(name) is not None}
    seen = {name: _read_as_contiguous(array) for name, array in arrays.items()}
    misread = {name: array for name, array in seen.items() if array is not None}
    choices = [[name] for name in misread]
    if len(misread) > 1:
        choices.append(list(misread))
    for names in choices:
        words = f"it ignored the strides of its {listed(names)}, and read that memory as if contiguous"
        yield "strides", words, {name: misread[name] for name in names}


def _without_options(call: Call) -> Iterator[tuple[str, str, dict[str, Any]]]:
    arguments = call.arguments
    if arguments.get("recompute_scale_factor"):
        yield "scale", "it ignored recompute_scale_factor=True", {"recompute_scale_factor": None}
    if arguments.get("antialias"):
        yield "kernel", "it ignored antialias=True", {"antialias": False}
    mode = arguments.get("mode")
    if mode is None or mode in LINEAR_MODES.values():
        return
    linear = "bilinear" if "grid" in arguments else LINEAR_MODES[call.expected.ndim]
    # One nearest mode in the other's place is a matter of rounding.
    for other in [linear] if mode.startswith("nearest") else [linear, "nearest"]:
        words = f"it ignored mode={mode!r}, and computed mode={other!r}"
        yield "kernel", words, {"mode": other}
        if arguments.get("antialias"):
            yield "kernel", f"{words} without antialiasing", {"mode": other, "antialias": False}


def other_calls(call: Call) -> Iterator[Suspect]:
    """Give a suspect for each array whose strides, and each option whose value, a kernel could ignore."""
    for cause, words, changes in [*_without_strides(call.arguments), *_without_options(call)]:
        # The function refuses some of these, such as a nearest mode with aligned corners.
        with suppress(ValueError):
            other = call.remade(changes)
            yield other.simulation.suspect(cause, words)
