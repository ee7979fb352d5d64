"""What a diagnosis returns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.evidence import scaled_scene
from napari_interp._inspection.diagnosis.precision import Precision
from napari_interp._inspection.diagnosis.prediction import Where, predict_all
from napari_interp._inspection.diagnosis.scene import checked_grid
from napari_interp._inspection.diagnosis.sites import Site
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.checks import check_memory
from napari_interp.functional._tensors import tensor

_LISTED = 6


@dataclass(frozen=True)
class Recipe:
    """A convention, and what else it takes to run it again. It holds no voxels."""

    convention: Convention
    precision: Precision
    lengths: Shape
    counts: Shape | None
    """The spatial shapes that were diagnosed. No counts: a grid sets them."""

    def _resized(self, lengths: Shape) -> tuple[Convention, Shape]:
        """On another shape an axis keeps its factor if it had one, and else its size."""
        assert self.counts is not None
        one, missing = self.convention, 3 - len(lengths)
        if lengths == self.lengths:
            return one, self.counts
        one = replace(one, ties=())
        if one.factors is None:
            return one, self.counts
        counts = []
        for length, old, count, factor in zip(lengths, self.lengths, self.counts, one.factors[missing:]):
            rule = next(
                (rule for rule in (math.floor, round) if rule(old * factor + 1e-9) == count), math.ceil
            )
            counts.append(max(rule(length * factor + 1e-9), 1))
        return one, tuple(counts)

    def run(self, input: ArrayLike, grid: ArrayLike | None) -> Array:
        source = tensor("input", input, (len(self.lengths) + 2,))
        if (grid is None) != (self.counts is not None):
            raise ValueError(
                "this candidate samples at a grid; pass the grid too"
                if grid is None
                else "this candidate is a resize, which takes no grid; leave the grid out"
            )
        points = None if grid is None else checked_grid(grid, source)
        one, counts = (
            self._resized(source.shape[2:]) if points is None else (self.convention, points.shape[1:-1])
        )
        scene = scaled_scene(source, counts, points, self.precision, self.precision.working)
        check_memory(scene.shape, self.precision.stored, remedy="use a smaller input or grid")
        out = np.empty(scene.shape, self.precision.stored)

        def visit(site: Site, values: Array, _: Where) -> None:
            site.of(out)[...] = self.precision.finish(values)

        if out.size:
            predict_all(scene, one, visit)
        return out.reshape(source.shape[:2] + counts)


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
    _recipe: Recipe = field(repr=False)

    def apply(self, input: ArrayLike, grid: ArrayLike | None = None) -> Array:
        """Do to `input` what the tool did, giving the dtype of the tool's output.

        A resize keeps its scale factors if they were found, and else its output size.
        """
        return self._recipe.run(input, grid)


@dataclass(frozen=True, eq=False)
class Report:
    candidates: list[Candidate]
    text: str
    residual: Array
    """The output minus the first candidate, as float32."""
    worst: Shape
    """The index of the largest residual; with no match, the largest that is out of tolerance."""

    @property
    def matched(self) -> bool:
        return self.candidates[0].matches


def _entry(candidate: Candidate) -> Iterator[str]:
    words, _, calls = candidate.description.partition(": ")
    yield f"  {words}"
    yield from (f"      {call}" for call in calls.split("; ") if call)


def match_text(matches: list[Candidate], constant_input: bool) -> str:
    best, *others = matches
    lines = [f"Match, to {best.max_error:.2g}:" if best.max_error else "Match, exactly:", *_entry(best)]
    if constant_input:
        lines.append("The input is constant, so nearly any convention fits. Run the tool on random values.")
    elif others:
        lines.append("This data cannot tell it from:")
        lines.extend(line for other in others[:_LISTED] for line in _entry(other))
        if len(others) > _LISTED:
            lines.append(f"  and {len(others) - _LISTED} more")
    return "\n".join(lines)


def miss_text(nearest: Candidate, worst: Shape, pattern: str) -> str:
    lines = ["No match. The nearest candidate is:", *_entry(nearest)]
    return "\n".join(
        [*lines, f"It is off by up to {nearest.max_error:.3g}; the worst voxel is {worst}.", pattern]
    )
