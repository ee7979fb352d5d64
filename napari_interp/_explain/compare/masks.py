"""One resize of a mask under each interpolation that suits labels, and what each does to every organ."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from napari_interp._core.threads import Progress, stage
from napari_interp._explain.compare.interpolators import onto, trip_grids
from napari_interp._explain.compare.modes import Variant
from napari_interp._explain.compare.panels import Comparison, of_plan
from napari_interp._explain.compare.scores import as_table, organ_rows
from napari_interp._spatial.interpolations import INTERPOLATIONS, interpolations_for
from napari_interp._spatial.plan import Plan
from napari_interp._spatial.summary import format_spacing
from napari_interp._spatial.volume import Volume, geometry_of


def _after_round_trip(name: str, resized: Plan) -> Volume:
    """Take a mask through the three legs that `interpolators.py` describes."""
    coarse, between = trip_grids(resized)
    mask = onto(resized.source, coarse, interpolation="nearest").result()
    mask = onto(mask, between, interpolation=name).result()
    return onto(mask, geometry_of(resized.source)).result()


def _scores(plans: Mapping[str, Plan], progress: Progress | None) -> Any:
    """A DataFrame, as `compare` describes it. One interpolation's masks are in memory at a time."""
    # This loads pandas, which would slow down the start of every command.
    from napari_interp._measure.change import change_table

    frames = {}
    for place, (name, plan) in enumerate(plans.items()):
        step = [stage(stage(progress, place, len(plans)), done, 3) for done in range(3)]
        change = change_table(plan.source, plan.result(step[0]), progress=step[1])
        trip = change_table(plan.source, _after_round_trip(name, plan), progress=step[2])
        frames[name] = change.frame.assign(round_trip_dice=trip.frame["dice"])
    organs = change.before
    if not organs.labels:
        raise ValueError("the mask is empty, so there is nothing to compare; choose another")
    rows = []
    for measure in ("round_trip_dice", "volume_percent", "shift_mm"):
        scores = {name: frame[measure].to_numpy() for name, frame in frames.items()}
        rows += organ_rows(measure, organs, scores, range(len(organs.labels)))
    return as_table(rows)


def mask_interpolations(variant: Variant) -> Comparison:
    plans = {name: variant(interpolation=name) for name in interpolations_for("labels")}
    base = next(iter(plans.values()))
    before, after = map(format_spacing, (geometry_of(base.source), base.geometry))
    return Comparison(
        base,
        tuple(
            of_plan(name, f"{name}: {INTERPOLATIONS[name].on_labels}", plan) for name, plan in plans.items()
        ),
        len(plans),
        (f"Each interpolation takes the mask from {before} to {after}.",),
        score=partial(_scores, plans),
    )
