"""The course of a diagnosis, from the user's arrays to its result."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arrays import Array
from napari_interp._core.threads import Progress, single_threaded_blas
from napari_interp._diagnose import blaming
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.filtering import investigate_convolution
from napari_interp._diagnose.given import Given, checked_pair
from napari_interp._diagnose.judging.evidence import gather_evidence
from napari_interp._diagnose.judging.scoring import SCORED_VOXELS, Scorer, lattice, texture
from napari_interp._diagnose.progress import Tick, ticker
from napari_interp._diagnose.report.candidate import Candidate
from napari_interp._diagnose.report.replay import replay_of
from napari_interp._diagnose.report.verdict import Diagnosis, concluded
from napari_interp._diagnose.search.finding import Shortlist, find_plain, find_with_steps
from napari_interp._diagnose.search.steps.readings import UNEXPLAINED_NUMBERS, has_unexplained_numbers
from napari_interp._spatial.volume import Volume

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
    """Diagnose as `diagnose` does, and report to `progress`, which may raise to cancel."""
    diagnosis = investigate_given(checked_pair(input, output, grid, weight, bias), ticker(progress))
    if progress:
        progress(1.0)
    return diagnosis


def investigate_given(given: Given, tick: Tick) -> Diagnosis:
    # The search makes many small products, for which BLAS's threads only cost time.
    with np.errstate(all="ignore"), single_threaded_blas():
        if given.weight is not None:
            return investigate_convolution(given, tick)
        found, fault = _explained(given, tick)
        return _concluded(given, found, fault)


def _explained(given: Given, tick: Tick) -> tuple[Shortlist, Findings | None]:
    """Find the simplest pipelines that match, or else the nearest ones and the fault."""
    evidence = gather_evidence(given.source, given.output, given.grid)
    interest = texture(evidence.output)
    plain = find_plain(evidence, interest, given, tick)
    if plain.matches and not plain.best.precision.coarse:
        return plain, None
    fault = None if plain.matches else blaming.by_region(evidence, plain.best.guess, plain.discrepancy)
    if fault and blaming.is_local(fault, plain.best.guess):
        return plain, fault
    stepped = find_with_steps(evidence, interest, given, tick)
    # Where both fit only as a half kernel, the plain guess is the simpler answer.
    if stepped and stepped.matches and not (plain.matches and stepped.best.precision.coarse):
        stepped.scores += [score.as_miss() for score in plain.scores[:2]]
        return stepped, None
    if fault is None:
        return plain, None
    nearest = plain
    intent = blaming.likeliest_intent(evidence.setup, plain.best.guess, fault)
    if stepped and _is_much_nearer(stepped, plain, interest):
        nearest, stepped.scores = stepped, [stepped.best.as_miss(), *plain.scores]
        fault = blaming.by_region(evidence, stepped.best.guess, stepped.discrepancy)
    return nearest, blaming.by_simulation(fault, given, intent, tick)


def _is_much_nearer(first: Shortlist, second: Shortlist, interest: Array) -> bool:
    scorer = Scorer(first.evidence, (lattice(interest, 4 * SCORED_VOXELS),))
    return scorer.loss_of(first.scores[0].guess) < 0.5 * scorer.loss_of(second.scores[0].guess)


def _concluded(given: Given, found: Shortlist, fault: Findings | None) -> Diagnosis:
    candidates = [
        Candidate(score.max_error, score.fits, replay_of(given, score.guess, score.precision))
        for score in found.scores
    ]
    notes: tuple[str, ...] = ()
    if found.matches and has_unexplained_numbers(found.best.guess):
        notes = (UNEXPLAINED_NUMBERS,)
    elif not found.matches and given.source.ndim == 3 and min(given.source.shape[:2]) > 1:
        notes = (_AS_LINES,)
    return concluded(given, candidates, found.discrepancy, fault, notes)
