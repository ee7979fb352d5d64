"""The course of a diagnosis whose kernel is known."""

from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.convention import INTEGER_RULES, Precision
from napari_interp._diagnose.convolution import Convolving, checked_groups
from napari_interp._diagnose.faults.causes import name_fault
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.judging import Allowance, compare_within, precision_for
from napari_interp._diagnose.faults.simulation import Simulation
from napari_interp._diagnose.faults.trial import sample_output
from napari_interp._diagnose.given import Given
from napari_interp._diagnose.judging.evidence import Discrepancy
from napari_interp._diagnose.judging.scoring import texture
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.report.candidate import Candidate
from napari_interp._diagnose.report.replay import replay_of
from napari_interp._diagnose.report.verdict import Diagnosis, concluded
from napari_interp._diagnose.search.convolutions import ConvolutionSearch
from napari_interp.functional._tensors import as_5d, result_dtype

_MOST_CANDIDATES = 8


def investigate_convolution(given: Given, tick: Tick) -> Diagnosis:
    assert given.weight is not None
    source = np.ascontiguousarray(as_5d(given.source), np.float64)
    output = as_5d(given.output)
    search = _search(given, source, output, as_5d(given.weight), tick)
    if not (ranked := search.run()):
        raise ValueError(
            f"input has shape {given.source.shape} and output {given.output.shape}; no usual stride, "
            f"dilation and padding make that with a kernel of {given.weight.shape[2:]}"
        )
    (best, _), *others = ranked[:_MOST_CANDIDATES]
    core = best.on(source, as_5d(given.weight), given.bias)
    discrepancy, allowance = _compared(core, output, search.trial.precision, tick)
    fault, precision = None, allowance.precision
    if not discrepancy.matches:
        unnamed = Findings(False, "that convolution", voxels=output.size)
        fault = name_fault(unnamed, output, discrepancy, Simulation(core, output.shape), allowance, tick)
    candidates = [Candidate(discrepancy.max_error, discrepancy.matches, replay_of(given, best, precision))]
    for guess, fits in others:
        error = float(search.trial.first(512).judge(search.simulation(guess))[0].max())
        candidates.append(Candidate(error, fits and discrepancy.matches, replay_of(given, guess, precision)))
    return concluded(given, candidates, discrepancy, fault, ())


def _search(given: Given, source: Array, output: Array, weight: Array, tick: Tick) -> ConvolutionSearch:
    groups = checked_groups(source, output, weight, given.bias)
    sides = weight.shape[2:]
    plain = Convolving((1, 1, 1), (1, 1, 1), sides, sides, groups).on(source, weight, given.bias)
    precision = precision_for(result_dtype(given.source.dtype), output)
    largest = max(map(abs, given.range)) * np.abs(plain.weight).sum(axis=(1, 2, 3, 4)) + np.abs(plain.bias)
    slack = precision.position_eps * (6 + np.sqrt(plain.taps)) * largest.max()
    if precision.integers:
        # Integers may have been cut as well as rounded.
        slack += 1
    # A flat region fits every setting.
    trial = sample_output(output, texture(output) > 0, 4096, precision, slack)
    return ConvolutionSearch(plain, output.shape, trial, tick)


def _compared(
    core: Convolver, output: Array, precision: Precision, tick: Tick
) -> tuple[Discrepancy, Allowance]:
    """Judge every voxel. Integers may have been made whole by any rule."""
    expected, allowed = core.whole(), core.allowed(precision.position_eps)
    for rule in INTEGER_RULES if precision.integers else (precision.integers,):
        allowance = Allowance(replace(precision, integers=rule), float(allowed.max()), 0.0)
        if (discrepancy := compare_within(output, expected, allowed, allowance.precision, tick)).matches:
            break
    return discrepancy, allowance
