"""Score each case of two folders. One that cannot be scored is kept, with the reason."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_interp._core.errors import EXPECTED, error_text
from napari_interp._core.threads import Progress, stage
from napari_interp._io.files import load
from napari_interp._measure.scored import EmptyMaskError, ListedMask
from napari_interp._measure.scoring import score_table, unanswered_scores
from napari_interp._recipes.datasets.matching import Matches, PairedFiles
from napari_interp._recipes.datasets.privacy import without_folders
from napari_interp._recipes.scoring.pictures import WorstPoint, worst_point
from napari_interp._spatial.volume import Volume

FAILED, NO_PREDICTION, NO_TRUTH, SCORED, BOTH_EMPTY = STATUSES = (
    "failed",
    "no prediction",
    "no truth",
    "scored",
    "both empty",
)
"""In the order of the report."""


@dataclass(frozen=True, eq=False)
class ScoredCase:
    name: str
    status: str
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Its scores, the worst label first. Those of a failed case are of labels that were all missed."""
    error: str = ""
    notes: tuple[str, ...] = ()
    worst: WorstPoint | None = None

    @property
    def rank(self) -> tuple[int, float, float]:
        """A key that puts failures first, and then the largest Hausdorff distance and the lowest Dice."""
        if self.frame.empty:
            return STATUSES.index(self.status), 0, 0
        return STATUSES.index(self.status), -round(self.frame["hd_mm"].max(), 6), self.frame["dice"].mean()


def score_cases(
    matches: Matches, folders: tuple[Path, Path], tolerance: float, progress: Progress | None = None
) -> list[ScoredCase]:
    """Return every case of the folders of predictions and of truths, the worst first."""
    tops = [folder.absolute() for folder in folders]

    def told(text: str) -> str:
        return without_folders(text, [top.parent for top in tops])

    pairs = matches.pairs
    cases = [_case(pair, tolerance, told, stage(progress, at, len(pairs))) for at, pair in enumerate(pairs)]
    cases = _with_organs_named(cases)
    cases += [ScoredCase(told(str(path)), NO_TRUTH) for path in matches.lone_predictions]
    cases += [ScoredCase(told(str(path)), NO_PREDICTION) for path in matches.lone_references]
    return sorted(cases, key=lambda case: case.rank)


def _case(
    pair: PairedFiles, tolerance: float, told: Callable[[str], str], progress: Progress | None
) -> ScoredCase:
    masks: dict[str, Volume] = {}
    notes = []
    try:
        # The truth comes first, so that its labels count as missed if the prediction cannot be read.
        for side, path in (("truth", pair.reference), ("prediction", pair.prediction)):
            scan = load(path, kind=None)
            masks[side] = scan.volume
            notes += [told(f"{path}: {note}") for note in scan.notes]
        table = score_table(masks["prediction"], masks["truth"], tolerance=tolerance, progress=progress)
    # RuntimeError is how zarr's codecs report a damaged chunk.
    except (*EXPECTED, RuntimeError) as error:
        return _failed(pair.name, masks, told(error_text(error)))
    frame = table.frame.iloc[table.worst_first]
    return ScoredCase(pair.name, SCORED, frame, notes=(*notes, *table.notes), worst=worst_point(table))


def _failed(name: str, masks: dict[str, Volume], error: str) -> ScoredCase:
    """Give the labels of the truth the worst scores, or if it is empty, those of the prediction."""
    with suppress(*EXPECTED, RuntimeError):
        for side, mask in masks.items():
            with suppress(EmptyMaskError):
                return ScoredCase(name, FAILED, unanswered_scores(ListedMask.of(side, mask), side), error)
        if len(masks) == 2:
            # With a file for each organ, those outside the scan are rightly empty on both sides.
            return ScoredCase(name, BOTH_EMPTY)
    return ScoredCase(name, FAILED, error=error)


def _with_organs_named(cases: list[ScoredCase]) -> list[ScoredCase]:
    """Where several patients each have a file called liver, give its one label that name."""
    organs = pd.Series([case.name.rpartition("/")[2] for case in cases])
    return [
        replace(case, frame=case.frame.assign(name=organ))
        if is_shared and np.array_equal(case.frame.get("name"), [""])
        else case
        for case, organ, is_shared in zip(cases, organs, organs.duplicated(keep=False))
    ]
