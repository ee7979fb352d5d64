"""Wrap voxels in smooth, closed shells of triangles. Everything here is in voxel indices."""

import math

import numpy as np
import scipy  # It loads its parts when they are first used, so the window starts without them.
from skimage import measure

from napari_interp._core.arrays import Array
from napari_interp._kernels.shapes import LabelShapes

BORDER = 2
"""Voxels of background on each side, which close a surface where its label meets the volume's face."""
_BLUR, _MOST_BLUR = 0.8, 3
_LEAST_DEPTH = 0.5
"""No voxel is nearer the surface than this, so a vertex always lies between two voxels and never on one."""
_SLACK = 0.45
"""Smoothing keeps a vertex within this many voxels of the middle of the voxel's face that it stands for."""
_TAUBIN_PAIRS, _SHRINK, _SWELL = 20, 0.63, -0.66
_MOST_OFFSETS, _LONGEST_OFFSET, _VOLUME_TOLERANCE = 12, 0.2, 0.01


def label_depths(is_inside: Array, shapes: LabelShapes) -> Array:
    """Return a label's signed distances with a `BORDER`, blurred but with every voxel on its own side."""
    depths = shapes.distances(np.pad(is_inside, [(BORDER + margin,) * 2 for margin in shapes.margins]))
    # The same millimetres along each axis, since blurring across thick slices would pinch a slanted vessel.
    sigmas = _BLUR * math.sqrt(shapes.finest_mm * max(shapes.spacing_mm)) / np.array(shapes.spacing_mm)
    blurred = scipy.ndimage.gaussian_filter(depths, sigmas.clip(max=_MOST_BLUR), truncate=2.5)
    sides = np.sign(depths)
    return sides * np.maximum(sides * blurred, _LEAST_DEPTH)


def wrapped(depths: Array, share: float) -> tuple[Array, Array]:
    """Return the vertices and faces around what is positive in `depths`, which has a `BORDER` and no 0.

    Each island and each cavity gets `share` of the volume of its voxels.
    """
    # With this sign, voxels that share only an edge are joined, so a slanted thin rib stays in one piece.
    vertices, faces, _, _ = measure.marching_cubes(-depths, 0, method="lorensen")  # type: ignore[no-untyped-call]
    faces = faces.astype(np.int32)
    links = scipy.sparse.csr_array(
        (np.ones(faces.size, np.float32), (faces.ravel(), faces[:, [1, 2, 0]].ravel()))
    )
    shells = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
    middles = np.where(vertices % 1 > 0, np.floor(vertices) + np.float32(0.5), vertices)
    volumes = share * _voxels_in(shells, middles, depths)
    return _inflated(_smoothed(vertices, links, middles), faces, shells, volumes) - BORDER, faces


def _voxels_in(shells: Array, middles: Array, depths: Array) -> Array:
    """Count each shell's voxels from where their columns enter and leave it. A cavity's are negative."""
    is_crossing = middles[:, 0] % 1 > 0
    is_leaving = depths[tuple(middles.astype(np.intp).T)] > 0
    return np.bincount(shells, is_crossing * np.where(is_leaving, middles[:, 0], -middles[:, 0]))


def _smoothed(vertices: Array, links: "scipy.sparse.csr_array", middles: Array) -> Array:
    """Smooth without shrinking, by the method of Taubin (1995)."""
    to_neighbours = scipy.sparse.diags_array(1 / links.sum(axis=1)) @ links
    lowest, highest = middles - _SLACK, middles + _SLACK
    for _ in range(_TAUBIN_PAIRS):
        for rate in (_SHRINK, _SWELL):
            vertices = (1 - rate) * vertices + rate * (to_neighbours @ vertices)
        vertices = np.clip(vertices, lowest, highest)
    return vertices


def _inflated(vertices: Array, faces: Array, shells: Array, volumes: Array) -> Array:
    """Move each shell along its normals until it encloses its volume, by Newton's method."""
    vertices = vertices.astype(np.float64)
    for _ in range(_MOST_OFFSETS):
        areas = vertex_areas(vertices, faces)
        lacking = volumes - np.bincount(shells, np.einsum("ij,ij->i", vertices, areas)) / 3
        normals = unit(areas)
        offsets = lacking / np.bincount(shells, np.einsum("ij,ij->i", normals, areas))
        vertices += normals * offsets.clip(-_LONGEST_OFFSET, _LONGEST_OFFSET)[shells, None]
        # One step is always taken, or touching labels would share vertices, which STL's readers weld.
        if (np.abs(lacking) <= _VOLUME_TOLERANCE * np.abs(volumes)).all():
            break
    return vertices


def vertex_areas(vertices: Array, faces: Array) -> Array:
    """Return each vertex's outward normal, whose length is the vertex's share of the area."""
    first, second, third = (vertices.take(corners, axis=0) for corners in faces.T)
    starts = np.arange(0, faces.size + 1, 3)
    corners = scipy.sparse.csc_array((np.full(faces.size, 1 / 6), faces.ravel(), starts))
    return corners @ np.cross(second - first, third - first)


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-30)[:, None]
