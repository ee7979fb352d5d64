"""Give a measured table the names, colours and ticks that its mask now has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from napari_interp._gui.layers import labels
from napari_interp._gui.layers.labels import LabelKey
from napari_interp._gui.layers.meaning import bright_colour, colour_of_each_label
from napari_interp._gui.measuring.sheets import RowEntry, Sheet
from napari_interp._measure.rows import title_of
from napari_interp._spatial.description import Label, colour_from


@dataclass(frozen=True, eq=False)
class Style:
    """What a worker needs to know of how a layer shows its labels."""

    described: dict[LabelKey, Label]
    hidden: set[LabelKey]
    usual: Callable[..., Any]
    dtype: Any
    overlaps: bool

    @classmethod
    def of(cls, mask: Any) -> Self:
        described, hidden = labels.described_labels(mask), labels.hidden_labels(mask)
        return cls(described, hidden, colour_of_each_label(mask), mask.dtype, labels.has_overlaps(mask))

    def colours(self, listed: Sequence[Label]) -> list[str]:
        """Return each label's colour. One that overlaps others keeps its own, as they may share its value."""
        held = np.iinfo(self.dtype)
        values = [label.value for label in listed if held.min <= label.value <= held.max]
        shown = dict(zip(values, self.usual(np.array(values, self.dtype)).tolist())) if values else {}

        def colour(label: Label) -> str:
            if label.value not in shown or (self.overlaps and label.colour):
                return label.colour or bright_colour(label.value)
            return colour_from(shown[label.value][:3])

        return list(map(colour, listed))

    def as_shown(self, listed: Sequence[Label]) -> list[Label]:
        """Return the labels that are not hidden, each with the colour that it has on screen."""
        shown = [label for label in listed if labels.key_of(label, self.overlaps) not in self.hidden]
        return [replace(label, colour=colour) for label, colour in zip(shown, self.colours(shown))]


def styled(sheet: Sheet, style: Style) -> Sheet:
    if sheet.lists_all:
        sheet = _with_empty_labels(_renamed(sheet, style), style)
    entries = sheet.entries
    own = [style.described.get(one.key, Label(one.key[0])) if one.key else one.label for one in entries]
    colours = style.colours(own)
    shown = [None if entry.key is None else entry.key not in style.hidden for entry in entries]
    keys = [(entry.key, entry.label.value, *entry.items) for entry in entries]
    saved = sheet.saved.assign(colour=colours[: len(sheet.saved)]) if sheet.lists_all else sheet.saved
    return replace(sheet, rows=replace(sheet.rows, colours=colours, shown=shown, keys=keys), saved=saved)


def _renamed(sheet: Sheet, style: Style) -> Sheet:
    now = [style.described.get(entry.key or (0, 0), entry.label) for entry in sheet.entries]
    rows = replace(sheet.rows, frame=sheet.rows.frame.assign(name=list(map(title_of, now))))
    return replace(sheet, rows=rows, saved=sheet.saved.assign(name=[label.name for label in now]))


def _with_empty_labels(sheet: Sheet, style: Style) -> Sheet:
    """List last the labels that are described but have no voxel. They have no figures, and are not saved."""
    measured = {entry.key for entry in sheet.entries}
    empty = [RowEntry(label, key) for key, label in style.described.items() if key not in measured]
    names = {"label": [one.label.value for one in empty], "name": [title_of(one.label) for one in empty]}
    frame = sheet.rows.frame
    frame = pd.concat([frame, pd.DataFrame(names)], ignore_index=True) if empty else frame
    rows = replace(sheet.rows, frame=frame, first_empty=len(sheet.entries))
    return replace(sheet, rows=rows, entries=[*sheet.entries, *empty])
