"""Two visits of one body on different tilted grids. Between them it has moved, and one organ has grown."""

import numpy as np

import napari_interp as ni

_CENTRES = np.array([[-16.0, 4, 2], [22, -10, -8], [12, 20, 16], [4, -22, 18], [-10, -14, -22]])
_RADII = np.array([15.0, 11, 8, 7, 8])
_FACTOR = 1.15
GROWTH = 100 * (_FACTOR**3 - 1)
"""The first organ's change of volume, in percent."""


def _grid(shape, spacing, degrees):
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -np.array(spacing) * (np.array(shape) - 1) / 2
    upright = ni.Volume(np.zeros(shape, np.float32), affine)
    return ni.Volume(upright.data, ni.make_transform(upright, rotate=degrees).matrix @ affine)


_EARLIER_GRID = _grid((36, 42, 40), (3.4, -2.6, 2.5), (4, 0, 0))
_MOVE = ni.make_transform(_EARLIER_GRID, rotate=(3, -4, 9), shift=(5, -4, 3))


def _unswollen(points):
    apart = points - _CENTRES[0]
    share = np.exp(-((np.maximum(np.linalg.norm(apart, axis=-1, keepdims=True) - 17.25, 0) / 12) ** 2))
    return points - apart * share * (1 - 1 / _FACTOR)


def _visit(grid, to_earlier, brighter):
    points = to_earlier(ni.Affine(grid.affine)(np.moveaxis(np.indices(grid.shape), 0, -1)))
    depths = _RADII - np.linalg.norm(points[..., None, :] - _CENTRES, axis=-1)
    body = 40 * (1 - np.linalg.norm(points / (50, 43, 40), axis=-1))
    values = 100 / (1 + np.exp(-body)) + 1 / (1 + np.exp(-1.5 * depths)) @ [90, 140 + brighter, -60, 200, 60]
    labels = ((depths[..., :2] > 0) @ [1, 2]).astype(np.uint8)
    return ni.Volume(values.astype(np.float32), grid.affine), ni.Volume(labels, grid.affine, "labels")


def _to_earlier(points):
    return _unswollen(_MOVE(points))


EARLIER, ORGANS = _visit(_EARLIER_GRID, np.asarray, 0)
LATER, LATER_ORGANS = _visit(_grid((44, 38, 41), (-2.8, 3.0, 2.6), (0, -5, 3)), _to_earlier, 40)
POINTS = _CENTRES[0] + 15 * np.vstack([np.eye(3), -np.eye(3)])
"""Points on the surface of the organ that grows, at the earlier visit."""


def true_places(points):
    """Where points of the organ that grows lie at the later visit."""
    return ni.invert(_MOVE)(_CENTRES[0] + _FACTOR * (points - _CENTRES[0]))
