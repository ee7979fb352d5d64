"""Look a case's results over as they come: whether one is blank, or its labels came to harm."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.recognition import stem_of
from napari_interp._measure.change import ChangeTable, change_table
from napari_interp._measure.columns import REPORTED_COLUMNS
from napari_interp._measure.marks import VOLUME_PERCENT
from napari_interp._measure.outside import labels_outside, on_faces
from napari_interp._measure.rows import listed, title_of
from napari_interp._recipes.datasets.pictures import Overlay, colours_of, three_planes
from napari_interp._recipes.datasets.rows import facts_of
from napari_interp._recipes.guiding import meant_among
from napari_interp._recipes.roles import Role
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.stored_settings import FIRST_SCAN
from napari_interp._spatial.description import colour_from
from napari_interp._spatial.statistics import is_blank
from napari_interp._spatial.volume import Volume, geometry_of

_MOST_LABELS = 500
"""The report lists this many of a case's labels, the gravest first."""
_MOST_PICTURED = 4
_MARKS = ("lost", "cut", "changed", "")


class Review:
    """What a run has to say of one case. Its leading result comes first, and only a few are held."""

    def __init__(
        self, recipe: SavedRecipe, moved: bool, mask_count: int, backdrop: Volume | None = None
    ) -> None:
        self.flags: list[str] = []
        self.warnings: list[str] = []
        self._recipe, self._moved, self._backdrop = recipe, moved, backdrop
        self._has_one_mask = mask_count <= 1
        self._lead: tuple[Volume, Volume] | None = None
        self._scans: dict[str, Volume] = {}
        self._overlay = Overlay(joins=not self._has_one_mask)
        self._harmed: dict[str, list[str]] = defaultdict(list)
        self._labels: list[dict[str, Any]] = []
        self._summary = ""
        self._masks = self._empty_masks = 0

    def add(self, name: str, role: Role, before: Volume, after: Volume) -> None:
        is_first = self._lead is None
        self._lead = self._lead or (before, after)
        if after.kind == "labels":
            self._add_mask(name, before, after)
        elif role == "scan" and len(self._scans) < _MOST_PICTURED:
            self._scans[name] = after
        if (role == "scan" or (is_first and self._has_one_mask)) and is_blank(after):
            self.flags.append(
                f"{'The result' if is_first else name} is blank: all its voxels have one value."
            )

    def _add_mask(self, name: str, before: Volume, after: Volume) -> None:
        self._masks += 1
        if before.kind == "labels" and is_blank(before):
            self._empty_masks += 1
            return
        colour = self._overlay.add(after)
        if before.kind != "labels":
            return
        # A mask that follows another scan onto the leading one does not lie on that beforehand.
        keeps_means = self._recipe.only_samples and not self._recipe.registration_onto(FIRST_SCAN)
        has_means = self._lead and self._lead[0].kind == "image" and keeps_means and self._has_one_mask
        try:
            change = change_table(before, after, self._lead if has_means else None, moved=self._moved)
        except ValueError as error:
            self.warnings.append(f"The labels were not checked, because {error}.")
            return
        titles = [self._title(name, title_of(label), len(change.labels)) for label in change.labels]
        colours = colours_of(before, np.array([label.value for label in change.labels]))
        self._labels += _label_rows(change, titles, colours if colour is None else [colour] * len(titles))
        self._summary = change.summary
        if meant_among(self._recipe, [name]):
            is_reshaped = self._recipe.reshapes
            self._note_harm(change, titles, _at_edge(after) - _at_edge(before) if is_reshaped else set())

    def _title(self, name: str, label: str, count: int) -> str:
        if self._has_one_mask:
            return label
        return stem_of(Path(name)) if count == 1 else f"{stem_of(Path(name))}: {label}"

    def _note_harm(self, change: ChangeTable, titles: list[str], newly_at_edge: set[int]) -> None:
        wanted = self._recipe.wanted_labels
        for label, title, mark, percent in zip(
            change.labels, titles, change.marks, change.frame["volume_percent"]
        ):
            if wanted is not None and label.value not in wanted:
                continue
            if mark in ("lost", "cut") or label.value in newly_at_edge:
                self._harmed["Lost" if mark == "lost" else "Cut off"].append(title)
            elif self._moved and not self._recipe.reshapes and percent < -VOLUME_PERCENT:
                # Places before and after a warp cannot be compared, so only the volume shows a cut.
                self._harmed["Cut off or shrunk"].append(title)

    def _label_flags(self) -> list[str]:
        flags = [f"{harm}: {listed(list(dict.fromkeys(titles)))}." for harm, titles in self._harmed.items()]
        if self._masks and self._masks == self._empty_masks:
            flags.append("The mask is empty." if self._masks == 1 else "All its masks are empty.")
        return flags

    def _label_summary(self) -> str:
        if self._has_one_mask:
            return self._summary
        marked = [row["name"] for row in self._labels if row["mark"]]
        harm = (
            f"Lost, cut or changed much: {listed(marked)}."
            if marked
            else "No label was lost, cut or changed much."
        )
        return f"{self._masks} masks, of which {self._empty_masks} are empty. {harm}"

    def stored(self) -> dict[str, Any]:
        """Return all that the report will say of the case."""
        assert self._lead
        self._labels.sort(key=lambda row: _MARKS.index(row["mark"]))
        mask, (before, after) = self._overlay.volume, self._lead
        first = next(iter(self._scans.values()), self._backdrop)
        others = list(self._scans.items())[1:]
        row = {
            "flags": self.flags + self._label_flags(),
            "warnings": list(dict.fromkeys(self.warnings)),
            "labels": self._label_summary(),
            "before": facts_of(before),
            "after": facts_of(after),
        }
        return {
            "row": row,
            "labels": self._labels[:_MOST_LABELS],
            "pictures": three_planes(first, mask) if first else three_planes(mask or after, None),
            "further_pictures": {name: three_planes(scan, mask) for name, scan in others},
        }


def _at_edge(mask: Volume) -> set[int]:
    """Return the labels in a mask's outermost voxels. Where sizes are meant to change, that shows a cut."""
    is_at_edge = on_faces(geometry_of(mask))
    return {
        label
        for item in np.ndindex(mask.shape[:-3])
        for label in labels_outside(mask, item, is_at_edge, None)
    }


def _label_rows(change: ChangeTable, titles: list[str], colours: Array | list[Array]) -> list[dict[str, Any]]:
    figures = change.frame.join(change.before.frame.filter(["volume_ml"]))
    figures = figures.filter([column.name for column in REPORTED_COLUMNS])
    return [
        {
            "name": titles[place],
            "colour": colour_from(colours[place][:3].tolist()),
            "mark": change.marks[place],
            **{column: float(value) for column, value in figures.iloc[place].items()},
        }
        for place in change.gravest_first[:_MOST_LABELS]
    ]
