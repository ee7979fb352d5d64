"""An operator as a dask array: one task per output chunk, reading only the input that it needs."""

import itertools
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.core import get_dependencies, iskey, istask
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, GraphNode, List, Task, TaskRef
from dask.utils import ensure_dict

from napari_interp._core.arrays import (
    Array,
    Box,
    DType,
    Shape,
    box_shape,
    box_start,
    divide_up,
    relative,
    shared_box,
    view_of,
    whole,
)
from napari_interp._kernels.job import Job
from napari_interp._kernels.lazy.deferred import (
    Boxwise,
    ChunkGrid,
    Chunks,
    DeferredValue,
    Graph,
    boxwise_of,
    with_layer,
)
from napari_interp._kernels.minimum import FillSearch
from napari_interp._kernels.operator import Operator

CHUNK_VOXELS = 2**24
"""The most voxels that one task should read or write."""
Check = Callable[[Array], Array]
"""A function that looks at a computed box, and returns it."""
Needs = Callable[[Box], Box]
"""A quicker stand-in for an operator's `needs`. Its box may be larger, but never smaller."""


def lazy_result(
    job: Job, search: FillSearch | None, check: Check | None = None, needs: Needs | None = None
) -> Any:
    """Return the job's result as a dask array. No voxel is read and no task is made until it is computed.

    `search` finds the fills, if they depend on the voxels.
    """
    name, traits = _new_name(), job.operator.traits
    operator_key, source_key = f"operator-{name}", f"source-{name}"
    source: _FromDask | _FromStore
    if isinstance(job.source, da.Array):
        array = job.source
        grid = ChunkGrid.of(array.chunks)
        needs = needs or job.operator.needs
        source = _FromDask(array.name, grid, array.__dask_graph__(), boxwise_of(array), needs)
        graph = _graph_of({operator_key: job.operator}, array)
    else:
        source = _FromStore(source_key, job.source.shape)
        graph = _graph_of({operator_key: job.operator, source_key: job.source})
    fills_key = None
    if search:
        fills_key = f"fills-{name}"
        build = partial(_search_tasks, fills_key, source, search)
        graph = with_layer(graph, fills_key, DeferredValue(fills_key, build))
    tasks = _JobTasks(replace(job, source=None), operator_key, source, fills_key, check)
    spatial = _spatial_chunks(job.source, traits.shape, max(traits.takes + traits.gives + (1,)))
    chunks = _leading_chunks(job) + tuple((n,) for n in traits.gives) + spatial
    return Boxwise(name, ChunkGrid.of(chunks), job.dtype, tasks.task_for, graph).as_dask()


def lazy_boxes(compute: Callable[[Box], Array], like: Any, dtype: DType) -> Any:
    """Return a dask array of what `compute` gives for each box of a lazy array's spatial axes."""
    name, key = _new_name(), f"function-{uuid.uuid4().hex}"
    grid = ChunkGrid.of(_spatial_chunks(like, like.shape[-3:]))
    return Boxwise(name, grid, dtype, partial(_calling_task, key), _graph_of({key: compute})).as_dask()


def _calling_task(function_key: str, key: Any, box: Box) -> Any:
    return Task(key, call, TaskRef(function_key), box)


def _new_name() -> str:
    return f"napari-interp-{uuid.uuid4().hex}"


def _graph_of(values: dict[str, Any], *arrays: Any) -> HighLevelGraph:
    """Return the graph of some dask arrays, with values that are stored once however many tasks use them."""
    nodes = {key: DataNode(key, value) for key, value in values.items()}
    return HighLevelGraph.from_collections(next(iter(nodes)), nodes, arrays)


def _leading_chunks(job: Job) -> Chunks:
    """Follow the source's chunks along the axes that pass through, leaving out empty ones."""
    if isinstance(job.source, da.Array):
        return tuple(tuple(filter(None, lengths)) for lengths in job.source.chunks[: len(job.leading)])
    return tuple((1,) * n for n in job.leading)


