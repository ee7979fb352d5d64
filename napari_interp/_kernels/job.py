"""The loop over boxes: an operator applied to an array, in bounded memory."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np

from napari_interp._core.arrays import (
    Array,
    Box,
    DType,
    Shape,
    box_shape,
    box_start,
    divide_up,
    has_rows,
    is_aligned,
    is_wide_integer,
    relative,
    view_of,
    whole,
)
from napari_interp._core.padding import Padding, without_padding
from napari_interp._core.sizes import check_memory
from napari_interp._core.threads import Progress, run_tasks, single_threaded_blas, thread_count
from napari_interp._core.tiles import tiles
from napari_interp._kernels.backend import load, warn_once_if_slow
from napari_interp._kernels.explanation import Explanation, read_taps
from napari_interp._kernels.operator import Operator, bounded_boxes, within

COPY_VOXELS = 2**21
"""The most input that one box should copy, where a smaller box would need less."""
READ_VOXELS = 2**25
"""The most input that one read of a lazy array should fetch, where a smaller box would need less."""
WORKING_BYTES = 240e6
"""The most scratch that the threads of one job should hold together."""
_FEWEST_VOXELS = 2**16
"""A smaller box costs more in Python than it saves by running on another thread."""
_CONVERTED_BYTES = 2**23
"""A box that must be converted to the result's type is no larger, so that it is still in the cache then."""
_STAGE_BYTES = 160 * 2**20
"""The most that the first of two stages should make at once, such as a spline's coefficients."""
_LARGE_JOB = 2**22
"""From this many values on, a user would notice that the compiled loops are missing."""
_PIECES = 8
"""A small result is cut into this many boxes, so that every thread gets some."""


