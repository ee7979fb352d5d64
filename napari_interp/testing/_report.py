"""What `check` found, as fields and in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.findings import Findings

_WRITTEN_OUT = 24
"""An array of up to this many values is written out in the report."""


@dataclass(frozen=True, eq=False)
class Failure:
    """One way in which a kernel fails.

    Attributes
    ----------
    causes : tuple of str
        The names of the fault, as `assert_matches` gives them. A crash has ("unknown",).
    problem : str
        What went wrong, if the kernel raised, returned no array, changed its input or ignored strides.
        Otherwise it is empty.
    findings : Findings or None
        All that was found on the case that showed the fault best, unless there is a `problem`.
    case : str
        A description of the case that showed the fault best.
    count : int
        How many cases with the same mode failed in this way.
    args, kwargs
        The smallest case that still fails and shows the cause. `kernel(*args, **kwargs)` repeats it.
    smallest : str
        The smallest case as text, with the right result and the kernel's.
    """

    causes: tuple[str, ...]
    problem: str
    findings: Findings | None
    case: str
    count: int
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    smallest: str

    def lines(self) -> Iterator[str]:
        yield f"On {self.case}:"
        found = self.findings.text if self.findings else self.problem
        yield from (f"  {line}" for line in found.splitlines())
        yield "  The smallest case that fails:"
        yield from (f"    {line}" for line in self.smallest.splitlines())


def array_text(array: Array) -> str:
    """Write a small array as code, and a larger one as its shape."""
    if array.size > _WRITTEN_OUT:
        return f"<{array.dtype} of shape {array.shape}>"
    values = [float(str(value)) for value in array.ravel()]
    return f"np.array({values}, {array.dtype.name!r}).reshape{array.shape}"


@dataclass(frozen=True, eq=False, repr=False)
class CheckReport:
    """The outcome of `check`. It is true if the kernel passed, so a test can `assert check(...)`.

    Attributes
    ----------
    passed : bool
        Whether some case ran, and none failed.
    cases, failed, skipped : int
        How many cases ran, how many of those failed, and how many more the kernel refused.
    failures : tuple of Failure
        One for each different fault.
    causes : tuple of str
        The names of those faults.
    notes : tuple of str
        What the failing cases share, and what was not tried or not judged.
    text : str
        The whole report, which is also what printing shows.
    """

    function: str
    cases: int
    failed: int
    skipped: int
    failures: tuple[Failure, ...]
    notes: tuple[str, ...]

    @property
    def passed(self) -> bool:
        return self.cases > 0 and not self.failures

    @property
    def causes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(cause for failure in self.failures for cause in failure.causes))

    @property
    def text(self) -> str:
        cases = f"{self.cases} cases of {self.function}"
        if self.failures:
            lines = [f"The kernel fails {self.failed} of {cases}: {', '.join(self.causes)}."]
        else:
            lines = [f"The kernel passes all {cases}." if self.cases else "No case ran."]
        if self.skipped:
            lines.append(f"It refused {self.skipped} more by raising an error, and those were left out.")
        details = (line for failure in self.failures for line in failure.lines())
        return "\n".join([*lines, *self.notes, *details])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text
