"""The course of a diagnosis, from the user's arrays to its result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress, single_threaded_blas
from napari_interp._diagnose import blaming
from napari_interp._diagnose.convention import Convention
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.filtering import investigate_convolution
from napari_interp._diagnose.given import Given, checked_pair
from napari_interp._diagnose.judging.evidence import Discrepancy, Evidence, gather_evidence
from napari_interp._diagnose.judging.scoring import Score, Scorer, lattice, texture
from napari_interp._diagnose.pipelines.finding import Found, find_pipeline
from napari_interp._diagnose.pipelines.readings import UNEXPLAINED_NUMBERS, has_unexplained_numbers
from napari_interp._diagnose.progress import ticker
from napari_interp._diagnose.report.candidate import Candidate
from napari_interp._diagnose.report.replay import Replay
from napari_interp._diagnose.report.verdict import Diagnosis, concluded
from napari_interp._diagnose.scene import form_of
from napari_interp._diagnose.search.beam import Search
from napari_interp._diagnose.search.ranking import runners_up, shortlist
from napari_interp._spatial.volume import Volume

Tick = Callable[..., None]
_SCORED_VOXELS = 1728
_ATTEMPTS = 5
_AS_LINES = (
    "Arrays of three axes were read as (N, C, W). Give a lone volume as array[None, None], or as a Volume."
)


def diagnose(
    input: ArrayLike | Volume,
    output: ArrayLike | Volume,
    *,
    grid: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
) -> Diagnosis:
    """Find how another tool turned `input` into `output`, without being told what it should have done.

    It finds a resize's convention, any flip, transpose, crop, pad, gain, offset and clip around it, or an
    affine warp. Random values tell conventions apart best, and a real scan shows a warp best.

    Parameters
    ----------
    input : (N, C, D, H, W), (N, C, H, W) or (N, C, W) array or tensor, or Volume
        What another tool was given, as integers or floats. A lone volume is `array[None, None]`. A tensor may
        be on any device, be bfloat16 and carry a gradient.
    output : array, tensor or Volume, with as many axes
        What the tool returned. Keep its dtype, since the tolerance follows from it.
    grid : array or tensor, optional
        The positions, if the tool sampled at a grid: (N, Do, Ho, Wo, 3), the same with its components first,
        or the (N, 3, 4) theta of `affine_grid`. It may run from -1 to 1 or be in voxels, in xyz or zyx
        order, and hold positions or a flow: all of that is found from the data.
    weight : (Cout, Cin / groups, Kd, Kh, Kw) array or tensor, optional
        The kernel, if the tool convolved. Its stride, dilation, padding, groups and flips are found.
    bias : (Cout,) array or tensor, optional
        The bias that goes with `weight`.

    Returns
    -------
    list of Candidate
        Best first, each with `words`, `settings`, `code`, `description`, `max_error`, `matches` and
        `apply(input, grid=None)`. Those that this data cannot tell apart all match. If none fits, none
        matches. The list also has `matched`, `residual`, `worst`, `causes`, `region`, `notes` and `text`.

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
    >>> best.matches, best.words
    (True, 'linear, asymmetric coordinates, border padding')
    """
    return investigate(input, output, grid=grid, weight=weight, bias=bias)


def investigate(
    input: Any,
    output: Any,
    *,
    grid: Any = None,
    weight: Any = None,
    bias: Any = None,
    progress: Progress | None = None,
) -> Diagnosis:
    """Do what `diagnose` does. `progress` may raise to cancel."""
    diagnosis = investigate_given(checked_pair(input, output, grid, weight, bias), ticker(progress))
    if progress:
        progress(1.0)
    return diagnosis


def investigate_given(given: Given, tick: Tick) -> Diagnosis:
    # The search makes many small products, for which BLAS's threads only cost time.
    with np.errstate(all="ignore"), single_threaded_blas():
        return (
            investigate_convolution(given, tick)
            if given.weight is not None
            else _Investigation(given, gather_evidence(given.source, given.output, given.grid), tick).run()
        )


def _is_local(fault: Findings, convention: Convention) -> bool:
    """Whether so few voxels are wrong, and in such a place, that no other step explains them."""
    if fault.causes[0] in ("unwritten", "seam"):
        return fault.wrong < fault.voxels / 50
    # Clipping a spline's overshoot may change just one voxel.
    return fault.wrong == 1 and fault.voxels > 1000 and convention.kernel != "spline"


@dataclass(frozen=True, eq=False)
class _Investigation:
    given: Given
    evidence: Evidence
    tick: Tick

    def run(self) -> Diagnosis:
        interest = texture(self.evidence.output)
        scores, discrepancy = self._settled(interest)
        level = 0 if discrepancy.matches else math.inf
        best: Score[Any] = replace(scores[0], max_error=discrepancy.max_error, level=level)
        ranked: list[Score[Any]] = [best, *runners_up(self.evidence, best, scores[1:], self.tick)]
        if discrepancy.matches and not best.precision.coarse:
            return self._concluded(ranked, discrepancy, None)
        fault = None if discrepancy.matches else blaming.by_region(self.evidence, best.guess, discrepancy)
        if fault and _is_local(fault, best.guess):
            return self._concluded(ranked, discrepancy, fault)
        has_grid = self.given.grid is not None
        found = None if has_grid else find_pipeline(self.evidence, interest, self.given, self.tick)
        # Where both fit only as a half kernel, the plain convention is the simpler answer.
        if found and found.matches and not (discrepancy.matches and found.score.precision.coarse):
            misses = [replace(score, level=math.inf) for score in ranked[:2]]
            pipeline, discrepancy = self._on_every_voxel(found)
            equals = [replace(pipeline, guess=guess) for guess in found.equals]
            notes = (UNEXPLAINED_NUMBERS,) if has_unexplained_numbers(pipeline.guess) else ()
            return self._concluded([pipeline, *equals, *misses], discrepancy, None, notes)
        if fault is None:
            return self._concluded(ranked, discrepancy, None)
        intent, given = self._likeliest_intent(best.guess, fault), self.given
        call = blaming.plain_call(form_of(self.evidence.scene), intent, given.source, given.grid)
        if found and self._is_much_nearer(found.score, best, interest):
            pipeline, discrepancy = self._on_every_voxel(found)
            ranked.insert(0, replace(pipeline, level=math.inf))
            fault = blaming.by_region(self.evidence, pipeline.guess, discrepancy)
        fault = blaming.by_simulation(fault, given.output, call, self.tick)
        return self._concluded(ranked, discrepancy, fault)

    def _on_every_voxel(self, found: Found) -> tuple[Score[Any], Discrepancy]:
        score = found.score
        discrepancy = found.discrepancy or self.evidence.compare(score.guess, score.precision, self.tick)
        return replace(score, max_error=discrepancy.max_error), discrepancy

    def _settled(self, interest: Array) -> tuple[list[Score[Convention]], Discrepancy]:
        """Search until the best convention holds on every voxel, or nothing fits.

        Each attempt also scores on the voxels that proved the last one wrong. The result is the shortlist,
        and the discrepancy of its first entry.
        """
        evidence, sites = self.evidence, [lattice(interest, _SCORED_VOXELS)]
        scores = shortlist(evidence.scene, Search(Scorer(evidence, sites), self.tick).run())
        discrepancy = evidence.compare(scores[0].guess, scores[0].precision, self.tick)
        for _ in range(_ATTEMPTS):
            if discrepancy.matches or not scores[0].fits:
                break
            sites.append(lattice(discrepancy.error_sizes(), _SCORED_VOXELS))
            compared, known = scores[0], [score.guess for score in scores]
            scores = shortlist(evidence.scene, Search(Scorer(evidence, sites), self.tick).run(known))
            if not scores[0].fits:
                # The last leader fitted all but these voxels, so it is nearer than one bent towards them.
                return [compared, *(score for score in scores if score.guess != compared.guess)], discrepancy
            discrepancy = evidence.compare(scores[0].guess, scores[0].precision, self.tick)
        return scores, discrepancy

    def _is_much_nearer(self, first: Score[Any], second: Score[Any], interest: Array) -> bool:
        scorer = Scorer(self.evidence, [lattice(interest, 4 * _SCORED_VOXELS)])
        return scorer.loss_of(first.guess) < 0.5 * scorer.loss_of(second.guess)

    def _likeliest_intent(self, best: Convention, fault: Findings) -> Convention:
        """A convention that is right on most voxels was meant. Otherwise PyTorch's default probably was."""
        if fault.wrong < fault.voxels / 2:
            return best
        if self.given.grid is None:
            rule = "align_corners" if best.coordinates == "align_corners" else "half_pixel"
            return Convention("linear", rule)
        edge = best.edge if best.edge in ("border", "mirror", "symmetric") else "zeros"
        return Convention("linear", best.coordinates, edge)

    def _concluded(
        self,
        scores: list[Score[Any]],
        discrepancy: Discrepancy,
        fault: Findings | None,
        notes: tuple[str, ...] = (),
    ) -> Diagnosis:
        given, scene = self.given, self.evidence.scene
        form, ends = form_of(scene, given.source.dtype), given.range
        replays = [
            Replay(
                score.guess, score.precision, form, ends, given.added, given.grid_dtype, layouts=given.layouts
            )
            for score in scores
        ]
        candidates = [
            Candidate(score.max_error, score.fits, replay) for score, replay in zip(scores, replays)
        ]
        if not discrepancy.matches and scene.axes == 1 and min(scene.shape[:2]) > 1:
            notes += (_AS_LINES,)
        return concluded(given, candidates, discrepancy, fault, notes)
