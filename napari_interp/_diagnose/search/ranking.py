"""Order the plain guesses that fit, and check the runners-up on more voxels than they were scored on."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._diagnose.code.others import snippets_of_others
from napari_interp._diagnose.judging.evidence import Evidence
from napari_interp._diagnose.judging.scoring import Score, agreement, lattice, texture
from napari_interp._diagnose.pipeline import Pipeline
from napari_interp._diagnose.prediction.axes import axis_weights
from napari_interp._diagnose.progress import Tick
from napari_interp._diagnose.search.fitting import significant
from napari_interp._diagnose.tool_setup import Setup, Shapes, Site

_MOST_MATCHES = 24
_MOST_MISSES = 4
_SMALL = 2**17
"""Up to this many output voxels, every candidate is compared on all of them."""
_WIDE_VOXELS = 2**15


class _Rarity(NamedTuple):
    """A sort key that puts first what some tool does, with few options and the commonest defaults."""

    has_no_tool: bool
    quirks: int
    is_not_pytorchs: bool
    digits: int
    is_not_scipys_default: bool
    minus_tools: int


def _quirks(guess: Pipeline) -> int:
    """Count the unusual options of a guess. A tie that is broken against the rule counts as two."""
    convention = guess.convention
    options: list[object] = [guess.fill, guess.factors, guess.own_range, guess.in_bytes]
    options += [convention.arithmetic, convention.grid_type, convention.antialias, convention.zyx]
    options.append(convention.identity not in ("", convention.coordinates))
    return len([option for option in options if option]) + 2 * guess.tie_count


def _rarity(shapes: Shapes, guess: Pipeline) -> _Rarity:
    tools = {snippet.tool for snippet in snippets_of_others(shapes, guess)}
    return _Rarity(
        has_no_tool=not tools,
        quirks=_quirks(guess),
        is_not_pytorchs="PyTorch" not in tools,
        digits=sum(len(f"{factor:.7g}") for factor in set(guess.factors or ())),
        is_not_scipys_default=(guess.convention.kernel, guess.convention.edge)
        != ("spline", "scipy_constant"),
        minus_tools=-len(tools),
    )


def _adds_nothing(detailed: Pipeline, fitting: set[Pipeline]) -> bool:
    """Whether a guess fits just as well without one of its details, which is then not reported."""
    plainer = detailed.varied(arithmetic=""), detailed.varied(grid_type=""), detailed.with_factors()
    return any(other != detailed and other in fitting for other in plainer)


def _distance(score: Score) -> float:
    """Give a sort key for misses. A number fitted to a fault hides its pattern, so it is penalised."""
    guess = score.guess
    is_bent = guess.factors or guess.convention.cubic_a not in (0, -0.5, -0.75) or guess.fill % 1 > 0
    # Rounding to two digits lets rarity decide between misses that are about as near.
    return significant(score.loss * 1.1 ** min(_quirks(guess), 8) * (2.5 if is_bent else 1), 2)


def _nearest_misses(shapes: Shapes, scores: list[Score]) -> list[Score]:
    # Rarity is slow to work out, so it is left to those that are near enough to be listed.
    furthest = max(sorted(map(_distance, scores))[:_MOST_MISSES], default=0.0)
    near = [score for score in scores if not _distance(score) > furthest]
    near.sort(key=lambda score: (_distance(score), _rarity(shapes, score.guess)))
    return [score.as_miss() for score in near[:_MOST_MISSES]]


def shortlist(shapes: Shapes, ranked: list[Score]) -> list[Score]:
    """Keep the scores that fit at the tightest level that any does, likeliest first, and then near misses."""
    best = ranked[0]
    fitting = [score for score in ranked if best.fits and score.level == best.level]
    guesses = {score.guess for score in fitting}
    fitting = [score for score in fitting if not _adds_nothing(score.guess, guesses)]
    # Under a loose tolerance a wrong convention may fit too, but less closely.
    close = 1.1 * min(score.loss for score in fitting or [best]) + 2 * math.sqrt(best.precision.position_eps)
    fitting.sort(key=lambda score: (max(score.loss, close), _rarity(shapes, score.guess)))
    # Factors that the data cannot tell apart are one answer, given by the first.
    answers: dict[Pipeline, Score] = {}
    for score in fitting:
        answers.setdefault(score.guess.with_factors(), score)
    misses = _nearest_misses(shapes, [score for score in ranked if score.guess not in guesses])
    return list(answers.values())[:_MOST_MATCHES] + misses


def _rows_that_differ(first: Pipeline, second: Pipeline, place: int) -> Array:
    """Find the output rows that two resizes weigh differently, by resizing a random line with each."""
    line = np.random.default_rng(0).random(first.axes[place].length)
    results = []
    for guess in (first, second):
        weights = axis_weights(guess.axes[place])
        inside = (line[weights.index] * weights.weight).sum(axis=1)
        results.append(inside + np.where(weights.outside, weights.outside * guess.fill, 0))
    return np.flatnonzero(~(np.abs(results[0] - results[1]) < 1e-13))


def _where_they_differ(setup: Setup, best: Pipeline, other: Pipeline) -> list[Site] | None:
    """Give the rows in which two resizes differ, if those are few, as with edge rules; or else None."""
    if not best.axes or (best.own_range, best.in_bytes) != (other.own_range, other.in_bytes):
        return None
    differing = [_rows_that_differ(best, other, place) for place in range(3)]
    if sum(len(rows) / count for rows, count in zip(differing, setup.counts)) > 0.1:
        return None
    everywhere = np.ix_(*map(np.arange, setup.counts))
    sites = (Site(batch, slice(None), everywhere) for batch in range(setup.shape[0]))
    return [site.along(axis, rows) for site in sites for axis, rows in enumerate(differing) if len(rows)]


def runners_up(evidence: Evidence, best: Score, others: list[Score], tick: Tick) -> list[Score]:
    """Check the runners-up on more voxels, and put those that fit first. None fits unless the best does."""
    checked, wide = [], list[Site]()
    for score in others:
        holds, error = best.fits, score.max_error
        if evidence.output.size <= _SMALL:
            discrepancy = evidence.compare(score.guess, score.precision, None)
            holds, error = best.fits and discrepancy.matches, discrepancy.max_error
        elif score.fits and best.fits:
            sites = _where_they_differ(evidence.setup, best.guess, score.guess)
            if sites is None:
                sites = wide = wide or [lattice(texture(evidence.output), _WIDE_VOXELS)]
            holds, _, there = agreement(evidence, score.guess, score.precision, sites)
            error = max(error, there, best.max_error)
        checked.append(replace(score if holds else score.as_miss(), max_error=error))
        tick()
    return sorted(checked, key=lambda score: not score.fits)
