"""Cut the voxels of a mask into parts that each lie in one voxel of another volume, on any grid.

Between parallel grids the parts are exact. Between oblique ones, points spread through each voxel stand for
them.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_shape, box_start, shared_box, whole
from napari_interp._core.threads import Progress
from napari_interp._core.tiles import tiles
from napari_interp._measure.runs import (
    Result,
    Runs,
    as_integers,
    box_of_labels,
    grouped,
    in_memory_order,
    pieces_of,
    placed_in,
    read_box,
    walk,
)
from napari_interp._spatial.geometry import Geometry, map_points, per_axis
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.volume import Volume, geometry_of

TIE = 1e-3
"""A position within this many voxels of a face lies on it. That allows for headers stored as float32."""
_DRIFT = 0.01
"""Grids that drift apart by fewer voxels than this, from end to end, differ only by a header's rounding."""
_POINTS_PER_LABEL = 2**15
_POINTS_FOR_SMALL_LABELS = 2**22
"""A small label gets more points in each voxel, up to the first number. Many labels share the second."""
_POINTS_AT_ONCE = 2**16
_POINT_STEP = 1.2207440846 ** -np.arange(1.0, 4)
"""The multiples of this step, less their whole parts, fill a cube evenly (Roberts' R3 sequence)."""
_VOXEL_STEPS = np.sqrt([[2, 3, 5], [7, 11, 13], [17, 19, 23]])
"""Each voxel starts that sequence elsewhere, so that the errors along a flat face cancel."""


class Block(NamedTuple):
    """A box of a volume's voxels."""

    voxels: Array
    box: Box


@dataclass(frozen=True)
class Parts:
    """Parts of a mask's voxels, each with its label and the other volume's value, as two 3-D arrays."""

    labels: Array
    values: Array
    widths: tuple[Array, ...]
    """The widths of the parts along each axis, in voxels of the mask."""

    @classmethod
    def whole_voxels(cls, labels: Array, values: Array) -> Self:
        """Take two 2-D arrays whose voxels coincide."""
        return cls(labels[None], values[None], tuple(np.ones(n) for n in (1, *labels.shape)))

    def sizes(self, runs: Runs) -> Array:
        """Return the volume of each run of parts, in voxels of the mask."""
        z, y, x = np.unravel_index(runs.starts, runs.shape)
        faces = np.append(0, np.cumsum(self.widths[2]))
        return self.widths[0][z] * self.widths[1][y] * (faces[x + runs.lengths] - faces[x])


def walk_overlaps(
    volumes: tuple[Volume, Volume],
    items: tuple[Shape, Shape],
    measure: Callable[[Parts], Result],
    merge: Callable[[list[Result]], Result],
    progress: Progress | None,
    *,
    voxels: Mapping[int, int],
    density: float,
) -> Result:
    """Measure where the labels of a mask overlap another volume. What lies outside that volume is left out.

    `volumes` are the mask and the other, and `items` their indices on the leading axes. The last two are
    for oblique grids: each label's number of voxels, and the fewest points in each voxel of the other.
    """
    mask, other, matrix, is_parallel = lined_up(*volumes)
    ratio = min(abs(np.linalg.det(matrix)), math.prod(other.shape[-3:]))
    reach = _covered(np.linalg.inv(matrix), whole(other.shape[-3:]), whole(mask.shape[-3:]))
    least = min(_POINTS_PER_LABEL, _POINTS_FOR_SMALL_LABELS / max(len(voxels), 1))

    def points_per_voxel(label: int) -> int:
        # Powers of two leave few different numbers, and labels that share one are sampled together.
        for_small_label = 2 ** math.ceil(math.log2(max(least / voxels[label], 1)))
        return int(max(for_small_label, math.ceil(round(density * ratio, 3))))

    def in_block(box: Box) -> Iterator[Result]:
        # One part of background gives even an empty block a result.
        yield measure(Parts.whole_voxels(*(np.zeros((1, 1), one.data.dtype) for one in (mask, other))))
        labels = _labelled(mask, items[0], box, reach)
        under = labels and _covered(matrix, labels.box, whole(other.shape[-3:]))
        if labels is None or under is None:
            return
        values = Block(read_box(other, items[1], under), under)
        if is_parallel:
            yield from map(measure, _exact_parts(labels, values, matrix))
        else:
            yield from map(measure, _sampled_parts(labels, values, matrix, points_per_voxel))

    return walk([mask, other], in_block, merge, progress, ratio)


def lined_up(mask: Volume, other: Volume) -> tuple[Volume, Volume, Array, bool]:
    """Return both in one order of axes, the matrix between their indices, and whether it is diagonal."""
    other = in_memory_order(other)
    grid = geometry_of(other)
    mask = reorient(mask, grid.orientation)
    matrix, lengths = grid.world_to_index @ mask.affine, mask.shape[-3:]
    whole_steps = per_axis(1, matrix[:3, 3].round())
    if (np.abs(matrix - whole_steps) @ (*lengths, 1) < _DRIFT).all():
        return mask, other, whole_steps, True
    slant = matrix[:3, :3] * (1 - np.eye(3))
    if (np.abs(slant) @ lengths < _DRIFT * np.minimum(matrix.diagonal()[:3], 1)).all():
        matrix[:3, :3] -= slant
        return mask, other, matrix, True
    # The points follow the mask's indices, which must not depend on how it is stored.
    mask = reorient(mask, "SAR")
    return mask, other, grid.world_to_index @ mask.affine, False


