"""Put segments that may overlap into a few label volumes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.errors import first_few
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents
from napari_interp._io.formats.dicom.stack import Stack
from napari_interp._spatial.description import Axis, Description, Label

Planes = dict[int, Array]
"""The pixels of one segment, as a bool array for each slice that it reaches."""


class Remarks:
    """What there is to say of segments, gathered so that each thing is said once, with their names."""

    def __init__(self) -> None:
        self._names: dict[str, list[str]] = {}

    def add(self, what: str, label: Label) -> None:
        self._names.setdefault(what, []).append(repr(label.name) if label.name else str(label.value))

    def notes(self) -> Iterator[str]:
        for what, names in self._names.items():
            yield f"{what} {first_few(names)}"


def label_values(numbers: Iterable[int]) -> dict[int, int]:
    """Give segments their own numbers as values, or count them from 1 if one is 0 or out of range."""
    unique = list(dict.fromkeys(numbers))
    keeps_numbers = all(0 < number < 2**16 for number in unique)
    return {number: number if keeps_numbers else place for place, number in enumerate(unique, 1)}


def _blank(shape: Shape, dtype: DTypeLike) -> Array:
    """Return zeros, if they fit in free memory."""
    check_memory(shape, dtype, "the mask", "export fewer of its segments at a time")
    return np.zeros(shape, dtype)


def _has_room(volume: Array, planes: Planes) -> bool:
    return not any(volume[index][inside].any() for index, inside in planes.items())


def packed(
    labels: Sequence[Label], segments: Iterable[Planes], stack: Stack, plane_shape: Shape, progress: Progress
) -> Contents:
    """Paint each segment into the first volume in which it overlaps nothing. That is its label's layer.

    A label that comes with a layer starts its search there. The volumes have the stack's even grid, and a
    leading axis only if there are several.
    """
    shape = (len(stack.places), *plane_shape)
    dtype = np.result_type(np.uint8, *(np.min_scalar_type(label.value) for label in labels))
    volumes = [_blank(shape, dtype)]
    layered = []
    for label, planes in zip(labels, segments, strict=True):
        layer = min(max(label.layer or 0, 0), len(labels))
        while layer < len(volumes) and not _has_room(volumes[layer], planes):
            layer += 1
        while layer >= len(volumes):
            volumes.append(_blank(shape, dtype))
        for index, inside in planes.items():
            volumes[layer][index][inside] = label.value
        layered.append(replace(label, layer=layer))
        progress(len(layered) / len(labels))
    data, description = volumes[0], Description(labels=tuple(replace(one, layer=None) for one in labels))
    if len(volumes) > 1:
        data = np.stack(volumes, out=_blank((len(volumes), *shape), dtype))
        description = Description((Axis("channel"),), labels=tuple(layered))
    mask = stack.placed(data).noting(*stack.notes)
    return replace(mask, kind="labels", is_only_labels=True, description=description)
