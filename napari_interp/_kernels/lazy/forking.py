"""Keep a forked process working. It inherits every lock and thread pool, but none of the other threads."""

import importlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from functools import cache, cached_property
from types import FrameType
from typing import Any

_PATIENCE_SECONDS = 60
"""How long a fork waits for another thread to finish importing."""
_PACKAGES = ("napari_interp", "dask", "zarr")
"""The packages whose code runs while a lazy volume is computed."""


@cache
def prepare_for_forks() -> None:
    """Install the hooks, once. They affect the whole process, so they wait for the first use of dask."""
    if not hasattr(os, "register_at_fork"):  # Windows only spawns.
        return
    # These modules take locks before a fork, which an importing thread may need. Later hooks run first.
    for name in ("logging", "concurrent.futures.thread"):
        importlib.import_module(name)
    os.register_at_fork(before=_wait_for_other_threads, after_in_child=_start_afresh)


def _loaded(module: str, name: str) -> Any:
    """Return a name from a module that is in use, or else None. A fork must not import anything."""
    return getattr(sys.modules.get(module), name, None)


def _wait_for_other_threads() -> None:
    """Wait until no other thread is importing for us, since the child could not finish that import."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        others = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
        if not any(map(_is_importing, others)):
            return
        time.sleep(0.005)


def _is_importing(innermost: FrameType) -> bool:
    """Whether a thread is in an import that one of `_PACKAGES` began."""
    is_in_import = False
    for frame, _ in traceback.walk_stack(innermost):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if is_in_import and package in _PACKAGES:
            return True
        is_in_import |= frame.f_code.co_name == "_find_and_load"
    return False


def _start_afresh() -> None:
    """In the child, renew the pools and locks that belonged to the parent's other threads."""
    # dask's pools would hand their tasks to threads that the child does not have.
    if pools := _loaded("dask.threaded", "pools"):
        pools.clear()
    _replace("dask.threaded", "default_pool", None)
    _replace("dask.threaded", "pools_lock", threading.Lock())
    _replace("dask.tokenize", "tokenize_lock", threading.RLock())
    # zarr starts a new event loop by itself, but under the lock that it had.
    _replace("zarr.core.sync", "_lock", None)
    # This lock is a default argument, so it cannot be replaced.
    if (lock := _loaded("dask.config", "config_lock")) and lock.locked():
        lock.release()
    if sys.version_info < (3, 12):
        for cached in _cached_properties():
            cached.lock = threading.RLock()


def _replace(module: str, name: str, value: object) -> None:
    if module in sys.modules:
        setattr(sys.modules[module], name, value)


def _cached_properties() -> Iterator[Any]:
    """Yield the cached properties. Before Python 3.12 each has one lock, and dask plans a graph under it."""
    for name, module in list(sys.modules.items()):
        if module is not None and name.partition(".")[0] in _PACKAGES:
            for kind in [value for value in vars(module).values() if isinstance(value, type)]:
                yield from (member for member in vars(kind).values() if isinstance(member, cached_property))
