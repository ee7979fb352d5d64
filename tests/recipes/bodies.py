"""Small scans of one made-up body, worked out from a formula so that the truth needs no sampler of ours."""

import numpy as np
from scipy.spatial.transform import Rotation

import napari_interp as ni
from napari_interp._align.registration.report import RegisteredAffine, RegistrationReport

ORGANS = {1: ((-12, 6, 4), 13, 160), 2: ((15, -9, -8), 10, -140)}
"""The centre, the radius and the contrast of each ball."""
_SPOTS = np.random.default_rng(0).uniform(-34, 34, (90, 3))


def pose(degrees=(0, 0, 0), shift=(0, 0, 0)):
    """The matrix that takes a place in the body to where the scanner finds it."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift
    return matrix


def at(matrix, points):
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def unswollen(points, growth):
    """Where places in the body were before the first ball grew, and pushed its surroundings away."""
    (centre, radius, _), factor = ORGANS[1], growth ** (1 / 3)
    apart = points - np.array(centre)
    beyond = np.maximum(np.linalg.norm(apart, axis=-1, keepdims=True) - factor * radius, 0)
    return points - apart * (1 - 1 / factor) * np.exp(-((beyond / 12) ** 2))


def visit(where=None, shape=(30, 36, 40), spacing=(3, 2.6, -2.4), growth=1.0, brighter=0, tissues=None):
    """A scan and its mask, on a tilted and flipped grid. `growth` multiplies the volume of the first ball.

    `tissues` is a function that gives the values of another modality.
    """
    where = pose() if where is None else where
    affine = pose((4, -3, 6), where[:3, 3])[:, [2, 1, 0, 3]] @ np.diag([*spacing, 1])
    affine[:3, 3] -= affine[:3, :3] @ (np.array(shape) - 1) / 2
    affine = affine.astype(np.float32).astype(float)
    body = at(np.linalg.inv(where) @ affine, np.moveaxis(np.indices(shape), 0, -1))
    body = unswollen(body, growth)
    values = np.zeros(shape)
    for number, spot in enumerate(_SPOTS):
        values += (-1) ** number * 70 * np.exp(-((body - spot) ** 2).sum(axis=-1) / 40)
    labels = np.zeros(shape, np.uint8)
    for label, (centre, radius, contrast) in ORGANS.items():
        if label == 1:
            contrast += brighter
        depth = radius - np.linalg.norm(body - centre, axis=-1)
        values += (contrast - values) * np.clip(depth / 2 + 0.5, 0, 1)
        labels[depth > 0] = label
    inside = np.clip(12 * (1 - np.linalg.norm(body / (42, 36, 38), axis=-1)), 0, 1)
    values = values + 400 if tissues is None else tissues(values + 400)
    scan = ni.Volume((inside * values).astype(np.int16), affine)
    return scan, ni.Volume(labels, affine, "labels")


def unrelated(seed=0):
    scan, _ = visit()
    return ni.Volume(np.random.default_rng(seed).normal(300, 100, scan.shape).astype(np.int16), scan.affine)


def found(matrix, verdict="good", similarity=0.9):
    """A registration's result that needed no search."""
    reasons = () if verdict == "good" else ("Its reason.",)
    return RegisteredAffine(
        matrix, RegistrationReport("rigid", verdict, reasons, 0.1, similarity, 1.0, 5.0, 0, 0.0)
    )


def centres(mask):
    """Where the balls' voxels lie on average, in RAS mm."""
    return np.array([at(mask.affine, np.argwhere(mask.data == label).mean(axis=0)) for label in ORGANS])


CENTRES = np.array([centre for centre, _, _ in ORGANS.values()], float)
MOVE = pose((5, -4, 8), (60, -25, 40))
FIRST, SECOND = visit(), visit(MOVE, (34, 38, 33), (-2.7, 2.5, 2.9))
