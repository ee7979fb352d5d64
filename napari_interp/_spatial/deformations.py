"""Transforms described in degrees and millimetres about a volume's centre."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_interp._core.arguments import integers, numbers
from napari_interp._core.arrays import Array
from napari_interp._spatial.geometry import matrix_from, per_axis
from napari_interp._spatial.transforms import Affine, Transform, chained
from napari_interp._spatial.volume import Volume, geometry_of

Triple = float | Sequence[float]
_WAVES = 8
_WAVELENGTH_SHARE = 0.35
"""The elastic deformation's typical wavelength, as a share of the volume's longest side."""
_LARGEST = 1e30
"""The largest argument. Parts of a deformation are worked out in float32, which more would overflow."""
_ROUNDING = 1e-5
"""A generous bound on the relative error of the parts in float32."""


def make_transform(
    like: Volume,
    *,
    rotate: Triple = 0.0,
    shift: Triple = 0.0,
    scale: Triple = 1.0,
    shear: Triple = 0.0,
    twist: float = 0.0,
    bulge: float = 0.0,
    elastic: float = 0.0,
    seed: int = 0,
) -> Transform:
    """Make a transform with which `warp` rotates, shifts, scales or deforms a volume about its centre.

    The picture is deformed, then scaled, sheared, rotated and shifted. Triples follow the patient axes
    x, y, z (Right, Anterior, Superior), whatever order the voxels are stored in.

    Parameters
    ----------
    like : Volume
        The volume that gives the centre and the extent. Its voxels are not read.
    rotate : three numbers
        Degrees about x, then y, then z, by the right-hand rule.
    shift : three numbers
        Millimetres towards Right, Anterior and Superior.
    scale : number or three
        The factor along x, y and z. Above 1 the picture grows.
    shear : three numbers
        Degrees by which x leans along y, x along z, and y along z.
    twist : float
        Degrees about z, from the lowest slice to the highest.
    bulge : float
        From -1 (pinch the centre) towards 1 (magnify it).
    elastic : float
        The RMS displacement, in mm, of a smooth random deformation.
    seed : int
        The seed of that random deformation.

    Returns
    -------
    transform
        A function from (n, 3) output positions to input positions, in RAS mm. It is an `Affine` unless
        `twist`, `bulge` or `elastic` is given.

    Raises
    ------
    ValueError
        When `rotate`, `shift` or `shear` is one number other than 0, since that names no axis.

    Examples
    --------
    >>> make_transform(Volume(np.zeros((2, 3, 4)), np.eye(4)), shift=(10, 0, 0))([[0, 0, 0]])
    array([[-10.,   0.,   0.]])
    """
    geometry = geometry_of(like, "like")
    centre = geometry.centre
    extent = np.ptp(geometry.corners, axis=0)
    linear = _rotation(_three("rotate", rotate)) @ _shear(_three("shear", shear))
    forward = matrix_from(linear, centre + _three("shift", shift))
    forward = forward @ per_axis(_factors(scale)) @ per_axis(1, -centre)
    steps: list[Transform] = [Affine(np.linalg.inv(forward))]
    if degrees := _bounded("twist", twist, 1)[0]:
        steps.append(_Twist(centre, np.radians(degrees) / extent[2]))
    if strength := _bounded("bulge", bulge, 1)[0]:
        steps.append(_Bulge(centre, extent.max() / 5, strength))
    if rms_mm := _bounded("elastic", elastic, 1)[0]:
        (seed,) = integers("seed", seed, 1, least=0, most=math.inf)
        steps.append(_elastic(centre, extent.max() * _WAVELENGTH_SHARE, rms_mm, seed))
    return chained(steps)


def _bounded(name: str, value: Triple, count: int = 3) -> tuple[float, ...]:
    values = numbers(name, value, count)
    if max(map(abs, values)) > _LARGEST:
        raise ValueError(f"{name} is {value!r}; it must lie between {-_LARGEST:g} and {_LARGEST:g}")
    return values


def _factors(scale: Triple) -> tuple[float, ...]:
    factors = numbers("scale", scale, above=0)
    if min(factors) < 1 / _LARGEST or max(factors) > _LARGEST:
        raise ValueError(f"scale is {scale!r}; it must lie between {1 / _LARGEST:g} and {_LARGEST:g}")
    return factors


def _three(name: str, value: Triple) -> tuple[float, ...]:
    """Check three angles or distances. One for all axes is refused, since that is seldom what is meant."""
    values = _bounded(name, value)
    if np.size(value) == 1 and values[0]:
        raise ValueError(
            f"{name} is {value!r}, which names no axis; give three numbers, such as 0, 0, {values[0]:g}"
        )
    return values


def _rotation(degrees: Sequence[float]) -> Array:
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians(degrees)):
        a, b = (axis + 1) % 3, (axis + 2) % 3
        turn = np.eye(3)
        turn[[a, a, b, b], [a, b, a, b]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
        matrix = turn @ matrix
    return matrix


def _shear(degrees: Sequence[float]) -> Array:
    if max(map(abs, degrees)) >= 90:
        raise ValueError(f"shear is {degrees!r}; each angle must lie between -90 and 90 degrees")
    matrix = np.eye(3)
    matrix[np.triu_indices(3, 1)] = np.tan(np.radians(degrees))
    return matrix


@dataclass(frozen=True, eq=False)
class _Twist:
    """A rotation about z, by an angle that grows with the height above the centre."""

    centre: Array
    radians_per_mm: float

    def __call__(self, points: Array) -> Array:
        x, y, z = (points - self.centre).T
        # In float32 the sines are many times faster, and a position errs by well under a micrometre.
        angle = (z * -self.radians_per_mm).astype(np.float32)
        cos, sin = np.cos(angle), np.sin(angle)
        return np.array([cos * x - sin * y, sin * x + cos * y, z]).T + self.centre

    def spread(self, points: Array, radius: float) -> float:
        """The radius of a ball into which the twist sends the ball of `radius` about any of the points."""
        x, y, z = (points - self.centre).T
        arm = np.hypot(x, y).max() + radius
        rate = abs(self.radians_per_mm)
        return radius * (1 + arm * rate) + _ROUNDING * arm * (1 + rate * (np.abs(z).max() + radius))


@dataclass(frozen=True, eq=False)
class _Bulge:
    """A magnification of the centre, which fades with distance as a Gaussian does."""

    centre: Array
    radius_mm: float
    strength: float

    def __call__(self, points: Array) -> Array:
        x, y, z = offset = (points - self.centre).T
        falloff = np.exp(((x * x + y * y + z * z) * (-0.5 / self.radius_mm**2)).astype(np.float32))
        return points - (offset * (self.strength * falloff)).T

    def spread(self, points: Array, radius: float) -> float:
        """Bound a ball's image as `_Twist.spread` does. A bulge is steepest at its centre, with slope 1."""
        return radius + abs(self.strength) * (radius + _ROUNDING * self.radius_mm)


