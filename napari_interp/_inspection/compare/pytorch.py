"""The same call run by PyTorch, as a difference from ours."""

import importlib
import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, Literal, get_args

import numpy as np

from napari_interp._inspection.compare.panels import Comparison, Panel, difference, of_plan
from napari_interp._inspection.conventions import grid_of
from napari_interp._kernels.arrays import Array, Box, whole
from napari_interp._kernels.checks import check_memory, one_of
from napari_interp._kernels.stencil import Stencil
from napari_interp._spatial.account import Filtered, Sampled
from napari_interp._spatial.filter_kernels import Terms
from napari_interp._spatial.plan import Plan

Device = Literal["cpu", "cuda", "mps", "npu"]
Tensor = Callable[[Any], Any]

_GRID_PADDINGS = {"zeros": "zeros", "border": "border", "mirror": "reflection", "symmetric": "reflection"}
_CONV_PADDINGS = {"zeros": "constant", "border": "replicate", "mirror": "reflect", "circular": "circular"}


def _torch(device: str) -> Any:
    one_of("device", device, get_args(Device))
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        raise ImportError(
            "view 'pytorch' needs PyTorch; install napari-interp with the extra [peers]"
        ) from error
    if not (hasattr(torch, device) and getattr(torch, device).is_available()):
        remedy = "install torch_npu and its driver" if device == "npu" else "choose another device"
        raise ValueError(f"this PyTorch ({torch.__version__}) finds no {device} device; {remedy}")
    return torch


def _warp(functional: Any, tensor: Tensor, plan: Plan, account: Sampled, source: Any) -> Any:
    sampling, fill = account.samplings[0], plan.job.operator.fill
    if sampling.kernel == "cubic" or sampling.edge not in _GRID_PADDINGS:
        raise ValueError("PyTorch's 3-D grid_sample is linear or nearest, with zeros, border or reflection")
    aligned = sampling.edge == "mirror" or (account.align_corners and sampling.edge != "symmetric")
    depth, *plane = whole(plan.geometry.shape)
    slices = [(slice(z, z + 1), *plane) for z in range(depth.stop)]
    grids = [
        grid_of(account.positions, box, plan.source.shape[-3:], aligned).astype(np.float32) for box in slices
    ]
    mode = "bilinear" if sampling.kernel == "linear" else "nearest"
    # PyTorch has no fill, so the values are shifted until it is zero.
    shifted = (source - fill).transpose(0, 1)
    return (
        functional.grid_sample(
            shifted, tensor(np.concatenate(grids)[None]), mode, _GRID_PADDINGS[sampling.edge], aligned
        )
        + fill
    )


def _resize(functional: Any, account: Sampled, source: Any, options: Mapping[str, Any]) -> Any:
    modes = {"linear": "trilinear", "nearest": "nearest-exact", "area": "area"}
    sampling = account.samplings[0]
    if (
        sampling.kernel == "cubic"
        or options.get("antialias")
        or options.get("coordinates")
        or sampling.edge != "border"
    ):
        raise ValueError(
            "PyTorch's 3-D interpolate has no cubic kernel, antialiasing, or other coordinates and edges"
        )
    scale = (
        None if options.get("scale") is None else np.broadcast_to(options["scale"], 3).astype(float).tolist()
    )
    size = None if scale else account.positions.shape
    return functional.interpolate(source, size, scale, modes[sampling.kernel], account.align_corners or None)


def _filter(functional: Any, tensor: Tensor, account: Filtered, fill: float, source: Any) -> Array:
    stencil, kernel = account.stencil, account.kernel
    padded = functional.pad(
        source, _pads(stencil), _CONV_PADDINGS[stencil.edge], fill if stencil.edge == "zeros" else None
    )
    if not isinstance(kernel, Terms):
        padded = padded.reshape(-1, kernel.shape[1], *padded.shape[2:])
        result = functional.conv3d(
            padded, tensor(kernel), tensor(account.bias), stencil.stride, 0, stencil.dilation
        )
        return result.cpu().numpy()
    results = []
    for lines in kernel.terms:
        result = padded
        for axis, line in enumerate(lines):
            along = np.arange(3) == axis
            weight, stride = line.reshape(1, 1, *np.where(along, -1, 1)), np.where(along, stencil.stride, 1)
            result = functional.conv3d(result, tensor(weight), None, stride.tolist(), 0, stencil.dilation)
        results.append(result.cpu().numpy())
    return kernel.combine(np.array(results)) + np.float32(account.bias[0])


def _pads(stencil: Stencil) -> list[int]:
    runs = zip(stencil.covered(whole(stencil.shape)), stencil.input_shape)
    return [side for run, n in reversed(list(runs)) for side in (-run.start, max(run.stop - n, 0))]


def _run(torch: Any, plan: Plan, options: Mapping[str, Any], device: str) -> Array:
    voxels = math.prod(plan.source.shape) + 4 * math.prod(plan.shape)
    check_memory((2 * voxels,), np.float32, "PyTorch's call", "use a smaller volume")

    def tensor(values: Any) -> Any:
        return torch.from_numpy(np.array(values, np.float32, order="C")).to(device)

    account, functional = plan.account, torch.nn.functional
    try:
        source = tensor(plan.source.data).reshape(-1, 1, *plan.source.shape[-3:])
        if isinstance(account, Filtered):
            return _filter(functional, tensor, account, plan.job.operator.fill, source).reshape(plan.shape)
        assert account is not None
        result = (
            _resize(functional, account, source, options)
            if account.resizes
            else _warp(functional, tensor, plan, account, source)
        )
        return result.cpu().numpy().reshape(plan.shape)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"PyTorch refused this call on {device}: {str(error).splitlines()[0]}") from error


def against_pytorch(plan: Plan, options: Mapping[str, Any], device: str) -> Comparison:
    """PyTorch cannot compute a box, so its whole result is made once, in float32."""
    torch, name = _torch(device), f"PyTorch, {device}"
    theirs = cache(partial(_run, torch, plan, options, device))

    def compute(box: Box, items: Box, _: Mapping[str, Array]) -> Array:
        return theirs()[items + box]

    panels = (
        of_plan("napari-interp", plan),
        Panel(name, "result", compute),
        difference("PyTorch - ours", name, "napari-interp"),
    )
    return Comparison(plan, panels, 3, (f"PyTorch {torch.__version__} ran in float32 on {device}.",))
