"""Say how a sampler's taps differ inside the input: in an axis's positions or weights, or in a corner."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.impulses.responses import FEWEST_ROWS, Response, Statement
from napari_interp._diagnose.faults.sampler import ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import along, letters, listed
from napari_interp._diagnose.faults.suspects.wiring import Cell
from napari_interp._kernels.edges import OUTSIDE
from napari_interp._kernels.sampling import raw_taps, taps

_HIGHEST_DEGREE, _MOST_OFFSETS = 7, 6


@dataclass(frozen=True, eq=False)
class _Law:
    """What a kernel does along one axis. `weights` is (outputs, voxels), with NaN where it makes no claim."""

    weights: Array
    causes: tuple[str, ...] = ()
    words: str = ""


@dataclass(frozen=True, eq=False)
class _Marginal:
    """One axis of a response: the weights that were used on it, summed over the other axes."""

    response: Response
    core: Sampler
    axis: int

    @property
    def length(self) -> int:
        return self.core.lengths[self.axis]

    @property
    def positions(self) -> Array:
        return self.core.positions(self.response.voxels)[self.axis]

    @property
    def used(self) -> Array:
        return self.response.used.sum(axis=tuple({1, 2, 3, 4} - {2 + self.axis}))

    @property
    def whole(self) -> Array:
        """A mask of the interior outputs that lost no weight to the padding, on this axis or another."""
        return self.response.interior & (np.abs(self.used.sum(axis=1) - 1) < self.response.noise)

    def weights_at(self, positions: Array) -> Array:
        index, weight = taps(positions, self.length, self.core.samplings[self.axis])
        is_read = (index[..., None] == np.arange(self.length)) & (index != OUTSIDE)[..., None]
        return (weight[..., None] * is_read).sum(axis=1)

    def fits(self, weights: Array) -> bool:
        return not (np.abs(self.used - weights)[self.whole] > 2 * self.response.noise).any()

    def laws(self) -> Iterator[_Law]:
        """Give the laws that may hold, the simplest first."""
        yield _Law(self.weights_at(self.positions))
        yield from self._other_positions()
        yield from self._other_weights(self.positions % 1, "i + 0.3", 0.3)
        yield from self._other_weights(self.positions, "i + 0.3, where i is 2,", 2.3)

    def _other_positions(self) -> Iterator[_Law]:
        """Fit a line to the positions that were read. A linear blend's is the centre of its weights."""
        read, margin = self.used @ np.arange(self.length), self.length * self.response.noise
        is_free = self.whole & (read > margin) & (read < self.length - 1 - margin)
        if len(np.unique(self.positions[is_free].round(3))) < 3:
            return
        factor, offset = np.polyfit(self.positions[is_free], read[is_free], 1)
        weights = self.weights_at(factor * self.positions + offset)
        if isinstance(placing := self.core.placing, ResizePlacing):
            line = placing.maps[self.axis]
            due = np.array([line.scale, line.offset])
            new, old = (_sum_text(each.round(4), [" i", ""]) for each in (factor * due + (0, offset), due))
            words = f"output i reads at {new}, and not at {old}"
        else:
            words = f"it reads at {_sum_text(np.round([factor, offset], 4), [' p', ''])} for a position p"
        yield _Law(weights, self._causes_of(factor), f"{along((self.axis,))} {words}")

    def _causes_of(self, factor: float) -> tuple[str, ...]:
        if factor < 0:
            return ("axis_order",)
        if np.isclose(factor, 1, atol=self.response.noise):
            return ("shift",)
        # A coordinate rule counts the voxels of each side, or the gaps between them.
        placing, sides = self.core.placing, np.array([self.length, self.length - 1])
        if isinstance(placing, ResizePlacing):
            count = placing.maps[self.axis].count
            factors = np.outer(sides, [1 / count, 1 / (count - 1)]) / placing.steps[self.axis]
        else:
            factors = sides / (self.length - placing.corners[self.axis])
        is_rule = np.isclose(factors, factor, atol=self.response.noise).any()
        return ("align_corners", "scale") if is_rule else ("scale",)

    def _other_weights(self, variable: Array, position: str, at: float) -> Iterator[_Law]:
        """Fit the weight of each voxel about a position as a polynomial in its fraction, or in all of it.

        The words give the weights at one `position`, where the variable has the value `at`.
        """
        lower = np.floor(self.positions)
        away = np.arange(self.length) - lower[:, None]
        offsets = np.unique(away[self.whole][np.abs(self.used[self.whole]) > self.response.noise]).astype(int)
        if not 0 < len(offsets) <= _MOST_OFFSETS:
            return
        index = lower.astype(int)[:, None] + offsets
        rows = np.flatnonzero(self.whole & (index[:, 0] >= 0) & (index[:, -1] < self.length))
        # Two values more than a polynomial has numbers keep it from fitting whatever it is given.
        for degree in range(min(_HIGHEST_DEGREE + 1, len(np.unique(variable[rows].round(3))) - 2)):
            powers = np.vander(variable[rows], degree + 1)
            numbers = np.linalg.lstsq(powers, self.used[rows[:, None], index[rows]])[0]
            weights = np.full(away.shape, np.nan)
            weights[rows] = 0
            weights[rows[:, None], index[rows]] = powers @ numbers
            shown = np.vander([at], degree + 1)[0] @ numbers
            due = raw_taps(np.array(at % 1), self.core.samplings[self.axis])
            words = (
                f"{along((self.axis,))} a position of {position} gives {_blend_text(offsets, shown)}, "
                f"and not {_blend_text(*due)}"
            )
            yield _Law(weights, ("kernel",), words)


