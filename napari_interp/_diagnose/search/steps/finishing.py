"""Give a fitted pipeline the steps that change few voxels or change them little, and short numbers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from napari_interp._diagnose.convention import INTEGER_RULES
from napari_interp._diagnose.judging.scoring import Score, Scorer
from napari_interp._diagnose.pipeline import EACH_VOLUME, NO_LIMITS, Pipeline
from napari_interp._diagnose.search.fitting import fitted
from napari_interp._diagnose.search.steps import numbers
from napari_interp._diagnose.search.steps.target import Target
from napari_interp._diagnose.search.steps.values import regressed, with_limits_before

_MOST_VOLUMES = 1024


def finished(target: Target, pipeline: Pipeline) -> Score:
    """Score the first way to finish a pipeline that fits, or else the pipeline as it is."""
    scorer = target.scorer
    clipped_otherwise = chain(_own_ranges(pipeline), _clip_moved_first(pipeline))
    trials = chain(clipped_otherwise, [pipeline], _made_whole(target, pipeline))
    score = next((score for score in map(scorer.score, trials) if score.fits), None)
    if score is None:
        return scorer.score(numbers.shortened(scorer, pipeline))
    if (short := scorer.score(numbers.shortened(scorer, score.guess))).fits:
        score = short
    return replace(score, guess=_for_each_volume(target, score.guess))


def unfinished(pipeline: Pipeline) -> Pipeline:
    """Take away the steps that a fit cannot work with, so that it can go on from a finished pipeline."""
    gains, offsets = pipeline.values.gains, pipeline.values.offsets
    return replace(pipeline, own_range=()).with_values(integers="", gains=gains[:1], offsets=offsets[:1])


def _own_ranges(pipeline: Pipeline) -> Iterator[Pipeline]:
    """Clip a spline to the range of its input as scikit-image does. In nnU-Net that may be one slice."""
    if not any(axis.convention.kernel == "spline" and not axis.is_copied for axis in pipeline.axes):
        return
    own = [replace(pipeline, own_range=EACH_VOLUME)]
    for across, axis in zip(EACH_VOLUME, pipeline.axes):
        if axis.convention.picks or axis.is_copied:
            own.append(replace(pipeline, own_range=tuple(other for other in EACH_VOLUME if other != across)))
    # A clip to the output's ends would hide which range it was, so that is tried last.
    yield from (trial.with_values(after=NO_LIMITS) for trial in (pipeline, *own))
    yield from own


def _clip_moved_first(pipeline: Pipeline) -> Iterator[Pipeline]:
    """Put the clip first, as it is before a z-score, where voxels are only copied and it may as well be."""
    values = pipeline.values
    if pipeline.axes and pipeline.only_copies and values.before == NO_LIMITS and values.after != NO_LIMITS:
        yield with_limits_before(pipeline, values.after).with_values(after=NO_LIMITS)


def _made_whole(target: Target, pipeline: Pipeline) -> Iterator[Pipeline]:
    """Allow for samples that were rounded, if the output's values lie one gain apart."""
    scorer = target.scorer
    (gain,) = pipeline.values.gains
    (offset,) = pipeline.values.offsets
    if abs(target.step / abs(gain) - 1) > 0.05:
        return
    if abs(gain - 1) < 0.01 and abs(offset) < 1:
        # So little is only the bias of the output's own rounding.
        plain = pipeline.with_values(gains=(1.0,), offsets=(0.0,)).with_fill(round(pipeline.fill, 0))
        yield numbers.polished(scorer, plain, keeps_values=True)
    else:
        trials = []
        for rule in INTEGER_RULES:
            trial = regressed(scorer, pipeline.with_values(integers=rule), target.ends)
            trials.append(fitted(scorer, trial, numbers.scale_numbers(trial, scorer)))
        yield min(trials, key=scorer.loss_of)


def _for_each_volume(target: Target, pipeline: Pipeline) -> Pipeline:
    """Give each volume a gain and an offset of its own, if they need that."""
    evidence, site = target.scorer.evidence, target.scorer.sites[0]
    volumes = list(np.ndindex(evidence.setup.shape[:2]))
    if not 1 < len(volumes) <= _MOST_VOLUMES:
        return pipeline
    scorers = [Scorer(evidence, (replace(site, batch=n, channels=slice(c, c + 1)),)) for n, c in volumes]
    if all(scorer.score(pipeline).fits for scorer in scorers):
        return pipeline
    each = [regressed(scorer, pipeline, pipeline.values.after).values for scorer in scorers]
    gains, offsets = tuple(one.gains[0] for one in each), tuple(one.offsets[0] for one in each)
    trial = pipeline.with_values(gains=gains, offsets=offsets)
    return trial if all(scorer.score(trial).fits for scorer in scorers) else pipeline
