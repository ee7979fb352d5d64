"""Dask arrays whose tasks are made only when they are computed, and only for the voxels asked for."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.core import get_dependencies
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import GraphNode

from napari_interp._core.arrays import Box, DType, Shape, box_shape, box_start, whole
from napari_interp._core.threads import run_tasks

Chunks = tuple[Shape, ...]
"""The lengths of the chunks along each axis, as dask lists them."""
Graph = dict[Any, Any]
"""A dask graph, which maps each key to the data or the task that gives its value."""
TaskFor = Callable[[Any, Box], Any]
"""A function that makes the task, under a key, which computes a box over all axes of an array."""
Culled = tuple[Layer, Mapping[Any, set[Any]]]
"""The tasks that are left of a layer, and the keys that each needs."""


@dataclass(frozen=True)
class ChunkGrid:
    """Where an array's chunks lie. `edges` has, for each axis, the start of each chunk and then the end."""

    edges: tuple[Shape, ...]

    @classmethod
    def of(cls, chunks: Chunks) -> Self:
        return cls(tuple(tuple(itertools.accumulate(lengths, initial=0)) for lengths in chunks))

    @property
    def chunks(self) -> Chunks:
        return tuple(tuple(stop - start for start, stop in itertools.pairwise(axis)) for axis in self.edges)

    @property
    def ranges(self) -> list[range]:
        """The places of the chunks along each axis."""
        return [range(len(axis) - 1) for axis in self.edges]

    def box(self, place: Shape) -> Box:
        return tuple(slice(axis[at], axis[at + 1]) for axis, at in zip(self.edges, place))

    def touching(self, region: Box) -> list[range]:
        """The places, along each axis, of the chunks that hold some of a region."""
        return [
            range(bisect.bisect_right(axis, part.start) - 1, bisect.bisect_left(axis, part.stop))
            for axis, part in zip(self.edges, region)
        ]

    def cut_to(self, region: Box) -> Self:
        edges = [
            (part.start, *axis[places.start + 1 : places.stop], part.stop)
            for axis, part, places in zip(self.edges, region, self.touching(region))
        ]
        return replace(self, edges=tuple(edges))


class _Deferred(Layer):
    """A layer of a dask graph, which dask asks for just the tasks that a computation needs."""

    has_legacy_tasks = False

    def is_materialized(self) -> bool:
        return False

    def _culled(self, tasks: Graph, other_keys: Iterable[Any] = ()) -> Culled:
        # A task that dask built as a tuple does not list its inputs, so the known keys are sought in it.
        known = dict.fromkeys([*tasks, *other_keys])
        dependencies = {
            key: set(task.dependencies) if isinstance(task, GraphNode) else get_dependencies(known, task=task)
            for key, task in tasks.items()
        }
        return MaterializedLayer(tasks, annotations=self.annotations), dependencies


class _ChunkTasks(_Deferred):
    """A task for each chunk. Making one can mean working out every position in the chunk."""

    def __init__(self, name: str, grid: ChunkGrid, task_for: TaskFor) -> None:
        super().__init__()
        self._name, self._grid, self._task_for = name, grid, task_for
        self._made: Graph = {}

    def __len__(self) -> int:
        return math.prod(map(len, self._grid.ranges))

    def __iter__(self) -> Iterator[Any]:
        return itertools.product([self._name], *self._grid.ranges)

    def __contains__(self, key: object) -> bool:
        if not (isinstance(key, tuple) and key[:1] == (self._name,)):
            return False
        ranges = self._grid.ranges
        return len(key) == 1 + len(ranges) and all(at in places for at, places in zip(key[1:], ranges))

    def __getitem__(self, key: Any) -> Any:
        if key not in self:
            raise KeyError(key)
        if key not in self._made:
            self._made[key] = self._task_for(key, self._grid.box(key[1:]))
        return self._made[key]

    def get_output_keys(self) -> set[Any]:
        return set(self)

    def cull(self, keys: set[Any], all_hlg_keys: Any) -> Culled:
        wanted = sorted(key for key in keys if key in self)
        run_tasks([partial(self.__getitem__, key) for key in wanted if key not in self._made])
        return self._culled({key: self[key] for key in wanted})


class DeferredValue(_Deferred):
    """The tasks behind one key. `build` makes them all, once that key is needed."""

    def __init__(self, key: str, build: Callable[[], Graph]) -> None:
        super().__init__()
        self._key, self._build = key, build
        self._made: Graph = {}

    def _tasks(self) -> Graph:
        if not self._made:
            self._made = self._build()
        return self._made

    def __len__(self) -> int:
        return len(self._tasks())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tasks())

    def __getitem__(self, key: Any) -> Any:
        return (self._tasks() if key == self._key else self._made)[key]

    def get_output_keys(self) -> set[Any]:
        return {self._key}

    def cull(self, keys: set[Any], all_hlg_keys: Any) -> Culled:
        return self._culled(self._tasks(), all_hlg_keys) if self._key in keys else self._culled({})


