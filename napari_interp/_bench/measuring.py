"""Timing, and the tables that every section prints."""

import itertools
import math
import pickle
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.sizes import format_shape

Lines = Iterable[str]
Result = TypeVar("Result")
_FIRST_CALL = """
import pickle, sys, time
import napari_interp
with open(sys.argv[1], "rb") as file:
    name, arguments, options = pickle.load(file)
start = time.perf_counter()
result = getattr(napari_interp, name)(*arguments, **options)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Scale:
    """The sizes of a run, and its timing. A quick run divides every length, to show that it works."""

    quick: bool = False
    scan: Sequence[Path] | None = None
    """A scan and its mask, to use in place of the phantom."""
    pairs: Sequence[Sequence[Path]] = ()
    """Scans to register, each pair with the files of its truth."""

    def shape(self, *lengths: int) -> Shape:
        return tuple(max(n // 16, min(n, 4)) for n in lengths) if self.quick else lengths

    def text(self, *lengths: int) -> str:
        return format_shape(self.shape(*lengths)).replace(" ", "")

    def noise(self, *lengths: int) -> Array:
        return np.random.default_rng(0).random(self.shape(*lengths), np.float32)

    def ct(self, *lengths: int) -> Array:
        return np.random.default_rng(0).integers(-1024, 2000, self.shape(*lengths), np.int16)

    def race(self, *calls: Callable[[], Any], turn: float = 0.25) -> list[float]:
        """The best time of each, over four rounds in turn, so that a busy spell slows them all.

        In a round each runs for `turn` seconds, or once. One that takes over 2 s runs once in all.
        """
        best = [math.inf] * len(calls)
        for _, (place, call) in itertools.product(range(1 if self.quick else 4), enumerate(calls)):
            start = time.perf_counter()
            while best[place] <= 2 or math.isinf(best[place]):
                best[place] = min(best[place], once(call))
                if self.quick or time.perf_counter() - start > turn:
                    break
        return best

    def seconds(self, call: Callable[[], Any]) -> float:
        call()
        return self.race(call)[0]

    def first_call(self, call: partial[Any]) -> float:
        """The median over five new processes, each of which has only loaded the arguments."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "call.pickle")
            path.write_bytes(pickle.dumps((call.func.__name__, call.args, call.keywords)))
            times = [float(run_python("-c", _FIRST_CALL, str(path))) for _ in range(1 if self.quick else 5)]
        return float(np.median(times))


def once(call: Callable[[], Any]) -> float:
    """Time one call. Its result is freed outside the timing, for every library alike."""
    return timed(call)[0]


def run_python(*arguments: str, folder: str | None = None) -> str:
    """Run a new Python process to its end, and return what it printed."""
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, errors="replace").stdout


def run_command(*arguments: object) -> tuple[float, int]:
    """Run napari-interp. Return the seconds, and its peak resident bytes, sampled every 20 ms."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, "-m", "napari_interp", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.returncode:
            raise OSError(process.stderr.read().decode())
    return time.perf_counter() - start, peak


def timed(call: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def peak_bytes(call: Callable[[], Any]) -> tuple[int, Any]:
    tracemalloc.start()
    try:
        result = call()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1e3:.{0 if seconds >= 0.1 else 1}f}"


def disagreement(what: str) -> ValueError:
    """Return the error for a result that is not the expected one."""
    return ValueError(f"{what}, so timing it would mean nothing")


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(*cells: str) -> Lines:
    return row(*cells), "|" + "---|" * len(cells)
