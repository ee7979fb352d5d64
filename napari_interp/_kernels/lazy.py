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
from dask.task_spec import GraphNode, Task

from napari_interp._kernels.arrays import Array, Box, DType, Shape, box_shape, box_start, relative, whole
from napari_interp._kernels.combined import with_fill
from napari_interp._kernels.job import Job
from napari_interp._kernels.minimum import lowest, lowest_of
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.threads import thread_count

CHUNK_VOXELS = 2**24
_PREFIX = "napari-interp-"
Chunks = tuple[Shape, ...]
Graph = dict[Any, Any]


def lazy_result(job: Job, fills_with_minimum: bool) -> Any:
    """The job's result as a dask array. Nothing is read until it is computed."""
    name, traits, source = f"{_PREFIX}{uuid.uuid4().hex}", job.operator.traits, job.source
    from_dask = isinstance(source, da.Array)
    leading = source.chunks[: len(job.leading)] if from_dask else tuple((1,) * n for n in job.leading)
    leading = tuple(tuple(filter(None, lengths)) for lengths in leading)
    spatial = normalize_chunks(_chunk_shape(job), traits.shape)
    # Each is stored once, however many tasks use it.
    graph: Graph = {f"operator-{name}": job.operator} | ({} if from_dask else {f"source-{name}": source})
    parents = [source] if from_dask else []
    if fills_with_minimum:
        _add_minimum(graph, name, source)
    places, boxes = zip(*_boxes(spatial))
    # For a transform that is not affine, this works out every position once.
    with ThreadPoolExecutor(thread_count()) as pool:
        inputs = list(pool.map(job.operator.needs, boxes)) if from_dask else [()] * len(boxes)
    for place, box, needed in zip(places, boxes, inputs):
        fill = f"minimum-{name}" if fills_with_minimum and job.operator.pads(box) else job.operator.fill
        for outer, items in _boxes(leading):
            if from_dask:
                task = _assembling(source, items + whole(traits.takes) + needed, box, job.dtype)
            else:
                task = partial(_read_and_compute, items, box, job.dtype), f"source-{name}"
            graph[(name, *outer, *(0,) * len(traits.gives), *place)] = (*task, f"operator-{name}", fill)
    chunks = leading + tuple((n,) for n in traits.gives) + spatial
    meta = np.empty((0,) * len(chunks), job.dtype)
    return da.Array(HighLevelGraph.from_collections(name, graph, parents), name, chunks, meta=meta)


