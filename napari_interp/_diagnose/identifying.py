"""The course of finding what a function does: probe it, diagnose it on noise, and try that on more noise."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, is_float, working_dtype
from napari_interp._core.values import spread_sample
from napari_interp._diagnose.given import Given
from napari_interp._diagnose.investigation import investigate_given
from napari_interp._diagnose.pipeline import Pipeline, ValueSteps
from napari_interp._diagnose.probes import (
    ProbedFunction,
    kernel_from_impulses,
    matrix_from_ramps,
    responsive_range,
)
from napari_interp._diagnose.progress import ticker
from napari_interp._diagnose.report.candidate import Candidate
from napari_interp._diagnose.report.verdict import Diagnosis
from napari_interp._diagnose.search.steps.readings import UNEXPLAINED_NUMBERS


def identify_probed(probed: ProbedFunction) -> Diagnosis:
    with np.errstate(all="ignore"):
        low, high = responsive_range(probed)
        given, nearest = _on_noise(probed, _noise(probed, low, high, 0)), None
        for diagnosis in _attempts(probed, given, low, high):
            if diagnosis.matched:
                _drop_disproved_readings(diagnosis, probed, low, high)
                return _confirmed(diagnosis, probed, low, high)
            nearest = nearest or diagnosis
    if nearest is None:
        raise ValueError("the function changes the number of channels, and does not respond as a convolution")
    return nearest


def _noise(probed: ProbedFunction, low: float, high: float, seed: int) -> Array:
    """Make noise of which a sixth lies beyond the range, so that a clip shows."""
    values = np.random.default_rng(seed).standard_normal(probed.tensor_shape, working_dtype(probed.dtype))
    values *= 0.36 * (high - low)
    values += (low + high) / 2
    return probed.typed(values)


def _on_noise(probed: ProbedFunction, source: Array) -> Given:
    output = probed(source).copy()
    if not np.array_equal(output, probed(source), equal_nan=True):
        raise ValueError("the function gives another result each time; seed it, or use diagnose")
    if len(output) != len(source):
        raise ValueError(f"the function turns a batch of {len(source)} into {len(output)}; it must keep N")
    return Given(source, output, added=probed.added)


def _attempts(probed: ProbedFunction, given: Given, low: float, high: float) -> Iterator[Diagnosis]:
    """Diagnose the function as a sampler, and then as a convolution."""
    if given.output.shape[1] == given.source.shape[1]:
        matrix = matrix_from_ramps(probed, low, high)
        yield investigate_given(replace(given, measured=matrix), ticker(None))
    if kernel := kernel_from_impulses(probed, max(abs(low), abs(high))):
        weight, bias = kernel
        # What was read as a kernel may not suit the output's shape, and is then none.
        with suppress(ValueError):
            convolved = replace(given, weight=weight, bias=bias if bias.any() else None)
            yield investigate_given(convolved, ticker(None))


def _error(candidate: Candidate, source: Array, output: Array) -> float:
    """Measure how far a candidate is off on another input, apart from a few voxels that may lie on a tie."""
    actual, ours = (spread_sample(one, 2**18).astype(np.float64) for one in (output, candidate.apply(source)))
    return float(np.quantile(np.nan_to_num(np.abs(ours - actual)), 0.999))


def _unclipped_range(values: ValueSteps, low: float, high: float) -> tuple[float, float]:
    """Narrow a range of input values to those that a pipeline with constants does not clip."""
    first, last = sorted((limit - values.offsets[0]) / values.gains[0] for limit in values.after)
    return max(low, values.before[0], first), min(high, values.before[1], last)


def _drop_disproved_readings(diagnosis: Diagnosis, probed: ProbedFunction, low: float, high: float) -> None:
    """Let other data decide among the pipelines that differ in whether their numbers are constants."""
    readings = []
    for one in diagnosis:
        if one.matches and isinstance(pipeline := one.replay.guess, Pipeline) and pipeline.is_fitted:
            readings.append(one)
            if not pipeline.values.scaling:
                low, high = _unclipped_range(pipeline.values, low, high)
    if len(readings) > 1:
        # A window and a min-max differ only on values that do not fill the window.
        fresh = _noise(probed, 0.7 * low + 0.3 * high, 0.45 * low + 0.55 * high, 2)
        output = probed(fresh).copy()
        errors = {one: _error(one, fresh, output) for one in readings}
        allowed = 10 * max(min(errors.values()), readings[0].max_error)
        diagnosis[:] = [one for one in diagnosis if errors.get(one, 0) <= allowed]


def _confirmed(diagnosis: Diagnosis, probed: ProbedFunction, low: float, high: float) -> Diagnosis:
    """Try an answer on other data, and add a note if a fitted number came from the data and fails there."""
    diagnosis.notes = tuple(note for note in diagnosis.notes if note != UNEXPLAINED_NUMBERS)
    best, others = diagnosis[0], {"other noise": _noise(probed, low, high, 1)}
    if isinstance(best.replay.guess, Pipeline) and best.replay.guess.values.scaling:
        others["data with outliers"] = _with_outliers(probed, low, high)
    for name, fresh in others.items():
        output = probed(fresh).copy()
        error = _error(best, fresh, output)
        spread = np.nan_to_num(spread_sample(output, 2**18).astype(float)).std()
        rounding = 0 if is_float(probed.dtype) else 1
        if error > 4 * best.max_error + 1e-5 * spread + rounding:
            note = f"Its numbers depend on the data, and hold only for the probe: {name} is {error:.2g} off."
            diagnosis.notes += (note,)
            break
    return diagnosis


def _with_outliers(probed: ProbedFunction, low: float, high: float) -> Array:
    """Make noise of which 0.5% lies ten deviations out, where a clip after a z-score would show."""
    random = np.random.default_rng(3)
    middle = (low + high) / 2
    reach = (high - low) / 2
    is_outlier = random.random(probed.tensor_shape, np.float32) < 0.005
    values = random.standard_normal(probed.tensor_shape, working_dtype(probed.dtype))
    return probed.typed(middle + reach * np.where(is_outlier, np.sign(values), values / 14))
