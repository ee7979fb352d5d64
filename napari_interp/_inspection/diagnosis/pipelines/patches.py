"""Propose matrices: turn and scale the middle of the output in many ways, and look for each in the input."""

from itertools import permutations, product

import numpy as np

from napari_interp._inspection.diagnosis.pipelines.registration import Pair, Rough
from napari_interp._kernels.arrays import Array, Shape

PATCH_RADIUS = {3: 3.6, 2: 6.0, 1: 12.0}
"""By the number of axes. A larger patch is surer, but needs a turn and a scale that are nearer the truth."""
_GUESSES = {3: 3000, 2: 600, 1: 100}
_MOST_PLACES = 3000
_MOST_DEGREES = 36
_KEPT = 5


def orientations(live: Shape) -> list[Array]:
    """List the matrices that transpose and flip these axes, the identity first."""
    matrices = []
    for order, signs in product(permutations(live), product((1, -1), repeat=len(live))):
        matrix = np.eye(3)
        matrix[np.ix_(live, live)] = 0
        matrix[order, live] = signs
        matrices.append(matrix)
    return matrices


def spanning(orientations: Array, lengths: Array, counts: Array) -> Array:
    """Scale (..., 3, 3) matrices so that an output of `counts` covers an input of `lengths`."""
    return lengths[:, None] * orientations / counts


def _aligned(live: Shape, lengths: Array, counts: Array, random: np.random.Generator) -> Array:
    """Draw flips, transposes and steps. A crop makes a step shorter than that of a plain resize."""
    ways, total = np.array(orientations(live)), _GUESSES[len(live)]
    # Most pipelines keep the order of the axes, and many also their direction.
    limits = random.choice([1, 2 ** len(live), len(ways)], total, p=[0.2, 0.3, 0.5])
    turns = ways[random.integers(limits)]
    shares = np.exp(random.uniform(np.log(0.42), np.log(1.45), (total, 1, 3)))
    shares = np.where(random.random((total, 1, 1)) < 0.3, shares[..., :1], shares)
    is_whole = (random.random((total, 1, 3)) < 0.25) | ~np.isin(range(3), live)
    resized = spanning(turns, lengths, counts) * np.where(is_whole, 1, shares)
    return np.where(random.random((total, 1, 1)) < 0.1, turns, resized)


def _turned(live: Shape, lengths: Array, counts: Array, random: np.random.Generator) -> Array:
    """Draw rotations. They may be true ones in millimetres, of voxels whose spacing is not known."""
    from scipy.spatial.transform import Rotation

    total = _GUESSES[len(live)]
    vectors = random.standard_normal((total, 3))
    if len(live) == 2:
        vectors *= ~np.isin(range(3), live)
    else:
        vectors[: total // 4] *= np.eye(3)[random.integers(3, size=total // 4)]
    angles = np.radians(_MOST_DEGREES) * random.random((total, 1)) ** 0.6
    # Up to 30 degrees about each of three axes make a larger turn.
    angles[-total // 6 :] *= 1.45
    turns = Rotation.from_rotvec(
        angles * vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    ).as_matrix()
    kinds = random.integers(5, size=(total, 1))
    spacing = np.select(
        [kinds < 2, kinds == 2], [np.ones(3), 1 / lengths], np.exp(random.uniform(-0.7, 0.7, (total, 3)))
    )
    sizes = np.where(random.random((total, 1)) < 0.5, lengths / counts, 1)
    zooms = np.where(random.random((total, 1)) < 0.5, np.exp(random.uniform(-0.25, 0.25, (total, 1))), 1)
    steps = np.where(np.isin(range(3), live), sizes * zooms, lengths / counts)
    return turns * spacing[:, None, :] / spacing[:, :, None] * steps[:, None, :]


def _ball(live: Shape, shape: Array) -> Array:
    """Give the (3, count) offsets of a patch."""
    radius = PATCH_RADIUS[len(live)]
    reaches = [min(int(radius), (shape[axis] - 1) // 2) * (axis in live) for axis in range(3)]
    offsets = np.array(list(product(*(range(-reach, reach + 1) for reach in reaches)))).T
    return offsets[:, np.linalg.norm(offsets, axis=0) <= radius]


def _places(live: Shape, shape: Array, middle: Array) -> Array:
    """Give the (3, count) voxels of the input at which the output's middle is looked for."""
    reach = (_MOST_PLACES ** (1 / len(live)) - 1) / 2
    lines = [np.arange(length) for length in shape]
    near = [
        line[np.abs(line - at) <= (reach if axis in live else 0.5)]
        for axis, (line, at) in enumerate(zip(lines, middle))
    ]
    return np.array(np.meshgrid(*near, indexing="ij")).reshape(3, -1)


def _detail(patches: Array, offsets: Array) -> Array:
    """Take from each row its mean and its slope, which any smooth patch has, and scale it to length 1."""
    trends = np.linalg.svd(np.vstack([offsets[offsets.any(axis=1)], np.ones(offsets.shape[1])]), False)[2]
    trends, patches = trends.astype(np.float32), patches - patches.mean(axis=1, keepdims=True)
    patches -= patches @ trends.T @ trends
    lengths = np.linalg.norm(patches, axis=1, keepdims=True)
    return patches / (lengths + 0.01 * lengths.mean() + 1e-30)


def all_free(live: Shape) -> Array:
    is_live = np.isin(range(4), (*live, 3))
    return is_live[:3, None] & is_live


def proposals(pair: Pair, live: Shape, lengths: Array, counts: Array, middle: Array) -> list[Rough]:
    """Give the likeliest matrices of each kind.

    `lengths` and `middle` are those of the input's busy box, and `counts` the output's.
    """
    random, source, output = np.random.default_rng(0), pair.source, pair.output
    offsets = _ball(live, source.shape)
    places = _places(live, source.shape, np.linalg.solve(source.to_fine, [*middle, 1])[:3])
    voxels = (places[:, :, None] + offsets[:, None]).clip(0, source.shape[:, None, None] - 1)
    windows, found = _detail(source.values[tuple(voxels)], offsets), []
    for draw in (_aligned, _turned) if len(live) > 1 else (_aligned,):
        linear = draw(live, lengths, counts, random)
        coarse = np.linalg.solve(source.to_fine[:3, :3], linear @ output.to_fine[:3, :3])
        centres = (output.shape - 1) / 2 + np.linalg.solve(
            coarse, random.uniform(-0.5, 0.5, (len(coarse), 3, 1)) * offsets.any(axis=1)[:, None]
        )[..., 0]
        read = centres[:, :, None] + np.linalg.solve(coarse, offsets)
        likeness = np.abs(_detail(output.at(np.moveaxis(read, 1, 0)), offsets) @ windows.T)
        best_places = likeness.argmax(axis=1)
        kept: list[tuple[Array, Array]] = []
        for guess in np.argsort(-likeness[np.arange(len(coarse)), best_places])[: 20 * _KEPT]:
            place, turn = places[:, best_places[guess]], coarse[guess]
            is_new = all(
                np.abs(place - at).max() > 1 or np.abs(turn - other).max() > 0.3 * np.abs(turn).max()
                for at, other in kept
            )
            if is_new and len(kept) < _KEPT:
                kept.append((place, turn))
                matrix = np.vstack([np.column_stack([turn, place - turn @ centres[guess]]), [0, 0, 0, 1]])
                free = all_free(live) & ((matrix[:3] != 0) | (np.arange(4) == 3) | (draw is _turned))
                found.append(Rough(pair.fine(matrix), free))
    return found
