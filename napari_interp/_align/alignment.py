"""One scan being laid on another: its landmarks, and the transform so far. Each change makes a new one."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from napari_interp._align.fitting import FitKind, fit_with_alerts
from napari_interp._align.inverse import Inverse, inverse_of
from napari_interp._align.registration.report import Registered, RegistrationReport
from napari_interp._align.solving import solved
from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress
from napari_interp._spatial.geometry import Geometry, matrix_from, per_axis
from napari_interp._spatial.transforms import Affine, Transform, chained, own_grid

Side = Literal["fixed", "moving"]
SIDES: tuple[Side, Side] = ("fixed", "moving")

_MOST_LEFT_OUT = 100
"""The most pairs for which each is left out in turn, since each time costs a fit."""
_MOST_INVERSE_VOXELS = 2**19
"""The panes show a swapped deformation by an inverse on a grid this coarse. Apply solves it anew."""


def _nowhere() -> Array:
    return np.full(3, math.nan)


@dataclass(frozen=True, eq=False)
class Pair:
    """A landmark in both scans. Each point is in its own scan's RAS mm, and is NaN until it is placed."""

    name: str
    fixed: Array = field(default_factory=_nowhere)
    moving: Array = field(default_factory=_nowhere)

    def has(self, side: Side) -> bool:
        return not np.isnan(getattr(self, side)).any()

    def only(self, side: Side) -> "Pair":
        """The same pair, with the other side's point taken away."""
        return Pair(self.name, **{side: getattr(self, side)})


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit: its kind, its alerts, and the pairs as they were when they were fitted."""

    kind: FitKind
    fixed: Array
    moving: Array
    alerts: tuple[str, ...] = ()

    @cached_property
    def left_out_mm(self) -> Array:
        """By how much each pair is missed when only the others are fitted. That shows a misplaced one."""
        errors = np.full(len(self.fixed), math.nan)
        if len(errors) > _MOST_LEFT_OUT:
            return errors
        for place in range(len(errors)):
            fixed = np.delete(self.fixed, place, 0)
            moving = np.delete(self.moving, place, 0)
            with suppress(ValueError):
                others, _ = fit_with_alerts(fixed, moving, self.kind)
                errors[place] = np.linalg.norm(others(self.fixed[[place]]) - self.moving[place])
        return errors


@dataclass(frozen=True)
class Opened:
    """A transform's file, with the numbers that change if it is replaced."""

    path: Path
    stamp: list[int]
    reading: Mapping[str, Any]
    """The keywords with which the file was read."""


@dataclass(frozen=True, eq=False)
class Searched:
    """A registration: all but the scans that it takes to repeat it."""

    given: "Alignment"
    """What the user had given before it."""
    start: "Alignment | None"
    masks: tuple[str, ...]
    """The viewer's ids of the masks that it kept to, for the fixed and the moving scan."""
    checksums: tuple[int, ...]
    """Those of the scans and the masks, which show whether one has been changed since."""


@dataclass(frozen=True, eq=False)
class Swapped:
    """The inverse of the alignment that the two scans had before they changed places."""

    forward: "Alignment"


