"""Give a fitted pipeline the steps that change few voxels or change them little, and short numbers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from napari_interp._diagnose.convention import INTEGER_RULES
from napari_interp._diagnose.judging.scoring import Score, Scorer
from napari_interp._diagnose.pipeline import NO_LIMITS, Pipeline, Resizing
from napari_interp._diagnose.pipelines import numbers
from napari_interp._diagnose.pipelines.target import Target
from napari_interp._diagnose.pipelines.values import regressed, with_limits_before
from napari_interp._diagnose.prediction.axes import is_copied
from napari_interp._diagnose.prediction.pipelines import only_copies

_MOST_VOLUMES = 1024


def finished(target: Target, pipeline: Pipeline) -> Score[Pipeline]:
    scorer = target.scorer
    trials = chain(
        _own_ranges(pipeline), _clip_moved_first(pipeline), [pipeline], _made_whole(target, pipeline)
    )
    score = next((score for score in map(scorer.score, trials) if score.fits), None)
    if score is None:
        return scorer.score(numbers.shortened(scorer, pipeline))
    if (short := scorer.score(numbers.shortened(scorer, score.guess))).fits:
        score = short
    return replace(score, guess=_for_each_volume(target, score.guess))


def _own_ranges(pipeline: Pipeline) -> Iterator[Pipeline]:
    """scikit-image clips a spline to the range of its input, which in nnU-Net may be one slice."""
    geometry = pipeline.geometry
    if not isinstance(geometry, Resizing):
        return
    if any(axis.convention.kernel == "spline" and not is_copied(axis) for axis in geometry.axes):
        sliced = [k for k, axis in enumerate(geometry.axes) if axis.convention.picks or is_copied(axis)]
        ranges = [(0, 1, 2), *(tuple({0, 1, 2} - {place}) for place in sliced)]
        own = [pipeline.with_geometry(own_range=over) for over in ranges]
        # A clip to the output's ends would hide which range it was, so that is tried last.
        yield from (trial.with_values(after=NO_LIMITS) for trial in (pipeline, *own))
        yield from own


def _clip_moved_first(pipeline: Pipeline) -> Iterator[Pipeline]:
    """Where voxels are only copied a clip may as well come first, as it does before a z-score."""
    geometry, values = pipeline.geometry, pipeline.values
    copies = isinstance(geometry, Resizing) and only_copies(geometry)
    if copies and values.before == NO_LIMITS and values.after != NO_LIMITS:
        yield with_limits_before(pipeline, values.after).with_values(after=NO_LIMITS)


def _made_whole(target: Target, pipeline: Pipeline) -> Iterator[Pipeline]:
    """Allow for samples that were rounded, if the output's values lie one gain apart."""
    scorer, (gain,), (offset,) = target.scorer, pipeline.values.gains, pipeline.values.offsets
    if abs(target.step / abs(gain) - 1) > 0.05:
        return
    if abs(gain - 1) < 0.01 and abs(offset) < 1:
        # So little is only the bias of the output's own rounding.
        plain = pipeline.with_values(gains=(1.0,), offsets=(0.0,)).with_fill(round(pipeline.geometry.fill, 0))
        yield numbers.polished(scorer, plain, keeps_values=True)
    else:
        trials = []
        for rule in INTEGER_RULES:
            trial = regressed(scorer, pipeline.with_values(integers=rule), target.ends)
            trials.append(numbers.fitted(scorer, trial, numbers.scale_numbers(trial, scorer)))
        yield min(trials, key=scorer.loss_of)


def _for_each_volume(target: Target, pipeline: Pipeline) -> Pipeline:
    """Give each volume a gain and an offset of its own, if they need that."""
    evidence, site = target.evidence, target.sites[0]
    volumes = list(np.ndindex(evidence.scene.shape[:2]))
    if not 1 < len(volumes) <= _MOST_VOLUMES:
        return pipeline
    scorers = [Scorer(evidence, [replace(site, batch=n, channels=slice(c, c + 1))]) for n, c in volumes]
    if all(scorer.score(pipeline).fits for scorer in scorers):
        return pipeline
    each = [regressed(scorer, pipeline, pipeline.values.after).values for scorer in scorers]
    gains, offsets = tuple(one.gains[0] for one in each), tuple(one.offsets[0] for one in each)
    trial = pipeline.with_values(gains=gains, offsets=offsets)
    return trial if all(scorer.score(trial).fits for scorer in scorers) else pipeline
