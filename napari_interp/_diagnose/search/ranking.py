"""Order the conventions that fit, and check the runners-up on more voxels than they were scored on."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_interp._diagnose.code.others import snippets_of_others
from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.judging.evidence import Evidence, largest_error
from napari_interp._diagnose.judging.scoring import Score, lattice, texture
from napari_interp._diagnose.prediction.resizing import rows_that_differ
from napari_interp._diagnose.prediction.values import footprint, locate, predict
from napari_interp._diagnose.scene import Scene, Site, form_of

_MOST_MATCHES = 24
_MOST_MISSES = 4
_SMALL = 2**17
"""Up to this many output voxels, every candidate is compared on all of them."""
_WIDE_VOXELS = 2**15


def _quirks(convention: Convention) -> int:
    """Count the unusual options of a convention. A tie that is broken against the rule counts as two."""
    options: list[object] = [convention.fill, convention.factors, convention.arithmetic, convention.clip]
    options += [convention.grid_type, convention.antialias, convention.zyx]
    options.append(convention.identity not in ("", convention.coordinates))
    return len([option for option in options if option]) + 2 * sum(map(len, convention.ties))


def _plausibility(scene: Scene, convention: Convention) -> tuple[int, ...]:
    """Give a sort key that puts first what some tool does, with few options and the commonest defaults."""
    tools = {snippet.tool for snippet in snippets_of_others(form_of(scene), convention)}
    pytorch = "PyTorch" in tools
    scipy_default = (convention.kernel, convention.edge) == ("spline", "scipy_constant")
    digits = sum(len(f"{factor:.7g}") for factor in set(convention.factors or ()))
    return not tools, _quirks(convention), not pytorch, digits, not scipy_default, -len(tools)


def _adds_nothing(detailed: Convention, fitting: set[Convention]) -> bool:
    """Whether a convention fits just as well without one of its details, which is then not reported."""
    plain = replace(detailed, arithmetic=""), replace(detailed, grid_type=""), replace(detailed, factors=None)
    return any(other != detailed and other in fitting for other in plain)


def _distance(score: Score[Convention]) -> float:
    """Give a sort key for misses. A number fitted to a fault hides its pattern, so it is penalised."""
    convention = score.guess
    fitted = convention.factors or convention.cubic_a not in (0, -0.5, -0.75) or convention.fill % 1 > 0
    distance = score.loss * 1.1 ** min(_quirks(convention), 8) * (2.5 if fitted else 1)
    # Rounding to two digits lets plausibility decide between misses that are about as near.
    return float(f"{distance:.2g}")


def shortlist(scene: Scene, ranked: list[Score[Convention]]) -> list[Score[Convention]]:
    """Keep the scores that fit at the tightest level that any does, likeliest first, and then near misses."""
    best = ranked[0]
    fitting = [score for score in ranked if best.fits and score.level == best.level]
    conventions = {score.guess for score in fitting}
    fitting = [score for score in fitting if not _adds_nothing(score.guess, conventions)]
    # Under a loose tolerance a wrong convention may fit too, but less closely.
    close = 1.1 * min(score.loss for score in fitting or [best]) + 2 * math.sqrt(best.precision.position_eps)
    fitting.sort(key=lambda score: (max(score.loss, close), _plausibility(scene, score.guess)))
    # Factors that the data cannot tell apart are one answer, given by the first.
    answers = [replace(score.guess, factors=None) for score in fitting]
    fitting = [score for place, score in enumerate(fitting) if answers[place] not in answers[:place]]
    misses = [replace(score, level=math.inf) for score in ranked if score.guess not in conventions]
    misses.sort(key=lambda score: (_distance(score), _plausibility(scene, score.guess)))
    return fitting[:_MOST_MATCHES] + misses[:_MOST_MISSES]


def _where_they_differ(scene: Scene, best: Convention, other: Convention) -> list[Site] | None:
    """Give the rows in which two resizes differ, if those are few, as with edge rules; or else None."""
    if scene.grid is not None or best.clip != other.clip:
        return None
    differing = [rows_that_differ(scene, best, other, axis) for axis in range(3)]
    if sum(len(rows) / count for rows, count in zip(differing, scene.counts)) > 0.1:
        return None
    everywhere = np.ix_(*map(np.arange, scene.counts))
    sites = (Site(batch, slice(None), everywhere) for batch in range(scene.shape[0]))
    return [site.along(axis, rows) for site in sites for axis, rows in enumerate(differing) if len(rows)]


def _checked(evidence: Evidence, score: Score[Convention], sites: list[Site]) -> Score[Convention]:
    """Judge a score's convention on more sites, and update its error and whether it fits."""
    scene, convention = evidence.scene, score.guess
    for site in sites:
        expected, indices = predict(scene, convention, site), locate(scene, convention, site)
        residual, wrong = evidence.judge(
            footprint(scene, convention), score.precision, site, expected, indices
        )
        score = replace(score, max_error=max(score.max_error, largest_error(residual)))
        if wrong.any():
            return replace(score, level=math.inf)
    return score


def runners_up(
    evidence: Evidence, best: Score[Convention], others: list[Score[Convention]], tick: Callable[[], None]
) -> list[Score[Convention]]:
    """Check the runners-up on more voxels, and put those that fit first. None fits unless the best does."""
    checked, wide = [], list[Site]()
    for score in others:
        if evidence.output.size <= _SMALL:
            discrepancy = evidence.compare(score.guess, score.precision, None)
            level = score.level if discrepancy.matches else math.inf
            score = replace(score, max_error=discrepancy.max_error, level=level)
        elif score.fits and best.fits:
            sites = _where_they_differ(evidence.scene, best.guess, score.guess)
            if sites is None:
                wide = wide or [lattice(texture(evidence.output), _WIDE_VOXELS)]
                sites = wide
            score = _checked(evidence, replace(score, max_error=max(score.max_error, best.max_error)), sites)
        checked.append(score if best.fits else replace(score, level=math.inf))
        tick()
    return sorted(checked, key=lambda score: not score.fits)
