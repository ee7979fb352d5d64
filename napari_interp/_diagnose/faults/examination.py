"""The course of holding an output against a call, from the arrays to the findings."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape, is_float
from napari_interp._core.threads import Progress
from napari_interp._diagnose.faults.calls import Call, make_call
from napari_interp._diagnose.faults.causes import name_fault, name_misshapen
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.findings import Findings, Tap, WorstVoxel
from napari_interp._diagnose.faults.functions import bound
from napari_interp._diagnose.faults.gradients.calls import backward_calls
from napari_interp._diagnose.faults.gradients.reporting import (
    as_of_gradient,
    each_gradient,
    region_of_gradient,
    together,
    with_terms,
)
from napari_interp._diagnose.faults.judging import Judge, judge_for
from napari_interp._diagnose.faults.sampler import ResizePlacing, Sampler
from napari_interp._diagnose.faults.suspects.ignoring import other_calls
from napari_interp._diagnose.faults.trial import rounding_step
from napari_interp._diagnose.faults.untried import untried_by
from napari_interp._diagnose.given import CONSTANT_INPUT, as_tensor, is_constant
from napari_interp._diagnose.progress import Tick, ticker
from napari_interp._explain.probe.text import tap_text
from napari_interp._render.notebook import residual_slices

_LISTED_TAPS = 8


def examine_call(output: Any, function: Any, args: Any, keywords: dict[str, Any]) -> Findings:
    """Check a user's output and arguments, and hold the output against `function(*args, **keywords)`."""
    arguments = bound(function, args, keywords)
    if "grad_output" in arguments:
        text, calls = backward_calls(function, arguments)
        return examine_gradients(output, calls, text)
    result = as_tensor("output", output)
    return examine(result, make_call(function, arguments, result.shape[2:]))


def examine_gradients(output: Any, calls: dict[str, Call], text: str) -> Findings:
    """Hold each gradient that a backward pass gave against its call."""
    given = each_gradient(output, {name: call.expected.shape for name, call in calls.items()})
    found = {name: examine(gradient, calls[name]) for name, gradient in given.items()}
    return together(found, [name for name in calls if name not in given], text)


def passes(output: Array, call: Call) -> bool:
    """Say only whether an output is right, which is quick."""
    if output.shape != call.expected.shape or not output.size:
        return output.shape == call.expected.shape
    with np.errstate(all="ignore"):
        return judge_for(call, output).compare(call.in_5d(output), None).matches


def examine(output: Array, call: Call, progress: Progress | None = None) -> Findings:
    """Hold an output against a call, and name its fault. `progress` may raise to cancel."""
    notes: tuple[str, ...] = (CONSTANT_INPUT,) if call.forward is None and is_constant(call.source) else ()
    if is_float(call.dtype) and not is_float(output.dtype):
        notes += (f"The output is {output.dtype}, so it is compared only with the rounded result.",)
    tick = ticker(progress)
    findings = Findings(True, call.text, voxels=output.size, notes=notes)
    with np.errstate(all="ignore"):
        if output.shape != call.expected.shape:
            findings = _of_wrong_shape(output, call, findings, tick)
        elif output.size:
            findings = _of_right_shape(output, call, findings, tick)
    if progress:
        progress(1.0)
    return findings


def _of_right_shape(output: Array, call: Call, findings: Findings, tick: Tick) -> Findings:
    judge, result = judge_for(call, output), call.in_5d(output)
    discrepancy = judge.compare(result, tick)
    findings = replace(
        findings,
        max_error=discrepancy.max_error,
        residual=call.in_own_layout(discrepancy.residual),
        slices=residual_slices(result, discrepancy.residual, discrepancy.worst, len(call.axes)),
    )
    if discrepancy.matches:
        return replace(findings, untried=tuple(untried_by(output, call)))
    findings = replace(findings, worst=_worst_voxel(result, call, judge, discrepancy.worst))
    others = tuple(other_calls(call))
    naming = partial(
        name_fault, findings, result, discrepancy, call.simulation, judge.allowance, tick, others
    )
    return naming() if call.bound is None else as_of_gradient(naming(partial(region_of_gradient, call)), call)


def _of_wrong_shape(output: Array, call: Call, findings: Findings, tick: Tick) -> Findings:
    shapes = f"Its shape is {output.shape}, and should be {call.expected.shape}."
    findings = replace(findings, matched=False, causes=("unknown",), evidence=shapes, max_error=np.inf)
    if output.ndim != call.expected.ndim or not output.size or not call.expected.size:
        return findings
    result, bases, core = call.in_5d(output), [call.simulation], call.core
    # A resize and a convolution work out their own size, so a mistake in that may leave the values right.
    is_resize = isinstance(core, Sampler) and isinstance(core.placing, ResizePlacing)
    if (is_resize or isinstance(core, Convolver)) and result.shape[:2] == bases[0].shape[:2]:
        bases.append(replace(bases[0], shape=result.shape))
    return name_misshapen(findings, result, bases, judge_for(call, output).allowance, tick)


def _worst_voxel(output: Array, call: Call, judge: Judge, voxel: Shape) -> WorstVoxel:
    expected = float(call.in_5d(call.expected)[voxel])
    precision = judge.allowance.precision
    rounding = rounding_step(precision, abs(expected)) / 2 if precision.rounds else 0
    tolerance = judge.allowed_at(voxel) + rounding
    worst = WorstVoxel(call.in_own_rank(voxel), float(output[voxel]), expected, tolerance, (), (), 0)
    if call.job is None:
        return with_terms(worst, call, voxel, _LISTED_TAPS)
    explained, axes = call.job(voxel[0]).explain(voxel[1:]), len(call.axes)
    return replace(
        worst,
        position=tuple(explained.position[-axes:].tolist()),
        taps=tuple(
            Tap(tap_text(explained, tap, axes), float(explained.values[tap]), float(explained.weights[tap]))
            for tap in explained.heaviest(_LISTED_TAPS)
        ),
        tap_count=int(np.count_nonzero(explained.weights)),
        bias=explained.bias,
    )
