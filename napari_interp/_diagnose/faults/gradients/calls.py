"""The call that each gradient of a backward pass should have come from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType
from napari_interp._diagnose.faults.calls import Call, in_5d, item_jobs, make_call
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.functions import (
    FUNCTIONS,
    bound,
    call_text,
    forward_of,
    name_of,
    options_of,
)
from napari_interp._diagnose.faults.gradients import BiasSums, GridSlopes, Spreader, WeightSums, bounds
from napari_interp._diagnose.faults.gradients.spreader import spreader_of
from napari_interp._diagnose.faults.sampler import GridPlacing, Sampler
from napari_interp._diagnose.faults.simulation import strides_of
from napari_interp._diagnose.given import as_array, as_tensor
from napari_interp._kernels.backward.convolution import weight_gradient
from napari_interp._kernels.edges import FILLING_EDGES
from napari_interp.functional import grid_sample_backward, interpolate_backward
from napari_interp.functional._backward import blank_input
from napari_interp.functional._interpolate import mode_for
from napari_interp.functional._tensors import gradient_of, result_dtype, tensor

_MOST_TAPS = 2**24
"""A gradient is simulated only if finding a few of its voxels takes no more taps than this."""


def backward_calls(function: Any, arguments: dict[str, Any]) -> tuple[str, dict[str, Call]]:
    """Check a call of a backward function. Give it as code, and a call for the gradient of each array."""
    name, options = name_of(function), options_of(arguments)
    given = as_tensor("grad_output", arguments["grad_output"])
    arrays = {key: arguments[key] for key in ("input", "grid", "weight") if key in arguments}
    if name == "interpolate_backward":
        given = tensor("grad_output", given, (5, 4, 3))
        if options["size"] is None and options["scale_factor"] is None:
            options |= {"size": given.shape[2:], "recompute_scale_factor": None}
        options["mode"] = mode_for(given, options["mode"])
        # Only the shape and the type of a resize's input matter to its gradient.
        arrays["input"] = blank_input(options["input_shape"], given)
    text = call_text(name, ", ".join(["grad_output", *(key for key in arrays if key in arguments)]), options)
    options.pop("input_shape", None)
    ours = FUNCTIONS[forward_of(name)]
    forward = make_call(ours, bound(ours, (), arrays | options), given.shape[2:])
    names = [*arrays, "bias"] if "weight" in arrays else list(arrays)
    return text, {key: gradient_call(forward, given, key, text) for key in names}


def gradient_call(forward: Call, grad_output: Array, name: str, title: str) -> Call:
    """Give the call for the gradient of one of a forward call's arrays. `title` is the whole call as code."""
    given = np.ascontiguousarray(forward.in_5d(gradient_of(grad_output, forward.expected.shape)), np.float64)
    arguments = forward.arguments | {"grad_output": grad_output}
    dtype = _dtype_of(name, arguments)
    start = Call(
        f"the grad_{name} of {title}", given, given, forward.layout, dtype, None, arguments=arguments
    )
    if "weight" in arguments:
        call = _of_convolution(start, forward, name)
    else:
        call = (_of_grid_sampler if "grid" in arguments else _of_resize)(start, forward, name)

    def remade(changes: dict[str, Any]) -> Call:
        others = {key: value for key, value in changes.items() if key != "grad_output"}
        other = forward.remade(others) if others else forward
        return gradient_call(other, changes.get("grad_output", grad_output), name, title)

    return replace(call, remade=remade, forward=forward)


def _dtype_of(name: str, arguments: dict[str, Any]) -> DType:
    """Give the type of an array's gradient. It is float64 only if every array is."""
    arrays = {key: arguments.get(key) for key in ("grad_output", "input", "grid", "weight")}
    types = {key: result_dtype(as_array(key, one).dtype) for key, one in arrays.items() if one is not None}
    own = types["weight" if name == "bias" else name]
    return np.dtype(np.float32) if own == np.float64 and len(set(types.values())) > 1 else own


