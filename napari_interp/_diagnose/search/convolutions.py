"""Find how a tool laid a known kernel on its input."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convolution import Convolving
from napari_interp._diagnose.faults.convolver import Convolver, flipped
from napari_interp._diagnose.faults.simulation import Simulation, subsets
from napari_interp._diagnose.faults.suspects.sampling import fitted_fill
from napari_interp._diagnose.faults.trial import Trial
from napari_interp._diagnose.progress import Tick
from napari_interp._kernels.edges import NUMPY_PADDINGS

_LONGEST_DILATION = 6
_MOST_PER_AXIS, _MOST_PLACINGS = 24, 800
_FIRST_PLACINGS = 24
"""The number of common placings that are always tried, to find all that the data cannot tell apart."""
_LEADERS = 6


class _AxisPlacing(NamedTuple):
    rarity: float
    stride: int
    dilation: int
    before: int
    after: int


def _axis_placings(length: int, count: int, taps: int) -> Iterator[_AxisPlacing]:
    """Give each way to get `count` outputs from an axis. The stride of a lone output cannot be known."""
    strides = range(1, 2 if count == 1 else min(2 * length // (count - 1) + 1, length) + 1)
    for stride, dilation in product(strides, range(1, _LONGEST_DILATION + 1) if taps > 1 else (1,)):
        span = (taps - 1) * dilation + 1
        least = (count - 1) * stride + span - length
        most = span - 1 if count == 1 else min(least + stride - 1, max(2 * span, 4))
        for total in range(max(least, 0), most + 1):
            for before in dict.fromkeys([total // 2, total - total // 2, 0, total]):
                # Dilation is less rare than uneven padding, or than any amount but "valid" and "same".
                unevenness = min(abs(2 * before - total), 2) ** 2
                rarity = 0.3 * (dilation - 1) + (0 if total in (0, span - 1) else 2) + unevenness
                yield _AxisPlacing(rarity, stride, dilation, before, total - before)


def _placings(lengths: Shape, counts: Shape, kernel: Shape, groups: int) -> list[Convolving]:
    """List the settings that give the output's shape, the commonest first."""

    def rarity(axes: tuple[_AxisPlacing, ...]) -> float:
        return sum(axis.rarity for axis in axes) + 0.5 * len({(axis.stride, axis.dilation) for axis in axes})

    options = [sorted(placings)[:_MOST_PER_AXIS] for placings in map(_axis_placings, lengths, counts, kernel)]
    chosen = (zip(*axes) for axes in sorted(product(*options), key=rarity)[:_MOST_PLACINGS])
    return [
        Convolving(stride, dilation, before, after, groups) for _, stride, dilation, before, after in chosen
    ]


@dataclass(frozen=True, eq=False)
class ConvolutionSearch:
    """The search among the settings of a convolution. `plain` holds its arrays, whatever its own settings."""

    plain: Convolver
    shape: Shape
    """The shape of the output."""
    trial: Trial
    tick: Tick

    def run(self) -> list[tuple[Convolving, bool]]:
        """Give the nearest settings, best first, each with whether it fits the trial's voxels."""
        more = self.trial.first(int(np.clip(2**19 // self.plain.taps, 64, 2048)))
        losses = {}
        for leader in self._leaders():
            for guess in self._details(leader, more):
                sizes, wrong = more.judge(self.simulation(guess))
                # Where none fits, an unusual edge rule must do clearly better to count as nearer.
                is_usual = (guess.edge, guess.fill) == ("zeros", 0)
                losses[guess] = 1 + more.loss(sizes) * (1 if is_usual else 1.1) if wrong.any() else 0.0
        return [(guess, losses[guess] == 0) for guess in sorted(losses, key=losses.__getitem__)]

    def simulation(self, guess: Convolving) -> Simulation:
        """Give the plain convolver a guess's settings. Setting one up anew would copy the weight."""
        plain, counts = self.plain, self.shape[2:]
        weight = flipped(plain.weight, guess.flipped)
        bias = np.zeros_like(plain.bias) if guess.drops_bias else plain.bias
        core = replace(plain, weight=weight, bias=bias, edges=(guess.edge,) * 3, fill=guess.fill)
        core = replace(core, stride=guess.stride, dilation=guess.dilation, before=guess.before, counts=counts)
        return Simulation(core, self.shape)

    @cached_property
    def _few(self) -> Trial:
        return self.trial.first(int(np.clip(2**14 // self.plain.taps, 24, 96)))

    def _likeness(self, guess: Convolving) -> float:
        """Add the share of exact voxels to their correlation. Neither needs the edge rule to be right."""
        self.tick()
        few = self._few
        sums = self._few.values(self.simulation(replace(guess, drops_bias=True)))
        finite = np.isfinite(sums + few.actual)

        def likeness(actual: Array) -> float:
            correlation = np.corrcoef(sums[finite], actual[finite])[0, 1] if finite.sum() > 2 else 0
            return float(np.nan_to_num(correlation) + np.mean(np.abs(sums - actual) <= few.slack))

        return max(likeness(few.actual), likeness(few.actual - self.plain.bias[few.voxels[1]]))

    def _leaders(self) -> list[Convolving]:
        """Try placings and flips, the commonest first, until one is clearly like the output."""
        plain, likenesses = self.plain, dict[Convolving, float]()
        placings = _placings(plain.source.shape[2:], self.shape[2:], plain.kernel, plain.groups)
        every_flip = dict.fromkeys([(), *subsets(plain.wide_axes)])
        for place, placing in enumerate(placings):
            if place >= _FIRST_PLACINGS and max(likenesses.values()) > 1.3:
                break
            for axes in every_flip if place < _FIRST_PLACINGS else dict.fromkeys([(), plain.wide_axes]):
                guess = replace(placing, flipped=axes)
                likenesses[guess] = round(self._likeness(guess), 6)
        return sorted(likenesses, key=lambda guess: -likenesses[guess])[:_LEADERS]

    def _details(self, leader: Convolving, trial: Trial) -> Iterator[Convolving]:
        """Vary the bias, the edge rule and the fill."""
        edges = list(NUMPY_PADDINGS) if leader.is_padded else ["zeros"]
        for drops_bias in (False, True) if self.plain.bias.any() else (False,):
            guess = replace(leader, drops_bias=drops_bias)
            yield from (replace(guess, edge=edge) for edge in edges)
            fill = fitted_fill(self.simulation(guess), trial)
            if fill is not None and abs(fill) > trial.slack:
                yield replace(guess, fill=float(f"{fill:.5g}"))
