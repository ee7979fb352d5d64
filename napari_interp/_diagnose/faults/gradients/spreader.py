"""The transpose of a forward pass, voxel by voxel, with every habit open to change."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._diagnose.faults.convolver import Convolver
from napari_interp._diagnose.faults.gradients.bounds import of_sums, sizes_of
from napari_interp._diagnose.faults.gradients.links import Links, Reader, has_grid, has_jumps, kernel_of
from napari_interp._diagnose.faults.sampler import Sampler
from napari_interp._diagnose.faults.simulation import Voxels

FLOAT32_EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Overwriting:
    """Writes that erase what a voxel had gathered."""

    loops: Shape
    """The loops that overwrite, outermost first: 0 to 2 run over the outputs' axes, and 3 to 5 the taps'."""
    keeps_first: bool = False
    tap: int | None = None
    """The only tap that overwrites, if the others add."""
    skips_zeros: bool = False
    """Whether a tap of weight 0 writes nothing."""
    in_padding: bool = False
    """Whether a convolution writes to a padded array, whose padding it then adds back rightly."""

    def left_of(self, links: Links, forward: Sampler | Convolver, counts: Shape) -> Links:
        """Give the links whose writes are not erased."""
        kernel = kernel_of(forward)
        links = links.part(links.weights != 0) if self.skips_zeros else links
        sizes, loops = np.array(counts + kernel), list(self.loops)
        indices = np.array([*np.unravel_index(links.outputs, counts), *np.unravel_index(links.taps, kernel)])
        times = np.ravel_multi_index(tuple(indices[loops]), sizes[loops])
        times = times.max(initial=0) - times if self.keeps_first else times
        places = links.places
        if self.in_padding and isinstance(forward, Convolver):
            padded = indices[:3].T * forward.stride + indices[3:].T * forward.dilation
            places = np.ravel_multi_index(tuple(padded.T), padded.max(axis=0, initial=0) + 1)
        indices[loops] = 0
        rivals = places * sizes.prod() + np.ravel_multi_index(tuple(indices), sizes)
        _, group = np.unique(rivals, return_inverse=True)
        erasing = np.s_[:] if self.tap is None else links.taps == self.tap
        last = np.zeros(len(group), np.intp)
        np.maximum.at(last, group[erasing], times[erasing])
        return links.part(times >= last[group])


@dataclass(frozen=True, eq=False)
class Spreader:
    """A core in which each voxel of `given` goes to the voxels that `forward` reads for it."""

    forward: Sampler | Convolver
    given: Array
    bound: Array
    """The error that rounding explains at each voxel, in units of epsilon."""
    bias: Array
    output_padding: Shape = ()
    """That of a transposed convolution. A backward pass has none."""
    overwriting: Overwriting | None = None
    clamps: bool = False
    """Whether a sampler's tap outside writes 0 to the nearest voxel, and is not left out."""
    seen: Array | None = None
    """If writes race, the output. Each voxel then holds that one of its terms which is nearest to it."""

    @property
    def taps(self) -> int:
        # A resize finds all the taps of each output that reads the voxel. A grid's are all found anyway.
        each = len(self.forward.weight) if isinstance(self.forward, Convolver) else self.forward.taps
        return (1 if has_grid(self.forward) else each) * math.ceil(
            self.links / self.forward.source[0, 0].size
        )

    @property
    def links(self) -> int:
        """Count the taps of all the outputs of one channel of the forward pass."""
        return math.prod(self.given.shape[2:] + kernel_of(self.forward))

    @property
    def work(self) -> int:
        """Estimate how many taps are looked at to find a few voxels."""
        if has_grid(self.forward):
            return len(self.given) * self.links
        return min(self.links, 2**16) + (self.given[0, 0].size + self.forward.source[0, 0].size) // 4

    @property
    def has_jumps(self) -> bool:
        return isinstance(self.forward, Sampler) and has_jumps(self.forward)

    def _links_to(self, wanted: Array, item: int, eps: float) -> Links:
        forward, counts = self.forward, self.given.shape[2:]
        if self.clamps and isinstance(forward, Sampler):
            links = _with_clamped_taps(forward, counts, wanted, item)
        else:
            links = Reader(forward, counts, eps).links_to(wanted, item)
        return self.overwriting.left_of(links, forward, counts) if self.overwriting else links

    def _owned_links(self, voxels: Voxels, eps: float) -> Iterator[tuple[Array, Links]]:
        """Give the links to these voxels, each with the number of its voxel among them."""
        lengths = self.forward.source.shape[2:]
        items = voxels[0] if has_grid(self.forward) else np.zeros_like(voxels[0])
        for item in np.unique(items):
            own = np.flatnonzero(items == item)
            places, wanted = np.ravel_multi_index(tuple(voxels[2:, own]), lengths), np.zeros(lengths, bool)
            wanted.flat[places] = True
            links = self._links_to(wanted, item, eps)
            starts, stops = (np.searchsorted(links.places, places, side) for side in ("left", "right"))
            sizes = stops - starts
            yield (
                own.repeat(sizes),
                links.part(np.arange(sizes.sum()) + (stops - sizes.cumsum()).repeat(sizes)),
            )

    def _weights(self, channels: Array, links: Links) -> tuple[Array, Array]:
        """Give the channels of `given` that each link carries, and their weights, as (links, channels)."""
        if isinstance(forward := self.forward, Sampler):
            return channels[:, None], links.weights[:, None]
        filters = np.arange(len(forward.weight))
        kernels = np.zeros((forward.source.shape[1], len(filters), *forward.kernel))
        np.add.at(kernels, (forward.reads, filters[:, None]), forward.weight)
        return filters[None], kernels.reshape(*kernels.shape[:2], -1)[channels, :, links.taps]

    def _terms(self, voxels: Voxels, eps: float) -> tuple[Array, Array, Array]:
        """List what is written to these voxels: the voxel's number, the value, and whether that is sure."""
        given, found = self.given.reshape(*self.given.shape[:2], -1), []
        for owners, links in self._owned_links(voxels, eps):
            channels, weights = self._weights(voxels[1, owners], links)
            values = given[voxels[0, owners, None], channels, links.outputs[:, None]]
            found.append((owners, (values * weights).sum(axis=1), links.is_sure))
        owners, terms, is_sure = map(np.concatenate, zip(*found))
        return owners, terms, is_sure

    def span(self, voxels: Voxels, eps: float) -> tuple[Array, Array]:
        """Give the least and the most that these voxels can be, if positions are rounded with `eps`."""
        owners, terms, is_sure = self._terms(voxels, eps)
        low, high = (
            np.bincount(owners, np.where(is_sure, terms, pick(terms, 0)), voxels.shape[1])
            for pick in (np.minimum, np.maximum)
        )
        return low + self.bias[voxels[1]], high + self.bias[voxels[1]]

    def values(self, voxels: Voxels) -> Array:
        # A resize's ties fill whole planes, which are too many to leave unknown.
        owners, terms, is_sure = self._terms(voxels, FLOAT32_EPS if has_grid(self.forward) else 0.0)
        offsets = self.bias[voxels[1]]
        if self.seen is None:
            values = np.bincount(owners, terms, len(offsets)) + offsets
        else:
            distances = np.abs(terms + offsets[owners] - self.seen[tuple(voxels[:, owners])])
            order = np.lexsort((distances, owners))
            nearest = order[np.unique(owners[order], return_index=True)[1]]
            values = np.bincount(owners[nearest], terms[nearest], len(offsets)) + offsets
        values[owners[~is_sure]] = np.nan
        return values

    def weights_at(self, voxel: Shape) -> Array:
        """Give the weight that each voxel of `given` has in one voxel of the result."""
        owners, links = next(self._owned_links(np.array(voxel)[:, None], 0.0))
        channels, weights = self._weights(owners + voxel[1], links)
        dense = np.zeros(self.given.shape)
        np.add.at(
            dense[voxel[0]].reshape(self.given.shape[1], -1), (channels, links.outputs[:, None]), weights
        )
        return dense

    def narrow_error(self, voxels: Voxels) -> Array:
        return self.bound[tuple(voxels)]

    def faces_passed(self, voxels: Voxels) -> Array:
        return np.zeros((6, voxels.shape[1]), bool)


def spreader_of(forward: Convolver, given: Array, bias: Array) -> Spreader:
    """Describe the right transpose of a convolution."""
    sizes = replace(forward, weight=np.abs(forward.weight)).transposed(sizes_of(given))
    terms = forward.weight[:, 0].size // forward.groups
    return Spreader(forward, given, of_sums(sizes + np.abs(bias)[:, None, None, None], terms), bias)


def _with_clamped_taps(forward: Sampler, counts: Shape, wanted: Array, item: int) -> Links:
    """Give the links of a sampler whose taps outside are clamped, with their weights set to 0."""
    clamped = replace(forward, edges=(("taps_clamped",) * 2,) * 3)
    links, inside = (Reader(one, counts).links_to(wanted, item) for one in (clamped, forward))
    is_inside = np.isin(
        links.outputs * forward.taps + links.taps, inside.outputs * forward.taps + inside.taps
    )
    return links._replace(weights=links.weights * is_inside)
