"""A call that an output should have come from."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._core.sizes import check_memory
from napari_interp._core.values import value_range
from napari_interp._diagnose.faults.convolver import Convolver, convolver
from napari_interp._diagnose.faults.functions import FUNCTIONS, call_text, name_of, options_of
from napari_interp._diagnose.faults.gradients import GradientCore
from napari_interp._diagnose.faults.gradients.spreader import spreader_of
from napari_interp._diagnose.faults.sampler import GridPlacing, ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Known, Simulation, strides_of
from napari_interp._diagnose.given import as_array, as_tensor, checked_grid, is_theta
from napari_interp._kernels.job import Job
from napari_interp._kernels.sampling import Sampling
from napari_interp._kernels.stencil import Stencil
from napari_interp.functional import affine_grid, conv_transpose3d, grid_sample, interpolate
from napari_interp.functional._conv import transposed_stencil
from napari_interp.functional._grid import grid_jobs
from napari_interp.functional._interpolate import mode_for, resize_job, target_of
from napari_interp.functional._tensors import as_5d, result_dtype, tensor

_LAYOUTS = {3: "NCW", 4: "NCHW", 5: "NCDHW"}


@dataclass(frozen=True, eq=False)
class Call:
    """A checked call, with its result and all that it takes to simulate and explain it."""

    text: str
    source: Array
    """The input, as contiguous (N, C, D, H, W) float64."""
    expected: Array
    """The result before any rounding to its type, shaped as the function gives it."""
    layout: str
    """The letters of the result's axes, such as "NCHW"."""
    dtype: DType
    """The type of the function's result, or the grid's if that is less exact."""
    core: Sampler | Convolver | GradientCore | None
    """The call's arithmetic. An area resize has no positions to get wrong, and so has none."""
    job: Callable[[int], Job] | None = None
    """What gives the engine's job for one item of the batch, which can explain a voxel."""
    function: Any = None
    arguments: dict[str, Any] = field(default_factory=dict)
    """The arguments by name, as the user gave them."""
    remade: Any = None
    """What gives the same call with a dict of arguments changed."""
    bound: Array | None = None
    """For a gradient or a transposed convolution, the error that each voxel may have, in units of epsilon."""
    forward: "Call | None" = None
    """The call that this is a gradient of. `source` is then the gradient of its result."""

    @property
    def simulation(self) -> Simulation:
        """A kernel that makes no mistake."""
        expected = self.in_5d(self.expected)
        core = self.core or Known(expected, max(map(abs, value_range(self.source))))
        return Simulation(core, expected.shape, self.axes)

    @property
    def axes(self) -> Shape:
        """Those of D, H and W that the user's arrays have."""
        return tuple(axis for axis in range(3) if AXIS_NAMES[2 + axis] in self.layout)

    @property
    def align_corners(self) -> bool:
        return isinstance(self.core, Sampler) and bool(np.any(self.core.placing.corners))

    def in_5d(self, array: Array) -> Array:
        """Give an array shaped like the result its five axes."""
        return in_5d(array, self.layout)

    def in_own_rank(self, voxel: Shape) -> Shape:
        """Give a voxel's five indices as the user's arrays have them."""
        return tuple(voxel[AXIS_NAMES.index(letter)] for letter in self.layout)

    def in_own_layout(self, array: Array) -> Array:
        """Undo `in_5d`."""
        own = [AXIS_NAMES.index(letter) for letter in self.layout]
        return np.moveaxis(array, own, range(len(own))).reshape([array.shape[axis] for axis in own])


def in_5d(array: Array, layout: str) -> Array:
    """View an array as (N, C, D, H, W). `layout` has the letters of the axes that it has."""
    letters = layout + "".join(letter for letter in AXIS_NAMES if letter not in layout)
    return array[(..., *[None] * (5 - array.ndim))].transpose([letters.index(one) for one in AXIS_NAMES])


