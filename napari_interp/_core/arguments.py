"""Argument checks, so that every front end gives the same message."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from napari_interp._core.arrays import DType, Shape, is_float


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose one of {', '.join(choices)}")


def switch(name: str, value: object) -> bool:
    """Take an option that is on or off. Text is refused, since Python takes even "False" for true."""
    if isinstance(value, str):
        raise TypeError(f"{name} is the text {value!r}; give True or False")
    return bool(value)


def one_or_three(name: str, value: Any, choices: Collection[str]) -> tuple[str, ...]:
    """A choice for each axis, from one or from three."""
    given = value.tolist() if isinstance(value, np.ndarray) else value
    chosen = tuple(given) if isinstance(given, list | tuple) else (given,) * 3
    if len(chosen) != 3:
        raise ValueError(f"{name} is {value!r}; give one name, or one for each of three axes")
    for choice in chosen:
        one_of(name, choice, choices)
    return chosen


def numbers(name: str, value: Any, count: int = 3, *, above: float | None = None) -> tuple[float, ...]:
    """`count` finite numbers, from one or from that many."""
    wanted = "one number" if count == 1 else f"one number or {count}"
    given = np.asarray(value, dtype=object).ravel()
    if not all(isinstance(item, int | float | np.integer | np.floating) for item in given):
        raise TypeError(f"{name} is {value!r}; give {wanted}")
    if len(given) not in (1, count):
        raise ValueError(f"{name} is {value!r}; give {wanted}")
    try:
        floats = tuple(float(item) for item in np.broadcast_to(given, count))
    except OverflowError:
        floats = (math.inf,)
    if not all(map(math.isfinite, floats)):
        raise ValueError(f"{name} is {value!r}; it must be finite")
    if above is not None and min(floats) <= above:
        raise ValueError(f"{name} is {value!r}; it must be above {above:g}")
    return floats


def integers(name: str, value: Any, count: int = 3, *, least: int = 1, most: float = 2**62) -> Shape:
    """`count` whole numbers, from one or from that many."""
    floats = numbers(name, value, count)
    if not all(item.is_integer() and item >= least for item in floats):
        raise ValueError(f"{name} is {value!r}; give whole numbers of at least {least}")
    if max(floats) > most:
        raise ValueError(
            f"{name} is {value!r}, which is beyond the limit of {most:.3g}; give smaller numbers"
        )
    return tuple(int(item) for item in floats)


def checked_fill(fill: Any, dtype: DType) -> float:
    """Return the fill as a number, or refuse one that a result of this type cannot hold."""
    if not isinstance(fill, int | float | np.integer | np.floating):
        raise TypeError(f"fill is {fill!r}; give one number")
    if is_float(dtype):
        return numbers("fill", fill, 1)[0] if isinstance(fill, int) else float(fill)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not (low <= fill <= high and fill == int(fill)):
        raise ValueError(
            f"fill is {fill!r}, which a result of {dtype} cannot hold; give a whole number, {low} to {high}"
        )
    return int(fill)
