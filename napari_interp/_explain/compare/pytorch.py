"""The same call run by PyTorch, as a difference from ours."""

import importlib
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, Literal, get_args

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Box, whole
from napari_interp._core.sizes import check_memory
from napari_interp._explain.compare.modes import separable_terms
from napari_interp._explain.compare.panels import Comparison, Panel, difference, of_plan
from napari_interp._explain.conventions import grid_of
from napari_interp._explain.linear import stencil_of
from napari_interp._kernels.combined import Combined
from napari_interp._kernels.convolution import Convolution
from napari_interp._kernels.median import Median
from napari_interp._kernels.stencil import Stencil
from napari_interp._spatial.plan import Plan

Device = Literal["cpu", "cuda", "mps", "npu"]
InPyTorch = Callable[[Any, Plan, Any, Mapping[str, Any]], Array]
"""A function from `torch.nn.functional`, a plan, its source as a tensor and its options to the result."""

GRID_MODES = {"linear": "bilinear", "nearest": "nearest"}
RESIZE_MODES = {"linear": "trilinear", "nearest": "nearest-exact", "area": "area"}
GRID_PADDINGS = {"zeros": "zeros", "border": "border", "mirror": "reflection", "symmetric": "reflection"}
CONV_PADDINGS = {"zeros": "constant", "border": "replicate", "mirror": "reflect", "circular": "circular"}


def available_devices() -> list[str]:
    """Return the devices that PyTorch finds. Importing it takes seconds."""
    torch = importlib.import_module("torch")
    return [name for name in get_args(Device) if hasattr(torch, name) and getattr(torch, name).is_available()]


def _torch(device: str) -> Any:
    one_of("device", device, get_args(Device))
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        raise ImportError(
            "view 'pytorch' needs PyTorch; install napari-interp with the extra [peers]"
        ) from error
    if device != "cpu" and device not in available_devices():
        remedy = "install torch_npu and its driver" if device == "npu" else "choose another device"
        raise ValueError(f"this PyTorch ({torch.__version__}) finds no {device} device; {remedy}")
    return torch


def _tensor(values: Any, device: Any) -> Any:
    return importlib.import_module("torch").from_numpy(np.array(values, np.float32, order="C")).to(device)


def warp_in_pytorch(functional: Any, plan: Plan, source: Any, options: Mapping[str, Any]) -> Array:
    operator: Any = plan.job.operator
    sampling = operator.sampling
    if sampling.kernel not in GRID_MODES or sampling.edge not in GRID_PADDINGS:
        raise ValueError("PyTorch's 3-D grid_sample is linear or nearest, with zeros, border or reflection")
    aligned = sampling.edge == "mirror" or (plan.align_corners and sampling.edge != "symmetric")
    depth, *plane = whole(plan.geometry.shape)
    slices = [(slice(z, z + 1), *plane) for z in range(depth.stop)]
    grids = [
        grid_of(operator.positions, box, operator.input_shape, aligned).astype(np.float32) for box in slices
    ]
    # PyTorch has no fill, so the values are shifted until it is zero.
    shifted = (source - operator.fill).transpose(0, 1)
    grid = _tensor(np.concatenate(grids)[None], source.device)
    mode = GRID_MODES[sampling.kernel]
    padding = GRID_PADDINGS[sampling.edge]
    return (functional.grid_sample(shifted, grid, mode, padding, aligned) + operator.fill).cpu().numpy()


def resize_in_pytorch(functional: Any, plan: Plan, source: Any, options: Mapping[str, Any]) -> Array:
    operator: Any = plan.operator
    sampling = operator.tables[0].rule.sampling
    other_rules = options.get("antialias") or options.get("coordinates") or sampling.edge != "border"
    if other_rules or sampling.kernel not in RESIZE_MODES:
        raise ValueError(
            "PyTorch's 3-D interpolate has no cubic or spline kernel, antialiasing, "
            "or other coordinates and edges"
        )
    if any(table.rule.sampling.kernel != sampling.kernel for table in operator.tables):
        raise ValueError("PyTorch's interpolate has one mode for all axes")
    size, scale = None, options.get("scale")
    if scale is None:
        size = plan.geometry.shape
    else:
        scale = np.broadcast_to(scale, 3).astype(float).tolist()
    mode = RESIZE_MODES[sampling.kernel]
    return functional.interpolate(source, size, scale, mode, plan.align_corners or None).cpu().numpy()


