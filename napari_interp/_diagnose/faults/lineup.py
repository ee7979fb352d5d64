"""Find the suspects that reproduce an output, alone or two together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.gradients import GradientCore
from napari_interp._diagnose.faults.gradients.mistakes import mistakes
from napari_interp._diagnose.faults.sampler import ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import Simulation, Suspect
from napari_interp._diagnose.faults.suspects import anywhere, convolving, placing, precision, sampling
from napari_interp._diagnose.faults.suspects.slips import slips
from napari_interp._diagnose.faults.trial import Trial

_SCREENED_TAPS, _FEWEST_SCREENED, _MOST_SCREENED = 2**15, 18, 150
_FEWEST_TELLING = 8
"""On fewer voxels, a rare or a vague mistake could fit by chance."""
_PAIRED = 3
"""If no suspect will do alone, this many of the nearest are each tried with every other."""


def suspects(base: Simulation, trial: Trial, output: Array) -> Iterator[Suspect]:
    """List the mistakes that a kernel could add to this simulation. Those that tie keep this order."""
    core, has_shape = base.core, base.shape == output.shape
    if isinstance(core, GradientCore):
        yield from mistakes(base, core, trial, output, suspects)
        return
    yield from precision.narrow_sums(base, trial)
    if isinstance(core, Sampler) and has_shape:
        yield from _of_sampler(base, core, trial)
    if isinstance(core, Convolver) and has_shape:
        yield from _of_convolver(base, core, trial)
    yield from anywhere.miswritten_output(base)
    if has_shape:
        yield from anywhere.mixed_channels(base, trial, output)
        yield from precision.truncated(base, trial)
        yield from anywhere.rescaled(base, trial)
        yield from anywhere.clipped(base, trial)


def _of_sampler(base: Simulation, core: Sampler, trial: Trial) -> Iterator[Suspect]:
    if isinstance(core.placing, ResizePlacing):
        yield from placing.resize_conventions(base, core, core.placing)
    else:
        yield from placing.grid_conventions(base, core, core.placing)
    yield from sampling.roundings(base, core)
    yield from precision.divided_positions(base, core)
    yield from sampling.paddings(base, core, trial)
    yield from placing.shifts(base, core, trial)
    if not core.is_wide:
        yield from sampling.swapped_weights(base, core)
        yield from anywhere.misread_input(base, core.source.shape)
        yield from precision.narrow_positions(base, core, trial)
        yield from precision.narrow_weights(base, trial)
    if core.reweigh is None:
        yield from sampling.other_kernels(base, core)


def _of_convolver(base: Simulation, core: Convolver, trial: Trial) -> Iterator[Suspect]:
    yield from convolving.flips(base, core)
    yield from convolving.paddings(base, core, trial)
    yield from convolving.placings(base, core)
    yield from convolving.dilations(base, core)
    yield from convolving.strides(base, core)
    yield from convolving.biases(base, core, trial)
    yield from convolving.channel_tails(base, core, trial)
    yield from convolving.channel_orders(base, core, trial)
    yield from convolving.misread_weight(base, core)
    yield from anywhere.misread_input(base, core.source.shape)
    yield from precision.narrow_factors(base, core, trial)


@dataclass(frozen=True, eq=False)
class _Tried:
    """A suspect, and how its simulation did on a few voxels."""

    suspect: Suspect
    loss: float
    mean_error: float
    share_wrong: float


def _tried(suspect: Suspect, few: Trial) -> _Tried:
    sizes, wrong = few.judge(suspect.simulation)
    return _Tried(suspect, few.loss(sizes), float(sizes.mean()), float(wrong.mean()))


@dataclass(frozen=True, eq=False)
class Lineup:
    """The trial of every suspect on one output."""

    trial: Trial
    output: Array
    bases: list[Simulation]
    """The right kernel, and then for an output of another size the right kernel at that size."""
    nudge: float
    """How far a kernel's positions may be from ours, which matters where the result jumps."""
    is_widespread: bool
    """Whether enough voxels are wrong for the rounding of narrow sums to be the reason."""
    tick: Callable[[], object]
    other_calls: tuple[Suspect, ...] = ()
    """The plainest mistakes, such as an option that was ignored, which are tried first."""

    @cached_property
    def _few(self) -> Trial:
        count = _SCREENED_TAPS // self.bases[0].core.taps
        return self.trial.first(int(np.clip(count, _FEWEST_SCREENED, _MOST_SCREENED)))

    def run(self, in_pairs: bool) -> tuple[list[Suspect], Suspect | None]:
        """Give the suspects that reproduce the output, likeliest first, or else the one that came nearest."""
        alone = [tried for base in self.bases for tried in self._screened(base)]
        if guilty := self._confirmed(alone):
            return guilty, None
        if guilty := self._confirmed(list(self._screened_slips())):
            return guilty, None
        if not in_pairs:
            return [], None
        innocent = _tried(Suspect((), "", self.bases[0]), self._few)
        nearest = _nearest([tried for tried in alone if tried.loss < 0.97 * innocent.loss])
        for first in nearest:
            if guilty := self._confirmed(list(self._screened(first.suspect.simulation))):
                # The mistake that accounts for most of the error is named first.
                is_first_larger = first.mean_error < innocent.mean_error / 2
                return [_paired(first.suspect, second, is_first_larger) for second in guilty], None
        return [], nearest[0].suspect if nearest else None

    def _screened(self, base: Simulation) -> Iterator[_Tried]:
        """Try on a few voxels each mistake that could be added to `base`."""
        unchanged = _tried(Suspect((), "", base), self._few).loss if base.shape == self.output.shape else None
        first = self.other_calls if base is self.bases[0] else ()
        for suspect in chain(first, suspects(base, self.trial, self.output)):
            if suspect.simulation.shape == self.output.shape and (self.is_widespread or not suspect.is_loose):
                self.tick()
                # A mistake that changes nothing here is no explanation, even beside another.
                if (tried := _tried(suspect, self._few)).loss != unchanged or suspect.is_loose:
                    yield tried

    def _screened_slips(self) -> Iterator[_Tried]:
        if self.bases[0].shape == self.output.shape and len(self.trial.actual) >= _FEWEST_TELLING:
            for suspect in slips(self.bases[0], self.trial):
                self.tick()
                yield _tried(suspect, self._few)

    def _confirmed(self, screened: list[_Tried]) -> list[Suspect]:
        """Give the suspects that reproduce the whole sample. A loose one counts only if no other does."""
        if exact := self._best_of_each_cause([tried for tried in screened if not tried.suspect.is_loose]):
            near = 1.5 * min(tried.loss for tried in exact) + np.sqrt(self.trial.slack / 100)
            return _simplest_first([tried for tried in exact if tried.loss <= near])
        loose = self._best_of_each_cause([tried for tried in screened if tried.suspect.is_loose])
        return _simplest_first(loose)

    def _best_of_each_cause(self, screened: list[_Tried]) -> list[_Tried]:
        """Keep for each cause the first suspect to reproduce the sample, unless another does far better."""
        best: dict[tuple[str, ...], _Tried] = {}
        for tried in screened:
            known = best.get(tried.suspect.causes)
            if (known is None or tried.loss < 0.5 * known.loss) and self._reproduces(tried):
                best[tried.suspect.causes] = tried
        return list(best.values())

    def _reproduces(self, tried: _Tried) -> bool:
        simulation, some = tried.suspect.simulation, self.trial.first(1024)
        nudge = self.nudge if _jumps(simulation) else 0.0
        # The first few voxels were judged with no nudge, so many of them may only lie on a tie.
        if tried.share_wrong > (0.6 if nudge else 0):
            return False
        # Most suspects fail at once, so the whole sample comes last.
        if any(trial.judge(simulation, nudge)[1].any() for trial in (some.first(12), some, self.trial)):
            return False
        if tried.suspect.is_loose or self.bases[0].shape != self.output.shape:
            return True
        # The sample's tolerance is the loosest of any voxel's, so the error must also have all but gone.
        before, was_wrong = some.judge(self.bases[0])
        after, is_at_jump = some.judge(simulation)
        changed = (was_wrong if was_wrong.any() else before > 0) & ~is_at_jump
        # To read outside the array excuses any value, which says nothing if only a few voxels are wrong.
        if changed.sum() < _FEWEST_TELLING and np.isnan(some.values(simulation)[changed]).all():
            return False
        # The output's own rounding stays, whatever is simulated.
        share_left = 0.7 if some.precision.rounds else 0.5
        return bool(changed.any()) and some.loss(after[changed]) <= share_left * some.loss(before[changed])


