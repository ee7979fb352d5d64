"""Run tasks on a few threads, with progress and cancel."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from napari_interp._core.arrays import divide_up

Progress = Callable[[float], None]
"""A function that is told the finished share, on the calling thread. It cancels the work by raising."""
Result = TypeVar("Result")

MAX_THREADS = 8
"""The most threads of one call. Each holds one box's scratch, so this bounds the working memory."""
sharers = ContextVar("sharers", default=1)
"""How many callers share the cores. More threads than cores would only wait for each other's GIL."""


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(divide_up(cores, sharers.get()), MAX_THREADS)


def stage(progress: Progress | None, place: int, count: int) -> Progress | None:
    """Return the progress of one of `count` equal stages."""
    return progress and (lambda share: progress((place + share) / count))


def run_tasks(
    tasks: Sequence[Callable[[], object]], progress: Progress | None = None, threads: int = 0
) -> None:
    """Run every task, and raise an error that any of them met.

    Threads live for one call only: a preview never queues behind an Apply, and a fork inherits no pool.
    """
    threads = max(1, min(threads or thread_count(), len(tasks)))
    # Neighbouring boxes share memory pages, so the threads start far apart.
    stride = divide_up(len(tasks), threads)
    waiting = deque(task for first in range(stride) for task in tasks[first::stride])
    errors: list[BaseException] = []

    def work(report: Progress | None) -> None:
        try:
            while not errors and (task := _pop(waiting)):
                task()
                if report and waiting:
                    report(1 - max(len(waiting), 1) / len(tasks))
        except BaseException as error:
            errors.append(error)

    # The context tells a helper how many callers share the cores.
    helpers = [
        threading.Thread(target=copy_context().run, args=(work, None), daemon=True)
        for _ in range(threads - 1)
    ]
    try:
        for helper in helpers:
            helper.start()
        work(progress)
    finally:
        waiting.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if errors:
        raise errors.pop()
    if progress:
        progress(1.0)


def side_by_side(function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    """Map a function over a few arguments at once. The calls share the cores, if they use threads too."""
    calls, results = list(zip(*arguments)), dict[int, Result]()

    def call(number: int) -> None:
        sharers.set(sharers.get() * len(calls))
        results[number] = function(*calls[number])

    run_tasks([partial(copy_context().run, call, number) for number in range(len(calls))])
    return [results[number] for number in range(len(calls))]


def _pop(waiting: deque[Callable[[], object]]) -> Callable[[], object] | None:
    """Take the next task, or None. Another thread may take the last between a test and a pop."""
    with suppress(IndexError):
        return waiting.popleft()
    return None


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_blas_locks: dict[int, threading.Lock] = {}
"""A lock for each process, since a forked child inherits its parent's lock as it was, perhaps held."""
_blas_limits: list[Any] = []
"""An entry for each call that is under way. Only the first one holds the limits to restore."""


def blas_lock() -> threading.Lock:
    return _blas_locks.setdefault(os.getpid(), threading.Lock())


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its own would fight ours.

    The setting is process-wide, so the last caller to leave restores it.
    """
    with blas_lock():
        _blas_limits.append(None if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with blas_lock():
            if first := _blas_limits.pop():
                first.restore_original_limits()
