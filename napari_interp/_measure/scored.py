"""One of the two masks that are scored: check that it is a mask, and list its labels."""

from dataclasses import dataclass, replace
from typing import Self

from napari_interp._core.arrays import Shape
from napari_interp._core.threads import Progress
from napari_interp._measure.dice import Segment
from napari_interp._measure.rows import labels_in, pairings
from napari_interp._measure.runs import SpeckleError
from napari_interp._measure.table import label_table
from napari_interp._spatial.description import Label
from napari_interp._spatial.masks import guess_kind
from napari_interp._spatial.volume import Volume, geometry_of, is_mask

_IS_IMAGE = "{} is an image, and not a mask of labels; give its mask, or threshold it"
_FEW_LABELS = 16
"""Whole numbers of so few values are labels, however they are scattered."""


class EmptyMaskError(ValueError):
    """Every voxel of a mask is 0."""


@dataclass(frozen=True, eq=False)
class ListedMask:
    """A mask that is known to have labels, with a list of them."""

    volume: Volume
    segments: dict[Shape, dict[Label, Segment | None]]
    """The labels at each index of a series, or at () if it is none. Those that are only named have None."""
    series_axes: tuple[str, ...]

    @classmethod
    def of(cls, name: str, given: Volume, progress: Progress | None = None) -> Self:
        """List the argument `name`. It may be of kind "image" if its voxels are plainly labels."""
        geometry_of(given, name)
        mask = replace(given, kind="labels")
        try:
            table = label_table(mask, None, progress)
        except SpeckleError:
            raise ValueError(_IS_IMAGE.format(name)) from None
        except ValueError as error:
            raise ValueError(str(error).replace("the mask", name, 1)) from None
        if not table.labels:
            raise EmptyMaskError(f"{name} is empty: every voxel of it is 0. Check that it is the right mask")
        if _is_image(given, [label.value for label in table.labels]):
            raise ValueError(_IS_IMAGE.format(name))
        paired = pairings(mask, None)
        segments: dict[Shape, dict[Label, Segment | None]] = {}
        for pairing in paired:
            described = labels_in(mask, pairing.mask, [label.value for label in mask.description.labels])
            named = [label for label in described if label.name and label.value]
            segments.setdefault(tuple(pairing.columns.values()), {}).update(dict.fromkeys(named))
        for label, pairing, voxels in zip(table.labels, table.pairings, table.frame["voxels"].tolist()):
            segments[tuple(pairing.columns.values())][label] = Segment(pairing.mask, label.value, voxels)
        return cls(mask, segments, tuple(paired[0].columns))

    def segment(self, at: Shape, label: Label | None) -> Segment | None:
        return self.segments[at][label] if label else None

    def present(self, at: Shape) -> list[Label]:
        """The labels that have a voxel at one index of the series."""
        return [label for label, segment in self.segments[at].items() if segment]


def _is_image(given: Volume, values: list[int]) -> bool:
    negative = {value for value in values if value < 0}
    if is_mask(given):
        return len(negative) > _FEW_LABELS
    return bool(negative) or (len(set(values)) > _FEW_LABELS and guess_kind(given.data) == "image")
