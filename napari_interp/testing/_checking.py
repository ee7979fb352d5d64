"""Drive a kernel through hard cases."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import DType, is_float
from napari_interp._core.sizes import format_shape
from napari_interp._diagnose.faults.functions import defaults_of, forward_of, name_of
from napari_interp._diagnose.faults.simulation import listed
from napari_interp.functional._interpolate import LINEAR_MODES
from napari_interp.testing._attempts import REFUSED, Attempt, Checker
from napari_interp.testing._cases import HardCase, Maker
from napari_interp.testing._coverage import lacking_gradients, shared_note, untried_note
from napari_interp.testing._devices import NUMPY_NOTE, checked_dtype, handed_over
from napari_interp.testing._failures import causes_of, clearest, failing_alike, failure_of
from napari_interp.testing._leftovers import with_leftovers
from napari_interp.testing._probing import Prober
from napari_interp.testing._report import CheckReport, Failure
from napari_interp.testing._support import Kernel, choices_for, rare_choices_for
from napari_interp.testing._tensors import as_function, differentiable, wants_tensors

_FEWEST_AXES = {"interpolate": 1, "grid_sample": 2, "conv2d": 2}
_MOST_FAILURES = 4
_NARROWING = (
    "If there is something that it does not support, say so: contiguous=True, dtypes=[...], or the values "
    "that it takes for an option."
)
_NO_GRADIENT = "Its gradient was not tried, since its result has no autograd."
_HALF_NOTE = (
    "In float16 it holds sums or coordinates in that type, as PyTorch does on the CPU, so {count} more cases "
    "were too inexact to judge. Name float16 in dtypes to have those fail."
)
_HALF_GRADIENT_NOTE = (
    "It sums a half type's gradient in that type, as PyTorch does on the CPU, so {count} more cases were too "
    "inexact to judge. Check the backward pass by itself, with that type in dtypes, to have those fail."
)


def check(
    kernel: Callable[..., Any],
    function: Callable[..., Any],
    *,
    dtypes: Sequence[DTypeLike] | None = None,
    axes: int = 3,
    contiguous: bool = False,
    device: str | None = None,
    seed: int = 0,
    **supported: Any,
) -> CheckReport:
    """Test a kernel against `function` on hard cases, name each fault, and find a small case that shows it.

    The cases have axes of length 1, tails of tiles and of channels, ties, exact ends, positions outside and
    a long axis. The kernel gets its arrays in order, contiguous and strided, and by keyword each option of
    `function` that its signature takes. An option that it lacks is taken to have `function`'s default.

    A kernel may refuse any case with NotImplementedError. It may also refuse strided arrays, or a rare mode
    or option such as "bicubic" or `antialias`, with any exception. Otherwise an exception fails, as a wrong
    value, a wrong shape, a less exact type or a changed input does. The report lists what was not tried.
    If no simulated mistake fits, the kernel is called on impulses, which show the weights that it uses.

    A kernel that is written for PyTorch gets tensors. If it passes and its result has autograd, its
    gradients are tried too, and the report says so.

    Parameters
    ----------
    kernel : callable
        The function to test, which returns an array or a tensor. A backward pass gets `grad_output` first,
        and returns its gradients as `assert_matches` takes them.
    function : callable
        What the kernel should equal: `interpolate`, `grid_sample`, `conv2d`, `conv3d` or `conv_transpose3d`
        of `napari_interp.functional` or of PyTorch, or one of the three backward functions.
    dtypes : sequence of float types, optional
        The types that the kernel supports, such as `["float32", "bfloat16"]`. By default float32 and float16
        are tried, and a lack of precision in float16 is only noted, since PyTorch's CPU kernels share it.
    axes : int
        The number of spatial axes: 3, or 2 for images, or 1 for `interpolate` on lines. `conv2d` has 2.
    contiguous : bool
        Give the kernel only contiguous arrays. Use this if it will never get others.
    device : str, optional
        Give the kernel PyTorch tensors on this device, such as "cuda". By default it gets NumPy arrays,
        or tensors on the CPU if it refuses NumPy arrays or returns tensors for them.
    seed : int
        The seed of the random values.
    **supported
        For any option of `function`, the value or a list of the values that the kernel supports, such as
        `mode="trilinear"` or `stride=[1, 2]`. `scale_factor=None` and `bias=None` rule those out. `batch`,
        `channels` and `kernel_size` fix sizes in the same way. A `padding_mode` may have any of its names,
        such as "border" or "replicate", and the kernel gets the name that you give.

    Returns
    -------
    CheckReport
        A report with `passed`, `causes`, `failures` and `text`. It counts as true if the kernel passed.

    Examples
    --------
    >>> from napari_interp.functional import interpolate
    >>> report = check(lambda x, size, align_corners: interpolate(x, size), interpolate, dtypes=["float32"])
    >>> report.passed, report.causes
    (False, ('align_corners',))
    """
    name = name_of(function)
    (axes,) = integers("axes", axes, 1, least=_FEWEST_AXES.get(forward_of(name), 3), most=3)
    axes = 2 if name == "conv2d" else axes
    (seed,) = integers("seed", seed, 1, least=0)
    types = _checked_types(("float32", "float16") if dtypes is None else dtypes)
    # A device that cannot be used is the caller's mistake, and no fault of the kernel.
    handed_over(np.zeros(1, np.float32), device)
    called = Kernel.of(as_function(kernel), device, defaults_of(function))
    choices = choices_for(name, called, supported, axes)
    cases = [case for dtype in types for case in Maker(choices, dtype, axes, seed).cases(name)]
    checker = Checker(called, name, choices, rare_choices_for(name, called, supported, axes), seed)
    if device is None and wants_tensors(called, name, map(checker.with_grad_output, cases)):
        checker = replace(checker, kernel=replace(called, device="cpu"))
    if "mode" not in supported and choices.get("mode") == ["nearest"] and _blends(checker, cases):
        # PyTorch's default is "nearest", which a kernel that has no modes and blends cannot be meant for.
        options: dict[str, Any] = {
            "dtypes": dtypes,
            "axes": axes,
            "contiguous": contiguous,
            "device": device,
            "seed": seed,
        }
        return check(kernel, function, mode=LINEAR_MODES[2 + axes], **(options | supported))
    attempts = checker.run(cases, not contiguous)
    report = _report(checker, attempts, axes, excused_types=["float16"] if dtypes is None else [])
    if checker.is_backward or not report.passed:
        return report
    # A lack of precision in a type that the user did not name would not count, so it is not looked for.
    passed = {attempt.case for attempt in attempts if not attempt.kind}
    cases = [
        case for case in cases if case in passed and (dtypes is not None or case.input.dtype == types[0])
    ]
    return _with_gradient(report, checker, cases, axes, not contiguous)


def _blends(checker: Checker, cases: list[HardCase]) -> bool:
    """Whether most of a kernel's first output holds values that its input lacks."""
    output = checker.attempt(cases[0]).output if cases else None
    return output is not None and bool(np.isin(output, cases[0].input).mean() < 0.5)