def _chunk_shape(job: Job) -> Shape:
    """A small result is chunked as its source is. A large one gets near-cubes, whose halos are thinnest."""
    traits, input_shape = job.operator.traits, job.source.shape[-3:]
    shrink = max(1.0, math.prod(input_shape) / math.prod(traits.shape))
    most = CHUNK_VOXELS / shrink / max(traits.takes + traits.gives + (1,))
    if math.prod(traits.shape) <= most:
        stored = getattr(job.source, "chunksize", None) or getattr(job.source, "chunks", None) or traits.shape
        return tuple(max(side, -(-n // 8)) for side, n in zip(stored[-3:], traits.shape))
    sides = [1, 1, 1]
    while 2 * math.prod(map(min, sides, traits.shape)) <= most:
        growing = [axis for axis in (2, 1, 0) if sides[axis] < traits.shape[axis]]
        sides[min(growing, key=sides.__getitem__)] *= 2
    return tuple(sides)


def _runs(lengths: Shape) -> list[tuple[int, slice]]:
    ends = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [(place, slice(start, stop)) for place, (start, stop) in enumerate(ends)]


def _boxes(chunks: Chunks, touching: Box | None = None) -> Iterator[tuple[Shape, Box]]:
    """The place in the grid and the box of every chunk, or of those that touch a box."""
    axes = [_runs(lengths) for lengths in chunks]
    if touching:
        axes = [
            [(place, run) for place, run in runs if run.start < part.stop and part.start < run.stop]
            for runs, part in zip(axes, touching)
        ]
    for chunk in itertools.product(*axes):
        yield tuple(place for place, _ in chunk), tuple(run for _, run in chunk)


def _add_minimum(graph: Graph, name: str, source: Any) -> None:
    """Add one pass over the source."""
    tasks: list[tuple[Any, ...]]
    if isinstance(source, da.Array):
        keys = [(source.name, *place) for place, box in _boxes(source.chunks) if 0 not in box_shape(box)]
        tasks = [(lowest, key) for key in _add_copy(graph, f"again-{name}", source, keys)]
    else:
        chunks = normalize_chunks((1,) * (len(source.shape) - 3) + (256,) * 3, source.shape)
        tasks = [(partial(_read_lowest, box), f"source-{name}") for _, box in _boxes(chunks)]
    parts = {(f"lowest-{name}", number): task for number, task in enumerate(tasks)}
    graph |= parts | {f"minimum-{name}": (lowest_of, list(parts))}


def _add_copy(graph: Graph, name: str, source: Any, keys: list[Any]) -> list[Any]:
    """Add the tasks behind some chunks again under new keys, and return the chunks' new keys.

    A chunk shared with the other tasks would stay in memory until the minimum is known, and so would all of
    them. dask's own `clone` leaves the inputs of a sliced array unrenamed, which breaks the graph.
    """
    nodes, waiting = dict(source.__dask_graph__()), list(keys)
    renamed: dict[Any, Any] = {}
    while waiting:
        key = waiting.pop()
        node = nodes.get(key)
        computed = istask(node) or (iskey(node) and node in nodes)
        # Data, a cluster's futures and the minimum of an earlier operation are shared.
        if key in renamed or not computed or str(key).startswith(f"minimum-{_PREFIX}"):
            continue
        if isinstance(node, Task) and type(node) is not Task:
            # Such as the barrier of a rechunk on a cluster, which the scheduler knows by its key.
            return keys
        if key not in (inputs := get_dependencies(nodes, key)):  # an alias of itself stands for a future
            renamed[key] = (name, len(renamed))
            waiting += inputs
    graph |= {new: _with_keys(nodes[key], renamed, new) for key, new in renamed.items()}
    return [renamed.get(key, key) for key in keys]


def _with_keys(node: Any, renamed: dict[Any, Any], key: Any = None) -> Any:
    """A computation with its inputs renamed, in either of dask's forms: objects, or tuples and lists."""
    if isinstance(node, GraphNode):
        return node.substitute({old: renamed.get(old, old) for old in node.dependencies}, key=key)
    if type(node) is list or istask(node):
        return type(node)(_with_keys(part, renamed) for part in node)
    return renamed.get(node, node) if iskey(node) else node


def _read_lowest(box: Box, source: Any) -> float:
    return lowest(np.asarray(source[box]))


def _read_and_compute(
    items: Box, box: Box, dtype: DType, source: Any, operator: Operator, fill: float
) -> Array:
    return Job(with_fill(operator, fill), source, dtype).compute(box, items=items, threads=1)


def _assembling(source: Any, needed: Box, box: Box, dtype: DType) -> tuple[Any, ...]:
    places, boxes = zip(*_boxes(source.chunks, needed))
    return partial(_assemble_and_compute, boxes, needed, box, dtype), [
        (source.name, *place) for place in places
    ]


def _assemble_and_compute(
    boxes: tuple[Box, ...],
    needed: Box,
    box: Box,
    dtype: DType,
    chunks: list[Array],
    operator: Operator,
    fill: float,
) -> Array:
    block = np.empty(box_shape(needed), chunks[0].dtype)
    for held, chunk in zip(boxes, chunks):
        shared = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(held, needed))
        block[relative(shared, needed)] = chunk[relative(shared, held)]
    return Job(with_fill(operator, fill), block, dtype, box_start(needed[-3:])).compute(box, threads=1)