@dataclass(frozen=True, eq=False)
class Job:
    """An operator on an array. Axes before those that the operator knows pass through.

    `source` may be lazy. It may also be only a part of the input, which then starts at `origin`.
    """

    operator: Operator
    source: Any
    dtype: DType
    origin: Shape = (0, 0, 0)
    padding: Padding | None = None
    """Voxels of the source with these values count as the operator's fill, or in a field as NaN."""
    on_clip: Callable[[], object] | None = None
    """Called, on any thread, for each box with a value that the result's integer type cannot hold."""
    on_box: Callable[[Array], object] | None = None
    """Called, on any thread, with each box of the result while that is still in the cache."""
    per_item: Mapping[str, Array] = field(default_factory=dict)
    """The fields of the operator, such as its fill, that have a value for each volume of the leading axes."""

    def with_values(self, **values: Array) -> Self:
        """Set fields of the operator for each volume. Where all agree, the volumes still run in batches."""
        alike = {name: float(each.flat[0]) for name, each in values.items() if each.min() == each.max()}
        differing = {name: each for name, each in values.items() if name not in alike}
        operator = replace(cast(Any, self.operator), **alike) if alike else self.operator
        return replace(self, operator=operator, per_item={**self.per_item, **differing})

    def operator_at(self, index: Shape) -> Operator:
        """The operator for the volume that holds this voxel of the result."""
        values = {name: float(each[index[: len(self.leading)]]) for name, each in self.per_item.items()}
        return replace(cast(Any, self.operator), **values) if values else self.operator

    def _of_items(self, items: Box, source: Array, origin: Shape) -> Self:
        """The job on `source`, which holds only these volumes of the leading axes."""
        per_item = {name: each[items] for name, each in self.per_item.items()}
        return replace(self, source=source, origin=origin, per_item=per_item)

    def split(self, out: Array) -> list[tuple["Job", Array]]:
        """Jobs that each have one operator for all their volumes, with their parts of `out`."""
        if not self.per_item:
            return [(self, out)]
        return [
            (replace(self, operator=self.operator_at(item), source=self.source[item], per_item={}), out[item])
            for item in np.ndindex(self.leading)
        ]

    @property
    def leading(self) -> Shape:
        """The lengths of the axes that pass through, such as batch or time."""
        return tuple(self.source.shape[: -3 - len(self.operator.traits.takes)])

    @property
    def shape(self) -> Shape:
        return self.leading + self.operator.traits.gives + self.operator.traits.shape

    @property
    def scratch_bytes(self) -> int:
        """An upper estimate of the working memory, over all threads."""
        voxels = math.prod(self.leading + self.operator.traits.shape)
        at_once = min(voxels, self._box_voxels(voxels) * self.most_threads)
        return math.ceil(at_once * self._scratch_per_voxel)

    @property
    def _scratch_per_voxel(self) -> float:
        traits = self.operator.traits
        rounding = 0 if self._writes_directly else traits.dtype.itemsize * math.prod(traits.gives)
        return traits.scratch_per_voxel + rounding

    @property
    def most_threads(self) -> int:
        """How many threads to use: fewer than the cores, if their boxes would take too much memory."""
        voxels = self._box_voxels(math.prod(self.leading + self.operator.traits.shape))
        return min(thread_count(), max(2, int(WORKING_BYTES / (voxels * self._scratch_per_voxel + 1))))

    def compute(
        self,
        region: Box | None = None,
        progress: Progress | None = None,
        *,
        items: Box = (),
        threads: int = 0,
    ) -> Array:
        """A box of the result, or all of it. `items` is a box of the leading axes."""
        traits = self.operator.traits
        region = region or whole(traits.shape)
        items = items or whole(self.leading)
        shape = box_shape(items) + traits.gives + box_shape(region)
        check_memory(shape, self.dtype)
        out = np.empty(shape, self.dtype)
        if isinstance(self.source, np.ndarray):
            part = self._of_items(items, self.source[items], self.origin)
            run_jobs([(part, out)], region, progress, threads)
            return out
        volumes = math.prod(box_shape(items) + traits.takes)
        parts = list(bounded_boxes(self.operator, region, READ_VOXELS // volumes))
        for done, (box, needed) in enumerate(parts, 1):
            block = np.asarray(self.source[items + whole(traits.takes) + needed])
            part = self._of_items(items, block, box_start(needed))
            run_jobs([(part, view_of(out, relative(box, region)))], box, None, threads)
            if progress:
                progress(done / len(parts))
        return out

    def _fetch(self, index: Shape, box: Box) -> Array:
        """A box of the input, from the volume along the leading axes that holds this voxel of the result."""
        channels = whole(self.operator.traits.takes)
        block = np.asarray(self.source[index[: len(self.leading)] + channels + box])
        return self._unpadded(block, self.operator_at(index).fill)

    def _unpadded(self, block: Array, fill: float) -> Array:
        if self.padding is None:
            return block
        return without_padding(block, self.padding, fill, self.operator.traits.dtype)

    def read_taps(self, index: Shape, voxels: Sequence[Array]) -> Array:
        """Read the first input channel behind a voxel, at every combination of three lists of indices."""
        channels = math.prod(self.operator.traits.takes)
        return read_taps(partial(self._fetch, index), voxels, self.operator_at(index).fill, channels)[0]

    def explain(self, index: Shape) -> Explanation:
        """The taps behind one voxel of the result. Its index includes the leading axes."""
        if len(index) != len(self.shape) or not all(0 <= at < n for at, n in zip(index, self.shape)):
            raise ValueError(f"voxel {index} lies outside a result of shape {self.shape}")
        return self.operator_at(index).explain(index[len(self.leading) :], partial(self._fetch, index))

    def _box_voxels(self, voxels: int) -> int:
        # Independent of the thread count, so that results are too.
        most = min(self.operator.traits.box_voxels, max(divide_up(voxels, _PIECES), _FEWEST_VOXELS))
        if self._writes_directly or self.operator.traits.blas:
            return most
        return min(most, _CONVERTED_BYTES // self.operator.traits.dtype.itemsize)

    @property
    def _writes_directly(self) -> bool:
        """Whether the operator can write the result's type."""
        traits = self.operator.traits
        sums_in = np.float64 if is_wide_integer(self.dtype) else np.float32
        is_held = self.dtype.kind in "iu" and self.dtype != np.uint64 and traits.dtype == sums_in
        rounds = traits.keeps_integers and is_held and self.padding is None
        return self.dtype == traits.dtype or (rounds and self.dtype == self.source.dtype)

    def tasks(self, out: Array, region: Box) -> list[Callable[[], None]]:
        """A task for each box of the region, and each batch of the volumes along the leading axes."""
        source, leading = np.asarray(self.source), self.leading
        if not leading:
            source, out, leading = source[None], out[None], (1,)
        voxels = math.prod(box_shape(region))
        most = self._box_voxels(voxels * math.prod(leading))
        batch = max(1, min(most // voxels, COPY_VOXELS // math.prod(source.shape[len(leading) :])))
        # A power of two of equal batches leaves no thread with the last one alone.
        count = 2 ** math.ceil(math.log2(divide_up(leading[-1], batch)))
        batch = divide_up(leading[-1], count)
        boxes = tiles(region, most, self.operator.traits.aspect)
        runs = [slice(first, first + batch) for first in range(0, leading[-1], batch)]
        batches = [(*outer, run) for outer in np.ndindex(leading[:-1]) for run in runs]
        return [
            partial(self._write, source[each], box, out[each], region) for each in batches for box in boxes
        ]

    def _write(self, source: Array, box: Box, out: Array, region: Box) -> None:
        traits = self.operator.traits
        limit = COPY_VOXELS // math.prod(traits.takes)
        gathers_rows = traits.copies_scattered_rows and not has_rows(source)
        copies = traits.copies or gathers_rows or not is_aligned(source)
        split = self.padding is not None or (copies and source.size > COPY_VOXELS)
        for part, needed in bounded_boxes(self.operator, box, limit) if split else [(box, None)]:
            block, origin = source, self.origin
            if needed:
                block = self._unpadded(within(source, origin, needed), self.operator.fill)
                origin = box_start(needed)
            target = view_of(out, relative(part, region))
            contiguous_rows = target.strides[-1] == target.itemsize and target.flags.aligned
            direct = contiguous_rows and target.dtype == self.dtype and self._writes_directly
            values = target if direct else np.empty(target.shape, traits.dtype)
            with np.errstate(invalid="ignore", over="ignore"):
                self.operator.write(block, origin, part, values)
            if not direct and load(self.operator.backend).store(values, target) and self.on_clip:
                self.on_clip()
            if self.on_box:
                self.on_box(target)


def run_jobs(
    jobs: Sequence[tuple[Job, Array]],
    region: Box | None = None,
    progress: Progress | None = None,
    threads: int = 0,
) -> None:
    """Fill each in-memory job's array, which may have any strides, on one set of threads."""
    jobs = [part for job, out in jobs if out.size for part in job.split(out)]
    if any(job.operator.traits.stages for job, _ in jobs):
        for job, out in jobs:
            _run_in_stages(job, out, region, progress, threads)
        return
    if any(job.operator.backend == "auto" and math.prod(job.shape) >= _LARGE_JOB for job, _ in jobs):
        warn_once_if_slow()
    tasks = [task for job, out in jobs for task in job.tasks(out, region or whole(job.operator.traits.shape))]
    with single_threaded_blas() if any(job.operator.traits.blas for job, _ in jobs) else nullcontext():
        run_tasks(tasks, progress, threads or min((job.most_threads for job, _ in jobs), default=1))


def _staged_boxes(job: Job, first: Operator, second: Operator, region: Box) -> list[tuple[Box, Box]]:
    """Boxes of the second stage with what each needs of the first, which is at most a copy of the input."""
    everything = whole(first.traits.shape)
    voxels = math.prod(box_shape(region))
    most = math.prod(job.source.shape[-3:]) + READ_VOXELS
    is_at_hand = box_shape(first.needs(everything)) == job.source.shape[-3:]
    is_modest = math.prod(first.traits.shape) <= min(most, 16 * voxels)
    # Working out the positions twice would cost more than the part of the first stage that it might spare.
    if is_at_hand and is_modest and not second.traits.needs_is_cheap:
        return [(region, everything)]
    most = min(most, max(16 * voxels, COPY_VOXELS), _STAGE_BYTES // first.traits.dtype.itemsize)
    return list(bounded_boxes(second, region, most))


def _run_in_stages(job: Job, out: Array, region: Box | None, progress: Progress | None, threads: int) -> None:
    """For one volume at a time, the first stage is computed for many boxes of the second, on all threads."""
    assert job.operator.traits.stages
    first, second = job.operator.traits.stages
    region = region or whole(second.traits.shape)
    parts = list(itertools.product(np.ndindex(job.leading), _staged_boxes(job, first, second, region)))
    for done, (item, (box, needed)) in enumerate(parts):

        def report(start: float, span: float, share: float, done: int = done) -> None:
            if progress:
                progress((done + start + span * share) / len(parts))

        before = Job(first, job.source[item], first.traits.dtype, job.origin, job.padding)
        between = before.compute(needed, partial(report, 0, 0.25), threads=threads)
        after = Job(second, between, job.dtype, box_start(needed), on_clip=job.on_clip, on_box=job.on_box)
        target = view_of(out[item], relative(box, region))
        run_jobs([(after, target)], box, partial(report, 0.25, 0.75), threads)
        del between, after
