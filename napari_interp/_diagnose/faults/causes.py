"""Name a cause only when a simulation reproduces the output, or the region of its errors proves one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.judging import Allowance
from napari_interp._diagnose.faults.lineup import Lineup
from napari_interp._diagnose.faults.regions import Region, counts_along_axes, find_region, heavy_rows
from napari_interp._diagnose.faults.sampler import ResizePlacing, Sampler
from napari_interp._diagnose.faults.simulation import Simulation, Suspect, letters
from napari_interp._diagnose.faults.trial import Trial, as_voxels, sample_output
from napari_interp._diagnose.judging.evidence import Discrepancy
from napari_interp._diagnose.progress import Tick

_CHECKED_TAPS, _FEWEST_CHECKED, _MOST_CHECKED = 2**23, 256, 2**17
_FEWEST_INSIDE = 48
_PROOFS = {
    "unwritten": "A whole part of the output holds nothing that was computed for it, and the rest is right.",
    "seam": "The wrong voxels recur at regular intervals, and the rest are right.",
    "padding": "Only voxels that read the padding are wrong, though no known rule gives their values.",
}
_NOTHING_FITS = "No simulated mistake reproduces the output, and the place of the errors proves none."


def name_fault(
    findings: Findings,
    output: Array,
    discrepancy: Discrepancy,
    base: Simulation,
    allowance: Allowance,
    tick: Tick,
    other_calls: tuple[Suspect, ...] = (),
    locate: Callable[..., Region] = find_region,
) -> Findings:
    """Add the causes and the region, for an output of five axes that `base` should have made."""
    wrong, count = discrepancy.wrong, int(np.count_nonzero(discrepancy.wrong))
    region = locate(output, discrepancy.residual, wrong, base.core.faces_passed)
    if "seam" in region.causes and _follows_fractions(region, wrong, base):
        region = replace(region, causes=())
    findings = replace(findings, matched=False, region=region, wrong=count, channels=output.shape[1])
    if np.isnan(output).all():
        # Any simulation that reads outside its array would reproduce this.
        return of_region(findings)
    trial, share = _trial(output, wrong, base, allowance), count / wrong.size
    # Where the region offers a cause already, a vaguer or a dearer explanation needs more wrong voxels.
    is_widespread = share >= (0.1 if region.causes else 0.005)
    lineup = Lineup(trial, output, [base], allowance.nudge, is_widespread, tick, other_calls)
    guilty, nearest = lineup.run(in_pairs=not region.causes or share > 0.5)
    if guilty:
        return _of_suspects(findings, guilty, trial)
    if region.causes:
        if (region.axes, region.side) == ("C", "high") and not isinstance(base.core, Convolver):
            return replace(of_region(findings), causes=(*region.causes, "channel_tail"))
        return of_region(findings)
    if nearest and (both := _of_suspect_and_region(findings, nearest, trial, output, locate)):
        return both
    if isinstance(base.core, Sampler | Convolver) and (inside := _of_interior(findings, lineup, wrong)):
        return inside
    return replace(of_region(findings), evidence=_NOTHING_FITS + _near_miss(nearest, base, trial))


def name_misshapen(
    findings: Findings, output: Array, bases: list[Simulation], allowance: Allowance, tick: Tick
) -> Findings:
    """Add the causes of an output of the wrong shape, if a mistake gives that shape and those values."""
    trial = _trial(output, np.zeros(output.shape, bool), bases[0], allowance)
    if bases[-1].shape == output.shape and not trial.judge(bases[-1])[1].any():
        # Any mistake that changes next to nothing would reproduce these values too.
        return replace(findings, evidence=f"{findings.evidence} The values are right as far as they go.")
    guilty, _ = Lineup(trial, output, bases, allowance.nudge, False, tick).run(in_pairs=False)
    if not guilty:
        return findings
    named = _of_suspects(findings, guilty, trial)
    return replace(named, evidence=f"{findings.evidence} {named.evidence}")


def of_region(findings: Findings) -> Findings:
    """Name the causes that the region proves, or else "unknown"."""
    if findings.region and (causes := findings.region.causes):
        return replace(findings, causes=causes, evidence=_PROOFS[causes[0]])
    return replace(findings, causes=("unknown",), evidence=_NOTHING_FITS)


def _follows_fractions(region: Region, wrong: Array, base: Simulation) -> bool:
    """Whether a resize is wrong for one range of fractions. Those recur as regularly as seams do."""
    if not (isinstance(base.core, Sampler) and isinstance(base.core.placing, ResizePlacing)):
        return False
    counts, verdicts = counts_along_axes(wrong), []
    for axis in (axis for axis in base.axes if letters((axis,)) in region.axes):
        line, is_heavy = base.core.placing.maps[axis], heavy_rows(counts[2 + axis])
        positions = (line.scale * np.arange(len(is_heavy)) + line.offset).round(6)
        is_inside = (positions > 0) & (positions < base.core.lengths[axis] - 1)
        fractions, is_heavy = (positions[is_inside] % 1).round(6), is_heavy[is_inside]
        in_order = is_heavy[np.argsort(fractions)]
        is_one_range = np.count_nonzero(in_order != np.roll(in_order, 1)) == 2
        verdicts.append(is_one_range and not np.isin(fractions[is_heavy], fractions[~is_heavy]).any())
    return bool(verdicts) and all(verdicts)


def _trial(output: Array, wrong: Array, base: Simulation, allowance: Allowance) -> Trial:
    count = int(np.clip(_CHECKED_TAPS // base.core.taps, _FEWEST_CHECKED, _MOST_CHECKED))
    return sample_output(output, wrong, count, allowance.precision, allowance.slack)


def _of_suspects(findings: Findings, guilty: list[Suspect], trial: Trial) -> Findings:
    causes = [cause for suspect in guilty for cause in suspect.causes]
    region = findings.region
    if region and "unwritten" in region.causes and region.side == "high" and region.value is not None:
        # Some edge rules also leave a tail of zeros, but a loop that stops short is far likelier.
        causes.insert(0, "unwritten")
    tried = len(trial.actual)
    extent = f"all {tried:,} voxels" + ("" if tried == findings.voxels else " that were tried")
    if guilty[0].simulation.sums is None:
        evidence = f"Simulating that reproduces {extent}."
    else:
        evidence = f"The values have only that type's digits, and its rounding covers the error of {extent}."
    instead = tuple(suspect.words for suspect in guilty)
    return replace(findings, causes=tuple(dict.fromkeys(causes)), instead=instead, evidence=evidence)


def _of_suspect_and_region(
    findings: Findings, nearest: Suspect, trial: Trial, output: Array, locate: Callable[..., Region]
) -> Findings | None:
    """Name a mistake that reproduces most of a small output, if the place of the rest proves another."""
    simulation = nearest.simulation
    if output.size > 2**19 or output.size * simulation.core.taps > 2**25:
        return None
    everything = trial.at(as_voxels(np.arange(output.size), output.shape), output)
    wrong = everything.judge(simulation)[1].reshape(output.shape)
    if not 0 < (left := np.count_nonzero(wrong)) <= findings.wrong / 2:
        return None
    residual = (everything.actual - everything.values(simulation)).reshape(output.shape)
    rest = locate(output, residual, wrong, simulation.core.faces_passed)
    if not rest.causes:
        return None
    evidence = f"Simulating that reproduces all but {left:,} voxels, which lie {rest.text}."
    causes = tuple(dict.fromkeys([nearest.causes[0], *rest.causes]))
    return replace(findings, causes=causes, instead=(nearest.words,), evidence=evidence)


def _of_interior(findings: Findings, lineup: Lineup, wrong: Array) -> Findings | None:
    """Name a mistake that reproduces the voxels whose taps lie inside. At the ends it can take many forms."""
    trial, core = lineup.trial, lineup.bases[0].core
    is_inside = core.faces_passed(trial.voxels).sum(axis=0) == 0
    if is_inside.all() or np.count_nonzero(wrong[tuple(trial.voxels[:, is_inside])]) < _FEWEST_INSIDE:
        return None
    guilty, _ = replace(lineup, trial=trial.part(is_inside), is_widespread=False).run(in_pairs=False)
    if not guilty:
        return None
    named = _of_suspects(findings, guilty, trial)
    extent = f"all {np.count_nonzero(is_inside):,} voxels that were tried away from the edges"
    return replace(named, evidence=f"Simulating that reproduces {extent}.")


def _near_miss(nearest: Suspect | None, base: Simulation, trial: Trial) -> str:
    """Mention a mistake only if it takes away nearly all of the error."""
    # A gradient's overwriting is fitted to the output, and so comes near to most faults.
    if nearest is None or not isinstance(base.core, Sampler | Convolver):
        return ""
    few = trial.first(1024)
    left = few.judge(nearest.simulation)[0].mean() / few.judge(base)[0].mean()
    words = f" One comes near, and leaves only {left:.0%} of the error: {nearest.words}."
    return words if 0.005 < left < 0.15 else ""