def _spatial_chunks(source: Any, shape: Shape, channels: int = 1) -> Chunks:
    """Chunk a small result as its source is, and a large one in near-cubes, whose halos are thinnest."""
    shrink = max(1.0, math.prod(source.shape[-3:]) / math.prod(shape))
    most_voxels = CHUNK_VOXELS / shrink / channels
    if math.prod(shape) <= most_voxels:
        stored = getattr(source, "chunksize", None) or getattr(source, "chunks", None) or shape
        sides = [max(side, divide_up(n, 8)) for side, n in zip(stored[-3:], shape)]
    else:
        sides = [1, 1, 1]
        while 2 * math.prod(map(min, sides, shape)) <= most_voxels:
            growing = [axis for axis in (2, 1, 0) if sides[axis] < shape[axis]]
            sides[min(growing, key=sides.__getitem__)] *= 2
    return tuple(normalize_chunks(tuple(sides), shape))


@dataclass(frozen=True, eq=False)
class _FromStore:
    """A source that can be indexed, such as a zarr array. A task reads it for itself."""

    key: str
    shape: Shape

    def reading(self, operator: Operator, items: Box, box: Box) -> Any:
        """Return what gives a task the input of a box: an array, its origin, and the box of its items."""
        return List(TaskRef(self.key), (0, 0, 0), items)

    def lowest_tasks(self, graph: Graph, name: str, search: FillSearch) -> list[tuple[Box, Any]]:
        """Return boxes that cover the source, each with the task that finds its lowest values."""
        grid = ChunkGrid.of(normalize_chunks((1,) * (len(self.shape) - 3) + (256,) * 3, self.shape))
        boxes = map(grid.box, itertools.product(*grid.ranges))
        return [
            (box, Task((f"lowest-{name}", n), partial(_read_lowest, search, box), TaskRef(self.key)))
            for n, box in enumerate(boxes)
        ]


@dataclass(frozen=True, eq=False)
class _FromDask:
    """A dask array as it was at the call. Tasks share its chunks, so each must name those that it needs."""

    name: str
    grid: ChunkGrid
    graph: HighLevelGraph
    boxwise: Boxwise | None
    needs: Needs

    def reading(self, operator: Operator, items: Box, box: Box) -> Any:
        needed = self.needs(box)
        region = items + whole(operator.traits.takes) + needed
        largest_chunk = math.prod(map(max, self.grid.chunks))
        if self.boxwise and 2 * math.prod(box_shape(region)) <= largest_chunk:
            # A little of an earlier result, as under one plane, is cheaper to make than whole chunks of it.
            block = self.boxwise.task_for(None, self.boxwise.placed(region))
        else:
            places = list(itertools.product(*self.grid.touching(region)))
            chunks = List(*(TaskRef((self.name, *place)) for place in places))
            block = Task(None, partial(_assembled, tuple(map(self.grid.box, places)), region), chunks)
        return List(block, box_start(needed), ())

    def lowest_tasks(self, graph: Graph, name: str, search: FillSearch) -> list[tuple[Box, Any]]:
        boxes = {place: self.grid.box(place) for place in itertools.product(*self.grid.ranges)}
        places = [place for place, box in boxes.items() if 0 not in box_shape(box)]
        copies = _add_copy(graph, f"again-{name}", self.graph, [(self.name, *place) for place in places])
        return [
            (boxes[place], Task((f"lowest-{name}", *place), search.lowest_in, TaskRef(key)))
            for place, key in zip(places, copies)
        ]


@dataclass(frozen=True, eq=False)
class _JobTasks:
    """Makes the task for any box of a job's result."""

    job: Job
    """The job without its source, which a task gets through `source`."""
    operator_key: str
    source: _FromDask | _FromStore
    fills_key: str | None
    check: Check | None

    def task_for(self, key: Any, region: Box) -> Any:
        job = self.job
        leading = len(region) - 3 - len(job.operator.traits.gives)
        items = region[:leading]
        channels = region[leading:-3]
        box = region[-3:]
        values: dict[str, Any] = dict(job.per_item)
        if self.fills_key and (job.padding is not None or job.operator.pads(box)):
            values["fill"] = TaskRef(self.fills_key)
        make_job = partial(Job, dtype=job.dtype, padding=job.padding, on_clip=job.on_clip)
        compute = partial(_computed, items, channels, box, make_job, self.check)
        reading = self.source.reading(job.operator, items, box)
        return Task(key, compute, reading, TaskRef(self.operator_key), **values)


