"""The lines of a text header, and the numbers in them."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Shape
from napari_interp._core.sizes import format_bytes
from napari_interp._io.errors import UNREADABLE

_LONGEST_HEADER = 2**25
MOST_AXES = 16
_MOST_LINES = 2**21


def header_lines(path: Path, is_last: Callable[[str], bool] = lambda line: False) -> tuple[list[str], int]:
    """Return the lines up to the one that ends the header, or else all of them, and the offset after those.

    Bytes that are not UTF-8 are kept as they are in a file name, and `readable` makes them fit to show.
    """
    lines: list[str] = []
    end = 0
    with path.open("rb") as file:
        while line := file.readline(_LONGEST_HEADER + 1):
            end += len(line)
            if end > _LONGEST_HEADER or len(lines) == _MOST_LINES:
                raise ValueError(
                    f"its header does not end within {format_bytes(_LONGEST_HEADER)} or {_MOST_LINES} lines; "
                    "it is damaged, or another kind of file under this name"
                )
            if not lines and re.match(rb"[ -~]+\r[ -~]", line):
                raise ValueError("its lines end in a carriage return alone; save it with LF or CRLF")
            lines.append(line.decode("utf-8-sig", "surrogateescape").strip())
            if is_last(lines[-1]):
                break
    return lines, end


def readable(text: str) -> str:
    """Return a header's text with a visible mark in place of each byte that was not UTF-8."""
    return re.sub("[\udc80-\udcff]", UNREADABLE, text)


def quoted(text: str) -> str:
    """Return a header's text in a form that is short and safe enough for a message."""
    return repr(readable(text[:80]) + ("..." if len(text) > 80 else ""))


def bad_field(name: str, text: str, expected: str) -> ValueError:
    return ValueError(f"its header gives {name} as {quoted(text)}, not {expected}; mend the header")


def numbers_in(name: str, text: str, count: int) -> Array:
    """Return the first `count` numbers of a field."""
    try:
        return np.array([float(word) for word in text.split(maxsplit=count)[:count]]).reshape(count)
    except ValueError:
        raise bad_field(name, text, "a number" if count == 1 else f"{count} numbers") from None


def whole_number(name: str, text: str, lowest: int, highest: int = 2**53) -> int:
    number = float(numbers_in(name, text, 1)[0])
    if not (number.is_integer() and lowest <= number <= highest):
        upper = "up" if highest == 2**53 else f"to {highest}"
        raise bad_field(name, text, f"a whole number from {lowest} {upper}")
    return int(number)


def sizes_in(name: str, text: str, count: int) -> Shape:
    sizes = numbers_in(name, text, count).tolist()
    if not all(size.is_integer() and 1 <= size <= 2**40 for size in sizes):
        raise bad_field(name, text, f"{count} lengths of 1 or more")
    return tuple(map(int, sizes))


def joined(values: Iterable[Any], separator: str = " ") -> str:
    return separator.join(map(str, np.asarray(values).ravel().tolist()))


def header_bytes(lines: Sequence[str]) -> bytes:
    header = "".join(f"{line}\n" for line in lines).encode("utf-8", "surrogateescape")
    if len(header) > _LONGEST_HEADER:
        raise ValueError(
            f"the header would take {format_bytes(len(header))}, and the limit is "
            f"{format_bytes(_LONGEST_HEADER)}; leave out some of the labels' names"
        )
    return header
