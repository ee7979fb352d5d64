"""The mistakes of a backward pass: its own, and each one of the forward pass that it may repeat."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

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
_MOST_COPIED = 2**20
_BLOCKS = (2, 4, 8, 16, 32, 64)
_OTHER_SIDE = {"input": "output", "output": "input", "Cin": "Cout", "Cout": "Cin"}


def mistakes(
    base: Simulation, core: GradientCore, trial: Trial, output: Array, of_forward: Lister
) -> list[Suspect]:
    """List the mistakes that a kernel could add to a gradient. A large one gets a few of each cause."""
    if base.shape != output.shape:
        return [*anywhere.miswritten_output(base), *of_other_size(base, core, output.shape)]
    if not output.any():
        words = "it is 0 everywhere"
        if isinstance(core, GridSlopes):
            words += ", as it should be only for mode='nearest'"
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
    # Each of these holds a copy of what is given.
    if core.given.size <= _MOST_COPIED:
        yield from _of_items(base, core)
        yield from _of_channels(base, core)
        yield from _of_rows(base, core)
    if not isinstance(core, BiasSums):
        for suspect in _repeated(base, core, trial, of_forward):
            yield suspect
            if suspect.causes == ("precision",) and trial.precision.rounds:
                yield from _narrow_sums(suspect.simulation, core, trial)
        yield from (_reworded(suspect, core) for suspect in anywhere.miswritten_output(base))
    yield from precision.truncated(base, trial)
    yield from (_reworded(suspect, core) for suspect in anywhere.rescaled(base, trial))


def _reworded(suspect: Suspect, core: GradientCore) -> Suspect:
    """Say what a mistake that any kernel can make means in this gradient."""
    words, is_backward = suspect.words, not (isinstance(core, Spreader) and core.output_padding)
    if isinstance(core, WeightSums) and "runs backwards" in words:
        words = words.replace("the output runs backwards", "the kernel is flipped")
        return replace(suspect, causes=("flipped_kernel",), words=words)
    if is_backward and words.endswith("was added to the result"):
        return replace(suspect, causes=("accumulation", "gain"), words=f"{words}, as if not zeroed first")
    if isinstance(core, GridSlopes):
        return replace(suspect, words=words.replace("each channel", "each component"))
    return suspect


def _narrow_sums(base: Simulation, core: GradientCore, trial: Trial) -> Iterator[Suspect]:
    """Suspect a narrow type only if the errors are small, since its bound on a gradient is a wide one."""
    roundings, share = 4 + math.sqrt(core.taps), 0.95
    if isinstance(core, Spreader | GridSlopes) and isinstance(core.forward, Sampler):
        # A rounded position may fall on the other side of a jump, which makes some errors large.
        roundings, share = 8 + max(core.forward.lengths), 0.75 if core.has_jumps else share
    for suspect in precision.narrow_sums(base, trial):
        part, values = anywhere.usable(trial.first(256), base)
        if len(values) and (dtype := suspect.simulation.sums) is not None:
            error = np.quantile(np.abs(part.actual - values), share)
            if error <= eps_of(dtype) * roundings * np.abs(values).mean():
                yield suspect


def _only(base: Simulation, given: Array, axis: int, kept: slice) -> Simulation:
    """Keep a part of one axis of the gradient that is given, as a loop does that misses the rest."""
    mask = np.zeros(given.shape[axis])
    mask[kept] = 1
    return base.with_core(given=given * mask.reshape(-1, *[1] * (4 - axis)))


def _of_items(base: Simulation, core: GradientCore) -> Iterator[Suspect]:
    """Suspect a sum over the batch of overwriting, or of averaging."""
    if not isinstance(core, WeightSums | BiasSums):
        return
    given = core.given
    for end, kept in (("last", np.s_[-1:]), ("first", np.s_[:1])):
        words = f"it was not summed over the batch, and holds only the {end} item's share"
        yield _only(base, given, 0, kept).suspect("accumulation", words)
    counts = {"batch": len(given), "voxels": given[0, 0].size, "batch and voxels": given[:, 0].size}
    for over, count in counts.items():
        yield base.suspect("gain", f"it is the mean over the {over}, and not the sum", given=given / count)


def _of_channels(base: Simulation, core: GradientCore) -> Iterator[Suspect]:
    """Suspect a sum over the channels of overwriting, or of stopping short."""
    channels = depth = core.given.shape[1]
    if isinstance(core, Spreader) and isinstance(core.forward, Convolver):
        depth = channels // core.forward.groups
    elif not isinstance(core, GridSlopes):
        return
    for end, first in (("last", depth - 1), ("first", 0)):
        words = f"it was not summed over the channels, and holds only the {end} one's share"
        yield _only(base, core.given, 1, np.s_[first::depth]).suspect("accumulation", words)
    for count in _whole_blocks(channels):
        words = f"only the first {count} channels were summed"
        yield _only(base, core.given, 1, np.s_[:count]).suspect("channel_tail", words)


def _of_rows(base: Simulation, core: GradientCore) -> Iterator[Suspect]:
    """Suspect a loop over a spatial axis of what is given of stopping short."""
    if isinstance(core, Spreader | WeightSums):
        for axis in (2 + spatial for spatial in base.axes):
            for count in _whole_blocks(length := core.given.shape[axis]):
                words = f"its loop along {AXIS_NAMES[axis]} stopped after {count} of {length} steps"
                yield _only(base, core.given, axis, np.s_[:count]).suspect("unwritten", words)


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
