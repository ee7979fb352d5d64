"""What a registration in Align starts from."""

from dataclasses import replace

import numpy as np

import napari_interp as ni
from napari_interp._align.alignment import Alignment, Pair, Searched
from napari_interp._align.starting import given_by_user, start_of
from napari_interp._spatial.volume import geometry_of
from tests.align.visits import EARLIER, LATER, POINTS
from tests.kernels.inputs import close

GRIDS = geometry_of(EARLIER), geometry_of(ni.Volume(LATER.data, LATER.affine + np.eye(4, k=3) * 300))
MOVE = ni.make_transform(EARLIER, rotate=(20, -5, 40), shift=(30, 2, -9))
PAIRS = tuple(Pair(str(number), *points) for number, points in enumerate(zip(POINTS, MOVE(POINTS))))
DRAG = np.array([3.0, -4, 5])


def registered(before):
    found = Searched(given_by_user(before, *GRIDS), start_of(before, *GRIDS), ("", ""), ())
    return Alignment(before.pairs, base=ni.make_transform(EARLIER, rotate=(1, 2, 3)), origin=found)


def start(alignment):
    return start_of(alignment, *GRIDS).transform(POINTS)


def test_matched_centres_and_registrations_are_no_start():
    centred = Alignment().with_centres_matched(*GRIDS)
    for alignment in (Alignment(), centred, registered(registered(centred))):
        assert start_of(alignment, *GRIDS) is None
        assert start_of(alignment.swapped(GRIDS[1]), *GRIDS[::-1]) is None


def test_a_drag_is_a_start_even_after_a_registration():
    dragged = Alignment().with_centres_matched(*GRIDS).shifted(DRAG)
    close(start(registered(dragged)), dragged.transform(POINTS))
    close(start_of(registered(dragged).swapped(GRIDS[1]), *GRIDS[::-1]).transform(start(dragged)), POINTS)
    corrected = registered(Alignment(PAIRS)).shifted(DRAG)
    for alignment in (corrected, registered(corrected)):
        close(start(alignment), corrected.transform(POINTS))


def test_landmarks_are_a_start_as_they_now_are():
    unfitted, later = Alignment(PAIRS).shifted(DRAG), replace(registered(Alignment()), pairs=PAIRS)
    for alignment in (unfitted, registered(unfitted), later, Alignment(PAIRS).fitted("affine")):
        close(start(alignment), MOVE(POINTS))
    close(start(Alignment(PAIRS[:1]))[0], MOVE(POINTS[0]))
    assert start_of(replace(registered(Alignment(PAIRS)), pairs=()), *GRIDS) is None
