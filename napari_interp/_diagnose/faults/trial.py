"""Try simulations on a sample of the output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import Precision, eps_of
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import Simulation, Voxels
from napari_interp._diagnose.judging.evidence import out_of_tolerance

WILD = 1e30
"""A value this large is stale memory, and is kept out of any fit."""
_TAPS_AT_ONCE = 2**21


def as_voxels(places: Array, shape: Shape) -> Voxels:
    return np.array(np.unravel_index(places, shape))


def some_of(places: Array | int, count: int) -> Array:
    """Take up to `count` of these places, or of that many, in a seeded random order."""
    total = places if isinstance(places, int) else len(places)
    chosen = np.random.default_rng(0).choice(total, min(count, total), replace=False)
    return chosen if isinstance(places, int) else places[chosen]


def rounding_step(precision: Precision, size: float) -> float:
    """Give the distance between an output's neighbouring values, at values of this size."""
    return 1.0 if precision.integers else eps_of(precision.rounded) * size


@dataclass(frozen=True, eq=False)
class Trial:
    """Some voxels of the output, and how far a simulation may lie from them."""

    voxels: Voxels
    actual: Array
    precision: Precision
    slack: float
    """The error that rounding explains anywhere in the output."""
    most_slack: float
    """A limit on the slack, without which an output of small values would be reproduced by anything."""

    def at(self, voxels: Voxels, output: Array) -> "Trial":
        return replace(self, voxels=voxels, actual=output[tuple(voxels)].astype(np.float64))

    def first(self, count: int) -> "Trial":
        return self.part(np.s_[:count])

    def part(self, chosen: Array | slice) -> "Trial":
        return replace(self, voxels=self.voxels[:, chosen], actual=self.actual[chosen])

    def pieces(self, taps: int) -> Iterator["Trial"]:
        """Cut the trial up, so that a kernel with this many taps takes little memory."""
        step = max(1, _TAPS_AT_ONCE // taps)
        return (self.part(np.s_[first : first + step]) for first in range(0, len(self.actual), step))

    def values(self, simulation: Simulation) -> Array:
        return np.concatenate([simulation.values(part.voxels) for part in self.pieces(simulation.core.taps)])

    def _allowed(self, simulation: Simulation, values: Array) -> Array | float:
        allowed: Array | float = min(self.slack * simulation.gain, self.most_slack)
        if simulation.is_fitted:
            step = rounding_step(self.precision, np.nan_to_num(np.abs(values)).mean())
            allowed += step / 4 if self.precision.rounds else 4 * step
        if simulation.sums is not None:
            bound = simulation.core.narrow_error(simulation.sources(self.voxels))
            allowed = allowed + eps_of(simulation.sums) * simulation.gain * np.nan_to_num(bound)
        return allowed

    def judge(self, simulation: Simulation, nudge: float = 0.0) -> tuple[Array, Array]:
        """Give the size of each voxel's error, and mark the wrong ones.

        With a `nudge`, a voxel is also right if it is so at a position that many voxels away.
        """
        if len(pieces := list(self.pieces(simulation.core.taps))) > 1:
            sizes, wrong = zip(*(piece.judge(simulation, nudge) for piece in pieces))
            return np.concatenate(sizes), np.concatenate(wrong)
        values = simulation.values(self.voxels)
        allowed = self._allowed(simulation, values)
        residual, is_wrong = out_of_tolerance(self.actual, values, allowed, self.precision)
        # A simulation that reads outside its array cannot know some values, which are excused if few.
        is_unknown = np.isnan(values)
        if is_unknown.mean() < 0.5:
            residual[is_unknown], is_wrong[is_unknown] = 0, False
        if nudge and isinstance(simulation.core, Sampler):
            for nudged in _nudged(simulation, simulation.core, nudge):
                if is_wrong.any():
                    is_wrong[is_wrong] = self.part(is_wrong).judge(nudged)[1]
        return np.nan_to_num(np.abs(residual), nan=np.inf, posinf=np.inf), is_wrong

    def loss(self, sizes: Array) -> float:
        """Give the mean square root of the errors, which a few large ones barely move."""
        return float(np.sqrt(np.minimum(sizes, 1e6 * self.slack + 1e-30)).mean())


def _nudged(simulation: Simulation, core: Sampler, nudge: float) -> Iterator[Simulation]:
    for signs in product((0, -1, 1), repeat=3):
        if any(signs) and all(axis in core.axes for axis in np.flatnonzero(signs)):
            yield simulation.with_core(shift=tuple(np.add(core.shift, nudge * np.array(signs))))


def sample_output(output: Array, wrong: Array, count: int, precision: Precision, slack: float) -> Trial:
    """Choose up to `count` voxels, such that any first few are two wrong ones to each from anywhere."""
    faulty = some_of(np.flatnonzero(wrong), 2 * count // 3)
    anywhere = some_of(wrong.size, count)
    turns = np.concatenate([np.arange(len(faulty)) / 2, np.arange(len(anywhere)) + 0.75])
    places = np.concatenate([faulty, anywhere])[np.argsort(turns)]
    _, first_turns = np.unique(places, return_index=True)
    voxels = as_voxels(places[np.sort(first_turns)][:count], wrong.shape)
    actual = output[tuple(voxels)].astype(np.float64)
    sane = actual[np.abs(actual) < WILD]
    most_slack = 1.0 if precision.integers else 0.0
    if len(sane):
        most_slack += 0.01 * np.ptp(sane) + 64 * precision.position_eps * np.abs(sane).max()
    return Trial(voxels, actual, precision, slack, most_slack)