def _within(box: Box, bounds: Box) -> Box | None:
    shared = shared_box(box, bounds)
    return shared if min(box_shape(shared)) > 0 else None


def _covered(matrix: Array, box: Box, bounds: Box) -> Box | None:
    """Return the box of voxels within `bounds` that holds the image of `box` under a matrix."""
    corners = map_points(matrix, Geometry(box_shape(box), np.eye(4)).corners + box_start(box)) + 0.5
    return _within(tuple(slice(math.floor(min(line)), math.ceil(max(line))) for line in corners.T), bounds)


def _labelled(mask: Volume, item: Shape, box: Box, reach: Box | None) -> Block | None:
    """Read the smallest block that holds the labels of a box, as far as they lie within `reach`."""
    near = _within(box, reach) if reach else None
    if not near:
        return None
    voxels = read_box(mask, item, near)
    if not (held := box_of_labels(voxels)):
        return None
    return Block(voxels[held], placed_in(near, held))


def _exact_parts(labels: Block, values: Block, matrix: Array) -> Iterator[Parts]:
    """Cut each axis at the faces of both grids."""
    cuts = map(_cut_axis, labels.box, values.box, matrix.diagonal(), matrix[:, 3])
    in_labels, in_values, widths = zip(*cuts)
    shape = tuple(map(len, widths))
    for piece in pieces_of(shape) if all(shape) else ():
        yield Parts(
            _taken(labels.voxels, in_labels, piece),
            _taken(values.voxels, in_values, piece),
            tuple(line[part] for line, part in zip(widths, piece)),
        )


def _cut_axis(ours: slice, theirs: slice, scale: float, offset: float) -> tuple[Array, Array, Array]:
    """Return each part's voxel in both blocks and its width, where their index is `scale * ours + offset`."""
    our_faces = np.arange(ours.stop - ours.start + 1)
    their_faces = (np.arange(theirs.start, theirs.stop + 1) - 0.5 - offset) / scale + 0.5 - ours.start
    nearest = np.rint(their_faces)
    their_faces = np.where(np.abs(their_faces - nearest) * max(scale, 1) < TIE, nearest, their_faces)
    faces = np.union1d(our_faces, their_faces)
    faces = faces[(faces >= max(0, their_faces[0])) & (faces <= min(our_faces[-1], their_faces[-1]))]
    in_ours, in_theirs = (np.searchsorted(one, faces[:-1], "right") - 1 for one in (our_faces, their_faces))
    return in_ours, in_theirs, np.diff(faces)


def _taken(voxels: Array, indices: tuple[Array, ...], piece: Box) -> Array:
    """Return the voxels of a piece's parts. Along each axis their indices rise by 0 or 1."""
    lines = [line[part] for line, part in zip(indices, piece)]
    taken = voxels[tuple(slice(line[0], line[-1] + 1) for line in lines)]
    # The last axis goes first, since the others then copy whole rows.
    for axis in (2, 1, 0):
        if len(lines[axis]) > taken.shape[axis]:
            taken = taken.take(lines[axis] - lines[axis][0], axis)
    return np.ascontiguousarray(taken)


def _sampled_parts(
    labels: Block, values: Block, matrix: Array, points_per_voxel: Callable[[int], int]
) -> Iterator[Parts]:
    """Spread points through each labelled voxel. Each stands for an equal share of it."""
    for piece in pieces_of(labels.voxels.shape):
        flat = labels.voxels[piece].ravel()
        origin = np.add(box_start(labels.box), box_start(piece))
        labelled = np.flatnonzero(flat != 0)
        held = flat[labelled]
        distinct, places = grouped(as_integers(held))
        counts = np.array([points_per_voxel(label) for label in distinct.tolist()], int)
        for count in np.unique(counts).tolist():
            chosen = np.flatnonzero(counts[places] == count)
            for _, some, turns in tiles(whole((1, len(chosen), count)), _POINTS_AT_ONCE, (1, 1, 2**24)):
                centres = np.unravel_index(labelled[chosen[some]], box_shape(piece)) + origin[:, None]
                found, is_inside = _read_at(values, matrix, _points(centres, turns))
                widths = np.ones(1), np.array([1 / count]), np.ones(found.size)
                sampled = held[chosen[some], None] * is_inside
                yield Parts(sampled.reshape(1, 1, -1), found.reshape(1, 1, -1), widths)


def _points(centres: Array, turns: slice) -> Array:
    """Return (3, voxels, turns) indices within the voxels that have these (3, voxels) centres."""
    steps = np.outer(_POINT_STEP, np.arange(turns.start, turns.stop))
    spread = (_VOXEL_STEPS @ centres)[:, :, None] + steps[:, None]
    return spread - np.floor(spread) + (centres - 0.5)[:, :, None]


def _read_at(values: Block, matrix: Array, points: Array) -> tuple[Array, Array]:
    """Return the voxels of a block in which (3, ...) points of the mask lie, and whether they lie in any."""
    positions = np.moveaxis(map_points(matrix, np.moveaxis(points, 0, -1)), -1, 0)
    indices = [
        np.floor(along + (0.5 - at)).astype(np.intp) for along, at in zip(positions, box_start(values.box))
    ]
    clipped = [along.clip(0, n - 1) for along, n in zip(indices, values.voxels.shape)]
    is_inside = (indices[0] == clipped[0]) & (indices[1] == clipped[1]) & (indices[2] == clipped[2])
    return values.voxels[tuple(clipped)], is_inside
