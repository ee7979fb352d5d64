"""Name the fault of cases that failed alike, and find a small case that shows it."""

import math
from dataclasses import replace
from functools import partial

from napari_interp._diagnose.faults.causes import of_region
from napari_interp._diagnose.faults.examination import examine
from napari_interp._diagnose.faults.findings import Findings
from napari_interp.testing._attempts import STRIDES, WRONG, Attempt, Checker
from napari_interp.testing._cases import HardCase
from napari_interp.testing._probing import Prober
from napari_interp.testing._report import Failure, array_text
from napari_interp.testing._shrinking import shrunk

_EXAMINED = 3
_FEWEST_VALUES = (100, 24, 8, 4, 2, 1)
"""A case is shrunk to each of these numbers of values, and the smallest that shows its cause is kept."""


def failing_alike(checker: Checker, attempts: list[Attempt]) -> list[list[Attempt]]:
    """Group the failed attempts. The usual modes come first, since a fault in them is the first to mend."""
    groups: dict[tuple[object, ...], list[Attempt]] = {}
    failed = [attempt for attempt in attempts if attempt.kind]
    # A case that fails in a wider type too has that type's fault, which is told more exactly there.
    widest = {_twin(one): one.case.input.dtype for one in sorted(failed, key=_width) if _width(one) > 2}
    for attempt in sorted(failed, key=lambda attempt: len(checker.rarities(attempt.case))):
        case = attempt.case
        dtype = case.input.dtype if _width(attempt) > 2 else widest.get(_twin(attempt), case.input.dtype)
        family = attempt.kind, case.options.get("mode"), checker.rarities(case), dtype
        groups.setdefault(family, []).append(attempt)
    return list(groups.values())


def _width(attempt: Attempt) -> int:
    return attempt.case.input.itemsize


def _twin(attempt: Attempt) -> str:
    """Give what a case shares with the same case in another type."""
    case = attempt.case
    return repr((attempt.kind, case.hardness, case.input.shape, case.options, case.layouts))


def _findings(checker: Checker, attempt: Attempt) -> Findings | None:
    if attempt.kind != WRONG or attempt.output is None:
        return None
    return examine(attempt.output, checker.call(attempt.case))


def _clarity(attempt: Attempt) -> tuple[int, bool, int]:
    """Rank a case by its type, by whether its axes are long enough to tell mistakes apart, and by size."""
    shape = () if attempt.output is None else attempt.output.shape
    # Further channels repeat the same positions, and so show little more.
    places = math.prod(shape[:1] + shape[2:])
    arrays = (array for name, array in attempt.case.arrays.items() if name in ("input", "weight"))
    is_general = all(array is None or 1 not in array.shape[2:] for array in arrays)
    return _width(attempt), is_general and places >= 30, min(places, 200)


def clearest(checker: Checker, prober: Prober, attempts: list[Attempt]) -> tuple[Attempt, Findings | None]:
    """Name the fault on the clearest few outputs, and probe the kernel if no simulation fits any."""
    attempts, examined = sorted(attempts, key=_clarity, reverse=True), dict[Attempt, Findings]()
    for attempt in attempts[:_EXAMINED]:
        if any(_rules_out(*earlier, attempt) for earlier in examined.items()):
            continue
        if (findings := _findings(checker, attempt)) is None:
            return attempt, None
        # A kernel that adds to its last output doubles it when a case comes twice.
        if findings.causes == ("gain",) and not prober.repeats(attempt):
            findings = of_region(replace(findings, instead=()))
        examined[attempt] = findings
        if len(findings.causes) == 1 and findings.causes != ("unknown",):
            break
    attempt, findings = min(examined.items(), key=lambda pair: _doubt(pair[1]))
    if findings.instead or (probed := prober.probed(attempts, examined)) is None:
        return attempt, findings
    return probed if _doubt(probed[1]) <= _doubt(findings) else (attempt, findings)


def _rules_out(earlier: Attempt, findings: Findings, attempt: Attempt) -> bool:
    """Whether no mistake fitted a clearer case of the same call, so that one could fit now only by chance."""
    options = [each.case.options | {"size": None} for each in (earlier, attempt)]
    is_unexplained = findings.causes == ("unknown",) and findings.wrong > findings.voxels / 4
    return is_unexplained and options[0] == options[1]


def _doubt(findings: Findings) -> tuple[bool, bool, int]:
    return findings.causes == ("unknown",), not findings.instead, len(findings.causes)


def causes_of(attempt: Attempt, findings: Findings | None) -> tuple[str, ...]:
    if findings:
        return findings.causes
    return ("strides",) if attempt.kind == STRIDES else ("unknown",)


def _fails_as(checker: Checker, first: Attempt, fewest: int, case: HardCase) -> bool:
    """Whether a smaller case fails as the first did, and still has this many values going in and out."""
    if case.input.size < min(fewest, first.case.input.size):
        return False
    # Shrinking may have left too little input for the kernel or the factor.
    for attempt in checker.attempts_if_valid([case]):
        if attempt.output is None or first.output is None:
            return attempt.kind == first.kind
        return attempt.kind == first.kind and attempt.output.size >= min(fewest, first.output.size)
    return False


def _shows_cause(checker: Checker, attempt: Attempt, findings: Findings | None) -> bool:
    """Whether a small case points to the cause in `findings`, and to none that those rule out."""
    if findings is None or findings.causes == ("unknown",):
        return True
    if (own := _findings(checker, attempt)) is None:
        return True
    if own.causes == ("unknown",):
        # A cause that only the place of the errors or a probe shows cannot show on a few voxels.
        return not findings.instead or bool(findings.worst and findings.worst.used)
    return own.causes[0] == findings.causes[0] and set(own.causes) <= set(findings.causes)


def _smallest(checker: Checker, attempt: Attempt, findings: Findings | None) -> Attempt:
    # A mistake in one tap of a convolution looks like another once the other taps are cut away.
    with_all_taps = [checker.choices | {"kernel_size": [None]}] if "weight" in attempt.case.arrays else []
    for choices in (checker.choices, *with_all_taps):
        cases = [attempt.case]
        for fewest in _FEWEST_VALUES:
            case = shrunk(cases[-1], choices, partial(_fails_as, checker, attempt, fewest))
            if case is not cases[-1]:
                cases.append(case)
        for case in reversed(cases[1:]):
            if _shows_cause(checker, small := checker.attempt(case), findings):
                return small
    return attempt


def failure_of(checker: Checker, attempt: Attempt, findings: Findings | None, count: int) -> Failure:
    """Shrink a failed attempt, and describe it as one of `count` that failed alike."""
    small = _smallest(checker, attempt, findings)
    case, call = small.case, checker.call(small.case)
    lines = [f"{name} = {array_text(array)}" for name, array in checker.arrays(case).items()]
    if checker.is_backward and "input" not in checker.arrays(case):
        lines.append(f"input_shape = {case.input.shape}")
    lines += [f"The {name} is stored {layout}." for name, layout in case.layouts.items()]
    if small.output is None:
        lines.append(call.text)
    else:
        lines.append(f"{call.text} should be {array_text(call.expected.astype(case.input.dtype))}")
        lines.append(f"but the kernel gives {array_text(small.output)}")
    source = attempt.case.input
    words = f"a case of {attempt.case.hardness}, with a {source.dtype} input of shape {source.shape}"
    arrays, options = checker.kernel.arguments(checker.name, case)
    causes = causes_of(attempt, findings)
    return Failure(causes, attempt.problem, findings, words, count, tuple(arrays), options, "\n".join(lines))