def filter_in_pytorch(functional: Any, plan: Plan, source: Any, options: Mapping[str, Any]) -> Array:
    operator: Any = plan.job.operator
    tensor = partial(_tensor, device=source.device)
    terms = [] if isinstance(operator, Convolution) else separable_terms(operator)
    stencil = stencil_of(operator)
    if stencil.edge not in CONV_PADDINGS:
        raise ValueError(f"PyTorch cannot pad by this rule; choose one of {', '.join(CONV_PADDINGS)}")
    fill = operator.fill if stencil.edge == "zeros" else None
    padded = functional.pad(source, _pads(stencil), CONV_PADDINGS[stencil.edge], fill)
    if not terms:
        padded = padded.reshape(-1, operator.weight.shape[1], *padded.shape[2:])
        weight = tensor(operator.weight)
        bias = None if operator.bias is None else tensor(operator.bias)
        return functional.conv3d(padded, weight, bias, stencil.stride, 0, stencil.dilation).cpu().numpy()
    results = []
    for term in terms:
        result = padded
        for rule in term:
            along = np.arange(3) == rule.axis
            weight = tensor(rule.line.reshape(1, 1, *np.where(along, -1, 1)))
            stride = np.where(along, stencil.stride, 1).tolist()
            result = functional.conv3d(result, weight, None, stride, 0, stencil.dilation)
        results.append(result.cpu().numpy())
    if not isinstance(operator, Combined):
        return results[0]
    return operator.combine(np.array(results)) + np.float32(operator.bias)


def _pads(stencil: Stencil) -> list[int]:
    """Return the padding on each side of each axis, with the last axis first, as PyTorch takes it."""
    runs = zip(stencil.covered(whole(stencil.shape)), stencil.input_shape)
    return [side for run, n in reversed(list(runs)) for side in (-run.start, max(run.stop - n, 0))]


def _run(torch: Any, in_pytorch: InPyTorch, plan: Plan, options: Mapping[str, Any], device: str) -> Array:
    voxels = math.prod(plan.source.shape) + 4 * math.prod(plan.shape)
    check_memory((2 * voxels,), np.float32, "PyTorch's call", "use a smaller volume")
    try:
        source = _tensor(plan.source.data, device).reshape(-1, 1, *plan.source.shape[-3:])
        return in_pytorch(torch.nn.functional, plan, source, options).reshape(plan.shape)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"PyTorch refused this call on {device}: {str(error).splitlines()[0]}") from error


def against_pytorch(in_pytorch: InPyTorch, plan: Plan, options: Mapping[str, Any], device: str) -> Comparison:
    """Compare a plan with PyTorch, which cannot compute a box, and so makes its whole result once."""
    if isinstance(plan.operator, Median):
        raise ValueError("PyTorch has no median filter; choose another filter, or another view")
    torch, name = _torch(device), f"PyTorch, {device}"
    theirs = cache(partial(_run, torch, in_pytorch, plan, options, device))

    def compute(box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        return theirs()[items + box]

    panels = (
        of_plan("napari-interp", "napari-interp", plan),
        Panel(name, f"PyTorch on {device}", "result", compute),
        difference("PyTorch - ours", "PyTorch minus napari-interp", name, "napari-interp"),
    )
    sentence = "The same call runs here and in PyTorch. The results should differ only by rounding."
    note = f"PyTorch {torch.__version__} ran in float32 on {device}."
    return Comparison(plan, panels, 3, (sentence,), (note,))
