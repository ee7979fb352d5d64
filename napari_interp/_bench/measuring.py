"""Timing, and the tables that every section prints."""

import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_interp._kernels.arrays import Array, Shape
from napari_interp._kernels.checks import format_shape

Lines = Iterable[str]


@dataclass(frozen=True)
class Scale:
    """A quick run divides every length, and only shows that the benchmark works."""

    quick: bool = False

    def shape(self, *lengths: int) -> Shape:
        return tuple(max(n // 16, min(n, 4)) for n in lengths) if self.quick else lengths

    def text(self, *lengths: int) -> str:
        return format_shape(self.shape(*lengths)).replace(" ", "")

    def noise(self, *lengths: int) -> Array:
        return np.random.default_rng(0).random(self.shape(*lengths), np.float32)

    def ct(self, *lengths: int) -> Array:
        return np.random.default_rng(0).integers(-1024, 2000, self.shape(*lengths), np.int16)

    def seconds(self, call: Callable[[], Any]) -> float:
        """The best of up to 30 runs, or of those that fit in 1.5 s but at least two, after one to warm up."""
        call()
        times: list[float] = []
        while len(times) < (1 if self.quick else 2) or (
            not self.quick and len(times) < 30 and sum(times) < 1.5
        ):
            times.append(once(call))
        return min(times)


def once(call: Callable[[], Any]) -> float:
    """The result is freed outside the timing, for every library alike."""
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    del result
    return seconds


def peak_bytes(call: Callable[[], Any]) -> tuple[int, Any]:
    tracemalloc.start()
    try:
        result = call()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def ms(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1e3:.{0 if seconds >= 0.1 else 1}f}"


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(cells: Sequence[str]) -> Lines:
    return row(*cells), "|" + "---|" * len(cells)
