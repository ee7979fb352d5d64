"""The course of holding an output against a call, from the arrays to the findings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from napari_interp._inspection.diagnosis.convention import Precision
from napari_interp._inspection.diagnosis.faults.calls import Call, make_call
from napari_interp._inspection.diagnosis.faults.convolver import Convolver
from napari_interp._inspection.diagnosis.faults.findings import Findings, Tap, WorstVoxel
from napari_interp._inspection.diagnosis.faults.judging import Judge, make_judge, precision_for
from napari_interp._inspection.diagnosis.faults.naming import Lineup
from napari_interp._inspection.diagnosis.faults.regions import Region, find_region
from napari_interp._inspection.diagnosis.faults.sampler import GridPlacing, Sampler
from napari_interp._inspection.diagnosis.faults.simulation import Known, Simulation, Suspect
from napari_interp._inspection.diagnosis.faults.trial import Trial, as_voxels, sample_output
from napari_interp._inspection.diagnosis.given import as_tensor
from napari_interp._inspection.diagnosis.judging.evidence import Discrepancy
from napari_interp._inspection.diagnosis.progress import ticker
from napari_interp._inspection.notebook import residual_slices
from napari_interp._inspection.probe.text import tap_text
from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.threads import Progress

_CHECKED_TAPS, _FEWEST_CHECKED, _MOST_CHECKED = 2**23, 256, 2**17
_LISTED_TAPS = 8
_TOO_FEW = 8
CONSTANT_INPUT = (
    "The input is constant, so this data cannot decide: nearly any kernel fits it. Use random values."
)


def call_for(output: Any, function: Any, arguments: dict[str, Any]) -> tuple[Array, Call]:
    """Check the user's output and arguments."""
    result = as_tensor("output", output)
    return result, make_call(function, arguments, result.shape[2:])


def passes(output: Array, call: Call) -> bool:
    """Say only whether an output is right, which is quick."""
    if output.shape != call.expected.shape or not output.size:
        return output.shape == call.expected.shape
    with np.errstate(all="ignore"):
        return make_judge(call, precision_for(call.dtype, output)).compare(call.in_5d(output), None).matches


def examine(output: Array, call: Call, progress: Progress | None = None) -> Findings:
    """Hold an output against a call, and name its fault. `progress` may raise to cancel."""
    tick, findings = ticker(progress), Findings(True, call.text, voxels=output.size)
    if is_constant(call.source):
        findings = replace(findings, notes=(CONSTANT_INPUT,))
    with np.errstate(all="ignore"):
        if output.shape != call.expected.shape:
            findings = _of_wrong_shape(output, call, findings, tick)
        elif output.size:
            findings = _of_right_shape(output, call, findings, tick)
    if progress:
        progress(1.0)
    return findings


def is_constant(source: Array) -> bool:
    """Whether each volume holds one value. A few voxels do so by nature, and are not counted."""
    if not source.size or source[0, 0].size < _TOO_FEW:
        return False
    return bool(np.array_equal(*(pick.reduce(source, axis=(2, 3, 4)) for pick in (np.fmin, np.fmax))))


def _base(call: Call) -> Simulation:
    expected = call.in_5d(call.expected)
    core = call.core or Known(expected, float(np.abs(np.nan_to_num(call.source, posinf=0, neginf=0)).max()))
    return Simulation(core, expected.shape)


