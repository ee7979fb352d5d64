"""Measure how well a registration went, and say whether it can be trusted."""

from dataclasses import dataclass

import numpy as np

from napari_interp._align.registration.levels import Level
from napari_interp._align.registration.linear import Match
from napari_interp._align.registration.measures import edge_agreement
from napari_interp._align.registration.report import Verdict
from napari_interp._align.registration.scans import Scans, common_spacing, levels_of
from napari_interp._core.arrays import Array
from napari_interp._spatial.transforms import Transform

_SIDE = 56
"""Scans are judged with this many voxels across the smaller one."""
_POINTS = 4000
_WEAK, _CONVINCING, _BEYOND_DOUBT, _NEVER_CHANCE = 0.5, 0.62, 0.85, 0.97
"""Similarities. Two bodies with little alike but their outlines mostly stay below the second."""
_CHANCE, _RIVALLED = 14, 1.2
"""Chance reaches the first over the voxels across, and the second times that if a rival does as well."""
_INCONSISTENT, _CONTRADICTORY = 0.6, 2.5
"""How many voxels the two directions may differ by."""
_SMALL_OVERLAP = 0.2
_MOST_STRETCH = 1.6


def _spacing(scans: Scans) -> float:
    return common_spacing(scans, _SIDE**3)


def _laid_together(scans: Scans, transform: Transform) -> tuple[Level, Level]:
    fixed, moving = levels_of(scans, _spacing(scans))
    return fixed, moving.warped(transform, fixed.geometry)


def _agreement(fixed: Level, moved: Level) -> float:
    to_mm = fixed.geometry.world_to_index[:3, :3].T.astype(np.float32)
    slopes = (to_mm @ level.with_slopes[1:].reshape(3, -1) for level in (fixed, moved))
    return float(np.clip(edge_agreement(*slopes), 0, 1))


def similarity(scans: Scans, transform: Transform) -> float:
    """Give the agreement of the scans' edges, from 0 to 1."""
    return _agreement(*_laid_together(scans, transform))


def round_trips(scans: Scans, there: Transform, back: Transform) -> Array:
    """Give the mm by which points that both scans show miss their start, after going there and back."""
    fixed, moving = levels_of(scans, _spacing(scans))
    starts = fixed.points(_POINTS).positions.T
    reached = there(starts)
    is_shared = np.isfinite(moving.at(reached.T))
    misses = np.linalg.norm(back(reached) - starts, axis=1)
    return misses[is_shared] if is_shared.any() else misses


@dataclass(frozen=True)
class Grounds:
    """What speaks for two scans showing the same anatomy."""

    similarity: float
    inconsistency: float
    """The median miss of a round trip, in voxels of the level on which scans are judged."""
    compared: int
    """How many of those voxels both scans show."""
    overlap: float
    """Their share of the smaller scan's."""
    is_masked: bool

    @classmethod
    def of(cls, scans: Scans, transform: Transform, misses_mm: Array) -> "Grounds":
        fixed, moved = _laid_together(scans, transform)
        compared = int(np.isfinite(fixed.values + moved.values).sum())
        levels = levels_of(scans, _spacing(scans))
        known_mm3 = min(np.isfinite(level.values).sum() * level.geometry.voxel_mm3 for level in levels)
        overlap = compared * fixed.geometry.voxel_mm3 / known_mm3
        inconsistency = float(np.median(misses_mm)) / _spacing(scans)
        is_masked = any(scan.masked is not None for scan in scans)
        return cls(_agreement(fixed, moved), inconsistency, compared, overlap, is_masked)

    @property
    def _chance(self) -> float:
        """The similarity that a search can find in unrelated scans. It is higher in fewer voxels."""
        return min(_CHANCE / np.cbrt(self.compared + 1), 0.9)

    @property
    def is_convincing(self) -> bool:
        return self.similarity > max(_CONVINCING, self._chance)

    def verdict(self, matrix: Array, whole: Match) -> tuple[Verdict, tuple[str, ...]]:
        """`whole` is how the scans match without their masks, which can vouch for a small masked part."""
        chance = min(_RIVALLED * self._chance, _NEVER_CHANCE) if whole.has_rival else self._chance
        is_by_chance = self.similarity < chance and not (self.is_masked and whole.is_convincing)
        is_weak, is_inconsistent = self.similarity < _WEAK, self.inconsistency > _INCONSISTENT
        is_contradictory = self.inconsistency > _CONTRADICTORY
        failures = is_by_chance, is_weak and is_inconsistent, is_contradictory and not self.is_convincing
        if any(failures) and (self.is_masked or not whole.stands_out):
            return "failed", ("No position was found in which the two scans show the same anatomy.",)
        stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
        stretch = max(stretches.max(), 1 / stretches.min())
        is_ambiguous = whole.has_rival and not whole.is_convincing and self.similarity < _BEYOND_DOUBT
        directions_differ = is_contradictory or (is_inconsistent and self.similarity < _CONVINCING)
        doubts = {
            "The scans' edges agree only weakly.": is_weak or is_by_chance,
            "Another position fits nearly as well.": is_ambiguous,
            "The two directions of the search disagree.": directions_differ,
            "Only a small part of the scans could be compared.": self.overlap < _SMALL_OVERLAP,
            f"One scan was stretched by a factor of {stretch:.2g}.": stretch > _MOST_STRETCH,
            "The scans match better if one is mirrored, so check its left and right.": whole.prefers_mirror,
        }
        reasons = tuple(reason for reason, holds in doubts.items() if holds)
        return "doubtful" if reasons else "good", reasons
