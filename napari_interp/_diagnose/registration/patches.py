"""Propose matrices: turn and scale the middle of the output in many ways, and look for each in the input.

`live` lists the axes along which both volumes have more than one voxel. `lengths` and `counts` are the sides
of the input's and the output's busy box.
"""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from napari_interp._core.arrays import Array, Box, Shape, box_middle, box_shape
from napari_interp._diagnose.registration.fitting import LevelPair, Rough
from napari_interp._spatial.geometry import matrix_from

PATCH_RADIUS = {3: 3.6, 2: 6.0, 1: 12.0}
"""The radius for each number of axes. A larger patch is surer, but needs a nearer turn and scale."""
_GUESSES = {3: 3000, 2: 600, 1: 100}
_MOST_PLACES = 3000
_MOST_DEGREES = 36
_KEPT = 5


def orientations(live: Shape) -> list[Array]:
    """List the matrices that transpose and flip the live axes: the identity, its flips, and the rest."""
    matrices = []
    for order, signs in product(permutations(live), product((1, -1), repeat=len(live))):
        matrix = np.eye(3)
        matrix[np.ix_(live, live)] = 0
        matrix[order, live] = signs
        matrices.append(matrix)
    return matrices


def spanning(turns: Array, lengths: Array, counts: Array) -> Array:
    """Scale (..., 3, 3) orientations so that the output covers the input."""
    return lengths[:, None] * turns / counts


def all_free(live: Shape) -> Array:
    """Mark the entries of a 3x4 matrix that a fit may change."""
    is_live = np.isin(range(4), (*live, 3))
    return is_live[:3, None] & is_live


def aligned_free(live: Shape, turn: Array) -> Array:
    """Mark the entries that a fit may change if it keeps the axes apart, in this orientation."""
    return all_free(live) & np.column_stack([turn != 0, np.ones(3, bool)])


def _aligned(live: Shape, lengths: Array, counts: Array, random: np.random.Generator) -> Array:
    """Draw flips, transposes and steps. A crop makes a step shorter than that of a plain resize."""
    ways, total = np.array(orientations(live)), _GUESSES[len(live)]
    # Most pipelines keep the order of the axes, and many also their direction.
    turns = ways[random.integers(random.choice([1, 2 ** len(live), len(ways)], total, p=[0.2, 0.3, 0.5]))]
    shares = np.exp(random.uniform(np.log(0.42), np.log(1.45), (total, 1, 3)))
    is_even = random.random((total, 1, 1)) < 0.3
    is_whole = (random.random((total, 1, 3)) < 0.25) | ~np.isin(range(3), live)
    shares = np.where(is_whole, 1, np.where(is_even, shares[..., :1], shares))
    is_only_cut = random.random((total, 1, 1)) < 0.1
    return np.where(is_only_cut, turns, spanning(turns, lengths, counts) * shares)