def _blend_text(offsets: Array, weights: Array) -> str:
    return _sum_text(weights.round(3), [f" x[i{offset:+d}]" if offset else " x[i]" for offset in offsets])


def _sum_text(factors: Array, names: list[str]) -> str:
    terms = [f"{factor:g}{name}" for factor, name in zip(factors, names) if factor]
    return " + ".join(terms).replace("+ -", "- ")


def by_axes(response: Response, core: Sampler) -> Iterator[Statement]:
    """Find a law for each axis, such that their product gives the weights that were used."""
    laws = []
    for axis in range(3):
        marginal = _Marginal(response, core, axis)
        if axis not in core.axes:
            laws.append(_Law(np.ones((len(response.used), 1))))
        elif law := next((law for law in marginal.laws() if marginal.fits(law.weights)), None):
            laws.append(law)
        else:
            return
    weights = np.einsum("oz,oy,ox->ozyx", *(law.weights for law in laws))[:, None]
    rows = response.interior & np.isfinite(weights).all(axis=(1, 2, 3, 4))
    if np.count_nonzero(rows & response.wrong) >= FEWEST_ROWS and not response.differs(weights)[rows].any():
        causes = list(dict.fromkeys(cause for law in laws for cause in law.causes))
        # One axis may fit a cause by chance, so those that fit every wrong axis are preferred.
        shared = [cause for cause in causes if all(cause in law.causes for law in laws if law.words)]
        yield Statement(tuple(shared or causes), _joined(laws), rows)


def _joined(laws: list[_Law]) -> str:
    """Say a law once if several axes have it."""
    axes_of: dict[str, tuple[int, ...]] = {}
    for axis, law in enumerate(laws):
        if law.words:
            words = law.words.replace(along((axis,)), "{}")
            axes_of[words] = (*axes_of.get(words, ()), axis)
    return "; and ".join(words.format(along(axes)) for words, axes in axes_of.items())


def by_corners(response: Response, core: Sampler) -> Iterator[Statement]:
    """Find that a linear blend reads the right voxels, and that the weights of some have a wrong factor."""
    rows = np.flatnonzero(response.interior)
    if core.taps != 2 ** len(core.axes) or np.count_nonzero(response.wrong[rows]) < FEWEST_ROWS:
        return
    lower, fractions = np.divmod(np.array(core.positions(response.voxels))[:, rows], 1)
    cell, weights, clauses = Cell((2,) * len(core.axes), core.axes, True), response.due.copy(), []
    for corner, place in enumerate(cell.places):
        z, y, x = lower.astype(int) + np.pad(place, (core.axes[0], 0))[:, None]
        voxels = rows, 0, z, y, x
        used = response.used[voxels]
        if np.abs(used - weights[voxels]).max() <= response.noise:
            continue
        for formula, values in _products(core, fractions):
            if np.abs(used - values).max() <= response.noise:
                weights[voxels] = values
                clauses.append(f"{cell.name([corner])} has the weight {formula}")
                break
    if not response.differs(weights)[rows].any():
        words = f"{listed(clauses)}, where t is the fraction of the position on an axis"
        yield Statement(("swapped_weights",), words, response.interior)


def _products(core: Sampler, fractions: Array) -> Iterator[tuple[str, Array]]:
    """Give each product of as many fractions, or their complements, as there are axes."""
    factors = {f"t{letters((axis,))}": fractions[axis] for axis in core.axes}
    factors |= {f"(1 - {name})": 1 - values for name, values in factors.items()}
    for names in product(factors, repeat=len(core.axes)):
        yield " * ".join(names), np.prod([factors[name] for name in names], axis=0)
