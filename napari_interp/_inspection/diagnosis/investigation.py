"""The course of a diagnosis, from the user's arrays to the report."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._inspection.diagnosis.judging.evidence import Discrepancy, Evidence, gather_evidence
from napari_interp._inspection.diagnosis.judging.scoring import Score, Scorer, lattice, texture
from napari_interp._inspection.diagnosis.reporting.candidate import Candidate, Replay
from napari_interp._inspection.diagnosis.reporting.description import describe
from napari_interp._inspection.diagnosis.reporting.verdict import Report, error_pattern, match_text, miss_text
from napari_interp._inspection.diagnosis.scene import Scene, checked_grid
from napari_interp._inspection.diagnosis.search.beam import Search
from napari_interp._inspection.diagnosis.search.ranking import runners_up, shortlist
from napari_interp._kernels.arrays import Array, native
from napari_interp._kernels.sizes import check_memory
from napari_interp._kernels.threads import Progress
from napari_interp.functional._tensors import tensor

_SCORED_VOXELS = 1728
_ATTEMPTS = 5
_RANKS = (5, 4, 3)


def diagnose(input: ArrayLike, output: ArrayLike, *, grid: ArrayLike | None = None) -> list[Candidate]:
    """Rank the conventions that could have turned `input` into `output`.

    Random values tell conventions apart best. A scan with air all round says little about the edge rule.

    Parameters
    ----------
    input : (N, C, D, H, W), (N, C, H, W) or (N, C, W) array
        What another tool was given, as integers or floats. A lone volume is `array[None, None]`.
    output : (N, C, Do, Ho, Wo), (N, C, Ho, Wo) or (N, C, Wo) array
        What the tool returned. Keep its dtype, since the tolerance follows from it.
    grid : (N, Do, Ho, Wo, 3), (N, Ho, Wo, 2) or (N, Wo, 1) array, optional
        The positions, if the tool sampled at a grid. They may run from -1 to 1 or be in voxels, in xyz or
        zyx order: the units and the order are found from the data. Without a grid, the tool is taken to
        have resized.

    Returns
    -------
    list of Candidate
        Best first, each with `description`, `max_error`, `matches` and `apply(input, grid=None)`.
        Conventions that this data cannot tell apart all match. If none fits, none matches.

    Raises
    ------
    ValueError
        If the shapes do not belong together, or an array holds no finite value.
    TypeError
        If an array does not hold real numbers.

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
    """Do what `diagnose` does, and add the verdict and the residual. `progress` may raise to cancel."""
    source, result, points = _checked_arrays(input, output, grid)
    tick = _ticker(progress)
    with np.errstate(all="ignore"):
        evidence = gather_evidence(source, result, points)
        scores, discrepancy = _settle(evidence, tick)
        level = 0 if discrepancy.matches else math.inf
        best = replace(scores[0], max_error=discrepancy.max_error, level=level)
        ranked = [best, *runners_up(evidence, best, scores[1:], tick)]
        candidates = [_candidate(evidence.scene, score) for score in ranked]
        place = np.argmax(_error_sizes(discrepancy))
        worst = tuple(map(int, np.unravel_index(place, result.shape)))
        if discrepancy.matches:
            text = match_text(candidates, evidence.scene.is_constant)
        else:
            text = miss_text(candidates[0], worst, error_pattern(evidence, best.convention, discrepancy))
    if progress:
        progress(1.0)
    return Report(candidates, text, discrepancy.residual.reshape(result.shape), worst)


def _ticker(progress: Progress | None) -> Callable[..., None]:
    """Make a function to call after each piece of work, which ignores its arguments.

    The length of the search is not known beforehand, so each call covers a share of what is left.
    """
    left = 1.0

    def tick(*_: float) -> None:
        nonlocal left
        left *= 0.998
        if progress:
            progress(1 - left)

    return tick


def _error_sizes(discrepancy: Discrepancy) -> Array:
    """Give the size of each voxel's error. After a miss, only the voxels out of tolerance count."""
    size = np.abs(discrepancy.residual)
    if not math.isfinite(discrepancy.max_error):
        np.nan_to_num(size, copy=False, nan=float(np.finfo(np.float32).max))
    return size if discrepancy.matches else np.multiply(size, discrepancy.wrong, out=size)


def _settle(evidence: Evidence, tick: Callable[..., None]) -> tuple[list[Score], Discrepancy]:
    """Search until the best convention holds on every voxel, or nothing fits.

    Each attempt also scores on the voxels that proved the last one wrong. The result is the shortlist, and
    the discrepancy of its first entry.
    """
    sites = [lattice(texture(evidence.output), _SCORED_VOXELS)]
    scores = shortlist(evidence.scene, Search(Scorer(evidence, sites), tick).run())
    discrepancy = evidence.compare(scores[0].convention, scores[0].precision, tick)
    for _ in range(_ATTEMPTS):
        if discrepancy.matches or not scores[0].fits:
            break
        sites.append(lattice(_error_sizes(discrepancy), _SCORED_VOXELS))
        compared, known = scores[0], [score.convention for score in scores]
        scores = shortlist(evidence.scene, Search(Scorer(evidence, sites), tick).run(known))
        if not scores[0].fits:
            # The last leader fitted all but these voxels, so it is nearer than one bent towards them.
            others = [score for score in scores if score.convention != compared.convention]
            return [compared, *others], discrepancy
        discrepancy = evidence.compare(scores[0].convention, scores[0].precision, tick)
    return scores, discrepancy


def _candidate(scene: Scene, score: Score) -> Candidate:
    description = describe(scene, score.convention, score.precision)
    spatial = slice(3 - scene.axes, None)
    counts = scene.counts[spatial] if scene.grid is None else None
    replay = Replay(score.convention, score.precision, scene.lengths[spatial], counts)
    return Candidate(description, score.max_error, score.fits, replay)


def _checked_arrays(
    input: ArrayLike, output: ArrayLike, grid: ArrayLike | None
) -> tuple[Array, Array, Array | None]:
    """Check that the user's input, output and grid belong together, and give them as arrays."""
    source, result = tensor("input", input, _RANKS), tensor("output", output, _RANKS)
    shapes = f"input has shape {source.shape} and output {result.shape}"
    if source.ndim != result.ndim:
        raise ValueError(f"{shapes}; their ranks must be equal, with N and C first in both")
    if len(source) != len(result):
        raise ValueError(f"{shapes}; their batch sizes (the first axis) must be equal")
    if source.shape[1] != result.shape[1]:
        raise ValueError(
            f"{shapes}; their channels (the second axis) must be equal. Move channels that come last to "
            "axis 1, and give a lone volume as array[None, None]"
        )
    if math.prod(source.shape[:2]) == 0:
        raise ValueError(f"{shapes}; there is no voxel to compare")
    points = None if grid is None else checked_grid(grid, source)
    if points is not None and points.shape[1:-1] != result.shape[2:]:
        raise ValueError(
            f"grid has shape {points.shape} and output {result.shape}; there must be one grid point for "
            "each output voxel"
        )
    check_memory(result.shape, np.dtype("f8,f8"), "the comparison", "crop the input and run the tool again")
    return source, result.astype(native(result.dtype), copy=False), points
