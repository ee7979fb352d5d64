"""A call of `interpolate`, `grid_sample` or `conv3d` that an output should have come from."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.sizes import check_memory
from napari_interp._core.values import value_range
from napari_interp._diagnose.faults.convolver import Convolver, convolver
from napari_interp._diagnose.faults.sampler import GridPlacing, ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import Known, Simulation, strides_of
from napari_interp._diagnose.given import as_array, as_tensor, checked_grid, is_theta
from napari_interp._kernels.job import Job
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.stencil import Stencil
from napari_interp.functional import affine_grid, conv3d, grid_sample, interpolate
from napari_interp.functional._grid import grid_jobs
from napari_interp.functional._interpolate import mode_for, resize_job, target_of
from napari_interp.functional._tensors import as_5d, result_dtype, tensor

FUNCTIONS: dict[str, Any] = {"interpolate": interpolate, "grid_sample": grid_sample, "conv3d": conv3d}
CHOICES = "interpolate, grid_sample or conv3d"
ARRAYS = ("input", "grid", "weight", "bias")
"""The parameters that take arrays. The others are options."""
_ALWAYS_SHOWN = {
    "interpolate": ("mode", "align_corners"),
    "grid_sample": ("mode", "padding_mode", "align_corners"),
    "conv3d": ("stride", "padding", "dilation", "groups"),
}


@dataclass(frozen=True, eq=False)
class Call:
    """A checked call, with its result and all that it takes to simulate and explain it."""

    text: str
    source: Array
    """The input, as contiguous (N, C, D, H, W) float64."""
    expected: Array
    """The result before any rounding to its type, shaped as the function gives it."""
    dtype: DType
    """The type of the function's result, or the grid's if that is less exact."""
    core: Sampler | Convolver | None
    """The call's arithmetic. An area resize has no positions to get wrong, and so has none."""
    job: Callable[[int], Job]
    """What gives the engine's job for one item of the batch, which can explain a voxel."""
    function: Any = None
    arguments: dict[str, Any] = field(default_factory=dict)
    """The arguments by name, as the user gave them."""

    @property
    def simulation(self) -> Simulation:
        """A kernel that makes no mistake."""
        expected = self.in_5d(self.expected)
        core = self.core or Known(expected, max(map(abs, value_range(self.source))))
        return Simulation(core, expected.shape, self.axes)

    @property
    def axes(self) -> Shape:
        """Those of D, H and W that the user's arrays have."""
        count = 3 if isinstance(self.core, Convolver) else self.expected.ndim - 2
        return (0, 1, 2)[-count:]

    @property
    def align_corners(self) -> bool:
        return isinstance(self.core, Sampler) and bool(np.any(self.core.placing.corners))

    def in_5d(self, array: Array) -> Array:
        """Give an array shaped like the result its five axes."""
        return array[None] if isinstance(self.core, Convolver) and array.ndim == 4 else as_5d(array)

    def in_own_rank(self, voxel: Shape) -> Shape:
        """Drop from a voxel's five indices those that the user's arrays lack."""
        lacking = 5 - self.expected.ndim
        return voxel[lacking:] if isinstance(self.core, Convolver) else voxel[:2] + voxel[2 + lacking :]


def name_of(function: Any) -> str:
    """Check that a function is one of the `FUNCTIONS`, and give its name."""
    for name, ours in FUNCTIONS.items():
        if function is ours:
            return name
    if hasattr(function, "__name__"):
        given = repr(f"{getattr(function, '__module__', None)}.{function.__name__}")
    else:
        given = repr(function) if isinstance(function, str) else f"a {type(function).__name__}"
    raise ValueError(f"function is {given}; give {CHOICES} of napari_interp.functional")