def _computed(
    items: Box,
    channels: Box,
    box: Box,
    make_job: Callable[..., Job],
    check: Check | None,
    reading: list[Any],
    operator: Operator,
    /,
    **per_item: Array,
) -> Array:
    source, origin, items_in_source = reading
    if not items_in_source:
        # The source is a block that holds these items alone.
        per_item = {name: np.asarray(each[items]) for name, each in per_item.items()}
    job = make_job(operator, source, origin=origin).with_values(**per_item)
    values = view_of(job.compute(box, items=items_in_source, threads=1), channels + (slice(None),) * 3)
    return check(values) if check else values


def _assembled(boxes: tuple[Box, ...], needed: Box, chunks: list[Array]) -> Array:
    """Return a box of the source from its `chunks`, which lie at `boxes` and cover it."""
    block = np.empty(box_shape(needed), chunks[0].dtype)
    for held, chunk in zip(boxes, chunks):
        shared = shared_box(held, needed)
        block[relative(shared, needed)] = chunk[relative(shared, held)]
    return block


def _search_tasks(key: str, source: _FromDask | _FromStore, search: FillSearch) -> Graph:
    """Return one pass over the source that finds its fills."""
    graph: Graph = {}
    boxes, parts = zip(*source.lowest_tasks(graph, key, search))
    fills = Task(key, _fills, partial(search.fills, boxes), List(*(TaskRef(part.key) for part in parts)))
    return graph | {task.key: task for task in (*parts, fills)}


def _fills(join: Callable[[list[Array]], Array], lowests: list[Array]) -> Array:
    """Join the lowest values. `_add_copy` knows the last task of a search by this function."""
    return join(lowests)


def _add_copy(graph: Graph, name: str, source: HighLevelGraph, keys: list[Any]) -> list[Any]:
    """Add the tasks behind some chunks again under new keys, and return the chunks' new keys.

    A chunk shared with the other tasks would stay in memory until the fills are known, and so would all of
    them. dask's own `clone` is meant for this, but it breaks the graph of a sliced or rechunked array.
    """
    nodes, waiting = ensure_dict(source.cull(keys)), list(keys)
    renamed: dict[Any, Any] = {}
    while waiting:
        key = waiting.pop()
        node = nodes.get(key)
        is_computed = istask(node) or (iskey(node) and node in nodes)
        is_earlier_search = isinstance(node, Task) and node.func is _fills
        # Data, a cluster's futures and a few numbers cost nothing to share.
        if key in renamed or not is_computed or is_earlier_search:
            continue
        # A cluster knows the barrier of a rechunk by its key, so that cannot be renamed. Nothing public
        # marks such a task, except that it has a class of its own.
        if isinstance(node, Task) and type(node) is not Task:
            return keys
        inputs = get_dependencies(nodes, key)
        if key not in inputs:  # An alias of itself stands for a future.
            renamed[key] = (name, len(renamed))
            waiting += inputs
    graph |= {new: _with_keys(nodes[key], renamed, new) for key, new in renamed.items()}
    return [renamed.get(key, key) for key in keys]


def _with_keys(node: Any, renamed: dict[Any, Any], key: Any = None) -> Any:
    """Return a computation with its inputs renamed.

    dask still builds some of its own arrays from tuples and lists, and has no public way to convert them.
    """
    if isinstance(node, GraphNode):
        return node.substitute({old: renamed.get(old, old) for old in node.dependencies}, key=key)
    if type(node) is list or istask(node):
        return type(node)(_with_keys(part, renamed) for part in node)
    return renamed.get(node, node) if iskey(node) else node


def _read_lowest(search: FillSearch, box: Box, source: Any) -> Array:
    return search.lowest_in(np.asarray(source[box]))
