"""The scores of all cases in one table, and a summary of them for each label."""

from collections import Counter

import numpy as np
import pandas as pd

from napari_interp._measure.matching import name_key
from napari_interp._recipes.scoring.cases import (
    BOTH_EMPTY,
    FAILED,
    NO_PREDICTION,
    NO_TRUTH,
    SCORED,
    STATUSES,
    ScoredCase,
)

_COUNTED_AS = {
    FAILED: "failed",
    NO_PREDICTION: "with no prediction",
    NO_TRUTH: "with no truth",
    SCORED: "scored",
    BOTH_EMPTY: "empty on both sides",
}


def counted(cases: list[ScoredCase]) -> str:
    """Sum up the cases, as in "10 cases: 1 failed, 9 scored."."""
    counts = Counter(case.status for case in cases)
    listed = ", ".join(f"{counts[status]} {_COUNTED_AS[status]}" for status in STATUSES if counts[status])
    return f"{len(cases)} {'case' if len(cases) == 1 else 'cases'}: {listed}."


def all_scores(cases: list[ScoredCase]) -> pd.DataFrame:
    """Return a row for each label of each case. A case with no scores has one row, of its name and status."""
    rows = [
        {"case": case.name, **scores, "status": case.status, "error": case.error}
        for case in cases
        for scores in case.frame.to_dict("records") or [{}]
    ]
    # Blanks, and not NaN, which would turn the labels into floats.
    blank = dict.fromkeys(sorted(rows, key=len)[-1], "")
    return pd.DataFrame([blank | row for row in rows], dtype=object)


def by_label(cases: list[ScoredCase]) -> pd.DataFrame:
    """Return a row for each label, the lowest Dice first. Labels are matched by name, or else by value."""
    scores = pd.concat([case.frame for case in cases if not case.frame.empty], ignore_index=True)
    keys = scores["name"].map(name_key).replace("", None)
    # A case may lack the name that its value has in all the others.
    by_value = keys.groupby(scores["label"])
    keys = keys.fillna(by_value.transform("first").where(by_value.transform("nunique") == 1))
    summary = scores.groupby(keys.fillna(" " + scores["label"].astype(str))).agg(
        label=("label", "first"),
        name=("name", "max"),
        cases=("label", "size"),
        unpaired=("hd_mm", lambda distances: int(np.isinf(distances).sum())),
        mean_dice=("dice", "mean"),
        mean_surface_dice=("surface_dice", "mean"),
        median_hd95_mm=("hd95_mm", "median"),
        median_assd_mm=("assd_mm", "median"),
        worst_hd_mm=("hd_mm", "max"),
    )
    return summary.sort_values(["mean_dice", "label"], ignore_index=True)
