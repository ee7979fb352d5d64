"""The course of the search: guesses are scored on a few voxels, and the best must then hold on every one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.given import Given
from napari_interp._diagnose.judging.evidence import Discrepancy, Evidence
from napari_interp._diagnose.judging.scoring import Score, Scorer
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.registration.rough import rough_matrices
from napari_interp._diagnose.search.beam import Beam
from napari_interp._diagnose.search.ranking import runners_up, shortlist
from napari_interp._diagnose.search.steps.climbing import first_resize, fitted_resize
from napari_interp._diagnose.search.steps.finishing import finished, unfinished
from napari_interp._diagnose.search.steps.moves import has_slipped
from napari_interp._diagnose.search.steps.readings import readings_of
from napari_interp._diagnose.search.steps.target import Target, make_target
from napari_interp._diagnose.search.steps.warps import WarpFit, first_warp
from napari_interp._diagnose.tool_setup import shapes_of

Search = Callable[[Scorer, list[Pipeline]], list[Score]]
"""A function that goes on from some guesses, and gives the scores of those that it finds, best first."""
_PLAIN_RETRIES, _STEP_RETRIES = 5, 2
_FEWEST_VOXELS = 48
"""A pipeline with steps has so many numbers that it could be bent to fit a smaller output."""


@dataclass(eq=False)
class Shortlist:
    """What a search found, best first. The first is compared with every voxel when that is asked for."""

    scores: list[Score]
    evidence: Evidence
    tick: Tick

    @cached_property
    def discrepancy(self) -> Discrepancy:
        return self.evidence.compare(self.scores[0].guess, self.scores[0].precision, self.tick)

    @property
    def best(self) -> Score:
        """The first score, as it stands on every voxel."""
        level = 0 if self.discrepancy.matches else math.inf
        return replace(self.scores[0], max_error=self.discrepancy.max_error, level=level)

    @property
    def matches(self) -> bool:
        return self.scores[0].fits and self.discrepancy.matches


def _settled(search: Search, scorer: Scorer, starts: list[Pipeline], retries: int, tick: Tick) -> Shortlist:
    """Search until the best guess holds everywhere, or nothing fits.

    Each retry also scores on the voxels that proved the last guess wrong.
    """
    found = Shortlist(search(scorer, starts), scorer.evidence, tick)
    for _ in range(retries):
        leader = found.scores[0]
        if not leader.fits or not found.discrepancy.wrong[scorer.volume].any():
            break
        scorer = scorer.with_site(found.discrepancy.error_sizes())
        scores = search(scorer, [score.guess for score in found.scores])
        if not scores[0].fits:
            # The last leader fitted all but these voxels, so it is nearer than one bent towards them.
            found.scores[1:] = [score for score in scores if score.guess != leader.guess]
            break
        found = Shortlist(scores, scorer.evidence, tick)
    return found


def find_plain(evidence: Evidence, interest: Array, given: Given, tick: Tick) -> Shortlist:
    """Find the plain resizes or grid samplers that match, and the nearest that do not."""

    def search(scorer: Scorer, known: list[Pipeline]) -> list[Score]:
        return shortlist(shapes_of(given), Beam(scorer, tick).run(known))

    found = _settled(search, Scorer(evidence).with_site(interest), [], _PLAIN_RETRIES, tick)
    found.scores = [found.best, *runners_up(evidence, found.best, found.scores[1:], tick)]
    return found


def find_with_steps(evidence: Evidence, interest: Array, given: Given, tick: Tick) -> Shortlist | None:
    """Find the pipelines with steps that match, or else the nearest one, if any can be placed at all."""
    setup = evidence.setup
    if setup.grid is not None or math.prod(setup.counts) < _FEWEST_VOXELS:
        return None
    is_input_constant = np.array_equal(*setup.ranges)
    if is_input_constant or not interest.any():
        return None
    target, nearest = make_target(evidence, interest, tick), None
    for start in _starts(target, given):
        found = _settled(partial(_fit_steps, target), target.scorer, [start], _STEP_RETRIES, tick)
        score = found.scores[0]
        if found.matches:
            if any(map(has_slipped, score.guess.axes)):
                return None
            found.scores = [replace(found.best, guess=guess) for guess in readings_of(target.scorer, score)]
            return found
        if nearest is None or score.loss < 0.8 * nearest.scores[0].loss:
            nearest = found
        # With the positions right, what is left is a fault, which no other matrix will mend.
        if target.share_explained(score.guess) > 0.7:
            break
    return nearest


def _starts(target: Target, given: Given) -> Iterator[Pipeline]:
    """Give for each rough matrix a resize if it nearly keeps the axes apart, and a warp if not quite."""
    measured = [] if given.measured is None else [given.measured]
    rough = rough_matrices(target.source, target.output, given.matrices, target.tick)
    for matrix in chain(measured, rough):
        resize, skew = first_resize(target.scorer.setup, matrix)
        if skew < 1:
            yield resize
        if skew > 0.02:
            yield first_warp(matrix)


def _fit_steps(target: Target, scorer: Scorer, known: list[Pipeline]) -> list[Score]:
    target, start = replace(target, scorer=scorer), unfinished(known[0])
    return [finished(target, fitted_resize(target, start) if start.axes else WarpFit(target, start).run())]
