"""An operator as a dask graph: one task per output chunk, reading only the input that it needs."""

import itertools
import math
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.core import get_dependencies, iskey, istask
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, GraphNode, List, Task, TaskRef

from napari_interp._kernels.arrays import (
    Array,
    Box,
    DType,
    Shape,
    box_shape,
    box_start,
    divide_up,
    relative,
    whole,
)
from napari_interp._kernels.combined import with_fill
from napari_interp._kernels.job import Job
from napari_interp._kernels.minimum import lowest, lowest_of
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.padding import Padding
from napari_interp._kernels.threads import thread_count

CHUNK_VOXELS = 2**24
"""The most voxels that one task should read or write."""
Chunks = tuple[Shape, ...]
"""The lengths of the chunks along each axis, as dask lists them."""
Graph = dict[Any, Any]
"""A dask graph, which maps each key to the data or the task that gives its value."""


def lazy_result(job: Job, fills_with_minimum: bool, padding: Padding | None = None) -> Any:
    """Return the job's result as a dask array. Nothing is read until it is computed.

    The minimum leaves out the values in `padding`.
    """
    name, traits, source = f"napari-interp-{uuid.uuid4().hex}", job.operator.traits, job.source
    from_dask = isinstance(source, da.Array)
    leading, spatial = _leading_chunks(job), normalize_chunks(_chunk_shape(job), traits.shape)
    graph: Graph = {}
    operator = _add_data(graph, f"operator-{name}", job.operator)
    stored = source if from_dask else _add_data(graph, f"source-{name}", source)
    minimum = _add_minimum(graph, name, source, stored, padding) if fills_with_minimum else None
    places, boxes = zip(*_boxes(spatial))
    # Threads help because, for a transform that is not affine, `needs` works out every position.
    with ThreadPoolExecutor(thread_count()) as pool:
        inputs = list(pool.map(job.operator.needs, boxes)) if from_dask else [()] * len(boxes)
    for place, box, needed in zip(places, boxes, inputs):
        needs_minimum = fills_with_minimum and (job.padding is not None or job.operator.pads(box))
        fill = minimum if needs_minimum else job.operator.fill
        for outer, items in _boxes(leading):
            if from_dask:
                region = items + whole(traits.takes) + needed
                held_places, held_boxes = zip(*_boxes(source.chunks, touching=region))
                compute = partial(_assemble_and_compute, held_boxes, region, box, job.dtype, job.padding)
                voxels = List(*(TaskRef((source.name, *held)) for held in held_places))
            else:
                compute, voxels = partial(_read_and_compute, items, box, job.dtype, job.padding), stored
            key = (name, *outer, *(0 for _ in traits.gives), *place)
            graph[key] = Task(key, compute, voxels, operator, fill)
    chunks = leading + tuple((n,) for n in traits.gives) + spatial
    layers = HighLevelGraph.from_collections(name, graph, [source] if from_dask else [])
    return da.Array(layers, name, chunks, meta=np.empty((0,) * len(chunks), job.dtype))


def _add_data(graph: Graph, key: str, value: Any) -> Any:
    """Store a value once, however many tasks use it, and return a reference to it."""
    graph[key] = DataNode(key, value)
    return TaskRef(key)


def _leading_chunks(job: Job) -> Chunks:
    """Follow the source's chunks along the axes that pass through, leaving out empty ones."""
    if isinstance(job.source, da.Array):
        return tuple(tuple(filter(None, lengths)) for lengths in job.source.chunks[: len(job.leading)])
    return tuple((1,) * n for n in job.leading)


def _chunk_shape(job: Job) -> Shape:
    """A small result is chunked as its source is. A large one gets near-cubes, whose halos are thinnest."""
    traits, input_shape = job.operator.traits, job.source.shape[-3:]
    shrink = max(1.0, math.prod(input_shape) / math.prod(traits.shape))
    most_voxels = CHUNK_VOXELS / shrink / max(traits.takes + traits.gives + (1,))
    if math.prod(traits.shape) <= most_voxels:
        stored = getattr(job.source, "chunksize", None) or getattr(job.source, "chunks", None) or traits.shape
        return tuple(max(side, divide_up(n, 8)) for side, n in zip(stored[-3:], traits.shape))
    sides = [1, 1, 1]
    while 2 * math.prod(map(min, sides, traits.shape)) <= most_voxels:
        growing = [axis for axis in (2, 1, 0) if sides[axis] < traits.shape[axis]]
        sides[min(growing, key=sides.__getitem__)] *= 2
    return tuple(sides)


