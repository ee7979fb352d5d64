"""Score on a sample, confirm on everything, and add to the sample whatever proved the best wrong."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._inspection.diagnosis.evidence import Comparison, Evidence, gather_evidence
from napari_interp._inspection.diagnosis.pattern import where_it_lies
from napari_interp._inspection.diagnosis.report import Candidate, Recipe, Report, match_text, miss_text
from napari_interp._inspection.diagnosis.rivals import rivals, shortlist
from napari_interp._inspection.diagnosis.sample import Sample, Score
from napari_interp._inspection.diagnosis.scene import Scene, checked_pair
from napari_interp._inspection.diagnosis.search import Search
from napari_interp._inspection.diagnosis.sites import lattice, texture
from napari_interp._inspection.diagnosis.tools import calls
from napari_interp._inspection.diagnosis.wording import summary
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress

_SAMPLE_VOXELS = 1728
_ATTEMPTS = 5


def diagnose(input: ArrayLike, output: ArrayLike, *, grid: ArrayLike | None = None) -> list[Candidate]:
    """Rank the conventions that could have turned `input` into `output`.

    Parameters
    ----------
    input, output : (N, C, D, H, W), (N, C, H, W) or (N, C, W) arrays
        What another tool was given, and what it returned. The tolerance follows the output's dtype.
    grid : (N, Do, Ho, Wo, 3), (N, Ho, Wo, 2) or (N, Wo, 1) array, optional
        The positions, if the tool sampled at a grid. Their units and order are found from the data.

    Returns
    -------
    list of candidates
        Best first, each with `description`, `max_error`, `matches` and `apply(input, grid=None)`.
        Conventions that this data cannot tell apart all match. If none fits, none matches.

    Examples
    --------
    >>> line = np.array([[[0.0, 8, 4, 20]]])
    >>> best = diagnose(line, np.array([[[0.0, 4, 8, 6, 4, 12, 20, 20]]]))[0]
    >>> best.matches, best.description.split(":")[0]
    (True, 'linear, asymmetric coordinates, border padding')
    """
    return investigate(input, output, grid=grid).candidates


def investigate(
    input: ArrayLike, output: ArrayLike, *, grid: ArrayLike | None = None, progress: Progress | None = None
) -> Report:
    """As `diagnose`, with the verdict in words and the residual. `progress` may raise to cancel."""
    source, result, points = checked_pair(input, output, grid)
    tick = _ticker(progress)
    with np.errstate(all="ignore"):
        evidence = gather_evidence(source, result, points)
        scores, comparison = _settle(evidence, tick)
        best = replace(scores[0], max_error=comparison.max_error, level=0 if comparison.matches else math.inf)
        ranked = [best, *rivals(evidence, best, scores[1:], tick)]
        candidates = [_candidate(evidence.scene, score) for score in ranked]
        place = np.argmax(_error_sizes(comparison))
        worst = tuple(map(int, np.unravel_index(place, result.shape)))
        if comparison.matches:
            text = match_text([one for one in candidates if one.matches], evidence.scene.is_constant)
        else:
            text = miss_text(candidates[0], worst, where_it_lies(evidence, best.convention, comparison))
    if progress:
        progress(1.0)
    return Report(candidates, text, comparison.residual.reshape(result.shape), worst)


def _ticker(progress: Progress | None) -> Callable[..., None]:
    """How long the search will be is not known, so each step covers a share of what is left."""

    def shares() -> Iterator[float]:
        left = 1.0
        while True:
            left *= 0.998
            yield 1 - left

    steps = shares()
    return lambda *_: progress(next(steps)) if progress else None


def _error_sizes(comparison: Comparison) -> Array:
    size = np.abs(comparison.residual)
    if not math.isfinite(comparison.max_error):
        np.nan_to_num(size, copy=False, nan=float(np.finfo(np.float32).max))
    return size if comparison.matches else np.multiply(size, comparison.wrong, out=size)


def _settle(evidence: Evidence, tick: Callable[..., None]) -> tuple[list[Score], Comparison]:
    """The shortlist, and the comparison of its first on every voxel."""
    sites = [lattice(texture(evidence.output), _SAMPLE_VOXELS)]
    scores = shortlist(evidence.scene, Search(Sample(evidence, sites), tick).run())
    comparison = evidence.compare(scores[0].convention, scores[0].precision, tick)
    for _ in range(_ATTEMPTS):
        if comparison.matches or not scores[0].fits:
            break
        sites.append(lattice(_error_sizes(comparison), _SAMPLE_VOXELS))
        compared, known = scores[0], [score.convention for score in scores]
        scores = shortlist(evidence.scene, Search(Sample(evidence, sites), tick).run(known))
        if not scores[0].fits:
            # It fitted all but these voxels, which makes it nearer than one bent towards them.
            others = [score for score in scores if score.convention != compared.convention]
            return [compared, *others], comparison
        comparison = evidence.compare(scores[0].convention, scores[0].precision, tick)
    return scores, comparison


def _candidate(scene: Scene, score: Score) -> Candidate:
    words, tools = summary(scene, score.convention, score.precision), calls(scene, score.convention)
    spatial = slice(3 - scene.axes, None)
    counts = scene.counts[spatial] if scene.grid is None else None
    recipe = Recipe(score.convention, score.precision, scene.lengths[spatial], counts)
    return Candidate(f"{words}: {'; '.join(tools)}" if tools else words, score.max_error, score.fits, recipe)
