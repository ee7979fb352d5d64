"""An answer with all that it takes to run it again, on any input."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, whole
from napari_interp._core.sizes import check_memory
from napari_interp._diagnose.convention import Precision
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.given import ArrayLayout, Given, as_array, checked_grid, is_theta
from napari_interp._diagnose.pipeline import AxisSteps, Pipeline
from napari_interp._diagnose.prediction.normalising import for_setup
from napari_interp._diagnose.prediction.values import predict, predict_all
from napari_interp._diagnose.tool_setup import Setup, Shapes, Site, make_setup, shapes_of
from napari_interp._spatial.volume import Volume
from napari_interp.functional._tensors import as_5d, tensor

_COMPARED_WHOLE = 2**19


@dataclass(frozen=True, eq=False)
class Replay:
    """A guess, and the shapes and the precision that it was found for. It holds no voxels of the input."""

    guess: Pipeline | Convolving
    precision: Precision
    shapes: Shapes
    range: tuple[float, float]
    """The lowest and highest value of the input that was diagnosed."""
    added: int
    """How many of the axes N and C the user's arrays lack."""
    grid_dtype: DType | None
    weight: Array | None
    bias: Array | None
    layouts: tuple[ArrayLayout, ...]

    @property
    def output_leading(self) -> Shape:
        return self.shapes.leading if self.weight is None else (self.shapes.leading[0], len(self.weight))

    def _on_other_shape(self, guess: Pipeline, shape: Shape) -> Pipeline:
        """Give the resize or the warp for a tensor of this shape. Only a plain resize can be adapted."""
        shapes = self.shapes
        has_other_volumes = len(guess.values.gains) > 1 and shape[:2] != shapes.leading
        if shape[2:] == shapes.lengths and not has_other_volumes:
            return guess
        if not guess.is_plain:
            own = (*shapes.leading, *shapes.lengths)[self.added :]
            raise ValueError(f"input has shape {shape[self.added :]}; this candidate's steps are for {own}")
        lengths = shapes.in_3d(shape[2:])
        if not guess.factors:
            return guess.between(lengths, shapes.in_3d(shapes.counts))
        counts = tuple(map(_scaled_count, lengths, guess.axes))
        return guess.between(lengths, counts).with_factors(guess.factors)

    def _setup(self, guess: Pipeline, source: Array, grid: Any) -> tuple[Setup, Pipeline]:
        shapes, points = self.shapes, None
        if grid is None:
            guess = self._on_other_shape(guess, source.shape)
            counts = tuple(axis.size for axis in guess.axes[shapes.absent :]) or shapes.counts
        else:
            points = checked_grid(grid, source, shapes.counts, must_fit=False)
            if is_theta(points, shapes.axes) != (shapes.grid == "theta"):
                raise ValueError(
                    f"grid has shape {points.shape}; give this candidate the kind of grid that was diagnosed"
                )
            counts = shapes.counts if shapes.grid == "theta" else points.shape[1:-1]
        setup = make_setup(source, counts, points, self.precision.divisor, self.precision.working)
        return setup, for_setup(setup, guess)

    def _checked(self, input: Any, grid: Any) -> tuple[Array, int]:
        """Give the input as a tensor, and the number of axes that it gained."""
        if grid is None and self.shapes.grid:
            raise ValueError("this candidate samples at a grid; pass the grid too")
        if grid is not None and not self.shapes.grid:
            raise ValueError("this candidate takes no grid; leave the grid out")
        array, rank = as_array("input", input), self.shapes.axes + 2
        added = rank - array.ndim if isinstance(input, Volume) or array.ndim == rank - self.added else 0
        return tensor("input", array[(None,) * added], (rank,)), added

    def run(self, input: Any, grid: Any) -> Array:
        source, added = self._checked(input, grid)
        with np.errstate(all="ignore"):
            if isinstance(self.guess, Convolving):
                out = self.precision.finish(self._convolved(self.guess, source))
            else:
                setup, guess = self._setup(self.guess, source, grid)
                check_memory(setup.shape, self.precision.stored, remedy="use a smaller input or grid")
                out = predict_all(setup, guess, self.precision.stored, self.precision.finish)
        return out.reshape(*out.shape[:2], *out.shape[5 - self.shapes.axes :])[(0,) * added]

    def _convolved(self, guess: Convolving, source: Array) -> Array:
        assert self.weight is not None
        channels = self.shapes.leading[1]
        if source.shape[1] != channels:
            raise ValueError(
                f"input has {source.shape[1]} channels; this candidate's weight takes {channels}"
            )
        values = np.ascontiguousarray(as_5d(source), np.float64)
        return guess.on(values, as_5d(self.weight), self.bias).whole()

    def some_results(self, input: Array, grid: Array | None) -> list[tuple[Site, Array]]:
        """Give parts of the result: all of a small one, or else whole lines along each axis."""
        counts = self.shapes.in_3d(self.shapes.counts)
        if isinstance(self.guess, Convolving) or math.prod(self.shapes.leading + counts) <= _COMPARED_WHOLE:
            result = self.run(input, grid).reshape(*self.output_leading, *counts)
            return [(Site(batch, slice(None), whole(counts)), item) for batch, item in enumerate(result)]
        setup, guess = self._setup(self.guess, self._checked(input, grid)[0], grid)
        few_rows = [np.unique(np.linspace(0, count - 1, 7).astype(int)) for count in counts]
        few = Site(0, slice(0, 2), np.ix_(*few_rows))
        sites = [few.along(axis, np.arange(count)) for axis, count in enumerate(counts)]
        return [(site, self.precision.finish(predict(setup, guess, site))) for site in sites]


def replay_of(given: Given, guess: Pipeline | Convolving, precision: Precision) -> Replay:
    grid_dtype = None if given.grid is None else given.grid.dtype
    arguments = grid_dtype, given.weight, given.bias, given.layouts
    return Replay(guess, precision, shapes_of(given), given.range, given.added, *arguments)


def _scaled_count(length: int, diagnosed: AxisSteps) -> int:
    """Scale a length, and round it by the first of floor, round and ceil that gives the diagnosed size."""
    for rule in (math.floor, round, math.ceil):
        if rule(diagnosed.length * diagnosed.scale + 1e-9) == diagnosed.count:
            break
    return max(rule(length * diagnosed.scale + 1e-9), 1)
