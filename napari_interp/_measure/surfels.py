"""The surface of each label, as the corners of voxels that lie on it, each with an area.

This is the convention of DeepMind's `surface-distance` (Nikolov and others, arXiv 1809.04430). A corner lies
on a label's surface if some but not all of the eight voxels around it have the label. It stands for the
triangles that marching cubes puts between those eight.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from skimage.measure import marching_cubes

from napari_interp._core.arrays import Array, Box, Shape, box_start
from napari_interp._core.threads import Progress
from napari_interp._measure.runs import read_box, walk
from napari_interp._spatial.volume import Volume

OCTANTS = np.indices((2, 2, 2)).reshape(3, 8).T
"""The eight voxels around a corner, in the order of the bits of its code."""
_BITS = (1 << np.arange(8, dtype=np.uint8))[:, None]


class Surface(NamedTuple):
    corners: Array
    """(3, n) indices. Corner i lies between the voxels i - 1 and i."""
    codes: Array
    """For each corner, a bit for each of the voxels around it that has the label."""


class _Found(NamedTuple):
    """The surfaces of several labels, in no order."""

    values: Array
    corners: Array
    codes: Array


def octants_in(code: int) -> Array:
    """Say which of the eight voxels around a corner have the label."""
    return (code >> np.arange(8)) & 1 == 1


@cache
def _triangles() -> tuple[Array, Array]:
    """Return the code of each triangle of marching cubes, and two of its sides in voxels."""
    codes, sides = [], []
    for code in range(1, 255):
        inside = octants_in(code)
        # Where the triangles could be joined in two ways, they cut off the voxels that are fewer.
        fewer = inside if inside.sum() <= 4 else ~inside
        vertices, faces, _, _ = marching_cubes(fewer.reshape(2, 2, 2), 0.5, method="lorensen")  # type: ignore[no-untyped-call]
        codes += [code] * len(faces)
        sides.append(vertices[faces[:, 1:]] - vertices[faces[:, :1]])
    return np.array(codes), np.concatenate(sides).astype(np.float64)


def areas_by_code(affine: Array) -> Array:
    """Return the area in mm² for each of the 256 codes, on a grid with this affine."""
    codes, sides = _triangles()
    sides_mm = sides @ affine[:3, :3].T
    return np.bincount(codes, np.linalg.norm(np.cross(sides_mm[:, 0], sides_mm[:, 1]), axis=1) / 2, 256)


def surfaces_of(mask: Volume, item: Shape, progress: Progress | None) -> dict[int, Surface]:
    """Return the surface of every label in one volume of a mask, from a single pass through it."""

    def in_block(box: Box) -> Iterator[_Found]:
        return _found_in(_with_margin(mask, item, box), box_start(box))

    values, corners, codes = walk([mask], in_block, _joined, progress)
    order = np.argsort(values, kind="stable")
    values, corners, codes = values[order], corners.take(order, axis=1), codes[order]
    ends = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1), len(values)] if len(values) else []
    return {int(values[a]): Surface(corners[:, a:b], codes[a:b]) for a, b in pairwise(ends)}


def _joined(parts: list[_Found]) -> _Found:
    return _Found(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts)))


def _with_margin(mask: Volume, item: Shape, box: Box) -> Array:
    """Read a box with the voxels just before it. Background surrounds the grid, and closes each surface."""
    wider = tuple(slice(max(part.start - 1, 0), part.stop) for part in box)
    margins = [(int(part.start == 0), int(part.stop == n)) for part, n in zip(box, mask.shape[-3:])]
    return np.ascontiguousarray(np.pad(read_box(mask, item, wider), margins))


def _mixed_corners(block: Array) -> Array:
    """Say which of the corners between a block's voxels have more than one value around them."""
    mixed = block[:, :, 1:] != block[:, :, :-1]
    mixed = mixed[:, 1:] | mixed[:, :-1] | (block[:, 1:, 1:] != block[:, :-1, 1:])
    return mixed[1:] | mixed[:-1] | (block[1:, 1:, 1:] != block[:-1, 1:, 1:])


def _found_in(block: Array, origin: Shape) -> Iterator[_Found]:
    """Yield one label at each corner, then another at each corner that has a second, and so on."""
    mixed = _mixed_corners(block)
    flat = np.flatnonzero(mixed).astype(np.int32)
    rows = flat // mixed.shape[2]
    planes = rows // mixed.shape[1]
    corners = np.array([planes, rows - planes * mixed.shape[1], flat - rows * mixed.shape[2]])
    corners += np.array(origin, np.int32)[:, None]
    # A block's rows are one longer than its rows of corners, and its planes have one row more.
    _, height, width = block.shape
    first_voxels = (flat + rows + planes * width).astype(np.intp)
    around = np.array(
        [block.ravel()[step:].take(first_voxels) for step in OCTANTS @ (height * width, width, 1)]
    )
    while True:
        highest = around.max(axis=0)
        values = np.where(highest != 0, highest, around.min(axis=0))
        has_label = around == values
        yield _Found(values, corners, (has_label.view(np.uint8) * _BITS).sum(axis=0, dtype=np.uint8))
        around *= ~has_label
        left = np.flatnonzero(around.any(axis=0))
        if not len(left):
            return
        around, corners = around.take(left, axis=1), corners.take(left, axis=1)
