"""Where a registration starts: from what the user has given, and never from what was found for them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from napari_interp._align.alignment import SIDES, Alignment, Fit, Opened, Searched, Swapped
from napari_interp._align.inverse import inverse_of
from napari_interp._align.solving import nearest_affine
from napari_interp._spatial.geometry import Geometry


def given_by_user(alignment: Alignment, fixed: Geometry, moving: Geometry) -> Alignment:
    """Return an alignment without the matched centres or the registration that it may hold."""
    origin = alignment.origin
    if not isinstance(origin, Searched | Swapped):
        return Alignment(alignment.pairs) if alignment.is_centred else alignment
    if alignment.is_dragged:
        # To drag a result is to say that the scan belongs about there.
        return Alignment(alignment.pairs, nearest_affine(alignment.transform, fixed))
    if isinstance(origin, Searched):
        return replace(origin.given, pairs=alignment.pairs)
    forward = given_by_user(origin.forward, moving, fixed).transform
    return Alignment(
        alignment.pairs, nearest_affine(inverse_of(nearest_affine(forward, moving), None), fixed)
    )


def start_of(alignment: Alignment, fixed: Geometry, moving: Geometry) -> Alignment | None:
    """Return the alignment that a registration starts from, or None if it must search everywhere."""
    origin, given = alignment.origin, given_by_user(alignment, fixed, moving)
    if isinstance(origin, Searched | Swapped) and alignment.is_dragged:
        return given
    if isinstance(origin, Searched) and _have_same_pairs(origin.given, alignment):
        return origin.start
    has_pairs = np.isfinite(given.residuals_mm).any()
    if has_pairs and not (given.is_fit_current or isinstance(given.origin, Opened)):
        return _from_landmarks(given)
    return given if given.origin is not None or given.is_dragged else None


def _have_same_pairs(first: Alignment, second: Alignment) -> bool:
    return all(np.array_equal(first.points(side), second.points(side), equal_nan=True) for side in SIDES)


def _from_landmarks(given: Alignment) -> Alignment:
    """Fit the pairs as they now are. If they are too few for that, shift them onto each other."""
    with suppress(ValueError):
        return given.fitted(given.origin.kind if isinstance(given.origin, Fit) else "rigid")
    return given.shifted(np.nanmean(given.points("fixed") - given.shown_points("moving"), axis=0))