@dataclass(frozen=True, eq=False)
class Alignment:
    """The landmarks of two scans, and the transform between them so far.

    A fixed position goes through `by_hand`, and then through `base`, which `origin` gave.
    """

    pairs: tuple[Pair, ...] = ()
    by_hand: Affine = field(default_factory=lambda: Affine(np.eye(4)))
    base: Transform | None = None
    origin: Fit | Opened | Searched | Swapped | None = None
    is_centred: bool = False
    """Whether `by_hand` only matches the scans' centres."""

    @cached_property
    def transform(self) -> Transform:
        return chained([self.by_hand] if self.base is None else [self.by_hand, self.base])

    @property
    def is_dragged(self) -> bool:
        return not (self.is_centred or np.array_equal(self.by_hand.matrix, np.eye(4)))

    @property
    def report(self) -> RegistrationReport | None:
        """The report of the registration behind it, which may have been dragged or swapped since."""
        if isinstance(self.origin, Swapped):
            return self.origin.forward.report
        return self.base.report if isinstance(self.base, Registered) else None

    @property
    def is_work(self) -> bool:
        """Whether the transform is more than the scans, the landmarks and the files would give again."""
        is_swapped_work = isinstance(self.origin, Swapped) and self.origin.forward.is_work
        return self.is_dragged or isinstance(self.origin, Searched) or is_swapped_work

    @cached_property
    def fingerprint(self) -> tuple[float, ...]:
        """Where the transform sends a few positions, which tells it from any other."""
        grid = own_grid(self.base or self.by_hand)
        positions = 10 * np.eye(4, 3) + (0 if grid is None else grid.centre)
        return tuple(np.nan_to_num(self.transform(positions)).ravel().tolist())

    def points(self, side: Side) -> Array:
        return np.array([getattr(pair, side) for pair in self.pairs]).reshape(-1, 3)

    @cached_property
    def residuals_mm(self) -> Array:
        """How far apart the transform leaves each pair. It is NaN for a pair that lacks a point."""
        moved = self.points("fixed")
        is_placed = [pair.has("fixed") for pair in self.pairs]
        moved[is_placed] = self.transform(moved[is_placed])
        return np.linalg.norm(moved - self.points("moving"), axis=1)

    @property
    def left_out_mm(self) -> Array:
        """Each pair's miss when it is left out of the fit, or NaN once the pairs have changed."""
        errors = np.full(len(self.pairs), math.nan)
        is_whole = self._is_whole
        if isinstance(self.origin, Fit) and self.is_fit_current:
            errors[is_whole] = self.origin.left_out_mm
        return errors

    @property
    def is_fit_current(self) -> bool:
        if not isinstance(self.origin, Fit):
            return False
        fitted = [self.origin.fixed, self.origin.moving]
        return np.array_equal(fitted, [self.points(side)[self._is_whole] for side in SIDES])

    @property
    def _is_whole(self) -> list[bool]:
        return [pair.has("fixed") and pair.has("moving") for pair in self.pairs]

    def shown_points(self, side: Side) -> Array:
        """Where a side's points appear, once the moving scan has been laid on the fixed one."""
        return self.points("fixed") if side == "fixed" else self._moving_points_on_fixed

    @cached_property
    def _moving_points_on_fixed(self) -> Array:
        fixed, moving = self.points("fixed"), self.points("moving")
        if isinstance(self.transform, Affine):
            return inverse_of(self.transform, None)(moving)
        is_placed = [pair.has("moving") for pair in self.pairs]
        guesses = np.where(np.isnan(fixed), moving, fixed)
        moving[is_placed], _ = solved(self.transform, moving[is_placed], guesses[is_placed], 1.0)
        return moving

    def first_without(self, side: Side) -> int:
        """The pair that a new point of this side belongs to. It is a new one if all have theirs."""
        return next((place for place, pair in enumerate(self.pairs) if not pair.has(side)), len(self.pairs))

    @property
    def side_due(self) -> Side:
        return "moving" if self.first_without("moving") < self.first_without("fixed") else "fixed"

    def with_point(self, side: Side, place: int, shown_at: Array) -> Self:
        """Put a point where it is seen, which for the moving scan is not where it lies in that scan."""
        pairs = list(self.pairs)
        if place == len(pairs):
            taken = {pair.name for pair in pairs}
            pairs.append(Pair(next(str(number) for number in count(place + 1) if str(number) not in taken)))
        if side == "fixed":
            pairs[place] = replace(pairs[place], fixed=shown_at)
        else:
            pairs[place] = replace(pairs[place], moving=self.transform(shown_at[None])[0])
        return replace(self, pairs=tuple(pairs))

    def without_pair(self, place: int) -> Self:
        return replace(self, pairs=self.pairs[:place] + self.pairs[place + 1 :])

    def without_side(self, side: Side) -> "Alignment":
        """What is left when one of the scans is exchanged: the other one's points."""
        other = other_side(side)
        return Alignment(tuple(pair.only(other) for pair in self.pairs if pair.has(other)))

    def pairs_by_name(self, side: Side, names: Sequence[str]) -> bool:
        """Whether a list's names say which point belongs to which. Otherwise their order does."""
        own = [pair.name for pair in self.pairs if pair.has(other_side(side))]
        are_distinct = len(set(own)) == len(own) and len(set(names)) == len(names)
        return are_distinct and 2 * len(set(own) & set(names)) > min(len(own), len(names))

    def with_list(self, side: Side, points: Array, names: Sequence[str]) -> Self:
        """Replace one side's points."""
        other = other_side(side)
        kept = [pair.only(other) for pair in self.pairs]
        if not any(pair.has(other) for pair in kept):
            kept = []
        new = [Pair(name, **{side: point}) for name, point in zip(names, points)]
        if self.pairs_by_name(side, names):
            by_name = {pair.name: pair for pair in new}
            new = [by_name.pop(pair.name, Pair(pair.name)) for pair in kept] + list(by_name.values())
        joined = [replace(old, **{side: getattr(fresh, side)}) for old, fresh in zip(kept, new)]
        unmatched = kept[len(joined) :] + new[len(joined) :]
        return replace(self, pairs=(*joined, *unmatched))

    def fitted(self, kind: FitKind) -> "Alignment":
        """Fit the pairs that have both points. The fit replaces whatever was done by hand."""
        fixed, moving = (self.points(side)[self._is_whole] for side in SIDES)
        transform, alerts = fit_with_alerts(fixed, moving, kind)
        if lacking := [pair.name for pair, is_whole in zip(self.pairs, self._is_whole) if not is_whole]:
            alerts += (f"These pairs lack a point, and are left out of the fit: {', '.join(lacking)}.",)
        return Alignment(self.pairs, base=transform, origin=Fit(kind, fixed, moving, alerts))

    def swapped(self, moving: Geometry, progress: Progress | None = None) -> "Alignment":
        """The same alignment, for when the two scans have changed places."""
        pairs = tuple(Pair(pair.name, pair.moving, pair.fixed) for pair in self.pairs)
        if isinstance(self.origin, Swapped) and not self.is_dragged:
            return replace(self.origin.forward, pairs=pairs)
        inverse = inverse_of(self.transform, coarsened(moving, _MOST_INVERSE_VOXELS), progress)
        base = inverse.field.continued if isinstance(inverse, Inverse) else inverse
        return Alignment(pairs, base=base, origin=Swapped(self))

    def shifted(self, by: Array) -> Self:
        """Move the moving scan's picture by so many mm."""
        return replace(self, by_hand=Affine(self.by_hand.matrix @ per_axis(1, -by)), is_centred=False)

    def turned(self, about: Array, axis: Array, start: Array, end: Array) -> Self:
        """Turn the moving picture about an axis through a point, from towards `start` to towards `end`."""
        from scipy.spatial.transform import Rotation

        first, second = (arm - (arm @ axis) * axis for arm in (start - about, end - about))
        radians = math.atan2(np.cross(first, second) @ axis, first @ second)
        turn = matrix_from(Rotation.from_rotvec(-radians * axis).as_matrix())
        matrix = self.by_hand.matrix @ per_axis(1, about) @ turn @ per_axis(1, -about)
        return replace(self, by_hand=Affine(matrix), is_centred=False)

    def with_centres_matched(self, fixed: Geometry, moving: Geometry) -> "Alignment":
        return replace(Alignment(self.pairs).shifted(fixed.centre - moving.centre), is_centred=True)

    def described(self, centre: Array) -> str:
        """The transform in a sentence, with its shift taken at `centre`, and how well the pairs agree."""
        shift = float(np.linalg.norm(self.transform(centre[None]) - centre))
        parts = [f"shifted by {shift:{'.3g' if shift < 999 else '.0f'}} mm"]
        if isinstance(self.transform, Affine):
            parts += _turn_and_scale(self.transform.matrix[:3, :3])
        else:
            parts.append("deformed")
        sentence = f"The moving scan is {', '.join(parts)}." if parts != ["shifted by 0 mm"] else ""
        known = self.residuals_mm[np.isfinite(self.residuals_mm)]
        if not len(known):
            return sentence
        rms = math.sqrt(np.mean(known**2))
        return f"{sentence} The pairs are {rms:.2f} mm apart (RMS), and {known.max():.2f} at most.".strip()


def other_side(side: Side) -> Side:
    return "moving" if side == "fixed" else "fixed"


def coarsened(grid: Geometry, most_voxels: int) -> Geometry:
    """Return a grid that fills the same box with about this many voxels, and is nowhere finer."""
    sides_mm = grid.spacing * grid.shape
    shape = np.clip(np.rint(sides_mm * (most_voxels / sides_mm.prod()) ** (1 / 3)), 1, grid.shape).astype(int)
    return grid.spanning(tuple(shape.tolist()))


def _turn_and_scale(slope: Array) -> list[str]:
    left, stretches, right = np.linalg.svd(slope)
    if np.linalg.det(slope) < 0:
        parts = ["mirrored"]
    else:
        degrees = math.degrees(math.acos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1)))
        parts = [f"turned by {degrees:.1f}°"] if degrees >= 0.05 else []
    # The transform pulls, so the picture grows by the inverse.
    factors = dict.fromkeys(f"{1 / stretch:.3f}" for stretch in stretches[[0, -1]])
    return parts if list(factors) == ["1.000"] else [*parts, f"scaled by {' to '.join(factors)}"]
