"""Fill a zarr array from NumPy or from dask, with progress and a clean stop."""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask.base
import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import Progress

_DRAIN_SECONDS = 10


@contextmanager
def _gate(path: Path) -> Iterator[None]:
    """Make a folder in which each task keeps a file while it writes, and wait for it to empty after an error.

    Tasks outlive a cancelled computation, and would otherwise recreate the store after its removal. Once the
    folder is gone, no task can start to write.
    """
    path.mkdir()
    try:
        yield
    except BaseException:
        deadline = time.monotonic() + _DRAIN_SECONDS
        while path.exists() and time.monotonic() < deadline:
            try:
                path.rmdir()
            except OSError:
                time.sleep(0.01)
        raise
    finally:
        shutil.rmtree(path, ignore_errors=True)  # A killed worker leaves its file behind.


def _corners(shape: Shape, target: Any) -> list[Shape]:
    """Return the first voxel of each of the target's chunks within a block of this shape."""
    return list(itertools.product(*(range(0, n, side) for n, side in zip(shape, target.chunks))))


def _put_chunk(block: Array, corner: Shape, target: Any, offset: Sequence[int]) -> None:
    """Write a single chunk, because zarr, given several, goes on writing the rest after one has failed."""
    chunk = block[tuple(slice(start, start + side) for start, side in zip(corner, target.chunks))]
    box = tuple(slice(at + start, at + start + n) for at, start, n in zip(offset, corner, chunk.shape))
    target[box] = np.asarray(chunk, dtype=target.dtype)


def store_array(data: Array, target: Any, progress: Progress) -> None:
    """Write voxels that are in memory already. dask would copy them, or send them to a cluster."""
    corners = _corners(data.shape, target)
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        stored = pool.map(partial(_put_chunk, data, target=target, offset=(0,) * data.ndim), corners)
        for done, _ in enumerate(stored, 1):
            progress(done / len(corners))
    finally:
        pool.shutdown(cancel_futures=True)


def _put_block(block: Array, block_id: tuple[int, ...], *, target: Any, step: Shape, gate: str) -> Array:
    """Write one block of a dask array, and return a single voxel so that the block can be freed."""
    try:
        handle, mark = tempfile.mkstemp(dir=gate)
    except FileNotFoundError:
        raise OSError(
            f"a worker cannot see {Path(gate).parent.parent}; write to a folder that all of them share"
        ) from None
    os.close(handle)
    try:
        for corner in _corners(block.shape, target):
            _put_chunk(block, corner, target, np.multiply(block_id, step).tolist())
    finally:
        Path(mark).unlink(missing_ok=True)
    return np.ones((1,) * block.ndim, bool)


def _scheduling_client() -> Any:
    """Return the cluster's client if dask would compute on one now, and otherwise None."""
    scheduler, configured = dask.base.get_scheduler(), dask.config.get("scheduler", None)
    try:
        from distributed import Client

        client = configured if isinstance(configured, Client) else Client.current()
    except (ImportError, ValueError):
        return None
    return client if scheduler == client.get else None


def _run_on_cluster(client: Any, stored: Any, progress: Progress) -> None:
    from distributed import as_completed, futures_of

    futures = futures_of(client.persist(stored))
    try:
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            if future.status != "finished":
                future.result()  # This raises the task's error.
            progress(done / len(futures))
    finally:
        client.cancel(futures)


def _run_locally(stored: Any, progress: Progress) -> None:
    """Compute on this machine, reporting on the calling thread so that `progress` can cancel."""

    def after_task(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        done = len(state["finished"])
        remaining = sum(len(state[name]) for name in ("ready", "waiting", "running"))
        progress(done / (done + remaining))

    # dask's Callback class would hook the computations of every thread. The only way to hook one is this
    # tuple of start, start_state, pretask, posttask and finish.
    stored.compute(callbacks=[(None, None, None, after_task, None)])


def store_chunks(source: Any, target: Any, folder: Path, progress: Progress) -> None:
    """Write a dask array on the current scheduler, into the store at `folder`.

    `source` has regular chunks, each a whole number of `target`'s, so that no two tasks share one.
    """
    gate = folder.absolute() / ".writing"
    put = partial(_put_block, target=target, step=source.chunksize, gate=str(gate))
    meta = np.empty((0,) * source.ndim, bool)
    name = f"store-{dask.base.tokenize(str(gate), source.name)}"
    stored = source.map_blocks(put, name=name, chunks=(1,) * source.ndim, dtype=bool, meta=meta)
    with _gate(gate):
        if client := _scheduling_client():
            _run_on_cluster(client, stored, progress)
        else:
            _run_locally(stored, progress)