def with_layer(graph: HighLevelGraph, name: str, layer: Any) -> HighLevelGraph:
    """Return the graph with one more layer on top. Naming only the top ones lets dask fuse those below."""
    top = set(graph.layers).difference(*graph.dependencies.values())
    return HighLevelGraph({**graph.layers, name: layer}, {**graph.dependencies, name: top})


@dataclass(frozen=True, eq=False)
class Boxwise:
    """An array of which any box can be computed by one task. Those tasks may use the keys of `inputs`."""

    name: str
    grid: ChunkGrid
    dtype: DType
    task_for: TaskFor
    inputs: HighLevelGraph

    def as_dask(self) -> Any:
        graph = with_layer(self.inputs, self.name, _ChunkTasks(self.name, self.grid, self.task_for))
        meta = np.empty((0,) * len(self.grid.edges), self.dtype)
        array = BoxwiseArray(graph, self.name, self.grid.chunks, meta=meta)
        array.boxwise = self
        return array

    def placed(self, region: Box) -> Box:
        """Return a region of this array as a box of the whole array, from which this one may be cut."""
        starts = [axis[0] for axis in self.grid.edges]
        return tuple(slice(start + part.start, start + part.stop) for start, part in zip(starts, region))

    def is_mostly_wasted_on(self, box: Box) -> bool:
        """Whether the chunks that hold a box have at least twice its voxels."""
        edges, touching = self.grid.edges, self.grid.touching(box)
        held = math.prod(axis[places.stop] - axis[places.start] for axis, places in zip(edges, touching))
        return held >= 2 * math.prod(box_shape(box))

    def cut_to(self, box: Box) -> Self:
        name = f"{self.name}-{'-'.join(map(str, box_start(box) + box_shape(box)))}"
        return replace(self, name=name, grid=self.grid.cut_to(box))


def boxwise_of(array: Any) -> Boxwise | None:
    """Return what made a dask array, unless voxels have been assigned to it since, which renames it."""
    is_intact = isinstance(array, BoxwiseArray) and array.name == array.boxwise.name
    return array.boxwise if is_intact else None


class BoxwiseArray(da.Array):
    """A dask array whose thin slices are computed alone, and not cut from whole chunks."""

    boxwise: Boxwise

    def __getitem__(self, index: Any) -> Any:
        boxwise = boxwise_of(self)
        split = _split_index(index, self.shape)
        if boxwise is not None and split is not None:
            region, rest = split
            if boxwise.is_mostly_wasted_on(box := boxwise.placed(region)):
                return da.Array.__getitem__(boxwise.cut_to(box).as_dask(), rest)
        return super().__getitem__(index)


def _split_index(index: Any, shape: Shape) -> tuple[Box, tuple[Any, ...]] | None:
    """Return the box that an index spans, and the index within that box.

    Anything but integers and slices that pick some voxels gives None, and is left to dask.
    """
    entries = _one_per_axis(index if isinstance(index, tuple) else (index,), len(shape))
    region = list(whole(shape))
    rest: list[int | slice] = []
    for axis, (entry, length) in enumerate(zip(entries, shape)):
        if _is_integer(entry) and -length <= entry < length:
            first = last = range(length)[entry]
            rest.append(0)
        elif _is_plain_slice(entry) and (picked := range(length)[entry]):
            first, last = sorted((picked[0], picked[-1]))
            rest.append(slice(None, None, entry.step))
        else:
            return None
        region[axis] = slice(first, last + 1)
    return (tuple(region), tuple(rest)) if len(entries) == len(shape) else None


def _one_per_axis(index: Iterable[Any], axes: int) -> list[Any]:
    entries = list(index)
    gap = next((at for at, entry in enumerate(entries) if entry is Ellipsis), len(entries))
    before, after = entries[:gap], entries[gap + 1 :]
    return before + [slice(None)] * (axes - len(before) - len(after)) + after


def _is_integer(entry: object) -> bool:
    return isinstance(entry, int | np.integer) and not isinstance(entry, bool)


def _is_plain_slice(entry: object) -> bool:
    if not isinstance(entry, slice):
        return False
    return all(end is None or _is_integer(end) for end in (entry.start, entry.stop, entry.step))
