"""Measure how well a registration went, and say whether it can be trusted."""

import numpy as np

from napari_interp._align.registration.levels import Level
from napari_interp._align.registration.linear import Match
from napari_interp._align.registration.measures import edge_agreement
from napari_interp._align.registration.report import Verdict
from napari_interp._align.registration.scans import Scans, common_spacing
from napari_interp._core.arrays import Array
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.warping import plan_warp

_SIDE = 56
"""Scans are judged with this many voxels across the smaller one."""
_POINTS = 4000
_UNRELATED, _WEAK = 0.2, 0.3
_LEAST_OVERLAP, _SMALL_OVERLAP = 0.1, 0.25
_MOST_STRETCH = 1.6
_INCONSISTENT = 0.5


def similarity(scans: Scans, transform: Transform) -> float:
    """Give the agreement of the scans' edges, from 0 to 1."""
    fixed, moving = (scan.level(common_spacing(scans, _SIDE**3)) for scan in scans)
    moved = Level(
        plan_warp(moving.volume, transform, like=fixed.volume, fill=np.nan).run().data, fixed.affine
    )
    to_mm = fixed.geometry.world_to_index[:3, :3].T.astype(np.float32)
    slopes = (to_mm @ level.with_slopes[1:].reshape(3, -1) for level in (fixed, moved))
    return float(np.clip(edge_agreement(*slopes), 0, 1))


def round_trips(scans: Scans, there: Transform, back: Transform) -> Array:
    """Give the mm by which points that both scans show miss their start, after going there and back."""
    spacing = common_spacing(scans, _SIDE**3)
    starts = scans[0].points(spacing, _POINTS).positions.T
    reached = there(starts)
    is_shared = np.isfinite(scans[1].level(spacing).at(reached.T))
    misses = np.linalg.norm(back(reached) - starts, axis=1)
    return misses[is_shared] if is_shared.any() else misses


def verdict_on(scans: Scans, match: Match, after: float, misses_mm: Array) -> tuple[Verdict, tuple[str, ...]]:
    """Judge by the matrix that the search found, since a deformation makes any two scans look alike."""
    inconsistency = np.median(misses_mm) / common_spacing(scans, _SIDE**3)
    if match.agreement < _UNRELATED:
        return "failed", ("No position was found in which the two scans show the same anatomy.",)
    if match.overlap < _LEAST_OVERLAP:
        return "failed", ("The scans have too little in common to tell whether they match.",)
    stretches = np.linalg.svd(match.matrix[:3, :3], compute_uv=False)
    stretch = max(stretches.max(), 1 / stretches.min())
    doubts = {
        "The scans' edges agree only weakly.": match.agreement < _WEAK,
        "Only a small part of the scans could be compared.": match.overlap < _SMALL_OVERLAP,
        f"One scan was stretched by a factor of {stretch:.2g}.": stretch > _MOST_STRETCH,
        "Registering the other way round gives another answer.": inconsistency > _INCONSISTENT,
    }
    reasons = tuple(reason for reason, holds in doubts.items() if holds)
    return "doubtful" if reasons else "good", reasons
