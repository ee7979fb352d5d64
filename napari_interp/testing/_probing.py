"""Probe a failing kernel with impulses, within a limit on calls and on time."""

import math
import time
from dataclasses import replace
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import Call
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.examination import examine
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.impulses.explaining import explained
from napari_interp._diagnose.faults.impulses.responses import impulses_shape
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.given import as_array
from napari_interp.testing._attempts import Attempt, Checker
from napari_interp.testing._cases import HardCase

_MOST_IMPULSES, _MOST_WEIGHTS = 1200, 2**22
_SECONDS = 20.0


class _Unprobeable(Exception):
    """The kernel failed on a probe, or the time ran out."""


class Prober:
    """The probing of one kernel. The kernel may take `_SECONDS` on all of its probes together."""

    def __init__(self, checker: Checker) -> None:
        self._checker, self._seconds_left = checker, _SECONDS

    def probed(
        self, attempts: list[Attempt], known: dict[Attempt, Findings]
    ) -> tuple[Attempt, Findings] | None:
        """Probe the first wrong attempt that is small and quick enough. Some have `known` findings."""
        for attempt in attempts:
            call, output = self._checker.call(attempt.case), attempt.output
            if self._checker.is_backward or not isinstance(call.core, Sampler | Convolver):
                return None
            if output is None or output.shape != call.expected.shape or not np.isfinite(output).all():
                continue
            impulses = math.prod(impulses_shape(call))
            if impulses > _MOST_IMPULSES or impulses * output.size > _MOST_WEIGHTS:
                continue
            run, before = partial(self._run, attempt.case, call), self._seconds_left
            try:
                run(call.source)
                if impulses * (before - self._seconds_left) < self._seconds_left:
                    result = call.in_5d(output).astype(np.float64)
                    findings = known.get(attempt) or examine(output, call)
                    return attempt, explained(findings, call, result, run, partial(_right, call))
            except _Unprobeable:
                return None
        return None

    def repeats(self, attempt: Attempt) -> bool:
        """Whether the kernel gives about the same output again."""
        first, again = attempt.output, self._checker.attempt(attempt.case).output
        if first is None or again is None or first.shape != again.shape:
            return False
        return np.allclose(first.astype(float), again.astype(float), rtol=0.05, atol=0.05, equal_nan=True)

    def _run(self, case: HardCase, call: Call, source: Array) -> Array:
        given = source.reshape(case.input.shape).astype(case.input.dtype)
        kernel, start = self._checker.kernel, time.monotonic()
        arrays, options = kernel.arguments(
            self._checker.name, replace(case, arrays=case.arrays | {"input": given})
        )
        try:
            output = as_array("its result", kernel.result(arrays, options)).astype(np.float64)
        except Exception as error:
            raise _Unprobeable from error
        self._seconds_left -= time.monotonic() - start
        if self._seconds_left < 0 or output.shape != call.expected.shape or not np.isfinite(output).all():
            raise _Unprobeable
        return call.in_5d(output)


def _right(call: Call, source: Array) -> Array:
    given = source.reshape(np.shape(call.arguments["input"]))
    return call.in_5d(call.function(**call.arguments | {"input": given}))
