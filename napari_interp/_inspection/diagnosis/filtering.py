"""The course of a diagnosis whose kernel is known."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_interp._inspection.diagnosis.convention import INTEGER_RULES, Precision
from napari_interp._inspection.diagnosis.convolution import Convolving, checked_groups, search_convolution
from napari_interp._inspection.diagnosis.faults.examination import name_fault
from napari_interp._inspection.diagnosis.faults.findings import Findings
from napari_interp._inspection.diagnosis.faults.judging import compare_within, precision_for
from napari_interp._inspection.diagnosis.faults.simulation import Simulation
from napari_interp._inspection.diagnosis.faults.trial import sample_output
from napari_interp._inspection.diagnosis.given import Given
from napari_interp._inspection.diagnosis.judging.scoring import texture
from napari_interp._inspection.diagnosis.reporting.candidate import Candidate
from napari_interp._inspection.diagnosis.reporting.replay import Replay
from napari_interp._inspection.diagnosis.reporting.verdict import Diagnosis, concluded
from napari_interp._inspection.diagnosis.scene import Form
from napari_interp.functional._tensors import as_5d, result_dtype

_MOST_CANDIDATES = 8


def investigate_convolution(given: Given, tick: Callable[..., None]) -> Diagnosis:
    assert given.weight is not None
    source, output, weight = (
        np.ascontiguousarray(as_5d(given.source), np.float64),
        as_5d(given.output),
        as_5d(given.weight),
    )
    groups = checked_groups(source, output, weight, given.bias)
    precision = precision_for(result_dtype(given.source.dtype), output)
    largest = max(map(abs, given.range)) * np.abs(weight.astype(np.float64)).sum(axis=(1, 2, 3, 4)).max()
    largest_bias = 0.0 if given.bias is None else float(np.abs(given.bias).max())
    slack = precision.position_eps * (6 + np.sqrt(weight[0].size)) * (largest + largest_bias)
    # A flat region fits every setting.
    trial = sample_output(output, texture(output) > 0, 4096, precision, slack + bool(precision.integers))
    ranked = search_convolution(source, output.shape[2:], weight, given.bias, groups, trial, tick)
    if not ranked:
        raise ValueError(
            f"input has shape {given.source.shape} and output {given.output.shape}; no usual stride, dilation and "
            f"padding make that of a kernel of {given.weight.shape[2:]}"
        )
    best = ranked[0][0]
    core = best.on(source, weight, given.bias)
    expected, allowed = core.whole(), core.allowed(precision.position_eps)
    precisions = (
        [replace(precision, integers=rule) for rule in INTEGER_RULES] if precision.integers else [precision]
    )
    for precision in precisions:
        if (discrepancy := compare_within(output, expected, allowed, precision, tick)).matches:
            break
    fault = None
    if not discrepancy.matches:
        unnamed = Findings(False, "that convolution", voxels=output.size)
        base = Simulation(core, output.shape)
        fault = name_fault(unnamed, output, discrepancy, base, precision, float(allowed.max()), 0.0, tick)

    def candidate(guess: Convolving, max_error: float, matches: bool, precision: Precision) -> Candidate:
        form = Form(
            source.shape[:2], given.source.shape[2:], given.output.shape[2:], "", given.source.dtype, False
        )
        return Candidate(
            max_error,
            matches,
            Replay(
                guess,
                precision,
                form,
                given.range,
                given.added,
                None,
                given.weight,
                given.bias,
                given.layouts,
            ),
        )

    candidates = [candidate(best, discrepancy.max_error, discrepancy.matches, precision)]
    for guess, fits in ranked[1:_MOST_CANDIDATES]:
        sizes, wrong = trial.first(512).judge(Simulation(guess.on(source, weight, given.bias), output.shape))
        candidates.append(
            candidate(guess, float(sizes.max()), fits and discrepancy.matches and not wrong.any(), precision)
        )
    return concluded(given, candidates, discrepancy, fault, ())
