"""The result of a diagnosis: its candidates, with the verdict as fields, as text and for a notebook."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.regions import Region
from napari_interp._diagnose.given import CONSTANT_INPUT, Given, is_constant
from napari_interp._diagnose.judging.evidence import Discrepancy
from napari_interp._diagnose.report.candidate import Candidate
from napari_interp._render.notebook import Slice, page, residual_slices
from napari_interp.functional._tensors import as_5d

_LISTED = 5


class Diagnosis(list[Candidate]):
    """The candidates, best first, with all else that was found.

    Attributes
    ----------
    matched : bool
        Whether the first candidate matches.
    residual : array
        The output minus the first candidate's result, as float32.
    worst : tuple of int
        The index of the largest residual. After a miss, only those out of tolerance count.
    causes : tuple of str
        The names of the fault, as `testing.assert_matches` gives them. After a match there is none.
        An output that fits only as that of a kernel which computes in a half type has "precision".
    region : Region or None
        After a miss, where the wrong voxels lie: `text`, `axes`, `side`, `period` and `channels`.
    notes : tuple of str
        Doubts, such as that the input cannot decide.
    text : str
        All of that in words, as the command prints it.
    """

    def __init__(
        self,
        candidates: Iterable[Candidate],
        residual: Array,
        worst: Shape,
        slices: tuple[Slice, ...],
        notes: tuple[str, ...],
        fault: Findings | None,
    ) -> None:
        super().__init__(candidates)
        self.residual, self.worst, self.notes = residual, worst, notes
        self._slices, self._fault = slices, fault

    @property
    def matched(self) -> bool:
        return self[0].matches

    @property
    def causes(self) -> tuple[str, ...]:
        return self._fault.causes if self._fault else ()

    @property
    def region(self) -> Region | None:
        return self._fault.region if self._fault else None

    @property
    def text(self) -> str:
        return "\n".join([*self._verdict(), *self._others()])

    def _verdict(self) -> Iterator[str]:
        best, fault = self[0], self._fault
        # Only a candidate that fits every voxel in a half type has a fault with no region.
        is_only_inexact = fault is not None and fault.region is None
        if best.matches:
            yield f"Match, to {best.max_error:.2g}:" if best.max_error else "Match, exactly:"
        elif is_only_inexact:
            yield f"It fits only with too little precision, to {best.max_error:.2g}:"
        else:
            yield "No match. The nearest candidate is:"
        yield from (f"  {step}" for step in best.words.replace("; then ", "\nthen ").splitlines())
        # A doubt comes before the code, which would otherwise be copied unread.
        yield from self.notes
        if best.matches or is_only_inexact:
            for tool, code in best.code.items():
                yield f"In {tool}:"
                yield from (f"    {line}" for line in code.splitlines())
        else:
            yield f"It is off by up to {best.max_error:.3g}; the worst voxel is {self.worst}."
        if fault and fault.region:
            yield fault.region_line()
        if fault and fault.causes != ("unknown",):
            if fault.instead and fault.expected:
                yield f"If it should be {fault.expected}:"
            yield from fault.cause_lines()

    def _others(self) -> Iterator[str]:
        others = [candidate for candidate in self[1:] if candidate.matches]
        if others:
            yield "This data cannot tell it from:"
        yield from (f"  {other.words}" for other in others[:_LISTED])
        if len(others) > _LISTED:
            yield f"  and {len(others) - _LISTED} more"

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        listed = self[: _LISTED + 1]
        text = "\n".join([*self._verdict(), *self.notes])
        rows = [[one.words, "yes" if one.matches else "no", f"{one.max_error:.3g}"] for one in listed]
        return page(self._slices, ["candidate", "matches", "largest error"], rows, text)


def concluded(
    given: Given,
    candidates: list[Candidate],
    discrepancy: Discrepancy,
    fault: Findings | None,
    notes: tuple[str, ...],
) -> Diagnosis:
    """Put a diagnosis together, with its residual shaped as the user's output is."""
    precision = candidates[0].replay.precision
    if discrepancy.matches and precision.coarse and not precision.integers:
        evidence = f"It is further off than sums in float32 would be, once rounded to {precision.rounded}."
        fault = Findings(False, "", ("precision",), evidence=evidence)
        candidates = [replace(one, matches=False) for one in candidates]
    if is_constant(as_5d(given.source)):
        doubt = " (but the input is constant, and cannot decide)"
        candidates = [replace(one, doubt=doubt) for one in candidates]
        notes = (CONSTANT_INPUT, *notes)
    shape = given.output.shape[given.added :]
    worst = np.unravel_index(np.ravel_multi_index(discrepancy.worst, discrepancy.residual.shape), shape)
    slices = residual_slices(
        as_5d(given.output), discrepancy.residual, discrepancy.worst, given.output.ndim - 2
    )
    residual = discrepancy.residual.reshape(shape)
    return Diagnosis(candidates, residual, tuple(map(int, worst)), slices, notes, fault)
