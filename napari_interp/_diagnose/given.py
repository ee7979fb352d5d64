"""The arrays that users hand over, from Volumes, tensors on any device, and grids in any usual layout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, Shape, check_real, native, untensored
from napari_interp._core.sizes import check_memory
from napari_interp._core.values import value_range
from napari_interp._spatial.volume import Volume, is_lazy
from napari_interp.functional._tensors import tensor

CONSTANT_INPUT = (
    "The input is constant, so this data cannot decide: nearly any kernel fits. Use random values."
)
_GRID_LAYOUTS = {3: "(N, Do, Ho, Wo, 3)", 2: "(N, Ho, Wo, 2)", 1: "(N, Wo, 1)"}


def as_array(name: str, value: Any) -> Array:
    """Give a value's numbers as a NumPy array in native byte order, with the same shape and type."""
    data = value.data if isinstance(value, Volume) else value
    if is_lazy(data):
        check_memory(data.shape, data.dtype, name, "take a smaller part of it")
    if callable(data) or isinstance(data, str | PurePath):
        raise TypeError(f"{name} is a {type(data).__name__}; give the array itself, a tensor or a Volume")
    array = np.asarray(untensored(data))
    check_real(name, array.dtype)
    return array.astype(native(array.dtype), copy=False)


def as_tensor(name: str, value: Any) -> Array:
    """Give a value as `as_array` does, and give a Volume the axes N and C if it lacks them."""
    array = as_array(name, value)
    return array[(None,) * (5 - array.ndim)] if isinstance(value, Volume) else array


def is_constant(source: Array) -> bool:
    """Whether each volume of a tensor of five axes holds one value. A volume of a few voxels may well."""
    if not source.size or source[0, 0].size < 8 or len(np.unique(source[0, 0].flat[:4096])) > 2:
        return False
    return bool(np.array_equal(*(pick.reduce(source, axis=(2, 3, 4)) for pick in (np.fmin, np.fmax))))


def is_theta(grid: Array, axes: int) -> bool:
    """Whether a checked grid is the matrices of `affine_grid`."""
    return axes > 1 and grid.ndim == 3


class ArrayLayout(NamedTuple):
    """A way in which a user's array is laid out otherwise than usual, with code that undoes it."""

    name: str
    line: str
    to_usual: Callable[[Array], Array]
    from_usual: Callable[[Array], Array]


_NO_BATCH = ArrayLayout("grid", "grid = grid[None]", lambda grid: grid[None], lambda grid: grid[0])
_SQUARE = ArrayLayout(
    "grid",
    "grid = grid[:, :-1]",
    lambda theta: theta[:, :-1],
    lambda theta: np.pad(theta, ((0, 0), (0, 1), (0, 0))),
)
_COMPONENTS_FIRST = ArrayLayout(
    "grid",
    "grid = np.moveaxis(grid, 1, -1)",
    lambda grid: np.moveaxis(grid, 1, -1),
    lambda grid: np.moveaxis(grid, -1, 1),
)
_LONE_KERNEL = ArrayLayout(
    "weight", "weight = weight[None, None]", lambda weight: weight[None, None], lambda weight: weight[0, 0]
)


def _grid_layouts(shape: Shape, axes: int, counts: Shape) -> tuple[ArrayLayout, ...]:
    """Tell a grid's layout from its shape. The output's spatial shape settles where the components lie."""
    is_matrix = axes > 1 and shape[-2:] in ((axes, axes + 1), (axes + 1, axes + 1))
    if is_matrix and (len(shape) == 2 or (len(shape) == 3 and counts != shape[1:])):
        applies = {_NO_BATCH: len(shape) == 2, _SQUARE: shape[-2] > axes}
    elif len(shape) in (axes + 1, axes + 2):
        one = shape[-axes - 1 :]
        is_last = one[-1] == axes and (counts != one[1:] or counts == one[:-1])
        applies = {_NO_BATCH: len(shape) == axes + 1, _COMPONENTS_FIRST: one[0] == axes and not is_last}
    else:
        return ()
    return tuple(layout for layout in applies if applies[layout])


