"""Turn coloured surfaces and lines into meshes to draw, and find the point on them that a ray meets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from napari_interp._core.arrays import Array
from napari_interp._render.surfaces.meshes import Mesh

_CELLS = 72
"""Shade is worked out on a grid with this many cells along its longest side."""
_DARKEST = 0.35
_DEEPEST_MM = 6.0
"""How far a picked point lies under the surface, unless the organ is thinner than twice that."""
_PRISM = np.array([(0, 1, 4), (1, 5, 4), (1, 2, 5), (2, 6, 5), (2, 3, 6), (3, 7, 6), (3, 0, 7), (0, 4, 7)])


@dataclass(frozen=True)
class ShownMesh:
    """One surface as it is shown. Parts are equal if they hold the same mesh, and look alike."""

    name: str
    mesh: Mesh
    rgba: tuple[float, ...]

    @property
    def is_solid(self) -> bool:
        return self.rgba[3] == 1


def assembled(parts: Sequence[ShownMesh]) -> tuple[Array, Array, Array]:
    """Return the vertices, the faces and the vertices' colours. Solid parts are darker in their creases."""
    meshes, counts = [part.mesh for part in parts], [len(part.mesh.vertices) for part in parts]
    vertices = np.concatenate([mesh.vertices for mesh in meshes])
    faces = np.concatenate([mesh.faces + first for mesh, first in zip(meshes, np.cumsum([0, *counts]))])
    colours = np.repeat(np.array([part.rgba for part in parts], np.float32), counts, axis=0)
    if all(part.is_solid for part in parts):
        colours[:, :3] *= _openness(vertices, np.concatenate([mesh.normals for mesh in meshes]))[:, None]
    return vertices, faces, colours


def _openness(vertices: Array, normals: Array) -> Array:
    """Return the share of light that reaches each vertex, from how much surface lies in front of it."""
    cells = (vertices - vertices.min(axis=0)) * (_CELLS / np.ptp(vertices, axis=0).max())
    has_surface = np.zeros(np.rint(cells.max(axis=0)).astype(int) + 1, np.float32)
    has_surface[tuple(np.rint(cells).astype(np.intp).T)] = 1
    crowding = scipy.ndimage.gaussian_filter(has_surface, 1.5, mode="constant")
    in_front = scipy.ndimage.map_coordinates(crowding, (cells + 3 * normals).T, order=1, mode="grid-constant")
    return np.clip(1.08 - 1.1 * in_front, _DARKEST, 1)


def tubes(vectors: Array, radius: float) -> tuple[Array, Array]:
    """Return the vertices and faces of a thin prism around each of (n, 2, 3) starts and vectors."""
    starts, steps = np.moveaxis(vectors, 1, 0)
    across = np.linalg.svd(steps[:, None])[2][:, 1:] * radius
    ring = np.concatenate([across, -across], axis=1)
    vertices = np.concatenate([ring + starts[:, None], ring + (starts + steps)[:, None]], axis=1)
    return vertices.reshape(-1, 3), (_PRISM + 8 * np.arange(len(vectors))[:, None, None]).reshape(-1, 3)


def picked(parts: Sequence[ShownMesh], start: Array, direction: Array) -> Array | None:
    """Return a point just inside the first part on a line, which is followed along a unit direction."""
    hits = [depths for part in parts if len(depths := _crossings(part.mesh, start, direction))]
    if not hits:
        return None
    entry, *behind = min(hits, key=lambda depths: depths[0])
    thickness = behind[0] - entry if behind else 0
    return start + direction * (entry + min(thickness / 2, _DEEPEST_MM))


def _crossings(mesh: Mesh, start: Array, direction: Array) -> Array:
    """Return the distances along a line at which it crosses a mesh, in order."""
    # The last two rows of this basis are at right angles to the line.
    basis = np.vstack([direction, np.linalg.svd([direction])[2][1:]])
    depth, x, y = basis @ (mesh.vertices - start).T
    if x.min() > 0 or x.max() < 0 or y.min() > 0 or y.max() < 0:
        return np.zeros(0)
    following, last = mesh.faces[:, [1, 2, 0]], mesh.faces[:, [2, 0, 1]]
    weights = x[following] * y[last] - y[following] * x[last]
    is_hit = ((weights >= 0).all(axis=1) | (weights <= 0).all(axis=1)) & weights.any(axis=1)
    depths = (weights[is_hit] * depth[mesh.faces[is_hit]]).sum(axis=1) / weights[is_hit].sum(axis=1)
    # A line through an edge meets both of its triangles.
    return np.unique(depths.round(6))
