"""Find how a tool laid a known kernel on its input."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from napari_interp._inspection.diagnosis.faults.convolver import NUMPY_PADDINGS, Convolver, convolver
from napari_interp._inspection.diagnosis.faults.simulation import Simulation
from napari_interp._inspection.diagnosis.faults.suspects.anywhere import subsets
from napari_interp._inspection.diagnosis.faults.suspects.sampling import other_fill
from napari_interp._inspection.diagnosis.faults.trial import Trial
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.stencil import Stencil

_LONGEST_DILATION = 6
_MOST_PLACINGS = 1500
_LEADERS = 6


@dataclass(frozen=True)
class Convolving:
    """The settings of a convolution. Each tuple has an entry for D, H and W."""

    stride: Shape
    dilation: Shape
    before: Shape
    after: Shape
    """These are the voxels of padding below and above each axis."""
    groups: int
    edge: str = "zeros"
    fill: float = 0.0
    flipped: Shape = ()
    """The kernel was flipped along these axes."""
    drops_bias: bool = False

    @property
    def is_padded_evenly(self) -> bool:
        return self.before == self.after

    def on(self, source: Array, weight: Array, bias: Array | None) -> Convolver:
        """Set it up for a contiguous float64 tensor."""
        kernel, lengths = weight.shape[2:], source.shape[2:]
        spans = (np.array(kernel) - 1) * self.dilation + 1
        counts = tuple(((np.add(lengths, self.before) + self.after - spans) // self.stride + 1).tolist())
        if min(counts) < 1:
            raise ValueError(f"the kernel spans more than a padded input of {lengths}; give a larger input")
        stencil = Stencil(lengths, kernel, self.stride, self.dilation, self.before, counts, self.edge)
        turned = np.flip(weight, [2 + axis for axis in self.flipped])
        core = convolver(source, turned, None if self.drops_bias else bias, self.groups, stencil)
        return replace(core, fill=self.fill)


def checked_groups(source: Array, output: Array, weight: Array, bias: Array | None) -> int:
    """Check that a weight and a bias suit an input and an output, all of five axes."""
    shapes = f"input has shape {source.shape}, output {output.shape} and weight {weight.shape}"
    if len(source) != len(output) or output.shape[1] != len(weight):
        raise ValueError(
            f"{shapes}; the output needs the input's N, and a channel for each of the weight's filters"
        )
    groups, left = divmod(source.shape[1], weight.shape[1])
    if left or len(weight) % groups:
        raise ValueError(
            f"{shapes}; no number of groups suits those channels. A weight is (Cout, Cin / groups, Kd, Kh, Kw)"
        )
    if bias is not None and bias.shape != (len(weight),):
        raise ValueError(f"bias has shape {bias.shape}; give ({len(weight)},), one for each output channel")
    return groups


def _axis_placings(length: int, count: int, taps: int) -> list[tuple[float, int, int, int, int]]:
    """List (rarity, stride, dilation, before, after) for each way to get `count` outputs from an axis."""
    placings = []
    longest_stride = 1 if count == 1 else min(2 * length // (count - 1) + 1, length)
    for stride, dilation in product(
        range(1, longest_stride + 1), range(1, _LONGEST_DILATION * (taps > 1) + 1) or [1]
    ):
        span = (taps - 1) * dilation + 1
        least = (count - 1) * stride + span - length
        most = max(2 * span, 4)
        # A lone output may have any stride, which then leaves any number of voxels over.
        for total in range(max(least, 0), min(least + stride, most + 1) if count > 1 else span):
            for before in dict.fromkeys([total // 2, total - total // 2, 0, total]):
                is_usual = total in (0, span - 1)
                rarity = (
                    0.3 * (dilation - 1)
                    + 2 * (not is_usual)
                    + (0 if 2 * before == total else 1 + 2 * (abs(2 * before - total) > 1))
                )
                placings.append((rarity, stride, dilation, before, total - before))
    return sorted(placings)


def _placings(lengths: Shape, counts: Shape, kernel: Shape, groups: int) -> Iterator[Convolving]:
    """List the settings that give the output's shape, the commonest first."""
    axes = [options[:24] for options in map(_axis_placings, lengths, counts, kernel)]

    def rarity(choice: tuple[tuple[float, int, int, int, int], ...]) -> float:
        return sum(axis[0] for axis in choice) + 0.5 * len({axis[1:3] for axis in choice})

    for choice in islice(sorted(product(*axes), key=rarity), _MOST_PLACINGS):
        _, stride, dilation, before, after = zip(*choice)
        yield Convolving(stride, dilation, before, after, groups)