def _trial(output: Array, wrong: Array, base: Simulation, precision: Precision, slack: float) -> Trial:
    count = int(np.clip(_CHECKED_TAPS // base.core.taps, _FEWEST_CHECKED, _MOST_CHECKED))
    return sample_output(output, wrong, count, precision, slack)


def _of_right_shape(output: Array, call: Call, findings: Findings, tick: Callable[..., None]) -> Findings:
    judge, result = make_judge(call, precision_for(call.dtype, output)), call.in_5d(output)
    discrepancy = judge.compare(result, tick)
    worst = discrepancy.worst
    slices = residual_slices(result, discrepancy.residual, worst)
    findings = replace(
        findings,
        max_error=discrepancy.max_error,
        residual=discrepancy.residual.reshape(output.shape),
        slices=slices,
    )
    if discrepancy.matches:
        return findings
    findings = replace(findings, worst=_worst_voxel(result, judge, worst))
    return name_fault(
        findings, result, discrepancy, _base(call), judge.precision, judge.slack, judge.nudge, tick
    )


def name_fault(
    findings: Findings,
    output: Array,
    discrepancy: Discrepancy,
    base: Simulation,
    precision: Precision,
    slack: float,
    nudge: float,
    tick: Callable[..., None],
) -> Findings:
    """Add the causes and the region, for an output of five axes that `base` should have made."""
    wrong = discrepancy.wrong
    count = int(np.count_nonzero(wrong))
    region = find_region(output, discrepancy.residual, wrong, base.core.faces_passed)
    findings = replace(findings, matched=False, region=region, wrong=count, channels=output.shape[1])
    trial = _trial(output, wrong, base, precision, slack)
    is_widespread = count >= wrong.size / (10 if region.causes else 200)
    guilty, nearest = Lineup(trial, output, [base], nudge, is_widespread, tick).run(
        in_pairs=not region.causes or count > wrong.size / 2
    )
    if guilty:
        return _blaming(findings, guilty, trial, output)
    if region.causes:
        is_channel_tail = (region.axes, region.side) == ("C", "high") and not isinstance(base.core, Convolver)
        return replace(of_region(findings), causes=region.causes + ("channel_tail",) * is_channel_tail)
    if nearest and (both := _with_region(findings, nearest, trial, output, nudge)):
        return both
    return replace(of_region(findings), evidence=_NOTHING_FITS + _near_miss(nearest, base, trial))


def of_region(findings: Findings) -> Findings:
    """Name the causes that the region proves, or else "unknown"."""
    causes = findings.region.causes if findings.region else ()
    return replace(
        findings, causes=causes or ("unknown",), evidence=_PROOFS[causes[0]] if causes else _NOTHING_FITS
    )


def _near_miss(nearest: Suspect | None, base: Simulation, trial: Trial) -> str:
    """Mention a mistake only if it takes away nearly all of the error."""
    if nearest is None:
        return ""
    few = trial.first(1024)
    left = few.judge(nearest.simulation)[0].mean() / few.judge(base)[0].mean()
    return f" All but {left:.0%} of the error would go if {nearest.words}." if 0.005 < left < 0.15 else ""


_PROOFS = {
    "unwritten": "A whole part of the output holds nothing that was computed for it, and the rest is right.",
    "seam": "The wrong voxels recur at regular intervals, and the rest are right.",
    "padding": "Only voxels that read the padding are wrong, though no known rule gives their values.",
}
_NOTHING_FITS = "No simulated mistake reproduces the output, and the place of the errors proves none."


def _blaming(findings: Findings, guilty: list[Suspect], trial: Trial, output: Array) -> Findings:
    named = [cause for suspect in guilty for cause in suspect.causes if cause != "unknown"]
    checked = len(trial.actual)
    extent = (
        f"all {checked:,} voxels" if checked == output.size else f"all {checked:,} voxels that were tried"
    )
    if guilty[0].simulation.sums is None:
        evidence = f"Simulating that reproduces {extent}."
    else:
        evidence = f"The values have that type's few digits, and its rounding covers the error of {extent}."
    region = findings.region
    if region and "unwritten" in region.causes and region.side == "high" and region.value is not None:
        # Some edge rules also leave a tail of zeros, but a loop that stops short is far likelier.
        named.insert(0, "unwritten")
    causes = tuple(dict.fromkeys(named)) or ("unknown",)
    return replace(
        findings, causes=causes, instead=tuple(suspect.words for suspect in guilty), evidence=evidence
    )


def _with_region(
    findings: Findings, nearest: Suspect, trial: Trial, output: Array, nudge: float
) -> Findings | None:
    """Name a mistake that reproduces most of a small output, if the place of the rest proves another."""
    simulation = nearest.simulation
    if output.size > 2**19 or output.size * simulation.core.taps > 2**25:
        return None
    voxels = as_voxels(np.arange(output.size), output.shape)
    everything = replace(trial, voxels=voxels, actual=output.ravel().astype(np.float64))
    wrong = everything.judge(simulation)[1].reshape(output.shape)
    if not 0 < np.count_nonzero(wrong) <= findings.wrong / 2:
        return None
    residual = (everything.actual - everything.values(simulation)).reshape(output.shape)
    rest: Region = find_region(output, residual, wrong, simulation.core.faces_passed)
    if not rest.causes:
        return None
    evidence = (
        f"Simulating that reproduces all but {np.count_nonzero(wrong):,} voxels, which lie {rest.text}."
    )
    causes = tuple(dict.fromkeys(cause for cause in (nearest.causes[0], *rest.causes) if cause != "unknown"))
    return replace(findings, causes=causes, instead=(nearest.words,), evidence=evidence)


def _of_wrong_shape(output: Array, call: Call, findings: Findings, tick: Callable[..., None]) -> Findings:
    shapes = f"Its shape is {output.shape}, and should be {call.expected.shape}."
    findings = replace(findings, matched=False, causes=("unknown",), evidence=shapes, max_error=np.inf)
    if output.ndim != call.expected.ndim or not output.size or not call.expected.size:
        return findings
    judge, result, base = make_judge(call, precision_for(call.dtype, output)), call.in_5d(output), _base(call)
    bases, core = [base], call.core
    has_own_size = isinstance(core, Convolver) or (
        isinstance(core, Sampler) and not isinstance(core.placing, GridPlacing)
    )
    if has_own_size and result.shape[:2] == base.shape[:2]:
        bases.append(replace(base, shape=result.shape))
    trial = _trial(result, np.zeros(result.shape, bool), base, judge.precision, judge.slack)
    guilty, _ = Lineup(trial, result, bases, judge.nudge, False, tick).run(in_pairs=False)
    if not guilty:
        return findings
    findings = _blaming(findings, guilty, trial, result)
    return replace(findings, evidence=f"{shapes} {findings.evidence}")


def _worst_voxel(output: Array, judge: Judge, voxel: Shape) -> WorstVoxel:
    call = judge.call
    explained = call.job(voxel[0]).explain(voxel[1:])
    taps = tuple(
        Tap(tap_text(explained, tap), float(explained.values[tap]), float(explained.weights[tap]))
        for tap in explained.heaviest(_LISTED_TAPS)
    )
    values = float(output[voxel]), float(call.in_5d(call.expected)[voxel]), judge.allowed_at(voxel)
    position, count = tuple(explained.position.tolist()), int(np.count_nonzero(explained.weights))
    return WorstVoxel(call.in_own_rank(voxel), *values, position, taps, count, explained.bias)
