"""Drive a kernel through hard cases."""

import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._inspection.diagnosis.faults.calls import FUNCTIONS, Call, bound, make_call, name_of
from napari_interp._inspection.diagnosis.faults.examination import examine, passes
from napari_interp._inspection.diagnosis.faults.findings import Findings
from napari_interp._inspection.diagnosis.given import as_array
from napari_interp._kernels.arguments import integers
from napari_interp._kernels.arrays import Array, is_float
from napari_interp.testing._cases import Case, Choices, Maker
from napari_interp.testing._devices import NUMPY_NOTE, checked_dtype, handed_over
from napari_interp.testing._report import CheckReport, Failure, array_text
from napari_interp.testing._shrinking import shrunk
from napari_interp.testing._support import Kernel, choices_for

_MOST_FAILURES = 4
_WRONG, _SKIPPED = "wrong values", "skipped"
_NARROWING = "If it does not support an option or a type, say which it does: mode=[...], dtypes=[...]."
_HALF_NOTE = (
    "In float16 it holds sums or coordinates in that type, as PyTorch does on the CPU. "
    "Name float16 in dtypes to have that fail."
)


def check(
    kernel: Callable[..., Any],
    function: Callable[..., Any],
    *,
    dtypes: Sequence[DTypeLike] | None = None,
    axes: int = 3,
    device: str | None = None,
    seed: int = 0,
    **supported: Any,
) -> CheckReport:
    """Call a kernel as `function` is called on hard cases, name each fault, and shrink it to a smallest case.

    The cases have axes of length 1, tails of tiles and of channels, ties, exact ends, positions outside and
    a long axis. The kernel gets contiguous arrays in order, and by keyword those of PyTorch's usual options
    that its signature takes. One that it lacks is meant to have `function`'s default. A case for which it
    raises NotImplementedError is left out. Any other exception, a wrong shape or a changed input fails.

    Parameters
    ----------
    kernel : callable
        It returns an array or a tensor.
    function : interpolate, grid_sample or conv3d
        The function of `napari_interp.functional` that it should equal.
    dtypes : sequence of float types, optional
        The types that it supports, such as ["float32", "bfloat16"]. By default float32 and float16 are tried,
        and too little precision in float16 is only noted, since PyTorch's own CPU kernels have that.
    axes : int
        The number of spatial axes: 3, or 2 for images, or 1 for `interpolate` on lines.
    device : str, optional
        Hand it PyTorch tensors on this device, such as "cpu" or "cuda", in place of NumPy arrays.
    seed : int
        That of the random values.
    **supported
        For any option of `function`, the value or a list of the values that the kernel supports, such as
        `mode="trilinear"` or `stride=[1, 2]`. `scale_factor=None` and `bias=None` rule those out. `batch`,
        `channels` and `kernel_size` fix sizes in the same way.

    Returns
    -------
    CheckReport
        With `passed`, `causes`, `failures` and `text`. It is true if the kernel passed.

    Examples
    --------
    >>> from napari_interp.functional import interpolate
    >>> report = check(lambda x, size, align_corners: interpolate(x, size), interpolate, dtypes=["float32"])
    >>> report.passed, report.causes
    (False, ('align_corners',))
    """
    name = name_of(function)
    (axes,) = integers("axes", axes, 1, least={"interpolate": 1, "grid_sample": 2, "conv3d": 3}[name], most=3)
    (seed,) = integers("seed", seed, 1, least=0)
    named = [dtypes] if isinstance(dtypes, str | type) or not isinstance(dtypes, Sequence | None) else dtypes
    types = [checked_dtype("dtypes", one) for one in (("float32", "float16") if named is None else named)]
    if not types or not all(map(is_float, types)):
        raise ValueError(f"dtypes is {dtypes!r}; give float types, such as ['float32', 'bfloat16']")
    # A device that cannot be used is the caller's mistake, and no fault of the kernel.
    handed_over(np.zeros(1, np.float32), device)
    called = Kernel.of(kernel, device)
    checker = _Checker(called, name, choices_for(name, called, supported, axes))
    cases = [case for dtype in types for case in getattr(Maker(checker.choices, dtype, axes, seed), name)()]
    return checker.report([checker.attempt(case) for case in cases], excuses_half=dtypes is None)


@dataclass(frozen=True, eq=False)
class _Attempt:
    """A case, and how the kernel did on it. `kind` is empty for a pass, and alike for like failures."""

    case: Case
    kind: str = ""
    problem: str = ""
    output: Array | None = None


