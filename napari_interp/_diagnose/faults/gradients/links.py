"""Find the outputs of a forward pass that read some voxels of its input."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.convention import ABRUPT_EDGES
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.sampler import GridPlacing, Sampler
from napari_interp._diagnose.faults.simulation import Voxels, strides_of

_TAPS_AT_ONCE = 2**20


class Links(NamedTuple):
    """Taps that read the input. Each array has an entry for each, and indices are flat ones."""

    outputs: Array
    taps: Array
    places: Array
    weights: Array
    """A convolution's weights depend on the channels, and are 1 here."""
    is_sure: Array
    """Whether the tap reads that place however its position is rounded."""

    def part(self, chosen: Array) -> "Links":
        return Links(*(column[chosen] for column in self))


def has_grid(forward: Sampler | Convolver) -> bool:
    return isinstance(forward, Sampler) and isinstance(forward.placing, GridPlacing)


def has_jumps(forward: Sampler) -> bool:
    """Whether a tiny change of position can move a tap of much weight."""
    return forward.kernel == "nearest" or forward.edges[2][0] in ABRUPT_EDGES


def kernel_of(forward: Sampler | Convolver) -> Shape:
    """Count the taps along D, H and W."""
    if isinstance(forward, Convolver):
        return forward.kernel
    return tuple(forward.axis_taps(axis, np.zeros(1))[0].shape[1] for axis in range(3))


def doubt_of(position: Array, length: int | Array, eps: float) -> Array:
    """Give the distance by which roundings with this epsilon can move positions on an axis."""
    return 2 * eps * (length + np.abs(position))


@dataclass(frozen=True, eq=False)
class Reader:
    """A forward pass with `counts` outputs along D, H and W, whose positions are rounded with `eps`."""

    forward: Sampler | Convolver
    counts: Shape
    eps: float = 0.0

    def links_to(self, wanted: Array, item: int) -> Links:
        """List the taps that read the marked voxels of one item's (D, H, W), in the order of their places."""
        # A pass over an array that holds each voxel's own index shows where it reads.
        numbers = np.arange(wanted.size).reshape(1, 1, *wanted.shape)
        strides = (0, 0, *strides_of(numbers.shape)[2:])
        marked = replace(self.forward, source=numbers, strides=strides, fill=-1.0, stored=None)
        outputs, is_wanted = self._outputs_near(wanted), np.append(wanted, False)
        pieces = 1 + len(outputs) * math.prod(kernel_of(marked)) // _TAPS_AT_ONCE
        found = []
        for some in np.array_split(outputs, pieces):
            for links in self._links_of(marked, some, item):
                found.append(links.part(is_wanted[links.places]))
        links = Links(*map(np.concatenate, zip(*found)))
        return links.part(np.argsort(links.places, kind="stable"))

    def _outputs_near(self, wanted: Array) -> Array:
        """Give the outputs that may read a wanted voxel. There is at least one."""
        if has_grid(self.forward):
            return np.arange(math.prod(self.counts))
        is_near = np.pad(wanted, (0, 1))
        for axis, (line, length) in enumerate(zip(self._lines(), wanted.shape)):
            if self.eps:
                line = np.hstack([line - 1, line, line + 1])
            rows = np.where((line >= 0) & (line < length), line, length)
            is_near = np.asarray(is_near.take(rows, axis).any(axis + 1))
        is_near.flat[0] = True
        return np.flatnonzero(is_near)

    def _lines(self) -> list[Array]:
        """Give for each axis the (outputs, taps) indices that a resize or a convolution reads."""
        rows: Voxels = [0, 0, *map(np.arange, self.counts)]  # type: ignore[assignment]
        if isinstance(forward := self.forward, Convolver):
            return forward.lines(rows)
        return [forward.axis_taps(axis, at)[0] for axis, at in enumerate(forward.positions(rows))]

    def _links_of(self, marked: Sampler | Convolver, outputs: Array, item: int) -> Iterator[Links]:
        channels = np.zeros_like(outputs)
        voxels = np.array([channels + item, channels, *np.unravel_index(outputs, self.counts)])
        if isinstance(marked, Convolver):
            places = marked.patches(voxels, channels[:, None])
            yield _listed(outputs, places, np.ones(places.shape), True)
            return
        positions = marked.positions(voxels)
        places, weights = marked.terms(voxels, positions)
        if not (self.eps and has_jumps(marked)):
            yield _listed(outputs, places, weights, True)
            return
        is_sure = _is_steady(marked, voxels, positions, self.eps)
        yield _listed(outputs[is_sure], places[is_sure], weights[is_sure], True)
        if not is_sure.all():
            yield _either_side(marked, outputs[~is_sure], voxels[:, ~is_sure], self.eps)


def _listed(outputs: Array, places: Array, weights: Array, is_sure: bool) -> Links:
    """List the taps of some outputs. A tap outside the input has the place -1."""
    taps = math.prod(places.shape[1:])
    flat = np.nan_to_num(places, nan=-1).astype(np.intp).ravel()
    each_tap = np.tile(np.arange(taps), len(outputs))
    return Links(outputs.repeat(taps), each_tap, flat, weights.ravel(), np.full(len(flat), is_sure))


def _nudged(marked: Sampler, positions: list[Array], signs: Shape, eps: float) -> list[Array]:
    """Move positions as far as their roundings could. A position that is exact has none."""
    doubts = (
        np.where(marked.placing.is_exact(axis, at), 0, doubt_of(at, length, eps))
        for axis, (at, length) in enumerate(zip(positions, marked.lengths))
    )
    return [at + sign * doubt for at, sign, doubt in zip(positions, signs, doubts)]


def _is_steady(marked: Sampler, voxels: Voxels, positions: list[Array], eps: float) -> Array:
    """Mark the outputs that no rounding of the position moves to another voxel, or across an abrupt edge."""
    low, high = (marked.terms(voxels, _nudged(marked, positions, (sign,) * 3, eps))[0] for sign in (-1, 1))
    if marked.kernel != "nearest":
        low, high = low < 0, high < 0
    return np.all(low == high, axis=(1, 2, 3))


def _either_side(marked: Sampler, outputs: Array, voxels: Voxels, eps: float) -> Links:
    """List, once each, the taps that these outputs have under any rounding of their positions."""
    positions = marked.positions(voxels)
    sides = [
        _listed(outputs, *marked.terms(voxels, _nudged(marked, positions, signs, eps)), False)
        for signs in product((-1, 1), repeat=3)
    ]
    links = Links(*map(np.concatenate, zip(*sides)))
    return links.part(np.unique(links[:3], axis=1, return_index=True)[1])
