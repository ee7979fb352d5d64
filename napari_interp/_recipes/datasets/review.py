"""Look a case over: whether its mask lay on its scan, its result is blank, or its labels came to harm."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_interp._measure.change import ChangeTable, change_table
from napari_interp._measure.columns import REPORTED_COLUMNS
from napari_interp._measure.marks import VOLUME_PERCENT
from napari_interp._measure.outside import labels_outside, outside_grid
from napari_interp._measure.rows import listed, title_of
from napari_interp._recipes.datasets.pictures import colours_of
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._spatial.description import colour_from
from napari_interp._spatial.orientation import reoriented
from napari_interp._spatial.statistics import is_blank
from napari_interp._spatial.volume import Volume, geometry_of

_MOST_LABELS = 500
"""The report lists this many of a case's labels, the gravest first."""


@dataclass
class Review:
    """What a run has to say of one case."""

    flags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    summary: str = ""
    labels: list[dict[str, Any]] = field(default_factory=list)

    def check_mask(self, scan: Volume, mask: Volume) -> None:
        grid = geometry_of(scan)
        if reoriented(geometry_of(mask), grid.orientation).same_as(grid):
            return
        is_outside = outside_grid(grid, mask)
        if any(labels_outside(mask, item, is_outside, None) for item in np.ndindex(mask.shape[:-3])):
            self.flags.append("The mask is off its scan: some of its labels lie outside, and were cut.")
        else:
            self.flags.append(
                "The mask is off its scan's grid. It was put on that by position in the patient."
            )

    def check_results(
        self,
        recipe: SavedRecipe,
        scans: tuple[Volume, Volume],
        masks: tuple[Volume | None, Volume | None],
        moved: bool,
    ) -> None:
        """Flag a blank result and harmed labels. `scans` and `masks` each hold the input and its result."""
        if is_blank(scans[1]):
            self.flags.append("The result is blank: all its voxels have one value.")
        if scans[0].kind == "labels":
            self._check_labels(*scans, None, moved, recipe.wanted_labels)
        elif masks[0] and masks[1]:
            images = scans if recipe.only_samples else None
            self._check_labels(masks[0], masks[1], images, moved, recipe.wanted_labels)

    def _check_labels(
        self,
        before: Volume,
        after: Volume,
        images: tuple[Volume, Volume] | None,
        moved: bool,
        wanted: list[int] | None,
    ) -> None:
        try:
            change = change_table(before, after, images, moved=moved)
        except ValueError as error:
            self.warnings.append(f"The labels were not checked, because {error}.")
            return
        self.summary = change.summary
        self.labels = _label_rows(change, before)
        if not change.labels:
            self.flags.append("The mask is empty.")
        harmed: dict[str, list[str]] = {"Lost": [], "Cut off": [], "Cut off or shrunk": []}
        for label, mark, percent in zip(change.labels, change.marks, change.frame["volume_percent"]):
            if wanted is not None and label.value not in wanted:
                continue
            if mark in ("lost", "cut"):
                harmed["Lost" if mark == "lost" else "Cut off"].append(title_of(label))
            elif moved and percent < -VOLUME_PERCENT:
                # Places before and after a warp cannot be compared, so only the volume shows a cut.
                harmed["Cut off or shrunk"].append(title_of(label))
        for harm, titles in harmed.items():
            if titles:
                self.flags.append(f"{harm}: {listed(list(dict.fromkeys(titles)))}.")


def _label_rows(change: ChangeTable, mask: Volume) -> list[dict[str, Any]]:
    figures = change.frame.join(change.before.frame.filter(["volume_ml"]))
    figures = figures.filter([column.name for column in REPORTED_COLUMNS])
    colours = colours_of(mask, np.array([label.value for label in change.labels]))
    return [
        {
            "name": title_of(change.labels[place]),
            "colour": colour_from(colours[place, :3].tolist()),
            "mark": change.marks[place],
            **{column: float(value) for column, value in figures.iloc[place].items()},
        }
        for place in change.gravest_first[:_MOST_LABELS]
    ]
