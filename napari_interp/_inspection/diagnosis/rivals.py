"""Order the conventions that fit, and check the runners-up beyond the sample."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from napari_interp._inspection.diagnosis.convention import Convention
from napari_interp._inspection.diagnosis.evidence import Evidence, largest
from napari_interp._inspection.diagnosis.prediction import locate, predict
from napari_interp._inspection.diagnosis.resizing import rows_that_differ
from napari_interp._inspection.diagnosis.sample import Score
from napari_interp._inspection.diagnosis.scene import Scene
from napari_interp._inspection.diagnosis.sites import Site, lattice, texture
from napari_interp._inspection.diagnosis.tools import calls

_MOST_MATCHES = 24
_MISSES = 4
_SMALL = 2**17
"""Up to this many output voxels, every candidate is compared on all of them."""
_WIDE_SAMPLE = 2**15


def _quirks(one: Convention) -> int:
    extras = one.fill != 0, one.factors, one.arithmetic, one.clip, one.grid_type, one.antialias, one.zyx
    return sum(map(bool, extras)) + 2 * sum(map(len, one.ties))


def _plausibility(scene: Scene, one: Convention) -> tuple[int, ...]:
    """Lower is likelier: what some tool does, with few options, then the commonest defaults."""
    tools = calls(scene, one)
    pytorch = any(call.startswith("PyTorch") for call in tools)
    scipy_default = (one.kernel, one.edge) == ("spline", "scipy_constant")
    digits = sum(len(f"{factor:.7g}") for factor in set(one.factors or ()))
    return not tools, _quirks(one), not pytorch, digits, not scipy_default, -len(tools)


def _adds_nothing(one: Convention, fitting: set[Convention]) -> bool:
    """Whether it fits just as well without a detail, which then is not worth a line."""
    plainer = replace(one, arithmetic=""), replace(one, grid_type=""), replace(one, factors=None)
    return any(other != one and other in fitting for other in plainer)


def _distance(score: Score) -> float:
    """Of a miss. A number fitted to a fault hides its pattern, so it must fit far better to lead."""
    one = score.convention
    fitted = one.factors or one.cubic_a not in (0, -0.5, -0.75) or one.fill % 1 > 0
    return float(f"{score.loss * 1.1 ** min(_quirks(one), 8) * (2.5 if fitted else 1):.2g}")


def shortlist(scene: Scene, ranked: list[Score]) -> list[Score]:
    """Those that fit at the tightest level that any does, likeliest first, then the nearest misses."""
    best = ranked[0]
    fitting = [score for score in ranked if best.fits and score.level == best.level]
    conventions = {score.convention for score in fitting}
    fitting = [score for score in fitting if not _adds_nothing(score.convention, conventions)]
    # Under a loose tolerance a wrong convention may fit too, but less closely.
    close = 1.1 * min(score.loss for score in fitting or [best]) + 2 * math.sqrt(best.precision.position_eps)
    fitting.sort(key=lambda score: (max(score.loss, close), _plausibility(scene, score.convention)))
    # Factors that the data cannot tell apart are one answer, given by the first.
    answers = [replace(score.convention, factors=None) for score in fitting]
    fitting = [score for place, score in enumerate(fitting) if answers[place] not in answers[:place]]
    misses = [replace(score, level=math.inf) for score in ranked if score.convention not in conventions]
    misses.sort(key=lambda score: (_distance(score), _plausibility(scene, score.convention)))
    return fitting[:_MOST_MATCHES] + misses[:_MISSES]


def _where_they_differ(scene: Scene, best: Convention, other: Convention) -> list[Site] | None:
    """For resizes that differ only in a few rows, as edge rules do: those rows."""
    if scene.grid is not None or best.clip != other.clip:
        return None
    rows = [rows_that_differ(scene, best, other, axis) for axis in range(3)]
    if sum(len(found) / count for found, count in zip(rows, scene.counts)) > 0.1:
        return None
    whole = np.ix_(*map(np.arange, scene.counts))
    sites = (Site(batch, slice(None), whole) for batch in range(scene.shape[0]))
    return [site.along(axis, found) for site in sites for axis, found in enumerate(rows) if len(found)]


def _checked(evidence: Evidence, score: Score, sites: list[Site]) -> Score:
    scene, one = evidence.scene, score.convention
    for site in sites:
        expected, where = predict(scene, one, site), locate(scene, one, site)
        residual, wrong = evidence.judge(one, score.precision, site, expected, where)
        score = replace(score, max_error=max(score.max_error, largest(residual)))
        if wrong.any():
            return replace(score, level=math.inf)
    return score


def rivals(evidence: Evidence, best: Score, others: list[Score], tick: Callable[[], None]) -> list[Score]:
    """The runners-up, with those that still fit first. None fits unless the best does."""
    checked, wide = [], list[Site]()
    for score in others:
        if evidence.output.size <= _SMALL:
            comparison = evidence.compare(score.convention, score.precision, None)
            level = score.level if comparison.matches else math.inf
            score = replace(score, max_error=comparison.max_error, level=level)
        elif score.fits and best.fits:
            sites = _where_they_differ(evidence.scene, best.convention, score.convention)
            if sites is None:
                sites = wide = wide or [lattice(texture(evidence.output), _WIDE_SAMPLE)]
            score = _checked(evidence, replace(score, max_error=max(score.max_error, best.max_error)), sites)
        checked.append(score if best.fits else replace(score, level=math.inf))
        tick()
    return sorted(checked, key=lambda score: not score.fits)
