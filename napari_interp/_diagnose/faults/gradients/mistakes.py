"""The mistakes of a backward pass: its own, and each one of the forward pass that it may repeat."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import eps_of
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.gradients import BiasSums, GradientCore, GridSlopes, Spreader, WeightSums
from napari_interp._diagnose.faults.gradients.of_grids import of_slopes
from napari_interp._diagnose.faults.gradients.of_spreading import of_other_size, of_spreader
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import AXIS_NAMES, Simulation, Suspect
from napari_interp._diagnose.faults.suspects import anywhere, precision
from napari_interp._diagnose.faults.trial import Trial

Lister = Callable[[Simulation, Trial, Array], Iterator[Suspect]]
"""A function that lists the mistakes that a kernel could add to a simulation."""
_MOST_WORK, _FEWEST_TRIED = 2**26, 12
_BLOCKS = (2, 4, 8, 16, 32, 64)
_OTHER_SIDE = {"input": "output", "output": "input", "Cin": "Cout", "Cout": "Cin"}


def mistakes(
    base: Simulation, core: GradientCore, trial: Trial, output: Array, of_forward: Lister
) -> list[Suspect]:
    """List the mistakes that a kernel could add to a gradient. A large one gets a few of each cause."""
    if base.shape != output.shape:
        return [*anywhere.miswritten_output(base), *of_other_size(base, core, output.shape)]
    if not output.any():
        words = "it is 0 everywhere" + (
            ', as it is only for mode="nearest"' if isinstance(core, GridSlopes) else ""
        )
        return [base.changed(lambda values, _: 0 * values).suspect("unwritten", words)]
    if isinstance(core, GridSlopes):
        base = base.with_core(seen=output)
    listed = list(_all_mistakes(base, core, trial, output, of_forward))
    if len(listed) <= (most := most_mistakes(core)):
        return listed
    counts = Counter[str]()

    def turn(suspect: Suspect) -> int:
        counts[suspect.causes[0]] += 1
        return counts[suspect.causes[0]]

    return sorted(listed, key=turn)[:most]


def most_mistakes(core: GradientCore) -> int:
    return max(_MOST_WORK // core.work, _FEWEST_TRIED)


def _all_mistakes(
    base: Simulation, core: GradientCore, trial: Trial, output: Array, of_forward: Lister
) -> Iterator[Suspect]:
    yield from _narrow_sums(base, core, trial)
    if isinstance(core, Spreader):
        yield from of_spreader(base, core, trial, output)
    if isinstance(core, GridSlopes):
        yield from of_slopes(base, core)
    yield from _partial_sums(base, core)
    if not isinstance(core, BiasSums):
        for suspect in _repeated(base, core, trial, of_forward):
            yield suspect
            if suspect.causes == ("precision",) and trial.precision.rounds:
                yield from _narrow_sums(suspect.simulation, core, trial)
        for suspect in anywhere.miswritten_output(base):
            if isinstance(core, WeightSums) and "runs backwards" in suspect.words:
                words = suspect.words.replace("the output runs backwards", "the kernel is flipped")
                suspect = Suspect(("flipped_kernel",), words, suspect.simulation)
            yield suspect
    yield from precision.truncated(base, trial)
    for suspect in anywhere.rescaled(base, trial):
        if suspect.words.endswith("was added to the result") and not getattr(core, "output_padding", ()):
            yield replace(
                suspect, causes=("accumulation", "gain"), words=f"{suspect.words}, as if not zeroed first"
            )
        elif isinstance(core, GridSlopes):
            yield replace(suspect, words=suspect.words.replace("each channel", "each of x, y and z"))
        else:
            yield suspect


def _narrow_sums(base: Simulation, core: GradientCore, trial: Trial) -> Iterator[Suspect]:
    """Suspect a narrow type only if the errors are small, since its bound on a gradient is a wide one."""
    for suspect in precision.narrow_sums(base, trial):
        part, values = anywhere.usable(trial.first(256), base)
        if len(values) and suspect.simulation.sums is not None:
            is_sampled = isinstance(core, Spreader | GridSlopes) and isinstance(core.forward, Sampler)
            roundings = 8 + max(cast(Any, core).forward.lengths) if is_sampled else 4 + math.sqrt(core.taps)
            # A rounded position may fall on the other side of a jump, which makes a few errors large.
            typical = np.quantile(
                np.abs(part.actual - values), 0.75 if getattr(core, "has_jumps", False) else 0.95
            )
            if typical <= eps_of(suspect.simulation.sums) * roundings * np.abs(values).mean():
                yield suspect


def _only(base: Simulation, given: Array, axis: int, kept: slice) -> Simulation:
    """Keep a part of one axis of the gradient that is given, as a loop does that misses the rest."""
    mask = np.zeros(given.shape[axis])
    mask[kept] = 1
    return base.with_core(given=given * mask.reshape(-1, *[1] * (4 - axis)))


def _partial_sums(base: Simulation, core: GradientCore) -> Iterator[Suspect]:
    """Suspect each loop over what is given of overwriting its sum, of averaging, or of stopping short."""
    given = core.given
    if given.size > 2**21:
        return
    only = partial(_only, base, given)
    if isinstance(core, WeightSums | BiasSums) and len(given) > 1:
        for end, kept in (("last", np.s_[-1:]), ("first", np.s_[:1])):
            words = f"it was not summed over the batch, and holds only the {end} item's share"
            yield only(0, kept).suspect("accumulation", words)
    if isinstance(core, WeightSums | BiasSums):
        for over, count in (
            ("batch", len(given)),
            ("voxels", given[0, 0].size),
            ("batch and voxels", given[:, 0].size),
        ):
            yield base.suspect(
                "gain", f"it is the mean over the {over}, and not the sum", given=given / count
            )
    convolver = core.forward if isinstance(core, Spreader) and isinstance(core.forward, Convolver) else None
    if convolver or isinstance(core, GridSlopes):
        depth = given.shape[1] // (convolver.groups if convolver else 1)
        for end, first in (("last", depth - 1), ("first", 0)) if depth > 1 else ():
            words = f"it was not summed over the channels, and holds only the {end} one's share"
            yield only(1, np.s_[first::depth]).suspect("accumulation", words)
        for count in _whole_blocks(given.shape[1]):
            yield only(1, np.s_[:count]).suspect(
                "channel_tail", f"only the first {count} channels were summed"
            )
    for axis in () if isinstance(core, GridSlopes | BiasSums) else base.axes:
        for count in _whole_blocks(length := given.shape[2 + axis]):
            words = f"its loop along {AXIS_NAMES[2 + axis]} stopped after {count} of {length} steps"
            yield only(2 + axis, np.s_[:count]).suspect("unwritten", words)


def _whole_blocks(length: int) -> list[int]:
    """List the places at which a loop ends whose count was rounded down, or is one short."""
    ends = {length - 1, *(length // block * block for block in _BLOCKS)}
    return sorted(end for end in ends if 1 < end < length)


def _repeated(
    base: Simulation, core: Spreader | GridSlopes | WeightSums, trial: Trial, of_forward: Lister
) -> Iterator[Suspect]:
    """Give the gradient of each wrong forward pass."""
    right = core.forward
    channels = len(right.weight) if isinstance(right, Convolver) else right.source.shape[1]
    forward = Simulation(right, (len(core.given), channels, *core.given.shape[2:]), base.axes)
    # One voxel that is right leaves nothing for the mistakes whose numbers are fitted.
    voxel = np.zeros((5, 1), np.intp)
    unfitting = replace(trial, voxels=voxel, actual=forward.values(voxel))
    for suspect in of_forward(forward, unfitting, np.broadcast_to(0.0, forward.shape)):
        wrong = suspect.simulation
        if wrong.moves or wrong.changes or wrong.is_fitted or suspect.is_loose or not _shows(suspect, core):
            continue
        words = suspect.words
        if isinstance(core, Spreader) and core.output_padding:
            words = re.sub(r"\b(input|output|Cin|Cout)\b", lambda word: _OTHER_SIDE[word[0]], words)
        yield Suspect(suspect.causes, words, base.with_core(forward=wrong.core))


def _shows(suspect: Suspect, core: Spreader | GridSlopes | WeightSums) -> bool:
    """Whether a mistake of the forward pass has a meaning for this gradient."""
    wrong, right = suspect.simulation.core, core.forward
    assert isinstance(wrong, Sampler | Convolver)
    if suspect.causes[0] in ("bias", "channel_tail"):
        return False
    if isinstance(core, Spreader):
        return wrong.strides == right.strides and wrong.stored is right.stored
    if isinstance(wrong, Convolver) and isinstance(right, Convolver):
        return wrong.weight is right.weight
    assert isinstance(wrong, Sampler) and isinstance(right, Sampler)
    # A sample whose weights are rounded, or that blends nothing, is flat nearly everywhere.
    has_rounded_weights = (
        suspect.causes[0] == "precision" and not wrong.stored and wrong.placing is right.placing
    )
    # What lies beyond the array cannot be known, and would excuse any slope at the last voxel.
    is_unchecked = any("unchecked" in ends for ends in wrong.edges)
    return not (wrong.kernel == "nearest" or has_rounded_weights or is_unchecked)
