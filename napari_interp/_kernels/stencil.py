"""Where a convolution kernel is laid on its input, and the padded input of one box."""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_interp._core.arguments import integers, one_of
from napari_interp._core.arrays import Array, Box, DType, Shape, box_shape
from napari_interp._core.sizes import check_axes, check_grid, format_shape
from napari_interp._kernels.edges import OUTSIDE, FilterPaddingMode, edge_of, remap
from napari_interp._kernels.explanation import AxisTaps

_MOST_REPEATS = 4
"""A padded axis that wraps round its input more often than this is gathered, and not copied in runs."""


class Layout(NamedTuple):
    """The padded input of one box: its lengths, and the steps in it between outputs and between taps."""

    shape: Shape
    stride: Shape
    dilation: Shape
    packed: tuple[bool, ...]
    """The axes that hold only the voxels under the first tap, then those under the second, and so on."""


@dataclass(frozen=True)
class Stencil:
    """Tap k of output i lies at input index `i * stride + k * dilation - before`, on each axis."""

    input_shape: Shape
    kernel: Shape
    stride: Shape
    dilation: Shape
    before: Shape
    shape: Shape
    edge: str

    @classmethod
    def checked(
        cls, input_shape: Shape, kernel: Shape, stride: Any, padding: Any, dilation: Any, padding_mode: str
    ) -> Self:
        """Check a convolution's options. An image is taken as a volume of one slice."""
        edge = edge_of(padding_mode, choices=FilterPaddingMode)
        steps = integers("stride", stride, len(kernel))
        gaps = integers("dilation", dilation, len(kernel))
        spans = np.array([(k - 1) * gap + 1 for k, gap in zip(kernel, gaps)], dtype=object)
        if isinstance(padding, str):
            one_of("padding", padding, ("same", "valid"))
            total = spans - 1 if padding == "same" else np.zeros_like(spans)
        else:
            total = 2 * np.array(integers("padding", padding, len(kernel), least=0), dtype=object)
        padded = total + input_shape
        if (spans > padded).any():
            raise ValueError(
                f"the kernel spans {format_shape(tuple(spans))} voxels but the padded input has only "
                f"{format_shape(tuple(padded))}; use a smaller kernel or dilation, or more padding"
            )
        check_axes(padded)
        shape = tuple((padded - spans) // steps + 1)
        check_grid(shape)
        one, none = (1,) * (3 - len(kernel)), (0,) * (3 - len(kernel))
        before = tuple(total // 2)
        return cls(one + input_shape, one + kernel, one + steps, one + gaps, none + before, one + shape, edge)

    @property
    def spans(self) -> Shape:
        """How many voxels of the input the dilated kernel covers on each axis."""
        return tuple((k - 1) * gap + 1 for k, gap in zip(self.kernel, self.dilation))

    def starts(self, axis: int) -> range:
        """The index of the first tap of each output."""
        first, step = -self.before[axis], self.stride[axis]
        return range(first, first + self.shape[axis] * step, step)

    def taps(self, axis: int, output: int, weight: Array) -> AxisTaps:
        raw = self.starts(axis)[output] + self.dilation[axis] * np.arange(self.kernel[axis])
        length, centre = self.input_shape[axis], float(raw.mean())
        padding = (raw < 0) | (raw >= length)
        return AxisTaps(centre, centre, raw, remap(raw, length, self.edge), weight, padding, self.edge)

    def unweighted_taps(self, voxel: Shape) -> list[AxisTaps]:
        """The taps of one output along each axis, all of weight 1."""
        return [self.taps(axis, at, np.ones(self.kernel[axis])) for axis, at in enumerate(voxel)]

    def covered(self, box: Box) -> list[range]:
        """The indices under a box of output, before padding."""
        return [
            range(part.start * step - before, (part.stop - 1) * step - before + span)
            for part, step, before, span in zip(box, self.stride, self.before, self.spans)
        ]

    def pads(self, box: Box) -> bool:
        return any(run.start < 0 or run.stop > n for run, n in zip(self.covered(box), self.input_shape))

    def needs(self, box: Box) -> Box:
        return tuple(_read(run, n, self.edge) for run, n in zip(self.covered(box), self.input_shape))

    def layout(self, box: Box) -> Layout:
        """Lay out the padded input of a box, without the voxels that a long stride or dilation skips."""
        counts = box_shape(box)
        lengths = [len(run) for run in self.covered(box)]
        under_taps = [count * taps for count, taps in zip(counts, self.kernel)]
        is_sparse = math.prod(lengths) > 4 * math.prod(map(min, lengths, under_taps))
        # A step that is never taken may be too long for an offset in memory.
        steps, gaps = (map(min, along, lengths) for along in (self.stride, self.dilation))
        axes = [
            (few, 1, count, True) if is_sparse and few < length else (length, step, gap, False)
            for count, length, few, step, gap in zip(counts, lengths, under_taps, steps, gaps)
        ]
        return Layout(*zip(*axes))

    def padded(self, block: Array, origin: Shape, box: Box, fill: float, dtype: DType) -> Array:
        """An array of the input under a box, padding included, in that box's `layout`."""
        covered, packed = self.covered(box), self.layout(box).packed
        wraps = self.edge not in ("zeros", "border")
        repeats = max(len(run) / length for run, length in zip(covered, self.input_shape))
        if any(packed) or (wraps and repeats > _MOST_REPEATS):
            return self._gathered(block, origin, box, fill, dtype)
        out = np.empty((*block.shape[:-3], *map(len, covered)), dtype)
        pieces = [
            [(place, _shifted(voxels, start)) for place, voxels in _runs(run, length, self.edge)]
            for run, length, start in zip(covered, self.input_shape, origin)
        ]
        for (z, from_z), (y, from_y), (x, from_x) in itertools.product(*pieces):
            out[..., z, y, x] = block[..., from_z, from_y, from_x] if from_z and from_y and from_x else fill
        return out

    def patches(self, layout: Layout, padded: Array, counts: Shape) -> Array:
        """View a box's padded input as (batch, channels, the kernel's three axes, the box's three axes)."""
        steps = np.array(padded.strides[2:])
        strides = (*padded.strides[:2], *(steps * layout.dilation), *(steps * layout.stride))
        return as_strided(padded, (*padded.shape[:2], *self.kernel, *counts), strides)

    def _gathered(self, block: Array, origin: Shape, box: Box, fill: float, dtype: DType) -> Array:
        voxels = []
        for axis, (run, is_packed) in enumerate(zip(self.covered(box), self.layout(box).packed)):
            if is_packed:
                taps = self.dilation[axis] * np.arange(self.kernel[axis])
                index = np.add.outer(taps, self.starts(axis)[box[axis]]).ravel()
            else:
                index = np.arange(run.start, run.stop)
            voxels.append(remap(index, self.input_shape[axis], self.edge))
        z, y, x = np.ix_(*(np.maximum(index - start, 0) for index, start in zip(voxels, origin)))
        out = np.ascontiguousarray(block[..., z, y, x], dtype)
        for axis, index in enumerate(voxels):
            out[(..., index == OUTSIDE) + (slice(None),) * (2 - axis)] = fill
        return out


def _shifted(voxels: range | None, origin: int) -> slice | None:
    if voxels is None:
        return None
    stop = voxels.stop - origin
    return slice(voxels.start - origin, stop if stop >= 0 else None, voxels.step)


@lru_cache(maxsize=1024)
def _read(covered: range, length: int, edge: str) -> slice:
    """The voxels that stand in for a run of indices. There is at least one."""
    if edge in ("zeros", "border"):
        index = np.clip([covered[0], covered[-1]], 0, length - 1)
    else:
        # Every voxel has come by after twice the length.
        index = remap(np.arange(covered.start, min(covered.stop, covered.start + 2 * length)), length, edge)
    return slice(int(index.min()), int(index.max()) + 1)


@lru_cache(maxsize=1024)
def _runs(covered: range, length: int, edge: str) -> list[tuple[slice, range | None]]:
    """The padded axis in runs that each copy, reverse or repeat voxels, or are fill."""
    index = remap(np.arange(covered.start, covered.stop), length, edge)
    if edge in ("zeros", "border"):
        cuts = [0, length]
    else:
        period = max(length - 1, 1) if edge == "mirror" else length
        cuts = list(range(covered.start - covered.start % period, covered.stop, period))
    places = sorted({0, len(covered), *(cut - covered.start for cut in cuts if cut in covered)})
    runs: list[tuple[slice, range | None]] = []
    for start, stop in itertools.pairwise(places):
        first, last = int(index[start]), int(index[stop - 1])
        step = 1 if last >= first else -1
        runs.append((slice(start, stop), None if first == OUTSIDE else range(first, last + step, step)))
    return runs
