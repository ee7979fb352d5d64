"""Mistakes in single corners or taps, which are fitted to the output and not taken from a list.

The wiring of a kernel is a (weights, voxels) matrix that says how often each tap's weight multiplies each
tap's voxel. That of a right kernel is the identity.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import Simulation, Suspect, along, listed
from napari_interp._diagnose.faults.suspects.anywhere import usable
from napari_interp._diagnose.faults.trial import Trial

_MOST_TAPS, _FEWEST_VOXELS, _FITTED_TAPS = 125, 16, 2**20
_SWEEPS = 6
_MOST_CLAUSES = 3
_GAINS = {0.0: "left out", 2.0: "counted twice", -1.0: "subtracted", 0.5: "halved"}
_SIDES = ("lower", "upper")
_Deed = Callable[[int, int], str]


def rewired(base: Simulation, core: Sampler | Convolver, trial: Trial) -> Iterator[Suspect]:
    """Find the taps that are left out or repeated, read another's voxel or get another's weight."""
    if (core.taps if isinstance(core, Sampler) else core.weight[0, 0].size) > _MOST_TAPS:
        return
    part, right = usable(trial.first(_FITTED_TAPS // core.taps), base)
    if len(right) < _FEWEST_VOXELS:
        return
    if isinstance(core, Sampler):
        values, weights = (terms[:, None] for terms in core.terms(part.voxels, core.positions(part.voxels)))
    else:
        values, weights = core.patches(part.voxels, core.reads[part.voxels[1]]), core.weight[part.voxels[1]]
    cell = Cell(base.own(weights.shape[2:]), base.axes, isinstance(core, Sampler))
    values, weights = (np.nan_to_num(terms).reshape(*terms.shape[:2], -1) for terms in (values, weights))
    # On a smooth input, a weight that meets another voxel is found only if it is moved in one step.
    by_voxel, left = _fitted_wiring(part.actual - right, values, weights)
    by_weight, left_by_weight = _fitted_wiring(part.actual - right, weights, values)
    wiring = by_voxel if left <= left_by_weight else by_weight.T
    if not wiring.any() or not (clauses := _clauses(cell, wiring)):
        return
    words = ", and ".join(clauses[:_MOST_CLAUSES]) + (", and so on" if clauses[_MOST_CLAUSES:] else "")
    cause = "kernel" if np.array_equal(wiring, np.diag(wiring.diagonal())) else "swapped_weights"
    if isinstance(core, Sampler):
        yield base.suspect(cause, words, reweigh=partial(_through, wiring))
    else:
        yield base.suspect(cause, words, weight=_through(wiring, core.weight))


def _through(wiring: Array, weights: Array) -> Array:
    return (weights.reshape(-1, len(wiring)) @ wiring).reshape(weights.shape)


def _fitted_wiring(residual: Array, own_terms: Array, others: Array) -> tuple[Array, float]:
    """Choose for each tap's voxel in turn the weights that fit best, or the reverse. Give the error too.

    Both kinds of term are (outputs, channels, taps).
    """
    identity = np.eye(others.shape[2])
    wiring = identity.copy()
    for _ in range(_SWEEPS):
        before = wiring.copy()
        for tap, own in enumerate(identity):
            # The plainer choices come first, and so win a tie.
            choices = np.vstack([np.outer([1, *_GAINS], own), identity, identity + own])
            terms = np.einsum("oc,oct->ot", own_terms[..., tap], others)
            errors = residual[:, None] - terms @ (choices - wiring[:, tap]).T
            best = np.square(errors).sum(axis=0).argmin()
            wiring[:, tap], residual = choices[best], errors[:, best]
        if np.array_equal(wiring, before):
            break
    return wiring, float(residual @ residual)


@dataclass(frozen=True)
class Cell:
    """The taps of one output, which are numbered in flat order, and the words for them."""

    sides: Shape
    axes: Shape
    blends: bool
    """Whether they are the taps of an interpolation, and not of a convolution."""

    @property
    def has_corners(self) -> bool:
        return self.blends and set(self.sides) == {2}

    @property
    def places(self) -> Array:
        return np.array(list(np.ndindex(*self.sides)))

    def name(self, taps: list[int]) -> str:
        """Name some taps in the singular: as one, as those that share an index, or as all but such a set."""
        noun, places = "corner" if self.has_corners else "tap", self.places
        others = sorted(set(range(len(places))) - set(taps))
        if not others:
            return f"every {noun}"
        shared = (places[taps] == places[taps[0]]).all(axis=0) & np.greater(self.sides, 1)
        if np.count_nonzero((places == places[taps[0]])[:, shared].all(axis=1)) == len(taps):
            return self._with_indices(places[taps[0]], np.flatnonzero(shared), len(taps))
        if len(others) < len(taps):
            return f"every {noun} but {self.name(others).replace('each', 'the', 1)}"
        return f"each of the {noun}s {listed([str(tuple(place)) for place in places[taps].tolist()])}"

    def clause(self, taps: list[int], deed: str) -> str:
        """Say what some taps do. A whole side of the cell has named its axis already."""
        name = self.name(taps)
        if self.has_corners and 2 * len(taps) == len(self.places):
            deed = deed.removesuffix(name.partition("corner")[2])
        return f"{name} {deed}"

    def _with_indices(self, place: Array, shared: Array, count: int) -> str:
        if self.has_corners:
            upper, lower = (tuple(self.axes[k] for k in shared if place[k] == side) for side in (1, 0))
            if len(shared) == 1:
                return f"the {'upper' if upper else 'lower'} corner {along(upper or lower)}"
            sides = [f"{side} {along(axes)}" for side, axes in (("upper", upper), ("lower", lower)) if axes]
            return f"{'the' if count == 1 else 'each'} corner that is {' but '.join(sides)}"
        if count == 1:
            return f"the tap {tuple(place.tolist())}"
        return f"each tap at {listed([f'{place[k]} {along((self.axes[k],))}' for k in shared])}"

    def _moved_axes(self, tap: int, other: int) -> list[tuple[Shape, int]]:
        """Give each axis on which another tap differs, with that one's index there."""
        old, new = self.places[[tap, other]].tolist()
        return [((axis,), to) for axis, at, to in zip(self.axes, old, new) if at != to]

    def reading(self, tap: int, other: int) -> str:
        """Say that a tap reads another's voxel."""
        moves = self._moved_axes(tap, other)
        if self.has_corners:
            return f"reads {listed([f'the {_SIDES[to]} voxel {along(axis)}' for axis, to in moves])}"
        return f"reads the voxel of the tap at {listed([f'{to} {along(axis)}' for axis, to in moves])}"

    def getting(self, tap: int, other: int) -> str:
        """Say that a tap gets another's weight."""
        moves = self._moved_axes(tap, other)
        if self.has_corners:
            return f"gets {listed([f'the {_SIDES[to]} weight {along(axis)}' for axis, to in moves])}"
        return f"gets the weight of the tap at {listed([f'{to} {along(axis)}' for axis, to in moves])}"

    def lacking(self, tap: int, other: int) -> str:
        """Say that a tap gets another's weight as well. Two corners' weights add up to lose a factor."""
        moves = self._moved_axes(tap, other)
        if self.has_corners and len(moves) == 1:
            return f"lacks the factor {along(moves[0][0])} in its weight"
        return f"also {self.getting(tap, other)}"


def _deeds(lines: Array, instead: _Deed, besides: _Deed) -> dict[str, list[int]]:
    """Group the taps by what their lines of a wiring say. Another tap may come instead of one, or besides."""
    deeds: dict[str, list[int]] = {}
    for tap, line in enumerate(lines):
        others = [other for other in np.flatnonzero(line).tolist() if other != tap]
        if line[tap] != 1 and (line[tap] or not others):
            deeds.setdefault(f"is {_GAINS[line[tap]]}", []).append(tap)
        for other in others:
            deeds.setdefault((besides if line[tap] else instead)(tap, other), []).append(tap)
    return deeds


def _clauses(cell: Cell, wiring: Array) -> list[str]:
    """Tell a wiring by the voxel that each weight meets, or if shorter by the weights that each gets."""
    by_weight = _deeds(wiring, cell.reading, cell.reading)
    by_voxel = _deeds(wiring.T, cell.getting, cell.lacking)
    # A tap that reads two voxels is a less likely slip than a weight that lacks a factor.
    is_plain = np.count_nonzero(wiring, axis=1).max() == 1
    deeds = by_weight if is_plain and len(by_weight) <= len(by_voxel) else by_voxel
    return [cell.clause(taps, deed) for deed, taps in deeds.items()]
