"""Look a case's result over: what happened to its labels, and whether its mask lay on its scan."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_interp._batch.pictures import colours_of
from napari_interp._inspection.measuring.change import ChangeTable, change_table
from napari_interp._inspection.measuring.outside import labels_outside, outside_grid
from napari_interp._inspection.measuring.rows import listed, title_of
from napari_interp._io.labels import guess_kind
from napari_interp._spatial.description import colour_from
from napari_interp._spatial.orientation import reoriented
from napari_interp._spatial.volume import Volume, geometry_of, is_lazy

_MOST_LABELS = 500
"""The report lists this many of a case's labels, the gravest first."""


@dataclass
class Review:
    flags: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    summary: str = ""
    labels: list[dict[str, Any]] = field(default_factory=list)

    def check_inputs(self, scan: Volume, mask: Volume | None) -> None:
        """Too little of a lazy volume is read to doubt its kind."""
        if scan.kind == "image" and not is_lazy(scan.data) and guess_kind(scan.data) == "labels":
            self.flags.append(
                "It looks like a mask, but was treated as a scan. If it is one, give it after --masks."
            )
        if mask is None:
            return
        if not is_lazy(mask.data) and guess_kind(mask.data) == "image":
            self.flags.append("The mask looks like an image. Are the files swapped?")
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

    def check_labels(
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
        self.summary, self.labels = change.summary, _label_rows(change, before)
        if not change.labels:
            self.flags.append("The mask is empty.")
        lost = [label for label, mark in zip(change.labels, change.marks) if mark == "lost"]
        if titles := [title_of(label) for label in lost if wanted is None or label.value in wanted]:
            self.flags.append(f"Lost: {listed(list(dict.fromkeys(titles)))}.")


def _label_rows(change: ChangeTable, mask: Volume) -> list[dict[str, Any]]:
    figures = change.frame.join(change.before.frame.filter(["volume_ml"]))
    figures = figures.filter(["volume_ml", "volume_percent", "dice", "shift_mm", "mean_change"])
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
