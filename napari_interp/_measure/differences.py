"""Which voxels a prediction missed, and which it added, for display."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._core.sizes import check_memory
from napari_interp._measure.dice import SegmentPair
from napari_interp._measure.runs import renumbered
from napari_interp._measure.scoring import ScoreTable
from napari_interp._spatial.description import Description, Label
from napari_interp._spatial.resizing import plan_resample_like
from napari_interp._spatial.volume import Volume

MISSED = Label(1, "missed", "#3d9bff")
ADDED = Label(1, "added", "#ff8a1f")
"""Blue and orange, which colour-blind eyes tell apart too."""


class Differences(NamedTuple):
    """Two 3-D masks of 0 and 1. A voxel that got the wrong label is in both."""

    missed: Volume
    """On the truth's grid, its voxels that the prediction does not give the same label."""
    added: Volume
    """On the prediction's grid, its voxels that the truth does not give the same label."""


def differences(table: ScoreTable, row: int | None = None) -> Differences:
    """Return what was missed and added in one row, or in all rows. Of a series, that is the first volume."""
    rows = [one for one in table.rows if one.at == table.rows[0].at] if row is None else [table.rows[row]]
    pairs = [one.segments for one in rows]
    return Differences(
        _unanswered(table.truth, table.prediction, pairs, MISSED),
        _unanswered(table.prediction, table.truth, [(second, first) for first, second in pairs], ADDED),
    )


def _unanswered(mask: Volume, other: Volume, pairs: list[SegmentPair], label: Label) -> Volume:
    """Mark the voxels of each pair's first label at whose centres `other` does not have the second."""
    groups: dict[tuple[Shape, Shape | None], list[tuple[int, int]]] = defaultdict(list)
    for ours, theirs in pairs:
        if ours:
            groups[ours.item, theirs and theirs.item].append((ours.value, theirs.value if theirs else 0))
    check_memory(mask.shape[-3:], np.uint32, "the picture of the differences", "crop the masks")
    marked = np.zeros(mask.shape[-3:], bool)
    for (item, other_item), values in groups.items():
        numbered = _numbered(mask, item, [value for value, _ in values])
        is_unanswered = numbered.data != 0
        if other_item is not None:
            answers = _numbered(other, other_item, [value for _, value in values])
            plan = plan_resample_like(answers, numbered, interpolation="nearest", padding_mode="zeros")
            is_unanswered &= numbered.data != plan.run().data
        marked |= is_unanswered
    return Volume(marked.view(np.uint8), mask.affine, "labels", description=Description(labels=(label,)))


def _numbered(mask: Volume, item: Shape, values: list[int]) -> Volume:
    """Return one volume of a mask with these values counted from 1, and without any other."""
    numbers = {value: number for number, value in enumerate(values, 1)}
    voxels = renumbered(np.asarray(mask.data[item]), numbers, np.min_scalar_type(len(values)))
    return Volume(voxels, mask.affine, "labels")
