"""Transforms that are fitted to pairs of points."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import matrix_from
from napari_interp._spatial.transforms import Affine, Transform, checked_points

FitKind = Literal["rigid", "similarity", "affine", "spline"]

FEWEST_PAIRS = {"rigid": 3, "similarity": 3, "affine": 4, "spline": 4}
MOST_SPLINE_PAIRS = 2000
"""The time to fit a spline grows with the cube of its pairs."""
_FLAT = 5e-3
"""Points that spread less than this share of their length in some direction say nothing about it."""
_THIN = 0.08
"""Points that spread less than this share say little: a small error in one makes a large one elsewhere."""
_FAR_MM, _FAR_SHARE = 10.0, 0.1
"""A pair is left far apart beyond this distance, or beyond this share of the radius of all the points."""
_CLEARLY_BETTER = 3.0
"""Points are taken to be mirrored if a mirror fits them this many times as well."""
_SAME_POINT = 1e-6
"""Two points that lie nearer than this share of the extent of them all are one."""
_DISTANCES_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class ThinPlateSpline:
    """An affine, plus a weighted sum of the distances to the knots. In 3-D, that is what bends least."""

    knots: Array
    weights: Array
    linear: Affine

    def __call__(self, points: ArrayLike) -> Array:
        from scipy.spatial.distance import cdist

        given = checked_points(points)
        listed = given.reshape(-1, 3)
        moved = self.linear(listed)
        step = max(1, _DISTANCES_AT_ONCE // len(self.knots))
        for start in range(0, len(listed), step):
            distances = cdist(listed[start : start + step], self.knots)
            # Not a BLAS product, whose rounding depends on how many points come together.
            moved[start : start + step] += np.einsum("nk,ck->nc", distances, self.weights)
        return moved.reshape(given.shape)


def fit_transform(fixed_points: ArrayLike, moving_points: ArrayLike, kind: FitKind = "rigid") -> Transform:
    """Fit the transform that takes each fixed point as near as it can to its moving point.

    Then `warp(moving, transform, like=fixed)` lays the moving scan on the fixed one.

    Parameters
    ----------
    fixed_points, moving_points : (n, 3) array
        The same landmarks in the two scans, in the same order, in RAS mm.
    kind : {"rigid", "similarity", "affine", "spline"}
        "rigid" turns and shifts, and "similarity" also scales. Neither ever mirrors, and both need three
        pairs that are not on one line. "affine" also stretches and shears, and "spline" is the thin-plate
        spline through every pair. These two need four pairs that are not in one plane.

    Returns
    -------
    transform
        An `Affine` with the least sum of squared distances, or a spline. Each pair's residual in mm is
        `np.linalg.norm(transform(fixed_points) - moving_points, axis=1)`.

    Raises
    ------
    ValueError
        If the points are too few, if one is repeated, or if they lie on a line or in a plane that leaves
        the transform undecided.

    Warns
    -----
    UserWarning
        When a pair is left over 10 mm apart, or over a tenth of the points' radius; when the points seem
        mirrored; or when they lie nearly on one line or in one plane.

    Examples
    --------
    >>> fixed = np.array([[0, 0, 0], [10, 0, 0], [0, 20, 0]])
    >>> fit_transform(fixed, fixed + [1, 2, 3])([[5, 5, 5]]).round(6)
    array([[6., 7., 8.]])
    """
    transform, alerts = fit_with_alerts(fixed_points, moving_points, kind)
    for alert in alerts:
        warnings.warn(alert, stacklevel=2)
    return transform


def fit_with_alerts(
    fixed_points: ArrayLike, moving_points: ArrayLike, kind: FitKind
) -> tuple[Transform, tuple[str, ...]]:
    """Fit as `fit_transform` does, but return alerts in place of warnings."""
    one_of("kind", kind, get_args(FitKind))
    fixed, moving = _checked_pairs(fixed_points, moving_points, kind)
    transform = _fitted(fixed, moving, kind)
    return transform, tuple(_alerts(transform, fixed, moving, kind))


def _alerts(transform: Transform, fixed: Array, moving: Array, kind: FitKind) -> Iterator[str]:
    residuals = np.linalg.norm(transform(fixed) - moving, axis=1)
    radius = _rms(np.linalg.norm(moving - moving.mean(axis=0), axis=1))
    if residuals.max() > min(_FAR_MM, _FAR_SHARE * radius):
        yield (
            f"The {kind} fit leaves its landmarks far apart: {_rms(residuals):.3g} mm (RMS), and "
            f"{residuals.max():.3g} mm at pair {residuals.argmax() + 1}. Check that the points are paired "
            "rightly, or fit a freer kind."
        )
    if _seems_mirrored(fixed, moving):
        yield (
            "A mirror would fit these pairs much better. Are left and right swapped in one scan, or in one "
            "list?"
        )
    if _thinness(fixed, kind) < _THIN:
        yield (
            "The points lie nearly on one line or in one plane, so the fit is shaky away from them. Add more."
        )


def _rms(lengths: Array) -> float:
    return float(np.sqrt(np.mean(lengths**2)))


def _seems_mirrored(fixed: Array, moving: Array) -> bool:
    """Whether a mirror fits much better. Points in one plane are their own mirror image, so cannot tell."""
    if min(_thinness(points, "affine") for points in (fixed, moving)) < _FLAT:
        return False
    straight, mirrored = (
        np.linalg.norm(_fitted(points, moving, "similarity")(points) - moving) for points in (fixed, -fixed)
    )
    return bool(straight > _CLEARLY_BETTER * mirrored)


def _fitted(fixed: Array, moving: Array, kind: FitKind) -> Transform:
    if kind == "spline":
        return _spline(fixed, moving)
    fixed_centre = fixed.mean(axis=0)
    moving_centre = moving.mean(axis=0)
    fixed, moving = fixed - fixed_centre, moving - moving_centre
    slope = np.linalg.lstsq(fixed, moving)[0].T if kind == "affine" else _best_rotation(fixed, moving)
    if kind == "similarity":
        slope *= (fixed @ slope.T * moving).sum() / (fixed**2).sum()
    return Affine(matrix_from(slope, moving_centre - slope @ fixed_centre))


def _best_rotation(fixed: Array, moving: Array) -> Array:
    """Solve for centred points, as in Umeyama (1991). A mirror is undone along the axis that costs least."""
    left, _, right = np.linalg.svd(moving.T @ fixed)
    return left @ np.diag([1, 1, np.sign(np.linalg.det(left @ right))]) @ right


def _spline(fixed: Array, moving: Array) -> ThinPlateSpline:
    from scipy.spatial.distance import cdist

    count, centre = len(fixed), fixed.mean(axis=0)
    linear_terms = np.column_stack([fixed - centre, np.ones(count)])
    system = np.block([[cdist(fixed, fixed), linear_terms], [linear_terms.T, np.zeros((4, 4))]])
    solution = np.linalg.solve(system, np.vstack([moving, np.zeros((4, 3))]))
    weights = solution[:count].T.copy()
    slope = solution[count:-1].T
    shift = solution[-1]
    return ThinPlateSpline(fixed.copy(), weights, Affine(matrix_from(slope, shift - slope @ centre)))


def _checked_pairs(fixed_points: ArrayLike, moving_points: ArrayLike, kind: str) -> tuple[Array, Array]:
    fixed = _checked_list(fixed_points, "fixed")
    moving = _checked_list(moving_points, "moving")
    if len(fixed) != len(moving):
        raise ValueError(
            f"there are {len(fixed)} fixed points and {len(moving)} moving ones; give each its partner"
        )
    if len(fixed) < FEWEST_PAIRS[kind]:
        raise ValueError(
            f"there are too few pairs of points: {len(fixed)}, and the {kind} fit needs at least "
            f"{FEWEST_PAIRS[kind]}; add more"
        )
    if kind == "spline" and len(fixed) > MOST_SPLINE_PAIRS:
        raise ValueError(f"there are {len(fixed)} pairs of points, and a spline takes {MOST_SPLINE_PAIRS}")
    for side, points in (("fixed", fixed), ("moving", moving)):
        _refuse_repeats(points, side)
        _refuse_flat(points, side, kind)
    return fixed, moving


def _checked_list(points: ArrayLike, side: str) -> Array:
    try:
        given = np.asarray(points, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(
            f"{side}_points is not an array of numbers; give (n, 3) positions in RAS mm, such as the "
            "first of the two things that read_points returns"
        ) from None
    if given.size and (given.ndim != 2 or given.shape[1] != 3):
        raise ValueError(f"{side}_points has shape {given.shape}; give (n, 3) positions in RAS mm")
    given = given.reshape(-1, 3)
    if len(bad := np.flatnonzero(~(np.abs(given) < 1e30).all(axis=1))):
        raise ValueError(f"{side} point {bad[0] + 1} is {given[bad[0]].tolist()}; give a finite position")
    return given


def _refuse_repeats(points: Array, side: str) -> None:
    from scipy.spatial import KDTree

    # Equal points are taken out first, since a tree cannot part them and would compare each with each.
    _, first_of, which = np.unique(points, axis=0, return_index=True, return_inverse=True)
    same_as = first_of[which]
    if len(first_of) == len(points):
        distances, nearest = KDTree(points).query(points, k=2)
        is_near = distances[:, 1] < _SAME_POINT * np.ptp(points, axis=0).max()
        same_as = np.where(is_near, nearest[:, 1], same_as)
    if len(repeated := np.flatnonzero(same_as != np.arange(len(points)))):
        first, second = sorted((repeated[0] + 1, same_as[repeated[0]] + 1))
        raise ValueError(
            f"{side} points {first} and {second} are the same point repeated; move or remove one"
        )


def _thinness(points: Array, kind: str) -> float:
    """The points' spread in the thinnest direction that this kind of fit needs, over their length."""
    length, width, height = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return float((height if kind in ("affine", "spline") else width) / length)


def _refuse_flat(points: Array, side: str, kind: str) -> None:
    if _thinness(points, "rigid") < _FLAT:
        raise ValueError(
            f"the {side} points lie on one line (they are collinear), so any turn about it would fit; "
            "add a pair away from that line"
        )
    if _thinness(points, kind) < _FLAT:
        raise ValueError(
            f"the {side} points lie in one plane, so the {kind} fit cannot tell what happens outside it; "
            "add a pair in another slice, or fit a rigid or similarity transform"
        )