def make_call(function: Any, arguments: dict[str, Any], counts: Shape) -> Call:
    """Check a call and compute it. `counts` is the output's spatial shape, which a theta needs."""
    name, given = name_of(function), as_tensor("input", arguments["input"])
    options = options_of(arguments)
    check_memory((3, *given.shape), np.float64, "the comparison", "crop the input and run the kernel again")
    if name == "conv_transpose3d":
        call = _transposing(given, arguments["weight"], arguments["bias"], options)
    elif "weight" in arguments:
        call = _convolving(name, given, arguments["weight"], arguments["bias"], options)
    elif given.ndim == 3 and (name == "grid_sample" or np.size(options["size"]) == 3):
        raise ValueError(f"input has shape {given.shape}; give each lone volume as array[None, None]")
    elif name == "grid_sample":
        call = _at_grid(tensor("input", given, (5, 4)), arguments["grid"], options, counts)
    else:
        call = _resizing(tensor("input", given, (5, 4, 3)), options)

    def remade(changes: dict[str, Any]) -> Call:
        return make_call(function, arguments | changes, counts or call.expected.shape[2:])

    return replace(call, function=FUNCTIONS[name], arguments=arguments, remade=remade)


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
    text = call_text("interpolate", "input", options)
    dtype = result_dtype(given.dtype, picks)
    return Call(text, source, expected, _LAYOUTS[given.ndim], dtype, core, partial(_for_item, job))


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
    text = call_text("grid_sample", "input, grid", options)
    return Call(text, source, expected, _LAYOUTS[given.ndim], dtype, core, jobs.__getitem__)


def _convolving(name: str, given: Array, weight: Any, bias: Any, options: dict[str, Any]) -> Call:
    kernels = as_array("weight", weight)
    offsets = None if bias is None else as_array("bias", bias)
    source = np.ascontiguousarray(given, np.float64)
    expected = FUNCTIONS[name](source, kernels, offsets, **options)
    layout = _LAYOUTS[kernels.ndim][-source.ndim :]
    placing = (options[key] for key in ("stride", "padding", "dilation", "padding_mode"))
    stencil = Stencil.checked(source.shape[2 - kernels.ndim :], kernels.shape[2:], *placing)
    source = in_5d(source, layout)
    core = convolver(source, as_5d(kernels), offsets, int(options["groups"]), stencil)
    text = call_text(name, "input, weight" if bias is None else "input, weight, bias", options)
    dtype = result_dtype(given.dtype)
    return Call(text, source, expected, layout, dtype, core, item_jobs(core))


def _transposing(given: Array, weight: Any, bias: Any, options: dict[str, Any]) -> Call:
    kernels = as_array("weight", weight)
    offsets = None if bias is None else as_array("bias", bias)
    source = np.ascontiguousarray(given, np.float64)
    expected = conv_transpose3d(source, kernels, offsets, **options)
    layout = AXIS_NAMES[-source.ndim :]
    source, shape = in_5d(source, layout), in_5d(expected, layout).shape
    placing = (options[key] for key in ("stride", "padding", "output_padding", "dilation"))
    stencil = transposed_stencil(source.shape[2:], kernels.shape[2:], *placing)
    forward = convolver(np.zeros(shape), kernels, None, int(options["groups"]), stencil)
    core = spreader_of(forward, source, np.zeros(shape[1]) if offsets is None else offsets.astype(np.float64))
    core = replace(core, output_padding=integers("output_padding", options["output_padding"], least=0))
    text = call_text("conv_transpose3d", "input, weight" if bias is None else "input, weight, bias", options)
    return Call(text, source, expected, layout, result_dtype(given.dtype), core, bound=core.bound)


def item_jobs(core: Convolver) -> Callable[[int], Job]:
    return lambda item: _for_item(core.job(core.source), item)


def _for_item(job: Job, item: int) -> Job:
    return Job(job.operator, job.source[item], job.dtype)
