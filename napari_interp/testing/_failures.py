"""Name the fault of cases that failed alike, and find a small case that shows it."""

from functools import partial

from napari_interp._diagnose.faults.examination import examine
from napari_interp._diagnose.faults.findings import Findings
from napari_interp.testing._attempts import STRIDES, WRONG, Attempt, Checker
from napari_interp.testing._cases import HardCase
from napari_interp.testing._report import Failure, array_text
from napari_interp.testing._shrinking import shrunk

_EXAMINED = 3
_FEWEST_VALUES = (100, 24, 8, 4, 2, 1)
"""A case is shrunk to each of these numbers of values, and the smallest that shows its cause is kept."""


def failing_alike(checker: Checker, attempts: list[Attempt]) -> list[list[Attempt]]:
    """Group the failed attempts. The usual modes come first, since a fault in them is the first to mend."""
    groups: dict[tuple[object, ...], list[Attempt]] = {}
    for attempt in sorted(attempts, key=lambda attempt: len(checker.rarities(attempt.case))):
        if attempt.kind:
            case = attempt.case
            family = attempt.kind, case.options.get("mode"), checker.rarities(case), case.input.dtype
            groups.setdefault(family, []).append(attempt)
    return list(groups.values())


def _findings(checker: Checker, attempt: Attempt) -> Findings | None:
    if attempt.kind != WRONG or attempt.output is None:
        return None
    return examine(attempt.output, checker.call(attempt.case))


def clearest(checker: Checker, attempts: list[Attempt]) -> tuple[Attempt, Findings | None]:
    """Name the fault on the largest few outputs, since a small one can fit several causes or none."""

    def size(attempt: Attempt) -> int:
        return 0 if attempt.output is None else min(attempt.output.size, 1000)

    examined = []
    for attempt in sorted(attempts, key=size, reverse=True)[:_EXAMINED]:
        findings = _findings(checker, attempt)
        if findings is None or (len(findings.causes) == 1 and findings.causes != ("unknown",)):
            return attempt, findings
        examined.append((attempt, findings))
    named = [(attempt, findings) for attempt, findings in examined if findings.causes != ("unknown",)]
    return min(named or examined, key=lambda pair: len(pair[1].causes))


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
        # A cause that only the place of the errors shows, such as a seam, cannot show on a few voxels.
        return not findings.instead
    return own.causes[0] == findings.causes[0] and set(own.causes) <= set(findings.causes)


def _smallest(checker: Checker, attempt: Attempt, findings: Findings | None) -> Attempt:
    cases = [attempt.case]
    for fewest in _FEWEST_VALUES:
        case = shrunk(cases[-1], checker.choices, partial(_fails_as, checker, attempt, fewest))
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
    lines = [f"{name} = {array_text(array)}" for name, array in case.arrays.items() if array is not None]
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
