"""What was found of an output that should have been a call's, as fields and in words."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.regions import Region
from napari_interp._diagnose.faults.simulation import first_few, listed
from napari_interp._render.notebook import Slice, page


@dataclass(frozen=True)
class Tap:
    """One term of a sum: the input voxel in words, its value and its weight."""

    voxel: str
    value: float
    weight: float
    due: float | None = None
    """The right weight, if this one is the kernel's own."""


def _tap_lines(taps: tuple[Tap, ...]) -> Iterator[str]:
    width = max((len(tap.voxel) for tap in taps), default=0)
    for tap in taps:
        due = "" if tap.due is None else f", and not {tap.due:.5g}"
        yield f"    {tap.voxel:<{width}}  {tap.value:>12.6g} x {tap.weight:.5g}{due}"


@dataclass(frozen=True)
class WorstVoxel:
    """The wrong voxel that is furthest off: what it holds, what it should, and the taps that weigh most."""

    index: Shape
    value: float
    expected: float
    tolerance: float
    position: tuple[float, ...]
    """The input index at which the voxel reads, or the centre of its receptive field."""
    taps: tuple[Tap, ...]
    tap_count: int
    bias: float = 0.0
    used: tuple[Tap, ...] = ()
    """The taps whose weights are furthest off, if the kernel was probed with impulses."""
    lead: str = ""
    """For a gradient, the words that say what its taps are taken from."""

    def lines(self) -> Iterator[str]:
        due = f"{self.expected:.7g} to within {self.tolerance:.2g}"
        yield f"Worst voxel: {self.index} is {self.value:.7g}, and should be {due}."
        if self.lead and not self.taps:
            yield f"  {self.lead}."
        if not self.taps and (self.lead or not self.position):
            return
        place = ", ".join(f"{at:.6g}" for at in self.position)
        lead = self.lead or f"It reads the input about ({place})"
        terms = "1 tap" if self.tap_count == 1 else f"{self.tap_count} taps"
        if self.bias:
            terms += f" and a bias of {self.bias:.6g}"
        if len(self.taps) < self.tap_count:
            terms += f", of which these {len(self.taps)} weigh most"
        yield f"  {lead}, with {terms}:"
        yield from _tap_lines(self.taps)
        if self.used:
            yield "  Impulses show that the kernel gives these voxels other weights:"
            yield from _tap_lines(self.used)


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """How an output compares with the call that it should have come from.

    Attributes
    ----------
    matched : bool
        Whether the output has the right shape, and every voxel is within tolerance.
    expected : str
        The call, written as code.
    causes : tuple of str
        The names of the fault, likeliest first. A match has none.
    instead : tuple of str
        What was computed in the call's place: a sentence for each mistake that was verified.
    evidence : str
        The reason for naming those causes.
    region : Region or None
        Where the wrong voxels lie: `text`, `axes`, `side`, `period` and `channels`.
    wrong, voxels : int
        How many voxels are out of tolerance, and how many there are.
    max_error : float
        The largest difference from the call's result.
    worst : WorstVoxel or None
        The voxel that is furthest off: `index`, `value`, `expected`, `tolerance`, `position` and `taps`.
    residual : array or None
        The output minus the call's result, as float32. An output of the wrong shape has none.
    notes : tuple of str
        Warnings about the comparison, such as that a constant input fits nearly any kernel.
    untried : tuple of str
        What a match leaves untested, such as the padding if no position lies outside the input.
    gradients : dict
        For a backward pass, the findings of each gradient that was given, by names such as "grad_grid".
    text : str
        The whole report, as the `diagnose` command prints it.
    """

    matched: bool
    expected: str
    causes: tuple[str, ...] = ()
    instead: tuple[str, ...] = ()
    evidence: str = ""
    region: Region | None = None
    wrong: int = 0
    voxels: int = 0
    max_error: float = 0.0
    worst: WorstVoxel | None = None
    residual: Array | None = None
    notes: tuple[str, ...] = ()
    untried: tuple[str, ...] = ()
    channels: int = 1
    slices: tuple[Slice, ...] = ()
    gradients: dict[str, "Findings"] = field(default_factory=dict)

    def cause_lines(self) -> Iterator[str]:
        first, *others = self.causes
        yield f"Cause: {first}" + (f" (also fits: {', '.join(others)})" if others else "")
        for place, words in enumerate(self.instead):
            yield f"  {'Or else' if place else 'Instead'}: {words}."
        yield f"  {self.evidence}"

    def region_line(self) -> str:
        assert self.region is not None
        share = f"{self.wrong:,} of {self.voxels:,} voxels are out of tolerance"
        line = f"Where: {share}. They lie {self.region.text}."
        if self.channels == 1:
            return line
        if len(self.region.channels) == self.channels:
            return f"{line} Every channel has some."
        return f"{line} Only channels {first_few(self.region.channels, 8)} have any."

    @property
    def text(self) -> str:
        return "\n".join([*self._lines(), *self.notes])

    def _lines(self) -> Iterator[str]:
        if self.matched:
            yield f"Match, to {self.max_error:.2g}:" if self.max_error else "Match, exactly:"
            yield f"  {self.expected}"
            if self.untried:
                yield f"Not tried: {'; '.join(self.untried)}."
            return
        if self.gradients:
            yield from self._lines_of_gradients()
            return
        yield f"The output is not {self.expected}."
        yield from self.cause_lines()
        if self.region:
            yield self.region_line()
        if self.worst:
            yield from self.worst.lines()

    def _lines_of_gradients(self) -> Iterator[str]:
        verdicts = []
        for word, is_right in (("wrong", False), ("right", True)):
            if names := [name for name, one in self.gradients.items() if one.matched == is_right]:
                verdicts.append(f"{listed(names)} {'is' if len(names) == 1 else 'are'} {word}")
        yield f"{', and '.join(verdicts)}."
        yield from (one.text for one in self.gradients.values() if not one.matched)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        taps = self.worst.taps if self.worst else ()
        rows = [[tap.voxel, f"{tap.value:.6g}", f"{tap.weight:.5g}"] for tap in taps]
        # The table takes the place of the indented lines that list the taps.
        lines = [line for line in self.text.splitlines() if not line.startswith("    ")]
        return page(self.slices, ["tap", "value", "weight"], rows, "\n".join(lines))
