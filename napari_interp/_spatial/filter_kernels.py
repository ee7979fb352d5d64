"""The kernels of the named filters, in millimetres, on any grid.

`steps` has a column for each axis: the vector, in mm, between neighbouring taps.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_interp._core.arrays import Array, Shape, outer_product

Lines = list[Array]
"""Three 1-D kernels, whose outer product is meant."""

TRUNCATE = 4.0
"""A Gaussian is cut off at this many standard deviations."""
MAX_RADIUS = 2048
MAX_DENSE = 2**22


def is_orthogonal(steps: Array) -> bool:
    directions = steps / np.linalg.norm(steps, axis=0)
    return bool(np.allclose(directions.T @ directions, np.eye(3), atol=1e-3))


def inverse_metric(steps: Array) -> Array:
    """The matrix from derivatives per tap to derivatives per mm, with a sheared grid's cross terms."""
    return np.linalg.inv(steps.T @ steps)


def _offsets(sigma_taps: float) -> Array:
    if not sigma_taps <= MAX_RADIUS / TRUNCATE:
        raise ValueError(
            f"sigma is {sigma_taps:.4g} voxels, and the limit is {MAX_RADIUS / TRUNCATE:g}; "
            "sigma is in mm, so check it against the spacing"
        )
    radius = int(TRUNCATE * sigma_taps + 0.5)
    return np.arange(-radius, radius + 1.0)


def gaussian_lines(steps: Array, sigma: tuple[float, ...]) -> Lines:
    lines = []
    for sigma_mm, step_mm in zip(sigma, np.linalg.norm(steps, axis=0).tolist()):
        sigma_taps = sigma_mm / step_mm
        offsets = _offsets(sigma_taps)
        line = np.exp(-0.5 * (offsets / sigma_taps) ** 2) if len(offsets) > 1 else np.ones(1)
        lines.append(line / line.sum())
    return lines


def gaussian_dense(steps: Array, sigma: float) -> Array:
    """A Gaussian that is round in the patient, which on a sheared grid no product of 1-D kernels is."""
    taps_per_mm = np.sqrt(inverse_metric(steps).diagonal()).tolist()
    offsets = [_offsets(sigma * taps) for taps in taps_per_mm]
    if math.prod(map(len, offsets)) > MAX_DENSE:
        raise ValueError(f"sigma is {sigma:g} mm, too wide for a sheared grid; straighten the volume first")
    if max(map(len, offsets)) == 1:
        return np.ones((1, 1, 1))
    z, y, x = np.ix_(*offsets)
    kernel = np.exp(-0.5 * sum((a * z + b * y + c * x) ** 2 for a, b, c in steps / sigma))
    return kernel / kernel.sum()


def sobel_lines(axis: int) -> Lines:
    """The Sobel filter along one axis, scaled so that a ramp of 1 per tap gives 1."""
    return [np.array([-1, 0, 1]) / 2 if other == axis else np.array([1, 2, 1]) / 4 for other in range(3)]


def second_difference(axis: int) -> Lines:
    return [np.array([1.0, -2, 1]) if other == axis else np.array([0.0, 1, 0]) for other in range(3)]


def laplacian_dense(steps: Array) -> Array:
    metric, kernel = inverse_metric(steps), np.zeros((3, 3, 3))
    for i, j in np.ndindex(3, 3):
        mixed = [np.array([-0.5, 0, 0.5]) if axis in (i, j) else np.array([0.0, 1, 0]) for axis in range(3)]
        kernel += metric[i, j] * outer_product(second_difference(i) if i == j else mixed)
    return kernel


def convolved(first: Array, small: Array) -> Array:
    """The kernel that has the effect of two in turn."""
    out = np.zeros([a + b - 1 for a, b in zip(first.shape, small.shape)])
    for tap in np.ndindex(small.shape):
        out[tuple(slice(k, k + n) for k, n in zip(tap, first.shape))] += small[tap] * first
    return out