@dataclass(frozen=True, eq=False)
class _Waves:
    """A sum of plane waves: smooth, and the same on every grid."""

    centre: Array
    wave_vectors: Array
    phases: Array
    amplitudes: Array

    def __call__(self, points: Array) -> Array:
        x, y, z = offset = (points - self.centre).T.astype(np.float32)
        shift = np.zeros_like(offset)
        for (a, b, c), phase, amplitude in zip(self.wave_vectors, self.phases, self.amplitudes):
            shift += np.multiply.outer(amplitude, np.sin(a * x + b * y + c * z + phase))
        return points + shift.T

    def spread(self, points: Array, radius: float) -> float:
        """Bound a ball's image as `_Twist.spread` does."""
        heights, rates = (np.linalg.norm(part, axis=1) for part in (self.amplitudes, self.wave_vectors))
        furthest = np.linalg.norm(points - self.centre, axis=1).max() + radius
        return radius + (heights * (rates * radius + _ROUNDING * (1 + rates * furthest))).sum()


Deformation = _Twist | _Bulge | _Waves


def _elastic(centre: Array, wavelength_mm: float, rms_mm: float, seed: int) -> _Waves:
    # Uniform draws only: NumPy keeps that stream the same from release to release.
    draws = np.random.Generator(np.random.PCG64(seed)).random((_WAVES, 8))
    directions, amplitudes = draws[:, :3] - 0.5, draws[:, 3:6] - 0.5
    radians_per_mm = 2 * np.pi / wavelength_mm * (0.5 + draws[:, 6])
    directions *= (radians_per_mm / np.linalg.norm(directions, axis=1))[:, None]
    amplitudes *= rms_mm / np.sqrt((amplitudes**2).sum() / 2)
    phases = 2 * np.pi * draws[:, 7]
    return _Waves(centre, *(part.astype(np.float32) for part in (directions, phases, amplitudes)))
