"""Which volumes of a mask and an image belong together, and what the rows of a table are called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Shape
from napari_interp._spatial.description import Label
from napari_interp._spatial.volume import Volume, geometry_of, is_mask

_LISTED = 3
_LONGEST_NAME = 60


@dataclass(frozen=True)
class Pairing:
    """One volume of a mask with one of an image, each given by its indices on the leading axes."""

    mask: Shape
    image: Shape
    columns: dict[str, int]
    """The extra columns that tell its rows from those of other time points or channels."""


def check_mask(name: str, mask: Volume) -> None:
    geometry_of(mask, name)
    if not (is_mask(mask) or mask.data.dtype == bool):
        raise ValueError(f"{name} is an image; threshold it, or if it is a mask, give it kind='labels'")


def _has_layers(mask: Volume) -> bool:
    return len(mask.shape) > 3 and any(label.layer is not None for label in mask.description.labels)


def _series_axes(volume: Volume, count: int) -> dict[int, str]:
    """Name those of the first `count` axes that hold more than one volume."""
    kinds = {axis: volume.description.axes[axis].kind for axis in range(count) if volume.shape[axis] > 1}
    is_named = "other" not in kinds.values() and len(set(kinds.values())) == len(kinds)
    return {axis: kind if is_named else f"axis_{axis}" for axis, kind in kinds.items()}


def pairings(mask: Volume, image: Volume | None) -> list[Pairing]:
    """Pair each volume of the mask with each of the image, or in step if both are series."""
    # The axis on which labels overlap is the last of the leading ones, and is no series.
    mask_axes = _series_axes(mask, len(mask.shape) - (4 if _has_layers(mask) else 3))
    image_axes = {} if image is None else _series_axes(image, len(image.shape) - 3)
    image_leading = () if image is None else image.shape[:-3]
    in_step = bool(mask_axes and image_axes)
    if in_step and [mask.shape[axis] for axis in mask_axes] != [image_leading[axis] for axis in image_axes]:
        raise ValueError(
            f"the mask's leading axes are {mask.shape[:-3]} but the image's are {image_leading}; "
            "make them equal, or take one volume of either"
        )
    paired = []
    for mask_item in np.ndindex(mask.shape[:-3]):
        of_mask = {name: mask_item[axis] for axis, name in mask_axes.items()}
        for image_item in np.ndindex(image_leading):
            of_image = {name: image_item[axis] for axis, name in image_axes.items()}
            if not in_step or list(of_mask.values()) == list(of_image.values()):
                paired.append(Pairing(mask_item, image_item, of_mask or of_image))
    return paired


def labels_in(mask: Volume, item: Shape, values: Iterable[int]) -> list[Label]:
    """Describe values of one volume of a mask. `layer` is that volume's place, if there is an axis for it."""
    layer = item[-1] if item else None
    named_layer = layer if _has_layers(mask) else 0
    known = {label.value: label for label in mask.description.labels if (label.layer or 0) == named_layer}
    return [replace(known.get(value, Label(value)), layer=layer) for value in values]


def printable(text: str) -> str:
    """Shorten and clean a name from a file, so that it cannot steer a terminal or flood a message."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:_LONGEST_NAME])
    return shown.strip() + ("..." if len(text) > _LONGEST_NAME else "")


def title_of(label: Label) -> str:
    return printable(label.name) or f"label {label.value}"


def listed(titles: Sequence[str]) -> str:
    """Return the first few, as in "liver, spleen, aorta and 4 more"."""
    shown = [*titles[:_LISTED], f"{len(titles) - _LISTED} more"] if len(titles) > _LISTED else titles
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