@dataclass(frozen=True, eq=False)
class _Checker:
    kernel: Kernel
    name: str
    choices: Choices

    def _call(self, case: Case) -> Call:
        function = FUNCTIONS[self.name]
        return make_call(function, bound(function, case.arrays.values(), case.options), ())

    def attempt(self, case: Case) -> _Attempt:
        call, (arrays, options) = self._call(case), self.kernel.arguments(case)
        try:
            # A test suite may turn warnings into errors, and hard cases draw harmless ones.
            with warnings.catch_warnings(action="ignore"):
                result = self.kernel.function(*arrays, **options)
        except NotImplementedError:
            return _Attempt(case, _SKIPPED)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind, where = type(error).__name__, f"{place.filename}:{place.lineno}, in {place.name}"
            return _Attempt(case, kind, f"It raised {kind}: {error}\n  at {where}")
        try:
            output = as_array("its result", result)
        except (TypeError, ValueError):
            return _Attempt(
                case, "no array", f"It returned a {type(result).__name__}, and not an array of numbers."
            )
        for (name, array), given in zip(case.arrays.items(), [*arrays, options.get("bias")]):
            if array is not None and not np.array_equal(array, as_array(name, given)):
                return _Attempt(case, "changed", f"It changed its {name}.")
        return _Attempt(case, "" if passes(output, call) else _WRONG, output=output)

    def _fails_as(self, kind: str, case: Case) -> bool:
        try:
            self._call(case)
        except ValueError:
            # Shrinking has left too little input for the kernel or the factor.
            return False
        return self.attempt(case).kind == kind

    def _findings(self, attempt: _Attempt) -> Findings | None:
        return None if attempt.output is None else examine(attempt.output, self._call(attempt.case))

    def _clearest(self, attempts: list[_Attempt]) -> tuple[_Attempt, Findings | None]:
        """Name the fault on the largest few outputs, since a small one can fit several causes or none."""
        ordered = sorted(attempts, key=lambda one: -min(0 if one.output is None else one.output.size, 1000))
        examined = []
        for attempt in ordered[:3]:
            examined.append((attempt, findings := self._findings(attempt)))
            if findings is None or findings.causes != ("unknown",):
                return attempt, findings
        return examined[0]

    def _failure(self, attempt: _Attempt, findings: Findings | None, count: int) -> Failure:
        case = shrunk(attempt.case, self.choices, lambda smaller: self._fails_as(attempt.kind, smaller))
        lines = [f"{name} = {array_text(array)}" for name, array in case.arrays.items() if array is not None]
        lines.append(call_line := self._call(case).text)
        if (output := self.attempt(case).output) is not None:
            expected = self._call(case).expected.astype(case.input.dtype)
            lines[-1:] = [
                f"{call_line} should be {array_text(expected)}",
                f"but the kernel gives {array_text(output)}",
            ]
        source = attempt.case.input
        words = f"a case of {attempt.case.hardness}, with a {source.dtype} input of shape {source.shape}"
        arrays, options = self.kernel.arguments(case)
        causes = findings.causes if findings else ("unknown",)
        return Failure(
            causes, attempt.problem, findings, words, count, tuple(arrays), options, "\n".join(lines)
        )

    def report(self, attempts: list[_Attempt], excuses_half: bool) -> CheckReport:
        groups: dict[tuple[Any, ...], list[_Attempt]] = {}
        ran = [attempt for attempt in attempts if attempt.kind != _SKIPPED]
        for attempt in ran:
            if attempt.kind:
                sort = attempt.kind, attempt.case.options.get("mode"), attempt.case.input.dtype
                groups.setdefault(sort, []).append(attempt)
        failures: dict[Any, Failure] = {}
        failed, was_excused = [], False
        for (kind, _, dtype), group in groups.items():
            attempt, findings = self._clearest(group)
            fault = findings.causes[0] if findings else kind
            if excuses_half and dtype == np.float16 and findings and findings.causes == ("precision",):
                was_excused = True
                continue
            failed += group
            if fault not in failures and len(failures) < _MOST_FAILURES:
                failures[fault] = self._failure(attempt, findings, len(group))
        notes = list(_shared(failed, ran))
        if (
            failed
            and len(failed) == len(ran)
            and self.kernel.device is None
            and all(one.problem for one in ran)
        ):
            notes.append(NUMPY_NOTE)
        elif notes or "unknown" in (failure.causes[0] for failure in failures.values()):
            notes.append(_NARROWING)
        if was_excused and "precision" not in failures:
            notes.append(_HALF_NOTE)
        return CheckReport(
            self.name, len(ran), len(failed), len(attempts) - len(ran), tuple(failures.values()), tuple(notes)
        )


def _traits(case: Case) -> set[str]:
    options = {
        f"{name}={value!r}" for name, value in case.options.items() if name not in ("size", "scale_factor")
    }
    return {*options, case.hardness, str(case.input.dtype)}


def _shared(failed: list[_Attempt], ran: list[_Attempt]) -> Iterator[str]:
    """Say what every failing case has, and not every case."""
    if failed:
        of_failed, of_all = (
            set.intersection(*(_traits(attempt.case) for attempt in some)) for some in (failed, ran)
        )
        if shared := sorted(of_failed - of_all):
            yield f"Every failing case has {', '.join(shared)}."
