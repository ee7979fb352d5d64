"""The candidates that a user gets back, which can be run again on another input."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._inspection.diagnosis.convention import Convention, Precision
from napari_interp._inspection.diagnosis.prediction.values import Indices, predict_all
from napari_interp._inspection.diagnosis.scene import Site, checked_grid, make_scene
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.sizes import check_memory
from napari_interp.functional._tensors import tensor


@dataclass(frozen=True)
class Replay:
    """A convention, and what else it takes to run it again. It holds no voxels.

    `lengths` and `counts` are the spatial shapes of the input and the output that were diagnosed. `counts` is
    None if the tool sampled at a grid, which then sets the output's shape.
    """

    convention: Convention
    precision: Precision
    lengths: Shape
    counts: Shape | None

    def _for_input(self, lengths: Shape) -> tuple[Convention, Shape]:
        """Give the convention and the output's size for a resize of an input with these lengths."""
        assert self.counts is not None
        # Ties were read for particular rows, so they mean nothing on another shape.
        convention = self.convention if lengths == self.lengths else replace(self.convention, ties=())
        if lengths == self.lengths or convention.factors is None:
            return convention, self.counts
        factors = convention.factors[-len(lengths) :]
        return convention, tuple(map(_scaled_count, lengths, factors, self.lengths, self.counts))

    def run(self, input: ArrayLike, grid: ArrayLike | None) -> Array:
        source = tensor("input", input, (len(self.lengths) + 2,))
        if grid is None and self.counts is None:
            raise ValueError("this candidate samples at a grid; pass the grid too")
        if grid is not None and self.counts is not None:
            raise ValueError("this candidate is a resize, which takes no grid; leave the grid out")
        points = None if grid is None else checked_grid(grid, source)
        if points is None:
            convention, counts = self._for_input(source.shape[2:])
        else:
            convention, counts = self.convention, points.shape[1:-1]
        scene = make_scene(source, counts, points, self.precision.divisor, self.precision.working)
        check_memory(scene.shape, self.precision.stored, remedy="use a smaller input or grid")
        out = np.empty(scene.shape, self.precision.stored)

        def visit(site: Site, values: Array, _: Indices) -> None:
            site.of(out)[...] = self.precision.finish(values)

        if out.size:
            predict_all(scene, convention, visit)
        return out.reshape(source.shape[:2] + counts)


def _scaled_count(length: int, factor: float, diagnosed_length: int, diagnosed_count: int) -> int:
    """Scale a length, and round it by the first of floor, round and ceil that gives the diagnosed size."""
    for rule in (math.floor, round, math.ceil):
        if rule(diagnosed_length * factor + 1e-9) == diagnosed_count:
            break
    return max(rule(length * factor + 1e-9), 1)


@dataclass(frozen=True)
class Candidate:
    """One convention that may have produced an output.

    Attributes
    ----------
    description : str
        The convention in words, and the calls of other tools that follow it.
    max_error : float
        The largest difference from the output. On a large output, only the first candidate's is sure to
        cover every voxel.
    matches : bool
        Whether every difference is small enough to be rounding.
    """

    description: str
    max_error: float
    matches: bool
    _replay: Replay = field(repr=False)

    def apply(self, input: ArrayLike, grid: ArrayLike | None = None) -> Array:
        """Do to `input` what the tool did, giving the dtype of the tool's output.

        On an input of another shape, a resize keeps its scale factors if they were found, and else its output
        size.

        Parameters
        ----------
        input : (N, C, D, H, W), (N, C, H, W) or (N, C, W) array
            It must have as many axes as the input that was diagnosed. Their lengths may differ.
        grid : (N, Do, Ho, Wo, 3), (N, Ho, Wo, 2) or (N, Wo, 1) array, optional
            The positions, in the units and order of the grid that was diagnosed. Give one if the diagnosis
            had one, and not otherwise.

        Returns
        -------
        (N, C, Do, Ho, Wo), (N, C, Ho, Wo) or (N, C, Wo) array
            A new array, rounded as the tool's output was.

        Examples
        --------
        >>> from napari_interp import diagnose
        >>> best = diagnose([[[0.0, 8, 4, 20]]], [[[0.0, 4, 8, 6, 4, 12, 20, 20]]])[0]
        >>> best.apply([[[0.0, 2, 4, 6]]])
        array([[[0., 1., 2., 3., 4., 5., 6., 6.]]])
        """
        return self._replay.run(input, grid)
