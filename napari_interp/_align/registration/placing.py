"""Lay two scans roughly together, from what the user gave: a start, masks, or neither."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_interp._align.registration.deformable import roughly_bent
from napari_interp._align.registration.judging import similarity
from napari_interp._align.registration.linear import CLEARLY_BETTER, Match, best_match
from napari_interp._align.registration.preparing import GivenScan
from napari_interp._align.registration.report import RegistrationKind
from napari_interp._align.registration.scans import Scans
from napari_interp._align.solving import Solver, is_singular, nearest_affine
from napari_interp._core.arrays import Array
from napari_interp._core.threads import side_by_side
from napari_interp._spatial.transforms import Affine, Transform

_SEARCHED_VOXELS = 1_000_000
"""A larger scan is shrunk to this many voxels."""


@dataclass(frozen=True, eq=False)
class Placing:
    """Two scans, the matrix between them, and the two directions from which a deformation should start."""

    given: Sequence[GivenScan]
    scans: Scans
    matrix: Array
    starts: tuple[Transform, Transform]
    whole: Match
    """How the scans match without their masks."""


def placed(
    given: Sequence[GivenScan],
    kind: RegistrationKind,
    initial: Transform | None,
    tell: Callable[[Array], None],
) -> Placing:
    """`tell` is given the best matrix so far."""
    has_masks, is_affine = any(scan.mask is not None for scan in given), kind != "rigid"
    scans = _ready(given)
    unmasked = _ready([replace(scan, mask=None) for scan in given]) if has_masks else scans
    start = None if initial is None else nearest_affine(initial, scans[0].geometry).matrix
    if start is not None and is_singular(start):
        raise ValueError(
            "initial flattens the fixed scan, or is NaN there; give a transform that has an inverse"
        )
    # An organ alone could match its twin or its neighbour, so the whole scans are matched first.
    match = whole = best_match(unmasked, start, is_affine, tell)
    if has_masks:
        match = best_match(scans, whole.matrix if start is None else start, is_affine, tell)
    elif match.has_rival or not match.is_convincing:
        given, scans, match = _allowing_for_stripping(
            given, scans, match, partial(best_match, start=start, is_affine=is_affine, tell=tell)
        )
        whole = match
    best = Placing(
        given, scans, match.matrix, (Affine(match.matrix), Affine(np.linalg.inv(match.matrix))), whole
    )
    if kind != "deformable":
        return best
    if has_masks:
        # A matrix that is fitted to one organ can throw the rest of the scan far off.
        bent = roughly_bent(unmasked, whole.matrix, lambda: tell(whole.matrix))
        if CLEARLY_BETTER * similarity(scans, bent[0]) > similarity(scans, best.starts[0]):
            best = replace(best, matrix=whole.matrix, starts=bent)
    if initial is not None and similarity(scans, initial) > similarity(scans, best.starts[0]):
        solver = Solver.near(initial, scans[1].geometry)
        best = replace(best, starts=(initial, lambda points: solver(points)[0]))
    return best


def _allowing_for_stripping(
    given: Sequence[GivenScan], scans: Scans, match: Match, search: Callable[[Scans], Match]
) -> tuple[Sequence[GivenScan], Scans, Match]:
    """Try again without a flat background, since the outline of a stripped brain is drawn to a scalp."""
    bare = [scan.without_background() or scan for scan in given]
    if bare != list(given):
        bare_scans = _ready(bare)
        other = search(bare_scans)
        if other.beats(match) and not other.has_rival:
            return bare, bare_scans, other
    return given, scans, match


def _ready(given: Sequence[GivenScan]) -> Scans:
    fixed, moving = side_by_side(lambda scan: scan.ready(_SEARCHED_VOXELS).evened, given)
    return fixed, moving