def search_convolution(
    source: Array,
    counts: Shape,
    weight: Array,
    bias: Array | None,
    groups: int,
    trial: Trial,
    tick: Callable[[], object],
) -> list[tuple[Convolving, bool]]:
    """Give the nearest settings, best first, each with whether it fits the trial's voxels."""
    shape, few = (
        (len(source), len(weight), *counts),
        trial.first(int(np.clip(2**14 // weight[0].size, 24, 96))),
    )
    wide = tuple(axis for axis in range(3) if weight.shape[2 + axis] > 1)
    plain = Convolving((1,) * 3, (1,) * 3, weight.shape[2:], weight.shape[2:], groups).on(
        source, weight, bias
    )

    def simulation(guess: Convolving) -> Simulation:
        habits = {name: getattr(guess, name) for name in ("stride", "dilation", "before", "fill")}
        turned = np.flip(plain.weight, [2 + axis for axis in guess.flipped])
        offsets = plain.bias * (not guess.drops_bias)
        return Simulation(
            replace(plain, weight=turned, bias=offsets, edges=(guess.edge,) * 3, counts=counts, **habits),
            shape,
        )

    def unlikeness(guess: Convolving) -> float:
        """A correlation needs neither the edge rule nor the bias to be right."""
        tick()
        sums = few.values(simulation(replace(guess, drops_bias=True)))
        usable = np.isfinite(sums + few.actual)
        targets = few.actual, few.actual - plain.bias[few.voxels[1]]
        return 1 - max(
            np.nan_to_num(np.corrcoef(sums[usable], target[usable])[0, 1]) if usable.sum() > 2 else 0
            for target in targets
        )

    placings, scored = list(_placings(source.shape[2:], counts, weight.shape[2:], groups)), {}
    for flips in (dict.fromkeys([(), wide]), subsets(wide)[1:]):
        for place, placing in enumerate(placings if wide in flips else placings[:60]):
            for flipped in flips:
                scored[replace(placing, flipped=flipped)] = unlikeness(replace(placing, flipped=flipped))
            if place % 16 == 15 and min(scored.values()) < 1e-9:
                break
        if min(scored.values(), default=0) < 1e-9:
            break
    ranked, more = {}, trial.first(max(64, 2**19 // weight[0].size))
    for leader in sorted(scored, key=lambda guess: round(scored[guess], 6))[:_LEADERS]:
        for drops_bias in (False, True) if plain.bias.any() else (False,):
            guesses = [replace(leader, drops_bias=drops_bias, edge=edge) for edge in NUMPY_PADDINGS]
            if not any(leader.before + leader.after):
                guesses = guesses[:1]
            fills = [suspect.simulation.core.fill for suspect in other_fill(simulation(guesses[0]), more)]  # type: ignore[attr-defined]
            guesses += [
                replace(guesses[0], fill=float(f"{fill:.5g}")) for fill in fills if abs(fill) > trial.slack
            ]
            for guess in guesses:
                sizes, wrong = more.first(2048).judge(simulation(guess))
                # Where none fits, an unusual edge rule must do clearly better to count as nearer.
                ranked[guess] = (
                    more.loss(sizes) * (1 if guess is guesses[0] else 1.1) + 1e-30 if wrong.any() else 0.0
                )
    return [(guess, ranked[guess] == 0) for guess in sorted(ranked, key=ranked.__getitem__)]