def checked_grid(grid: Any, source: Array, counts: Shape, *, must_fit: bool = True) -> Array:
    """Give a grid as (N, ..., components), or a theta as (N, axes, axes + 1). `counts` is the output's."""
    points, axes = as_array("grid", grid), source.ndim - 2
    given = points.shape
    for layout in _grid_layouts(given, axes, counts):
        points = layout.to_usual(points)
    if axes > 1 and points.shape[1:] == (axes, axes + 1):
        return _with_batch(points, source)
    if points.ndim != source.ndim or points.shape[-1] != axes:
        raise ValueError(
            f"grid has shape {given}; an input of shape {source.shape} needs {_GRID_LAYOUTS[axes]}, the same "
            f"with its components first, or a theta of (N, {axes}, {axes + 1})"
        )
    if must_fit and points.shape[1:-1] != counts:
        raise ValueError(
            f"grid has shape {given} and the output's volumes {counts}; there must be one grid point for "
            "each output voxel"
        )
    return _with_batch(points, source)


def _with_batch(points: Array, source: Array) -> Array:
    if len(points) != len(source):
        raise ValueError(
            f"input has a batch of {len(source)} and grid one of {len(points)}; they must be equal"
        )
    return points


@dataclass(frozen=True, eq=False)
class Given:
    """The checked arrays of a diagnosis. The input and the output have N and C."""

    source: Array
    output: Array
    grid: Array | None = None
    weight: Array | None = None
    bias: Array | None = None
    added: int = 0
    """How many of the axes N and C the user's own arrays lack."""
    matrices: tuple[Array, ...] = ()
    """4x4 matrices from the output's indices to the input's that are likely to be right."""
    layouts: tuple[ArrayLayout, ...] = ()
    measured: Array | None = None
    """One such matrix that was read from the tool itself, and so is tried however it scores."""

    @cached_property
    def range(self) -> tuple[float, float]:
        return value_range(self.source)


def checked_pair(input: Any, output: Any, grid: Any, weight: Any, bias: Any) -> Given:
    """Check that the user's arrays belong together."""
    arrays = {"input": as_array("input", input), "output": as_array("output", output)}
    volumes = [value for value in (input, output) if isinstance(value, Volume)]
    if volumes:
        arrays = {name: array[(None,) * (5 - array.ndim)] for name, array in arrays.items()}
    source, result = (tensor(name, array, (5, 4, 3)) for name, array in arrays.items())
    added = max(5 - len(volumes[0].shape), 0) if volumes else 0
    _check_shapes(source, result, mixes_channels=weight is not None)
    check_memory(result.shape, np.dtype("f8,f8"), "the comparison", "crop the input and run the tool again")
    if weight is not None or bias is not None:
        if weight is None or grid is not None:
            raise ValueError("a convolution has a weight, may have a bias, and has no grid; give just those")
        kernel = as_array("weight", weight)
        kernels = _checked_weight(kernel, source)
        offsets = None if bias is None else as_array("bias", bias)
        layouts: tuple[ArrayLayout, ...] = (_LONE_KERNEL,) if kernel.ndim < kernels.ndim else ()
        added = added if len(kernels) == 1 else 0
        return Given(source, result, weight=kernels, bias=offsets, added=added, layouts=layouts)
    if grid is not None:
        points, counts = as_array("grid", grid), result.shape[2:]
        layouts = _grid_layouts(points.shape, len(counts), counts)
        return Given(source, result, checked_grid(points, source, counts), added=added, layouts=layouts)
    matrices = (np.linalg.solve(input.affine, output.affine),) if len(volumes) == 2 else ()
    return Given(source, result, added=added, matrices=matrices)


def _checked_weight(weight: Array, source: Array) -> Array:
    kernels = _LONE_KERNEL.to_usual(weight) if weight.ndim == source.ndim - 2 else weight
    if kernels.ndim != source.ndim or not kernels.size or not np.isfinite(kernels).all():
        raise ValueError(
            f"weight has shape {weight.shape}; for an input of shape {source.shape} give finite numbers as "
            "(Cout, Cin / groups) and then the kernel's sides"
        )
    return kernels


def _check_shapes(source: Array, result: Array, mixes_channels: bool) -> None:
    shapes = f"input has shape {source.shape} and output {result.shape}"
    lone = "Give a lone volume as array[None, None], or as a Volume"
    if source.ndim != result.ndim:
        raise ValueError(f"{shapes}; their ranks must be equal, with N and C first in both")
    if len(source) != len(result):
        raise ValueError(f"{shapes}; their batch sizes (the first axis) must be equal. {lone}")
    if source.shape[1] != result.shape[1] and not mixes_channels:
        raise ValueError(
            f"{shapes}; their channels (the second axis) must be equal, unless a weight is given. Move "
            f"channels that come last to axis 1. {lone}"
        )
    if math.prod(source.shape[:2] + result.shape[:2]) == 0:
        raise ValueError(f"{shapes}; there is no voxel to compare")