def _how_called(checker: Checker, case: HardCase) -> str:
    """Describe a call, for a kernel that took none."""
    given, options = checker.kernel.arguments(checker.name, case)
    shown = [str(one) if isinstance(one, tuple) else f"<{format_shape(one.shape)}>" for one in given]
    note = f"It was called as kernel({', '.join([*shown, *(f'{name}=...' for name in options)])})."
    if case.input.ndim == 5 and "weight" not in case.arrays:
        note += " If it takes images, add axes=2."
    return note if checker.kernel.device else f"{note} {NUMPY_NOTE}"


def _with_gradient(
    report: CheckReport, forward: Checker, cases: list[HardCase], axes: int, is_strided: bool
) -> CheckReport:
    """Add to the report of a kernel that passed these cases how its autograd does on them."""
    *notes, untried = report.notes
    checker = replace(forward, differentiated=differentiable(forward.kernel, forward.name, cases))
    attempts = checker.run(cases, is_strided) if checker.differentiated else []
    ran = [attempt for attempt in attempts if attempt.kind != REFUSED]
    if not ran:
        return replace(report, notes=(*notes, _NO_GRADIENT, untried))
    backward = _report(checker, attempts, axes, excused_types=["float16", "bfloat16"])
    types = listed(list(dict.fromkeys(str(attempt.case.input.dtype) for attempt in ran)))
    outcome = f"fails {backward.failed} of" if backward.failures else "passes all"
    note = f"Its gradient was tried too, by autograd, and {outcome} {backward.cases} cases of {types}."
    if backward.failures:
        note += " Its forward pass is right."
    if lacking := lacking_gradients(checker, ran):
        note += f" It gave none for its {listed(lacking)}."
    return CheckReport(
        report.function,
        report.cases + backward.cases,
        backward.failed,
        report.skipped + backward.skipped,
        backward.failures,
        (note, *dict.fromkeys([*notes, *backward.notes[:-1]]), untried),
    )


