"""The pictures of the three planes, as one textured mesh."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._render.planes.plane import Plane
from napari_interp._render.planes.scene import Painter, Scene

_PIXELS = 512


@dataclass(frozen=True)
class Slices:
    """A mesh in RAS mm with its texture. Two of these are equal if they look alike."""

    checksum: int
    vertices: Array = field(compare=False)
    faces: Array = field(compare=False)
    texture: Array = field(compare=False)
    places: Array = field(compare=False)
    """Where each vertex lies in the texture, from 0 to 1."""


def slices_of(scene: Scene, planes: Iterable[Plane]) -> Slices | None:
    """Return a scene on three planes, each cut to the box of the scan."""
    if scene.subject is None:
        return None
    scan, faces, places, pictures = scene.subject.geometry, [], [], []
    corners: list[Array] = []
    for column, plane in enumerate(replace(one, size=(_PIXELS,) * 2).fitted(scan.corners) for one in planes):
        pixels, first = plane.outline_of(scan), len(corners)
        faces += [(first, first + last - 1, first + last) for last in range(2, len(pixels))]
        corners += [plane.to_patient(x, y) for x, y in pixels]
        places += [((column + x / _PIXELS) / 3, 1 - y / _PIXELS) for x, y in pixels]
        pictures.append(Painter().picture(scene, plane)[..., :3])
    vertices, texture = np.array(corners), np.hstack(pictures)
    checksum = zlib.crc32(vertices.round(4).tobytes() + texture.tobytes())
    return Slices(checksum, vertices, np.array(faces), texture, np.array(places)) if faces else None