def _simplest_first(guilty: list[_Tried]) -> list[Suspect]:
    """Put last what fits many outputs by chance, and drop a suspect whose causes a simpler one has named."""

    def is_pliant(suspect: Suspect) -> bool:
        return suspect.simulation.is_fitted or suspect.causes[0] in ("precision", "gain")

    kept, named = [], set[str]()
    for suspect in sorted((tried.suspect for tried in guilty), key=is_pliant):
        if not named.issuperset(suspect.causes):
            kept.append(suspect)
            named.update(suspect.causes)
    return kept


def _paired(first: Suspect, second: Suspect, is_first_larger: bool) -> Suspect:
    larger, smaller = (first, second) if is_first_larger else (second, first)
    causes = tuple(dict.fromkeys([larger.causes[0], smaller.causes[0]]))
    return Suspect(causes, f"{larger.words}; and {smaller.words}", second.simulation)


def _jumps(simulation: Simulation) -> bool:
    """Whether a tiny change of position can change a result by much."""
    core = simulation.core
    return isinstance(core, Sampler) and bool(core.kernel == "nearest" or core.reweigh or core.lower_tap)


def _nearest(screened: list[_Tried]) -> list[_Tried]:
    """Give the few suspects that came nearest, no two of which have the same cause."""

    def distance(tried: _Tried) -> float:
        # A fitted number would soak up part of a second fault.
        return 1.1 * tried.loss if tried.suspect.simulation.is_fitted else tried.loss

    best: dict[str, _Tried] = {}
    for tried in sorted(screened, key=distance):
        if not tried.suspect.is_loose:
            best.setdefault(tried.suspect.causes[0], tried)
    return list(best.values())[:_PAIRED]