def impulse(like: Array) -> Array:
    out = np.zeros_like(like)
    out[tuple(n // 2 for n in like.shape)] = 1
    return out


def _total(results: Array) -> Array:
    return sum(results[1:], results[0])


def _length(to_mm: Array, gradient: Array) -> Array:
    rows = to_mm.astype(gradient.dtype)
    # Factors of 0 are skipped, since on a right-angled grid they are most of the work.
    per_mm = (sum(factor * part for factor, part in zip(row, gradient) if factor) for row in rows)
    return np.sqrt(sum(component**2 for component in per_mm))


@dataclass(frozen=True)
class Terms:
    """Separable filters, and how their results are combined."""

    terms: list[Lines]
    combine: Callable[[Array], Array] = _total

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.terms[0]))

    @property
    def is_linear(self) -> bool:
        """Whether the terms add up to one kernel."""
        return self.combine is _total

    def sum(self) -> Array:
        """Return what the filter makes of a constant 1."""
        return self.combine(np.array([math.prod(line.sum() for line in lines) for lines in self.terms]))


def middle_of(kernel: Terms | Array, shape: Shape) -> Array:
    """Return a kernel that is cut, or padded with zeros, about its centre. Only that part is worked out."""
    if isinstance(kernel, Terms):
        cut = [[middle_of(line, (n,)) for line, n in zip(lines, shape)] for lines in kernel.terms]
        return _total(np.array(list(map(outer_product, cut))))
    out, both = np.zeros(shape), list(map(min, kernel.shape, shape))

    def middle(lengths: Shape) -> tuple[slice, ...]:
        starts = [(length - 1) // 2 - (n - 1) // 2 for length, n in zip(lengths, both)]
        return tuple(slice(start, start + n) for start, n in zip(starts, both))

    out[middle(shape)] = kernel[middle(kernel.shape)]
    return out


def _scaled(lines: Lines, factor: float) -> Lines:
    return [lines[0] * factor, *lines[1:]]


def named(
    name: str, steps: Array, sigma: tuple[float, ...], size: Shape, axis: int, amount: float
) -> Terms | Array:
    """A filter as separable terms where it can be, or else as one 3-D kernel."""
    spacing = np.linalg.norm(steps, axis=0)
    if name == "mean":
        return Terms([[np.full(n, 1 / n) for n in size]])
    if name == "sobel":
        if not isinstance(axis, int | np.integer) or axis not in (0, 1, 2):
            raise ValueError(f"axis is {axis!r}; give 0, 1 or 2, one of the three spatial axes")
        return Terms([_scaled(sobel_lines(axis), 1 / spacing[int(axis)])])
    if name == "sobel_magnitude":
        to_mm = np.diag(1 / spacing) if is_orthogonal(steps) else np.linalg.inv(steps).T
        return Terms([sobel_lines(axis) for axis in range(3)], partial(_length, to_mm))
    if name == "laplacian":
        return laplacian_dense(steps)
    is_round = len(set(sigma)) == 1 and sigma[0] > 0
    if is_orthogonal(steps) or not (is_round or name == "laplacian_of_gaussian"):
        return _from_lines(name, gaussian_lines(steps, sigma), spacing, amount)
    blur = gaussian_dense(steps, sigma[0]) if is_round else outer_product(gaussian_lines(steps, sigma))
    if name == "laplacian_of_gaussian":
        return convolved(blur, laplacian_dense(steps))
    return blur if name == "gaussian" else (1 + amount) * impulse(blur) - amount * blur


def _from_lines(name: str, blur: Lines, spacing: Array, amount: float) -> Terms:
    if name == "gaussian":
        return Terms([blur])
    if name == "sharpen":
        return Terms([_scaled([impulse(line) for line in blur], 1 + amount), _scaled(blur, -amount)])
    curvatures = [list(map(convolved, blur, second_difference(axis))) for axis in range(3)]
    return Terms([_scaled(lines, step**-2) for lines, step in zip(curvatures, spacing)])
