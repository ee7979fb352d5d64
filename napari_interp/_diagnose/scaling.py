"""The ways in which a tool may take its gain and offset from the data, as a z-score does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Stage = Literal["input", "window", "padded", "resized", "kept", "result"]
"""A pipeline crops its input to a window, pads it, resizes it, keeps a part, and pads that to the result."""


class Summary(NamedTuple):
    """What is measured of some values."""

    mean: float
    deviation: float
    unbiased_deviation: float
    low: float
    high: float


class Statistic(NamedTuple):
    """A way to scale values: its result in words, its code, and which value and distance become 0 and 1."""

    words: str
    code: str
    zero_and_unit: Callable[[Summary], tuple[float, float]]


STATISTICS = {
    "standard": Statistic(
        "mean 0 and deviation 1 (a z-score)", "(y - {mean}) / {std}", lambda of: (of.mean, of.deviation)
    ),
    "unbiased": Statistic(
        "mean 0 and unbiased deviation 1 (a z-score)",
        "(y - {mean}) / {unbiased_std}",
        lambda of: (of.mean, of.unbiased_deviation),
    ),
    "unit": Statistic(
        "the range 0 to 1 (min-max)", "(y - {min}) / ({max} - {min})", lambda of: (of.low, of.high - of.low)
    ),
    "signed": Statistic(
        "the range -1 to 1 (min-max)",
        "2 * (y - {min}) / ({max} - {min}) - 1",
        lambda of: ((of.low + of.high) / 2, (of.high - of.low) / 2),
    ),
    "bytes": Statistic(
        "the range 0 to 255 (min-max)",
        "255 * (y - {min}) / ({max} - {min})",
        lambda of: (of.low, (of.high - of.low) / 255),
    ),
    "peak": Statistic("a maximum of 1", "y / {max}", lambda of: (0.0, of.high)),
    "centred": Statistic("mean 0", "y - {mean}", lambda of: (of.mean, 1.0)),
}


@dataclass(frozen=True)
class Scaling:
    """One of the `STATISTICS`, and the stage of a pipeline at which it is measured and applied."""

    statistic: str
    stage: Stage
    precedes_clip: bool = False
    """Whether the clip on this side of the resize comes straight after the scaling, and not before it."""

    @property
    def uses_mean(self) -> bool:
        return "{mean}" in STATISTICS[self.statistic].code

    @property
    def is_early(self) -> bool:
        """Whether the scaling comes before the resize."""
        return self.stage in ("input", "window", "padded")
