"""What was found of an output that should have been a call's, as fields and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.regions import Region
from napari_interp._render.notebook import Slice, page

_LISTED_CHANNELS = 8


@dataclass(frozen=True)
class Tap:
    """One term of a right sum: the input voxel in words, its value and its weight."""

    voxel: str
    value: float
    weight: float


@dataclass(frozen=True)
class WorstVoxel:
    """The wrong voxel that is furthest off: what it holds, what it should, and the taps that weigh most."""

    index: Shape
    value: float
    expected: float
    tolerance: float
    position: tuple[float, ...]
    """This is the input index at which it reads, or the centre of its receptive field."""
    taps: tuple[Tap, ...]
    tap_count: int
    bias: float = 0.0

    def lines(self) -> Iterator[str]:
        yield (
            f"Worst voxel: {self.index} is {self.value:.7g}, and should be {self.expected:.7g} "
            f"to within {self.tolerance:.2g}."
        )
        place = ", ".join(f"{at:.6g}" for at in self.position)
        listed = f", of which these {len(self.taps)} weigh most" * (len(self.taps) < self.tap_count)
        bias = f" and a bias of {self.bias:.6g}" * bool(self.bias)
        taps = "1 tap" if self.tap_count == 1 else f"{self.tap_count} taps"
        yield f"  It reads the input about ({place}), with {taps}{bias}{listed}:"
        width = max((len(tap.voxel) for tap in self.taps), default=0)
        yield from (f"    {tap.voxel:<{width}}  {tap.value:>12.6g} x {tap.weight:.5g}" for tap in self.taps)


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """How an output compares with the call that it should have come from.

    Attributes
    ----------
    matched : bool
        Whether it has the right shape, and every voxel is within tolerance.
    expected : str
        The call.
    causes : tuple of str
        The names of the fault, likeliest first. A match has none.
    instead : tuple of str
        What was computed in the call's place: a sentence for each mistake that reproduces the output.
    evidence : str
        Why the causes are named.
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
        Doubts, such as that the input cannot decide.
    untried : tuple of str
        What a match does not show, such as the padding where no position lies outside.
    text : str
        All of that in words, as the command prints it.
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

    def cause_lines(self) -> Iterator[str]:
        first, *others = self.causes
        if first == "unknown" and self.instead:
            yield "Cause: unknown by name, but the mistake was found"
        else:
            yield f"Cause: {first}" + (f" (also fits: {', '.join(others)})" if others else "")
        for place, words in enumerate(self.instead):
            yield f"  {'Or else' if place else 'Instead'}: {words}."
        yield f"  {self.evidence}"

    def region_line(self) -> str:
        assert self.region is not None
        wrong, channels = self.region.channels, self.channels
        named = ", ".join(map(str, wrong[:_LISTED_CHANNELS])) + ", ..." * (len(wrong) > _LISTED_CHANNELS)
        which = "Every channel has some" if len(wrong) == channels else f"Only channels {named} have any"
        share = f"{self.wrong:,} of {self.voxels:,} voxels are out of tolerance"
        return f"Where: {share}. They lie {self.region.text}." + f" {which}." * (channels > 1)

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
        yield f"The output is not {self.expected}."
        yield from self.cause_lines()
        if self.region:
            yield self.region_line()
        if self.worst:
            yield from self.worst.lines()

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        rows = (
            [[tap.voxel, f"{tap.value:.6g}", f"{tap.weight:.5g}"] for tap in self.worst.taps]
            if self.worst
            else []
        )
        lines = [line for line in self.text.splitlines() if not line.startswith("    ")]
        return page(self.slices, ["tap", "value", "weight"], rows, "\n".join(lines))