def _checked_types(dtypes: Any) -> list[DType]:
    is_several = isinstance(dtypes, Sequence) and not isinstance(dtypes, str)
    types = [checked_dtype("dtypes", one) for one in (dtypes if is_several else [dtypes])]
    if not types or not all(map(is_float, types)):
        raise ValueError(f"dtypes is {dtypes!r}; give float types, such as ['float32', 'bfloat16']")
    return types


def _report(checker: Checker, attempts: list[Attempt], axes: int, excused_types: list[str]) -> CheckReport:
    """Name each fault once. A lack of precision in the `excused_types` is noted and is no fault."""
    ran = [attempt for attempt in attempts if attempt.kind != REFUSED]
    refused = len(attempts) - len(ran)
    failures: dict[str, Failure] = {}
    failed: list[Attempt] = []
    excused: list[Attempt] = []
    prober = Prober(checker)
    for group in failing_alike(checker, ran):
        attempt, findings = clearest(checker, prober, group)
        findings = findings and with_leftovers(findings, checker, attempt.case)
        causes = causes_of(attempt, findings)
        if attempt.case.input.dtype.name in excused_types and causes == ("precision",):
            excused += group
            continue
        failed += group
        fault = causes[0] if findings else attempt.kind
        if fault not in failures and len(failures) < _MOST_FAILURES:
            failures[fault] = failure_of(checker, attempt, findings, len(group))
    ran = [attempt for attempt in ran if attempt not in excused]
    notes = list(shared_note(failed, ran))
    gave_no_values = failed and all(attempt.problem for attempt in ran)
    first_causes = {failure.causes[0] for failure in failures.values()}
    if gave_no_values and not checker.differentiated:
        notes.append(_how_called(checker, failed[0].case))
    elif notes or first_causes & {"unknown", "kernel", "strides"}:
        notes.append(_NARROWING)
    # An error that was not meant as a refusal may be a bug, so the first one is shown.
    if crashes := [attempt for attempt in attempts if attempt.kind == REFUSED and attempt.problem]:
        rarities = " and ".join(checker.rarities(crashes[0].case))
        notes.append(f"It was taken to refuse {rarities}. {crashes[0].problem}")
    if excused:
        notes.append(
            (_HALF_GRADIENT_NOTE if checker.differentiated else _HALF_NOTE).format(count=len(excused))
        )
    notes.append(untried_note(checker, axes, attempts, ran + excused))
    named_first = sorted(failures.values(), key=lambda failure: failure.causes == ("unknown",))
    return CheckReport(checker.name, len(ran), len(failed), refused, tuple(named_first), tuple(notes))
