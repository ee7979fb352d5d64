"""What the report says of each case, and which cases stand out from the rest."""

from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import median_low
from typing import Any, Literal, get_args

import numpy as np

from napari_interp._align.registration.report import RegistrationReport, Verdict
from napari_interp._recipes.datasets.words import SPLIT_WORDS, words_of
from napari_interp._spatial.orientation import VIEWER_ORIENTATION, reoriented
from napari_interp._spatial.summary import describe
from napari_interp._spatial.volume import Volume, geometry_of

Status = Literal["failed", "done", "skipped", "kept"]
"""A case is kept if it is up to date but for a result that a person has changed."""

ODD_SPACING = 1.5
"""A spacing is odd if it is more than this many times the median of all cases, or less than its inverse."""
ODD_DEGREES = 5.0
"""A grid is odd if it is tilted or sheared by this much more than the median."""
ODD_SIMILARITY = 0.75
"""A registration is poor if it ends with less than this share of the median similarity."""
REGISTRATION_FIGURES = (
    "verdict",
    "similarity_before",
    "similarity_after",
    "overlap",
    "largest_move_mm",
    "folded_voxels",
    "inverse_consistency_mm",
)
_DIRECTIONS = ("S-I", "A-P", "R-L")


@dataclass(frozen=True)
class CaseRow:
    """One case in the report, as JSON values. Its pictures and its table of labels stay in the ledger."""

    name: str
    status: Status
    scans: list[str] = field(default_factory=list)
    masks: list[str] = field(default_factory=list)
    scan_outputs: list[str] = field(default_factory=list)
    mask_outputs: list[str] = field(default_factory=list)
    error: str = ""
    flags: list[str] = field(default_factory=list)
    """What the run itself has found."""
    warnings: list[str] = field(default_factory=list)
    """What the readers, the steps and the writers have said."""
    labels: str = ""
    """What happened to the labels, in a sentence."""
    before: dict[str, Any] = field(default_factory=dict)
    after: dict[str, Any] = field(default_factory=dict)
    registrations: list[dict[str, Any]] = field(default_factory=list)
    """The `figures_of` each registration that it has had."""

    @property
    def worst_registration(self) -> dict[str, Any]:
        return min(self.registrations, key=registration_rank, default={})

    @property
    def transforms(self) -> list[str]:
        return list(dict.fromkeys(one["transform"] for one in self.registrations if one["transform"]))

    @property
    def reasons(self) -> list[str]:
        """Why the case stands out, if it does."""
        return self.flags + self.warnings

    def __str__(self) -> str:
        return " ".join([f"{self.name}: {self.status}.", *filter(None, [self.error, *self.reasons])])


def facts_of(volume: Volume) -> dict[str, Any]:
    """The words of `info`, and the numbers by which cases are compared."""
    grid = geometry_of(volume)
    return describe(volume) | {
        "order": grid.orientation,
        "patient_spacing": reoriented(grid, VIEWER_ORIENTATION).spacing.tolist(),
        "degrees": max(grid.tilt_degrees, grid.shear_degrees),
    }


def figures_of(report: RegistrationReport, scan: str, transform: str = "") -> dict[str, Any]:
    """What the report says of one registration. `transform` is the name of the file that holds it."""
    figures = {name: np.asarray(getattr(report, name)).item() for name in REGISTRATION_FIGURES}
    return figures | {"scan": scan, "transform": transform}


def registration_rank(figures: dict[str, Any]) -> tuple[int, float]:
    """Return a key that sorts registrations from the worst."""
    return -get_args(Verdict).index(figures["verdict"]), figures["similarity_after"]


def gravest_first(rows: list[CaseRow]) -> list[CaseRow]:
    """Flag the cases that are unlike the others, and put failures and then flagged cases first."""
    made = [row for row in rows if row.status != "failed"]
    if len(made) > 2:
        usual = _Usual.of(made)
        rows = [row if row.status == "failed" else usual.flagged(row) for row in rows]
    return sorted(rows, key=lambda row: (row.status != "failed", -len(row.flags), -len(row.warnings)))


def _split_of(row: CaseRow) -> frozenset[str]:
    return SPLIT_WORDS.intersection(words_of(row.name))


@dataclass(frozen=True)
class _Usual:
    """What most cases are like."""

    spacing: list[float]
    degrees: float
    order: str
    splits_with_masks: set[frozenset[str]]
    """The parts of the data set, such as train, in which at least half of the cases have a mask."""
    scan_count: int
    similarity: float
    """The median after registration, or 0 if too few cases were registered."""

    @classmethod
    def of(cls, rows: list[CaseRow]) -> "_Usual":
        ((order, _),) = Counter(row.before["order"] for row in rows).most_common(1)
        sizes, masked = Counter(map(_split_of, rows)), Counter(_split_of(row) for row in rows if row.masks)
        similarities = [row.worst_registration["similarity_after"] for row in rows if row.registrations]
        return cls(
            spacing=np.median([row.before["patient_spacing"] for row in rows], axis=0).tolist(),
            degrees=float(np.median([row.before["degrees"] for row in rows])),
            order=order,
            splits_with_masks={split for split, count in sizes.items() if 2 * masked[split] >= count},
            scan_count=median_low(len(row.scans) for row in rows),
            similarity=float(np.median(similarities)) if len(similarities) > 2 else 0,
        )

    def flagged(self, row: CaseRow) -> CaseRow:
        """Return the row with a further flag for each way in which it is unusual."""
        flags = list(row.flags)
        if (
            similarity := row.worst_registration.get("similarity_after", 1)
        ) < ODD_SIMILARITY * self.similarity:
            flags.append(
                f"Poor registration: the similarity is {similarity:.2f} (median {self.similarity:.2f})."
            )
        odd = [
            f"{step:.3g} mm along {direction} (median {usual:.3g})"
            for direction, step, usual in zip(_DIRECTIONS, row.before["patient_spacing"], self.spacing)
            if max(step / usual, usual / step) > ODD_SPACING * (1 + 1e-6)
        ]
        if odd:
            flags.append(f"Odd spacing: {', '.join(odd)}.")
        if row.before["order"] != self.order:
            flags.append(f"Odd orientation: {row.before['order']}, and the commonest is {self.order}.")
        if row.before["degrees"] > self.degrees + ODD_DEGREES:
            flags.append(
                f"Odd orientation: tilted by {row.before['degrees']:.1f}° (median {self.degrees:.1f}°)."
            )
        if len(row.scans) < self.scan_count:
            flags.append(f"Most cases have {self.scan_count} scans or more, and this has {len(row.scans)}.")
        if not row.masks and _split_of(row) in self.splits_with_masks:
            flags.append("No mask was found, and most cases have one.")
        return replace(row, flags=flags)
