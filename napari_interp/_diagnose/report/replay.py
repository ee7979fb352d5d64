"""An answer with all that it takes to run it again, on any input."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape, whole
from napari_interp._core.sizes import check_memory
from napari_interp._diagnose.convention import Convention, Precision
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.given import Layout, as_array, checked_grid, is_theta
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.normalising import for_scene
from napari_interp._diagnose.prediction.pipelines import only_copies
from napari_interp._diagnose.prediction.values import predict, predict_all
from napari_interp._diagnose.scene import Form, Scene, Site, make_scene
from napari_interp._spatial.volume import Volume
from napari_interp.functional._tensors import as_5d, tensor

_COMPARED_WHOLE = 2**19


@dataclass(frozen=True, eq=False)
class Replay:
    """It holds no voxels of the input or the output, only their `form`."""

    guess: Convention | Pipeline | Convolving
    precision: Precision
    form: Form
    range: tuple[float, float]
    """These are the lowest and highest value of the input that was diagnosed."""
    added: int = 0
    """The user's arrays lack this many of the axes N and C."""
    grid_dtype: DType | None = None
    weight: Array | None = None
    bias: Array | None = None
    layouts: tuple[Layout, ...] = ()

    @property
    def output_leading(self) -> Shape:
        return self.form.leading if self.weight is None else (self.form.leading[0], len(self.weight))

    @property
    def picks(self) -> bool:
        """Whether each output is a copy of a voxel."""
        guess = self.guess
        if not isinstance(guess, Pipeline):
            return isinstance(guess, Convention) and guess.picks
        return only_copies(guess.geometry) and not guess.values.rescales

    @property
    def step(self) -> float:
        """The change in the output when a sample is made whole the other way."""
        guess = self.guess
        return (
            max(map(abs, guess.values.gains))
            if isinstance(guess, Pipeline) and guess.values.integers
            else 0.0
        )

    def as_given(self, array: Array) -> Array:
        return array[(0,) * self.added]

    def _resized(self, convention: Convention, lengths: Shape) -> tuple[Convention, Shape]:
        """Give the convention and the output's size for a resize of an input with these lengths."""
        form = self.form
        if lengths == form.lengths:
            return convention, form.counts
        # Ties were read for particular rows, so they mean nothing on another shape.
        convention = replace(convention, ties=())
        if convention.factors is None:
            return convention, form.counts
        return convention, tuple(
            map(_scaled_count, lengths, convention.factors[-form.axes :], form.lengths, form.counts)
        )

    def _scene(self, source: Array, grid: Any) -> tuple[Scene, Convention | Pipeline]:
        guess, form = self.guess, self.form
        assert not isinstance(guess, Convolving)
        counts, points = form.counts, None
        if isinstance(guess, Pipeline):
            is_bound = len(guess.values.gains) > 1 and source.shape[:2] != form.leading
            if source.shape[2:] != form.lengths or is_bound:
                shape = (*form.leading, *form.lengths)[self.added :]
                raise ValueError(
                    f"input has shape {source.shape[self.added :]}; this candidate's steps are for {shape}"
                )
        elif grid is not None:
            points = checked_grid(grid, source, form.counts, must_fit=False)
            if is_theta(points, form.axes) != (form.grid == "theta"):
                raise ValueError(
                    f"grid has shape {points.shape}; give this candidate the kind of grid that was diagnosed"
                )
            counts = form.counts if form.grid == "theta" else points.shape[1:-1]
        else:
            guess, counts = self._resized(guess, source.shape[2:])
        scene = make_scene(source, counts, points, self.precision.divisor, self.precision.working)
        return scene, for_scene(scene, guess) if isinstance(guess, Pipeline) else guess

    def _checked(self, input: Any, grid: Any) -> tuple[Array, int]:
        """Give the input as a tensor, and the number of axes that it gained."""
        if grid is None and self.form.grid:
            raise ValueError("this candidate samples at a grid; pass the grid too")
        if grid is not None and not self.form.grid:
            raise ValueError("this candidate takes no grid; leave the grid out")
        array, rank = as_array("input", input), self.form.axes + 2
        added = rank - array.ndim if isinstance(input, Volume) or array.ndim == rank - self.added else 0
        return tensor("input", array[(None,) * added], (rank,)), added

    def run(self, input: Any, grid: Any) -> Array:
        source, added = self._checked(input, grid)
        with np.errstate(all="ignore"):
            if isinstance(self.guess, Convolving):
                out = self.precision.finish(self._convolved(self.guess, source))
            else:
                scene, guess = self._scene(source, grid)
                check_memory(scene.shape, self.precision.stored, remedy="use a smaller input or grid")
                out = predict_all(scene, guess, self.precision.stored, self.precision.finish)
        return out.reshape(*out.shape[:2], *out.shape[5 - self.form.axes :])[(0,) * added]

    def _convolved(self, guess: Convolving, source: Array) -> Array:
        assert self.weight is not None
        if source.shape[1] != self.form.leading[1]:
            raise ValueError(
                f"input has {source.shape[1]} channels; this candidate's weight takes {self.form.leading[1]}"
            )
        return guess.on(
            np.ascontiguousarray(as_5d(source), np.float64), as_5d(self.weight), self.bias
        ).whole()

    def some_results(self, input: Array, grid: Array | None) -> list[tuple[Site, Array]]:
        """Give parts of the result: all of a small one, or else whole lines along each axis."""
        counts = (1,) * (3 - self.form.axes) + self.form.counts
        if isinstance(self.guess, Convolving) or math.prod(self.form.leading + counts) <= _COMPARED_WHOLE:
            result = self.run(input, grid).reshape(*self.output_leading, *counts)
            return [(Site(batch, slice(None), whole(counts)), item) for batch, item in enumerate(result)]
        scene, guess = self._scene(self._checked(input, grid)[0], grid)
        few = Site(
            0, slice(0, 2), np.ix_(*(np.unique(np.linspace(0, count - 1, 7).astype(int)) for count in counts))
        )
        sites = [few.along(axis, np.arange(count)) for axis, count in enumerate(counts)]
        return [(site, self.precision.finish(predict(scene, guess, site))) for site in sites]


def _scaled_count(length: int, factor: float, diagnosed_length: int, diagnosed_count: int) -> int:
    """Scale a length, and round it by the first of floor, round and ceil that gives the diagnosed size."""
    for rule in (math.floor, round, math.ceil):
        if rule(diagnosed_length * factor + 1e-9) == diagnosed_count:
            break
    return max(rule(length * factor + 1e-9), 1)