def _spreading(start: Call, forward: Call, expected: Array, spread: Callable[[Array], Array]) -> Call:
    """Finish the call for the gradient of a sampler's input."""
    if not expected.size or not start.source.size:
        return replace(start, expected=expected, bound=np.zeros(start.in_5d(expected).shape))
    sampler = forward.core if isinstance(forward.core, Sampler) else None

    def spread_in_5d(array: Array) -> Array:
        return start.in_5d(spread(array.reshape(*array.shape[:2], *forward.expected.shape[2:])))

    limits = bounds.of_spreading(start.source, spread_in_5d, sampler)
    core = None
    if sampler and not sampler.is_wide:
        core = Spreader(sampler, start.source, limits, np.zeros(expected.shape[1]))
    return replace(
        start, expected=expected, bound=limits, core=core if core and core.work <= _MOST_TAPS else None
    )


def _of_resize(start: Call, forward: Call, name: str) -> Call:
    options = options_of(forward.arguments)
    del options["argmax"]
    lengths = forward.source.shape[-len(forward.axes) :]

    def spread(array: Array) -> Array:
        return interpolate_backward(array, lengths, **options)

    return _spreading(start, forward, spread(start.source.reshape(forward.expected.shape)), spread)


def _of_grid_sampler(start: Call, forward: Call, name: str) -> Call:
    options, grid = options_of(forward.arguments), as_array("grid", forward.arguments["grid"])
    source = forward.source.reshape(*forward.source.shape[:2], *forward.source.shape[-len(forward.axes) :])
    picks, sampler = options["mode"] == "nearest", forward.core
    # A nearest sampler's choice at a tie depends on the grid's type.
    points = grid if picks else grid.astype(np.float64)
    given = start.source.reshape(forward.expected.shape)
    of_input, of_grid = grid_sample_backward(given, source, points, **options)
    if name == "input":
        if not picks:
            is_filling = options["padding_mode"] in (*FILLING_EDGES, "exclude")
            options |= {"mode": "bilinear"} | ({"padding_mode": "border"} if is_filling else {})

        def spread(array: Array) -> Array:
            return grid_sample_backward(array, source[:, : array.shape[1]], points, **options)[0]

        return _spreading(start, forward, of_input, spread)
    call = replace(start, expected=of_grid.astype(np.float64), layout=f"N{forward.layout[2:]}C")
    if not isinstance(sampler, Sampler) or not given.size:
        return replace(call, bound=np.zeros(call.in_5d(of_grid).shape))
    assert isinstance(sampler.placing, GridPlacing)
    limits = bounds.of_slopes(start.source, sampler, sampler.placing)
    return replace(call, bound=limits, core=GridSlopes(sampler, start.source, limits))


def _of_convolution(start: Call, forward: Call, name: str) -> Call:
    core, given = forward.core, start.source
    if name == "bias":
        sizes = bounds.sizes_of(given).sum(axis=(0, 2, 3, 4))
        limits = in_5d(bounds.of_sums(sizes, given[:, 0].size), "C")
        expected = given.sum(axis=(0, 2, 3, 4))
        return replace(start, expected=expected, layout="C", bound=limits, core=BiasSums(given, limits))
    if isinstance(core, Spreader):
        # A transposed convolution's backward pass is a convolution of grad_output.
        given, core = core.given, replace(core.forward, source=given, strides=strides_of(given.shape))
        if name == "input" and isinstance(core, Convolver):
            expected = forward.in_own_layout(core.whole())
            return replace(start, expected=expected, core=core, job=item_jobs(core))
    assert isinstance(core, Convolver)
    if name == "input":
        spreader = spreader_of(core, given, np.zeros(core.source.shape[1]))
        expected = forward.in_own_layout(core.transposed(given))
        return replace(start, expected=expected, bound=spreader.bound, core=spreader)
    return _of_weight(replace(start, source=given, layout=f"NC{forward.layout.split('C')[1]}"), core)


def _of_weight(start: Call, forward: Convolver) -> Call:
    operator: Any = forward.job(forward.source).operator
    given, terms = start.source, start.source[:, 0].size
    expected = start.in_own_layout(weight_gradient(operator, forward.source, given))
    limits = bounds.of_sums(weight_gradient(operator, *map(bounds.sizes_of, (forward.source, given))), terms)
    core = WeightSums(forward, given, limits)
    return replace(start, expected=expected, bound=limits, core=core if core.work <= _MOST_TAPS else None)
