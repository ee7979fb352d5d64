"""Which values of a ConvBias result are wrong, and where they gather."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, crop
from napari_interp.ascend._layouts import C0, blocks
from napari_interp.ascend._problem import Problem

_LISTED = 5
_GATHERED_SHARE, _GATHERED_DENSITY = 0.9, 4
"""Errors gather in a region that holds this share of them, this many times as densely as the rest."""


def tolerance(problem: Problem) -> float:
    """The runner's rtol. One step of bfloat16 is up to 1/128, and two right sums may round a step apart."""
    return 1 / 128 if problem.products >= 2048 or problem.dtype == "bfloat16" else 1 / 256


@dataclass(frozen=True, eq=False)
class Comparison:
    """The arrays are (N, C, D, H, W) and keep the padding channels, which are compared too."""

    problem: Problem
    result: Array
    golden: Array
    error: Array
    wrong: Array

    @classmethod
    def of(cls, problem: Problem, result: Array, golden: Array) -> Self:
        error, wrong = np.zeros_like(golden), np.empty(golden.shape, bool)
        for item in range(len(golden)):
            with np.errstate(invalid="ignore", over="ignore"):
                # Equal infinities agree: golden itself overflows where the half type does.
                np.subtract(result[item], golden[item], out=error[item], where=result[item] != golden[item])
                # Asked this way round, a NaN is wrong.
                wrong[item] = ~(np.abs(error[item]) <= tolerance(problem) * _scale(golden[item]))
        return cls(problem, result, golden, error, wrong)

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.wrong))

    @cached_property
    def worst(self) -> list[Shape]:
        """The wrong positions that miss by the most tolerances, NaN first."""
        with np.errstate(invalid="ignore"):
            misses = np.abs(self.error[self.wrong]) / _scale(self.golden[self.wrong])
        places, found = np.flatnonzero(self.wrong), []
        for _ in range(min(_LISTED, self.count)):
            first = misses.argmax()
            misses[first] = -1
            found.append(tuple(map(int, np.unravel_index(places[first], self.wrong.shape))))
        return found

    @property
    def report(self) -> str:
        if not self.count:
            return "Compare success."
        return "\n".join([f"Compare failed. Error count: {self.count}", *self._details()])

    def _details(self) -> Iterator[str]:
        rule = f"|result - golden| <= max(1, |golden|) / {1 / tolerance(self.problem):.0f}"
        yield f"Compared {self.wrong.size} values; a right one has {rule}."
        yield "Worst positions (n, c, d, h, w):"
        for at in self.worst:
            yield f"  {at}: result {self.result[at]:.6g}, golden {self.golden[at]:.6g}"
        for name, values in (("result", self.result), ("golden file", self.golden)):
            if count := np.count_nonzero(np.isnan(values)):
                yield f"NaN in the {name}: {count}. A NaN is always wrong."
        real = self.wrong[:, : self.problem.cout]
        if padding := self.count - np.count_nonzero(real):
            yield (
                f"Wrong values in the padding (c from {self.problem.cout}), which should be zero: {padding}."
            )
        if real.any():
            yield f"The errors span {_extent(real)}."
            yield from list(_gatherings(real, self.problem)) or ["They show no pattern in where they lie."]


def _scale(golden: Array) -> Array:
    """What rtol is relative to. An infinite golden value must not allow every error."""
    return np.clip(np.abs(golden), 1, np.finfo(np.float32).max)


def _counts_along(wrong: Array, axis: int) -> Array:
    return np.count_nonzero(wrong, axis=tuple(other for other in range(5) if other != axis))


def _extent(wrong: Array) -> str:
    hit = (np.flatnonzero(_counts_along(wrong, axis)) for axis in range(5))
    return ", ".join(f"{name} {_span(found[0], found[-1])}" for name, found in zip("ncdhw", hit))


def _span(first: int, last: int) -> str:
    return f"{first}" if first == last else f"{first} to {last}"


def _gatherings(wrong: Array, problem: Problem) -> Iterator[str]:
    total = int(np.count_nonzero(wrong))
    for place, inside, room in _regions(wrong, problem, total):
        if not 0 < room < wrong.size or inside < _GATHERED_SHARE * total:
            continue
        if inside / room > _GATHERED_DENSITY * (total - inside) / (wrong.size - room):
            yield f"They gather {place}: {inside} of {total}, in {room / wrong.size:.1%} of the output."


def _regions(wrong: Array, problem: Problem, total: int) -> Iterator[tuple[str, int, int]]:
    """The worst channel block, the worst batch and the edges: each with its errors and its size."""
    by_block = np.add.reduceat(_counts_along(wrong, 1), np.arange(blocks(problem.cout)) * C0)
    block = int(by_block.argmax())
    first, stop = block * C0, min((block + 1) * C0, problem.cout)
    yield f"in channel block {block} (c {_span(first, stop - 1)})", by_block[block], wrong[:, first:stop].size
    by_batch = _counts_along(wrong, 0)
    yield f"in batch {by_batch.argmax()}", by_batch.max(), wrong[0].size
    interior = crop(wrong, _interior(problem))
    yield "at the edges", total - int(np.count_nonzero(interior)), wrong.size - interior.size


def _interior(problem: Problem) -> Iterator[slice]:
    """Leaves out the outputs that read padding, and the outermost. An axis that is all edge says nothing."""
    stencil = problem.stencil
    for axis, count in enumerate(stencil.shape):
        last_start = stencil.input_shape[axis] - stencil.spans[axis]
        inner = [i for i, start in enumerate(stencil.starts(axis)) if 0 <= start <= last_start]
        inner = [i for i in inner if 0 < i < count - 1]
        yield slice(inner[0], inner[-1] + 1) if inner else slice(None)