def _rotations(live: Shape, total: int, random: np.random.Generator) -> Array:
    from scipy.spatial.transform import Rotation

    axes = random.standard_normal((total, 3))
    if len(live) == 2:
        axes *= ~np.isin(range(3), live)
    else:
        axes[: total // 4] *= np.eye(3)[random.integers(3, size=total // 4)]
    angles = np.radians(_MOST_DEGREES) * random.random((total, 1)) ** 0.6
    # Turns about each of three axes make a larger one together.
    angles[-total // 6 :] *= 1.45
    return Rotation.from_rotvec(angles * axes / np.linalg.norm(axes, axis=1, keepdims=True)).as_matrix()


def _turned(live: Shape, lengths: Array, counts: Array, random: np.random.Generator) -> Array:
    """Draw rotations. Each may be a true one in voxels, in a normalised grid, or in millimetres."""
    total = _GUESSES[len(live)]
    turns = _rotations(live, total, random)
    kinds = random.integers(5, size=(total, 1))
    any_spacing = np.exp(random.uniform(-0.7, 0.7, (total, 3)))
    spacing = np.select([kinds < 2, kinds == 2], [np.ones(3), 1 / lengths], any_spacing)
    sizes = np.where(random.random((total, 1)) < 0.5, lengths / counts, 1)
    zooms = np.where(random.random((total, 1)) < 0.5, np.exp(random.uniform(-0.25, 0.25, (total, 1))), 1)
    steps = np.where(np.isin(range(3), live), sizes * zooms, lengths / counts)
    return turns * spacing[:, None, :] / spacing[:, :, None] * steps[:, None, :]


def _ball(live: Shape, shape: Array) -> Array:
    """Give the (3, count) offsets of a patch."""
    radius = PATCH_RADIUS[len(live)]
    reaches = [min(int(radius), (shape[axis] - 1) // 2) if axis in live else 0 for axis in range(3)]
    offsets = np.array(list(product(*(range(-reach, reach + 1) for reach in reaches)))).T
    return offsets[:, np.linalg.norm(offsets, axis=0) <= radius]


def _places(live: Shape, shape: Array, middle: Array) -> Array:
    """Give the (3, count) voxels of the input at which the output's middle is looked for."""
    reaches = np.where(np.isin(range(3), live), (_MOST_PLACES ** (1 / len(live)) - 1) / 2, 0.5)
    near = [
        np.flatnonzero(np.abs(np.arange(n) - at) <= reach) for n, at, reach in zip(shape, middle, reaches)
    ]
    return np.array(np.meshgrid(*near, indexing="ij")).reshape(3, -1)


def _detail(patches: Array, offsets: Array) -> Array:
    """Take from each row its mean and its slope, which any smooth patch has, and scale it to length 1."""
    slopes = np.vstack([offsets[offsets.any(axis=1)], np.ones(offsets.shape[1])])
    trends = np.linalg.svd(slopes, full_matrices=False)[2].astype(np.float32)
    patches = patches - patches.mean(axis=1, keepdims=True)
    patches -= patches @ trends.T @ trends
    lengths = np.linalg.norm(patches, axis=1, keepdims=True)
    return patches / (lengths + 0.01 * lengths.mean() + 1e-30)


def _distinct(order: Array, places: Array, turns: Array) -> Iterator[int]:
    """Go through guesses in this order, and give the first few that are unlike each other."""
    kept: list[int] = []
    for guess in order[: 20 * _KEPT]:
        is_far = np.abs(places[kept] - places[guess]).max(axis=1, initial=0) > 1
        turned = np.abs(turns[kept] - turns[guess]).max(axis=(1, 2), initial=0)
        if len(kept) < _KEPT and (is_far | (turned > 0.3 * np.abs(turns[guess]).max())).all():
            kept.append(guess)
            yield guess


def proposals(pair: LevelPair, live: Shape, source_box: Box, output_box: Box) -> Iterator[Rough]:
    """Give the likeliest matrices that keep the axes apart, and the likeliest rotations."""
    random, source, output = np.random.default_rng(0), pair.source, pair.output
    lengths, counts = np.array(box_shape(source_box)), np.array(box_shape(output_box))
    source_shape, output_shape = np.array(source.values.shape), np.array(output.values.shape)
    offsets = _ball(live, source_shape)
    places = _places(live, source_shape, np.linalg.solve(source.affine, [*box_middle(source_box), 1])[:3])
    voxels = (places[:, :, None] + offsets[:, None]).clip(0, source_shape[:, None, None] - 1)
    windows = _detail(source.values[tuple(voxels)], offsets)
    for draw in (_aligned, _turned) if len(live) > 1 else (_aligned,):
        turns = np.linalg.solve(
            source.affine[:3, :3], draw(live, lengths, counts, random) @ output.affine[:3, :3]
        )
        # The places are whole voxels, so the fraction of a voxel is guessed too.
        fractions = random.uniform(-0.5, 0.5, (len(turns), 3, 1)) * np.isin(range(3), live)[:, None]
        inverses = np.linalg.inv(turns)
        centres = (output_shape[:, None] - 1) / 2 + inverses @ fractions
        voxels_seen = (centres + inverses @ offsets).clip(0, output_shape[:, None] - 1)
        seen = output.at(output.affine[:3, :3] @ voxels_seen + output.affine[:3, 3:])
        likeness = np.abs(_detail(seen, offsets) @ windows.T)
        best_places = places.T[likeness.argmax(axis=1)]
        for guess in _distinct(np.argsort(-likeness.max(axis=1)), best_places, turns):
            turn = turns[guess]
            matrix = matrix_from(turn, best_places[guess] - (turn @ centres[guess]).ravel())
            yield Rough(pair.fine(matrix), aligned_free(live, turn) if draw is _aligned else all_free(live))