def _boxes(chunks: Chunks, touching: Box | None = None) -> Iterator[tuple[Shape, Box]]:
    """Yield the place in the grid and the box of every chunk, or only of those that touch a box."""
    axes = []
    for axis, lengths in enumerate(chunks):
        ends = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        runs = [(place, slice(start, stop)) for place, (start, stop) in enumerate(ends)]
        if touching:
            part = touching[axis]
            runs = [(place, run) for place, run in runs if run.start < part.stop and part.start < run.stop]
        axes.append(runs)
    for chunk in itertools.product(*axes):
        yield tuple(place for place, _ in chunk), tuple(run for _, run in chunk)


def _add_minimum(graph: Graph, name: str, source: Any, stored: Any, padding: Padding | None) -> Any:
    """Add one pass over the source that finds its lowest value, and return a reference to that value.

    `stored` is the reference to a source that is not a dask array.
    """
    if isinstance(source, da.Array):
        keys = [(source.name, *place) for place, box in _boxes(source.chunks) if 0 not in box_shape(box)]
        copies = _add_copy(graph, f"again-{name}", source, keys)
        parts = [Task((f"lowest-{name}", n), lowest, TaskRef(key), padding) for n, key in enumerate(copies)]
    else:
        chunks = normalize_chunks((1,) * (len(source.shape) - 3) + (256,) * 3, source.shape)
        parts = [
            Task((f"lowest-{name}", *place), _read_lowest, box, stored, padding)
            for place, box in _boxes(chunks)
        ]
    minimum = Task(f"minimum-{name}", lowest_of, List(*(TaskRef(part.key) for part in parts)))
    graph |= {task.key: task for task in (*parts, minimum)}
    return TaskRef(minimum.key)


def _add_copy(graph: Graph, name: str, source: Any, keys: list[Any]) -> list[Any]:
    """Add the tasks behind some chunks again under new keys, and return the chunks' new keys.

    A chunk shared with the other tasks would stay in memory until the minimum is known, and so would all of
    them. dask's own `clone` is meant for this, but it breaks the graph of a sliced or rechunked array.
    """
    nodes, waiting = dict(source.__dask_graph__()), list(keys)
    renamed: dict[Any, Any] = {}
    while waiting:
        key = waiting.pop()
        node = nodes.get(key)
        is_computed = istask(node) or (iskey(node) and node in nodes)
        is_earlier_minimum = isinstance(node, Task) and node.func is lowest_of
        # Data, a cluster's futures and a single number cost nothing to share.
        if key in renamed or not is_computed or is_earlier_minimum:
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


def _read_lowest(box: Box, source: Any, padding: Padding | None) -> float:
    return lowest(np.asarray(source[box]), padding)


def _read_and_compute(
    items: Box, box: Box, dtype: DType, padding: Padding | None, source: Any, operator: Operator, fill: float
) -> Array:
    """Compute one chunk of the result from a source that can be indexed, such as a zarr array."""
    return Job(with_fill(operator, fill), source, dtype, padding=padding).compute(box, items=items, threads=1)


def _assemble_and_compute(
    boxes: tuple[Box, ...],
    needed: Box,
    box: Box,
    dtype: DType,
    padding: Padding | None,
    chunks: list[Array],
    operator: Operator,
    fill: float,
) -> Array:
    """Compute one chunk of the result from the source's `chunks`, which lie at `boxes` and cover `needed`."""
    block = np.empty(box_shape(needed), chunks[0].dtype)
    for held, chunk in zip(boxes, chunks):
        shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(held, needed))
        block[relative(shared, needed)] = chunk[relative(shared, held)]
    return Job(with_fill(operator, fill), block, dtype, box_start(needed[-3:]), padding).compute(
        box, threads=1
    )
