"""Which changes of a label are large enough to point out, and a sentence about the worst of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from napari_interp._measure.rows import listed, title_of
from napari_interp._spatial.description import Label

VOLUME_PERCENT = 10.0
"""A label whose volume changes by more than this has changed much."""
LOWEST_DICE = 0.8
MEAN_SHARE = 0.1
MEAN_DEVIATIONS = 0.25
"""A mean has changed much if it moves by more than MEAN_SHARE of itself, and by this many of the label's
standard deviations too. The second rule is for tissue whose mean is near 0, as that of water is in HU."""
_NAMED = 3

Mark = Literal["", "lost", "cut", "changed"]
_VERBS: dict[Mark, tuple[str, str]] = {
    "lost": ("was lost", "were lost"),
    "cut": ("was cut", "were cut"),
    "changed": ("changed much", "changed much"),
}
"""What is said of one label and of several, with the gravest mark first."""


@dataclass(frozen=True)
class Change:
    """What happened to one label. A figure that is not known is NaN, which passes no threshold."""

    label: Label
    is_cut: bool
    is_at_edge: bool
    """Whether some of its new voxels overhang the old grid, which adds to its volume."""
    volume_ml: float
    volume_percent: float
    dice: float
    mean: float
    std: float
    mean_change: float

    @property
    def excesses(self) -> dict[str, float]:
        """For each column that passes its threshold, how many times over it does."""
        # The floor is for a label in which the image is 0 throughout.
        allowed = max(MEAN_SHARE * abs(self.mean), MEAN_DEVIATIONS * self.std, 1e-30)
        ratios = {
            "volume_percent": abs(self.volume_percent) / VOLUME_PERCENT,
            "dice": (1 - self.dice) / (1 - LOWEST_DICE),
            "mean_change": abs(self.mean_change) / allowed,
        }
        return {column: ratio for column, ratio in ratios.items() if round(ratio, 9) > 1}

    @property
    def mark(self) -> Mark:
        if self.volume_percent == -100:
            return "lost"
        if self.is_cut:
            return "cut"
        return "changed" if self.excesses else ""


def summary_of(changes: Sequence[Change], unit: str | None) -> str:
    """Say how many labels have each mark, and the worst few with their figures."""
    if not changes:
        return "The mask is empty, so there is nothing to compare."
    # With a series of images a label has several rows, and the gravest stands for it.
    gravest: dict[Label, Change] = {}
    for change in sorted((change for change in changes if change.mark), key=_gravity):
        gravest.setdefault(change.label, change)
    marked = list(gravest.values())
    count = len({change.label for change in changes})
    if not marked:
        return "No label was lost, cut or changed much."
    marks = [change.mark for change in marked]
    counts = []
    for mark, (of_one, of_several) in _VERBS.items():
        if number := marks.count(mark):
            counts.append(f"{number} {of_one if number == 1 else of_several}")
    total = f"{count} labels" if count > 1 else "1 label"
    worst = "; ".join(_told(change, unit) for change in marked[:_NAMED])
    told = f"Of {total}, {listed(counts)}. {'The worst' if len(marked) > _NAMED else 'Namely'}: {worst}."
    grown = [title_of(one.label) for one in marked if one.is_at_edge and one.volume_percent > VOLUME_PERCENT]
    return f"{told} New voxels overhang the scan's edge, which adds to {listed(grown)}." if grown else told


def gravest_first(changes: Sequence[Change]) -> tuple[int, ...]:
    """Indices into `changes`: lost, cut and changed labels, each from the worst, and then the rest."""
    return tuple(sorted(range(len(changes)), key=lambda place: _gravity(changes[place])))


def _gravity(change: Change) -> tuple[int, float]:
    """Return a key that sorts changes by their mark, and then from the largest."""
    size = change.volume_ml if change.mark == "lost" else max(change.excesses.values(), default=0)
    return [*_VERBS, ""].index(change.mark), -size


def _told(change: Change, unit: str | None) -> str:
    title = title_of(change.label)
    if change.mark == "lost":
        return f"{title} (lost, {_rounded(change.volume_ml)} mL)"
    if not change.volume_ml:
        return f"{title} (new)"
    means = " to ".join(_rounded(mean) for mean in (change.mean, change.mean + change.mean_change))
    figures = {
        "volume_percent": f"volume {change.volume_percent:+.1f}%",
        "dice": f"Dice {format_dice(change.dice)}",
        "mean_change": f"mean {means} {unit or ''}".strip(),
    }
    told = [figures[column] for column in change.excesses or ["volume_percent"]]
    return f"{title} ({', '.join(['cut', *told] if change.is_cut else told)})"


def format_dice(dice: float) -> str:
    """Two decimals, or three where two would round it up to the threshold that it fails."""
    return f"{dice:.3f}" if dice < LOWEST_DICE <= round(dice, 2) else f"{dice:.2f}"


def _rounded(number: float) -> str:
    """Three digits, but no exponent for a few thousand."""
    return f"{number:.0f}" if 100 <= abs(number) < 1e9 else f"{number:.3g}"