def bound(function: Any, args: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """Give a call's arguments by name, with their defaults."""
    name = name_of(function)
    if {"atol", "rtol"} & set(keywords):
        raise TypeError("there is no tolerance to set; it follows from the types, the sizes and the taps")
    try:
        arguments = inspect.signature(function).bind(*args, **keywords)
    except TypeError as error:
        raise TypeError(f"{name}(): {error}") from None
    arguments.apply_defaults()
    return dict(arguments.arguments)


def make_call(function: Any, arguments: dict[str, Any], counts: Shape) -> Call:
    """Check a call and compute it. `counts` is the output's spatial shape, which a theta needs."""
    name, given = name_of(function), as_tensor("input", arguments["input"])
    options = {key: _plain(value) for key, value in arguments.items() if key not in ARRAYS}
    if "align_corners" in options:
        options["align_corners"] = bool(options["align_corners"])
    check_memory((3, *given.shape), np.float64, "the comparison", "crop the input and run the kernel again")
    if name == "conv3d":
        call = _convolving(given, arguments["weight"], arguments["bias"], options)
    elif given.ndim == 3 and (name == "grid_sample" or np.size(options["size"]) == 3):
        raise ValueError(f"input has shape {given.shape}; give each lone volume as array[None, None]")
    elif name == "grid_sample":
        call = _at_grid(tensor("input", given, (5, 4)), arguments["grid"], options, counts)
    else:
        call = _resizing(tensor("input", given, (5, 4, 3)), options)
    return replace(call, function=function, arguments=arguments)


def _plain(value: Any) -> Any:
    """Give a tensor, a NumPy number or a size of PyTorch's as Python's own."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def _call_text(name: str, arrays: str, options: dict[str, Any]) -> str:
    """Write a call as code. Its rarer options are left out where they have their defaults."""
    parameters, shown = inspect.signature(FUNCTIONS[name]).parameters, [arrays]
    for key, value in options.items():
        if key in _ALWAYS_SHOWN[name] or value != parameters[key].default:
            shown.append(f"{key}={value!r}")
    return f"{name}({', '.join(shown)})"


def _sampler(source: Array, axes: int, placing: Any, samplings: tuple[Sampling, ...], fill: float) -> Sampler:
    edges = tuple((sampling.edge, sampling.edge) for sampling in samplings)
    return Sampler(source, strides_of(source.shape), (0, 1, 2)[-axes:], placing, samplings, fill, edges)


def _resizing(given: Array, options: dict[str, Any]) -> Call:
    if options["argmax"]:
        raise ValueError("a kernel is compared on its values; leave out argmax")
    options["mode"] = mode = mode_for(given, options["mode"])
    picks = mode in ("nearest", "nearest-exact")
    source = np.ascontiguousarray(given, np.float64)
    # PyTorch's choice at a tie depends on the input's type.
    expected = interpolate(given if picks else source, **options).astype(np.float64, copy=False)
    targets = ("size", "scale_factor", "recompute_scale_factor")
    counts, factors = target_of(given, *(options[key] for key in targets))
    rules = {key: value for key, value in options.items() if key not in (*targets, "argmax")}
    job = resize_job(source, counts, factors, **rules)
    tables: Any = job.operator.tables  # type: ignore[attr-defined]
    core, source = None, as_5d(source)
    if mode != "area":
        corners = bool(options["align_corners"]) or options["coordinates"] == "align_corners"
        maps = tuple(table.rule.map for table in tables)
        samplings = tuple(table.rule.sampling for table in tables)
        placing = ResizePlacing(maps, (None,) * (3 - len(counts)) + tuple(factors), corners)
        core = _sampler(source, len(counts), placing, samplings, 0.0)
    text = _call_text("interpolate", "input", options)
    dtype = result_dtype(given.dtype, picks)
    return Call(text, source, expected, dtype, core, partial(_for_item, job))


def _at_grid(given: Array, grid: Any, options: dict[str, Any], counts: Shape) -> Call:
    axes, corners = given.ndim - 2, options["align_corners"]
    points = checked_grid(grid, given, counts, must_fit=False)
    if is_theta(points, axes):
        theta = points.astype(np.promote_types(np.float32, f"f{points.itemsize}"))
        points = affine_grid(theta, (*given.shape[:2], *counts), corners)
    source = np.ascontiguousarray(given, np.float64)
    expected = grid_sample(source, points, **options)
    jobs = grid_jobs(source, points, **options)
    source, core = as_5d(source), None
    if jobs:
        operator: Any = jobs[0].operator
        placing = GridPlacing(points[:, None] if axes == 2 else points, source.shape[2:], (corners,) * 3)
        core = _sampler(source, axes, placing, (operator.sampling,) * 3, operator.fill)
    dtype = result_dtype(given.dtype, options["mode"] == "nearest")
    if dtype == np.float64 and points.dtype != np.float64:
        dtype = np.dtype(np.float32)
    text = _call_text("grid_sample", "input, grid", options)
    return Call(text, source, expected, dtype, core, jobs.__getitem__)


def _convolving(given: Array, weight: Any, bias: Any, options: dict[str, Any]) -> Call:
    kernels = as_array("weight", weight)
    offsets = None if bias is None else as_array("bias", bias)
    source = np.ascontiguousarray(given, np.float64)
    expected = conv3d(source, kernels, offsets, **options)
    source = source[None] if source.ndim == 4 else source
    placing = (options[key] for key in ("stride", "padding", "dilation", "padding_mode"))
    stencil = Stencil.checked(source.shape[2:], kernels.shape[2:], *placing)
    core = convolver(source, kernels, offsets, int(options["groups"]), stencil)
    text = _call_text("conv3d", "input, weight" if bias is None else "input, weight, bias", options)
    dtype = result_dtype(given.dtype)
    return Call(text, source, expected, dtype, core, lambda item: _for_item(core.job(source), item))


def _for_item(job: Job, item: int) -> Job:
    return Job(job.operator, job.source[item], job.dtype)
