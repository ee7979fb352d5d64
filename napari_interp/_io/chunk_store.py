"""Store a dask array in a zarr array, on whichever scheduler is current, with progress and a clean stop."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask.base
import numpy as np

from napari_interp._io.contents import Progress
from napari_interp._kernels.arrays import Array

_DRAIN_SECONDS = 10


@contextmanager
def _gate(path: Path) -> Iterator[None]:
    """A folder that each task keeps a file in while it writes, and that can only be removed when empty.

    Tasks outlive a cancelled computation, and would otherwise recreate the store after its removal.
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
        shutil.rmtree(path, ignore_errors=True)  # a killed worker leaves its file


def _put(block: Array, block_id: tuple[int, ...], *, target: Any, step: tuple[int, ...], gate: str) -> Array:
    try:
        handle, mark = tempfile.mkstemp(dir=gate)
    except FileNotFoundError:
        raise OSError(
            f"a worker cannot see {Path(gate).parent.parent}; write to a folder that all of them share"
        ) from None
    os.close(handle)
    try:
        box = tuple(slice(i * n, i * n + length) for i, n, length in zip(block_id, step, block.shape))
        target[box] = np.asarray(block, dtype=target.dtype)
    finally:
        Path(mark).unlink(missing_ok=True)
    return np.ones((1,) * block.ndim, bool)


def _run_on_cluster(client: Any, stored: Any, progress: Progress) -> None:
    from distributed import as_completed, futures_of

    futures = futures_of(client.persist(stored))
    try:
        for done, future in enumerate(as_completed(futures, loop=client.loop), 1):
            if future.status != "finished":
                future.result()
            progress(done / len(futures))
    finally:
        client.cancel(futures)


def _run_locally(stored: Any, progress: Progress) -> None:
    def finished(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
        done = len(state["finished"])
        progress(done / (done + sum(len(state[name]) for name in ("ready", "waiting", "running"))))

    # Given to this call alone, as dask's Callback context would hook every thread's computations.
    stored.compute(callbacks=[(None, None, None, finished, None)])


def store_chunks(source: Any, target: Any, folder: Path, progress: Progress) -> None:
    """`source` has regular chunks, each a whole number of `target`'s, so that no two tasks share one."""
    gate = folder.absolute() / ".writing"
    put = partial(_put, target=target, step=source.chunksize, gate=str(gate))
    ones = (1,) * source.ndim
    name = f"store-{dask.base.tokenize(str(gate), source.name)}"
    stored = source.map_blocks(
        put, name=name, chunks=ones, dtype=bool, meta=np.empty((0,) * source.ndim, bool)
    )
    client = getattr(dask.base.get_scheduler(collections=[stored]), "__self__", None)
    with _gate(gate):
        if hasattr(client, "persist"):
            _run_on_cluster(client, stored, progress)
        else:
            _run_locally(stored, progress)
