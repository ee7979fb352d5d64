"""Masks: tell one from an image, check one that is an argument, and list its labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, is_float, view_of
from napari_interp._core.errors import first_few
from napari_interp._core.tiles import read_blocks
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.volume import Kind, Volume, geometry_of, is_lazy

_LISTED_LABELS = 20
_PLANES = 24
MOST_LABELS = 4096
"""A volume with more values than this is an image."""
_FEW_LABELS = 128
"""A volume with more values than this may be a windowed image, which is flat where it saturates."""


def _samples(data: Any) -> Iterator[Array]:
    """Yield planes spread through the first volume. Of a lazy array, only a box at its centre is read."""
    first = (0,) * (len(data.shape) - 3)
    if is_lazy(data):
        box = (slice(max(0, n // 2 - half), n // 2 + half) for n, half in zip(data.shape[-3:], (4, 128, 128)))
        yield from np.asarray(data[(*first, *box)])
        return
    depth, height, width = data.shape[-3:]
    rows = slice(None, None, 1 + height * width // 2**18)
    is_blank = True
    for z in _spread(np.arange(depth)):
        yield (plane := np.asarray(data[(*first, z, rows)]))
        is_blank = is_blank and not plane.any()
    if is_blank:
        # A small lesion can lie between the planes.
        yield from (
            np.asarray(data[(*first, z)]) for z in _spread(np.flatnonzero(data[first].any(axis=(1, 2))))
        )


def _spread(places: Array) -> Array:
    return places[np.linspace(0, len(places) - 1, min(len(places), _PLANES)).round().astype(int)]


def has_few_values(data: Any, most: int) -> bool:
    """Say whether a sample of the voxels has at most so many values."""
    values: set[float] = set()
    for plane in _samples(data):
        values.update(np.unique(plane).tolist())
        if len(values) > most:
            return False
    return True


def guess_kind(data: Any) -> Kind:
    """Take whole numbers from 0 up for labels if they lie in patches, where neighbours are equal."""
    values: set[float] = set()
    equal_pairs = all_pairs = 0
    for sample in _samples(data):
        plane = sample.astype(np.float64)
        if not np.isfinite(plane).all() or plane.min() < 0 or (plane != np.rint(plane)).any():
            return "image"
        values.update(np.unique(plane).tolist())
        if len(values) > MOST_LABELS:
            return "image"
        counted = plane > 0
        if len(values) > _FEW_LABELS:
            counted &= plane < plane.max()
        pairs = counted[:, 1:] & counted[:, :-1]
        all_pairs += int(pairs.sum())
        equal_pairs += int((pairs & (plane[:, 1:] == plane[:, :-1])).sum())
        # A scan shows its noise in the first planes, and a preview asks at every move of a slider.
        if all_pairs > 2**15 and equal_pairs < 0.2 * all_pairs:
            return "image"
    if not all_pairs:
        is_blank_float = is_float(data.dtype) and values == {0}
        return "image" if is_lazy(data) or is_blank_float else "labels"
    least_equal_share = 0.8 if len(values) > _FEW_LABELS else 0.6
    return "labels" if equal_pairs / all_pairs > least_equal_share else "image"


def looks_like_mask(image: Volume) -> bool:
    """Whether an image is likely a mask that was not read as one. A lazy image is left unread."""
    if image.description.labels:
        return True
    data = image.data
    if is_lazy(data) or guess_kind(data) == "image":
        return False
    has_patches = ((data[..., 1:] == data[..., :-1]) & (data[..., 1:] > 0)).any()
    # A block of one large value is as flat as a mask, but is a phantom.
    is_phantom = data.max() > 255 and len(labels_in(data)) == 1
    return bool(has_patches and data.min() == 0 and not is_phantom)


def geometry_of_mask(mask: Volume, name: str) -> Geometry:
    """Return the geometry of the argument `name`, which must hold labels."""
    geometry = geometry_of(mask, name)
    if mask.kind != "labels":
        raise ValueError(f"{name} is an image; threshold it, or if it is a mask, give it kind='labels'")
    return geometry


def checked_labels(label: Any) -> list[Any]:
    """Return a list from one label or several. None stays in it, and means every label."""
    if label is None:
        return [None]
    labels = np.asarray(label, dtype=object).ravel().tolist()
    if not labels or not all(isinstance(one, int | np.integer) and one != 0 for one in labels):
        raise ValueError(f"label is {label!r}; give whole numbers other than 0, which is the background")
    return labels


def labels_in(data: Any) -> set[Any]:
    """The values of a mask, other than 0.

    A label's first voxel in a slice differs from the one before it and the one above it. Few others do, so
    little is left to sort.
    """
    labels: set[Any] = set()
    for _, block in read_blocks(data):
        # The bits are compared, since NumPy is slow on 16-bit floats.
        width, found = block.shape[-1], []
        for voxels in map(np.ravel, block.view(f"u{block.itemsize}")):
            later = voxels[width:]
            is_new = (later != voxels[width - 1 : -1]) & (later != voxels[:-width])
            found += [voxels[:width], later[np.flatnonzero(is_new)]]
        labels.update(np.unique(np.concatenate(found)).view(block.dtype).tolist())
    return labels - {0}


def lost_by_resizing(before: Volume, after: Volume, least_step: float) -> set[Any]:
    """The labels within the extent of a parallel grid that have no voxel on it.

    They are looked for only if a step of that grid is at least `least_step` of the old voxels.
    """
    if before.kind != "labels" or is_lazy(after.data):
        return set()
    source, target = geometry_of(before), geometry_of(after)
    if np.linalg.norm((source.world_to_index @ target.affine)[:3, :3], axis=0).max() < least_step:
        return set()
    corners = map_points(source.world_to_index, target.corners)
    ends = np.ceil([corners.min(axis=0), corners.max(axis=0)])
    starts, stops = np.clip(ends, 0, before.shape[-3:]).astype(int)
    if (stops == starts).any():
        return set()
    return labels_in(view_of(before.data, map(slice, starts, stops))) - labels_in(after.data)


def listed(labels: set[Any]) -> str:
    """Labels as text, of which only the first are given if there are many."""
    return first_few([str(label) for label in sorted(labels)], _LISTED_LABELS)
