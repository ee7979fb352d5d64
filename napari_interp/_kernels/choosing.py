"""What backend="auto" means: the compiled loops, unless waiting for them takes longer than they save.

Importing numba and loading a cached loop takes half a second, and compiling one takes several. So a job runs
in NumPy unless it saves more than it would wait, and a missing loop is compiled by another process meanwhile.
"""

import importlib
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from napari_interp._kernels.backend import installed_backends, load
from napari_interp._kernels.threads import thread_count

Result = TypeVar("Result")

LOAD_SECONDS = 0.5
COMPILE_SECONDS = 4.0
_REPEATS = 4
"""Work of a kind that has come before is expected to come this many times more."""

may_compile = ContextVar("may_compile", default=True)
"""While it is false, a loop that is neither loaded nor cached raises `NotCompiled`."""
_loaded, _is_patient = threading.Event(), threading.Event()
_lost: defaultdict[Hashable, float] = defaultdict(float)
"""For each kind of job, and each missing loop, the seconds that NumPy has cost so far."""


class NotCompiled(Exception):
    """Names a loop by its module, its name and the types of its arguments."""

    def __init__(self, loop: tuple[str, str, Any], can_be_cached: bool) -> None:
        super().__init__(loop)
        self.loop, self.can_be_cached = loop, can_be_cached


def on_best_backend(kind: Hashable, saved_ns: float, run: Callable[[str], Result]) -> Result:
    """Call `run` with a back end's name. It may be called again, if numba's loops turn out to be missing.

    `saved_ns` is the processor time by which the compiled loops would beat NumPy.
    """
    if _is_patient.is_set():
        return run(installed_backends()[0])
    saving = saved_ns * 1e-9 / thread_count()
    is_worth_loading = saving + _REPEATS * _lost[kind] >= LOAD_SECONDS
    if not (_loaded.is_set() or (is_worth_loading and _load())):
        _lost[kind] += saving
        return run("numpy")
    if saving >= COMPILE_SECONDS:
        return run("numba")
    try:
        return copy_context().run(_without_compiling, run)
    except NotCompiled as missing:
        loop, can_be_cached = missing.loop, missing.can_be_cached
    _lost[loop] += saving
    is_coming = can_be_cached and load("numba").compile_behind(loop)
    # Where no other process can do it, the loop is compiled here once NumPy has cost as much.
    return run("numpy" if is_coming or _lost[loop] < COMPILE_SECONDS else "numba")


def _without_compiling(run: Callable[[str], Result]) -> Result:
    may_compile.set(False)
    return run("numba")


def _load() -> bool:
    if "numba" in installed_backends():
        load("numba").start()
        _loaded.set()
    return _loaded.is_set()


def wait_for_compiler() -> None:
    """For the benchmark and the tests: from now on, "auto" is what it becomes in a long run."""
    _is_patient.set()


def import_before_threads() -> None:
    """numba imports scipy.linalg, whose import can deadlock if another thread starts on one of its parts."""
    importlib.import_module("scipy.linalg")


@cache
def load_behind() -> None:
    """For the viewer, whose jobs are all small: load numba on a thread, while NumPy answers."""
    import_before_threads()
    threading.Thread(target=_load, name="napari-interp loading").start()
