"""Read the voxels that a header describes, a block at a time and straight into their array."""

import bz2
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from isal import isal_zlib

from napari_interp._core.arrays import Array, DType, Shape, native
from napari_interp._core.threads import Progress
from napari_interp._io.errors import DEFLATE_RATIO, ENDS_EARLY, check_holds
from napari_interp._io.formats.planes import check_fits

Encoding = Literal["raw", "gzip", "zlib", "bzip2", "text", "hex"]
AT_THE_END = -1
"""The byte skip which says that the voxels are the last bytes, whatever comes before them."""

_BLOCK = 2**20
_PACKED_BLOCK = 2**15
"""A compressed block is small, because it may inflate to a thousand times its size."""
_INFLATED_AT_ONCE = 2**28
"""The most bytes to inflate in one call. They take about half a second, during which no progress is shown."""
_GZIP_OR_ZLIB = 32 + 15
"""The window size that makes zlib accept either kind of header."""
_LONGEST_NUMBER = 1000


@dataclass(frozen=True)
class Payload:
    """Where a header says that its voxels are, and in what form."""

    files: Sequence[Path]
    """The data files, each of which holds an equal share of the voxels."""
    shape: Shape
    dtype: DType
    encoding: Encoding
    offset: int = 0
    line_skip: int = 0
    """The lines to pass over after `offset`."""
    byte_skip: int = 0
    """The bytes to pass over after those lines. In a compressed file, they are counted once inflated."""


def read_voxels(payload: Payload, progress: Progress) -> Array:
    """Return the voxels in stored order, and in the machine's byte order."""
    _check_size(payload)
    data = np.empty(math.prod(payload.shape), native(payload.dtype))
    shares = data.view(np.uint8).reshape(len(payload.files), -1)
    for index, (path, share) in enumerate(zip(payload.files, shares)):
        with path.open("rb") as file:
            for filled in _fill(share, file, payload):
                progress((index + filled / len(share)) / len(shares))
    if not payload.dtype.isnative and payload.encoding != "text":
        data.byteswap(inplace=True)
    return data.reshape(payload.shape)


def _check_size(payload: Payload) -> None:
    """Refuse more voxels than the files or the memory can hold. bzip2 shrinks almost without limit."""
    itemsize = 1 if payload.encoding == "text" else payload.dtype.itemsize
    ratio = {"gzip": DEFLATE_RATIO, "zlib": DEFLATE_RATIO, "bzip2": 2**26}.get(payload.encoding, 1)
    held_bytes = sum(file.stat().st_size - payload.offset for file in payload.files)
    check_holds(math.prod(payload.shape) * itemsize, held_bytes, ratio=ratio)
    check_fits(payload.shape, payload.dtype)


def _fill(share: Array, file: io.BufferedReader, payload: Payload) -> Iterator[int]:
    """Fill an array of bytes from one file, and yield how many are done."""
    file.seek(payload.offset)
    _skip_lines(file, payload.line_skip)
    if payload.encoding == "gzip" and not payload.byte_skip and _inflate_at_once(share, file):
        yield len(share)
        return
    blocks, skip = _blocks(file, payload, len(share))
    filled = 0
    for block in blocks:
        wanted = memoryview(block)[skip:][: len(share) - filled]
        share.data[filled : filled + len(wanted)] = wanted
        filled, skip = filled + len(wanted), max(0, skip - len(block))
        yield filled
    if filled < len(share):
        raise ValueError(ENDS_EARLY)


def _inflate_at_once(share: Array, file: io.BufferedReader) -> bool:
    """Try to fill the array with libdeflate, which is faster than isal but takes one whole stream."""
    import imagecodecs

    start = file.tell()
    if len(share) <= _INFLATED_AT_ONCE:
        size = min(file.seek(0, io.SEEK_END) - start, 2 * len(share))
        file.seek(start)
        with suppress(imagecodecs.GzipError, ValueError):
            if len(imagecodecs.gzip_decode(file.read(size), out=share.data)) == len(share):
                return True
    file.seek(start)
    return False


def _skip_lines(file: io.BufferedReader, count: int) -> None:
    while count and (line := file.readline(_BLOCK)):
        count -= line.endswith(b"\n")


def _blocks(file: io.BufferedReader, payload: Payload, size: int) -> tuple[Iterable[bytes], int]:
    """Return decoded blocks that reach past the `size` bytes of voxels, and how many bytes precede those."""
    encoding, skip, start = payload.encoding, payload.byte_skip, file.tell()
    if encoding == "gzip" and file.read(2) != b"\x1f\x8b":
        encoding = "raw"  # This is how gzread, and so the NRRD library, takes such a file.
    file.seek(start)
    if skip == AT_THE_END and encoding == "raw":
        skip = max(0, file.seek(0, io.SEEK_END) - start - size)
    elif skip == AT_THE_END and encoding == "gzip":
        skip = max(0, sum(map(len, _inflated(file, math.inf))) - size)
    elif skip == AT_THE_END:
        raise ValueError(f"its header gives a byte skip of -1, which {encoding} cannot have; mend the header")
    file.seek(start)
    if encoding in ("gzip", "zlib"):
        return _inflated(file, skip + size), skip
    if encoding == "bzip2":
        # One byte more brings the stream to its checksum.
        return _first(bz2.BZ2File(file), skip + size + 1), skip
    file.seek(start + skip)
    if encoding == "raw":
        return _first(file, size), 0
    if encoding == "hex":
        return _from_hex(file, size), 0
    return _from_text(file, size // payload.dtype.itemsize, native(payload.dtype)), 0


def _first(file: io.BufferedIOBase, size: int) -> Iterator[bytes]:
    while size > 0 and (block := file.read(min(size, _BLOCK))):
        size -= len(block)
        yield block


def _inflated(file: io.BufferedReader, size: float) -> Iterator[bytes]:
    """Inflate gzip or zlib up to the checksum after `size` bytes. Several streams may follow each other."""
    inflater = isal_zlib.decompressobj(wbits=_GZIP_OR_ZLIB)
    while size >= 0 and (packed := inflater.unused_data or file.read(_PACKED_BLOCK)):
        if inflater.eof:
            if size == 0:
                return
            inflater = isal_zlib.decompressobj(wbits=_GZIP_OR_ZLIB)
        block = inflater.decompress(packed)
        size -= len(block)
        yield block


def _from_hex(file: io.BufferedReader, size: int) -> Iterator[bytes]:
    digits = b""
    while size and (block := file.read(_BLOCK)):
        digits += b"".join(block.split())
        count = min(size, len(digits) // 2)
        try:
            decoded = bytes.fromhex(digits[: 2 * count].decode())
        except ValueError:
            raise ValueError(
                "its voxels are not the hex digits that its header says; copy it again"
            ) from None
        digits, size = digits[2 * count :], size - count
        yield decoded


def _from_text(file: io.BufferedReader, count: int, dtype: DType) -> Iterator[bytes]:
    unfinished = b""
    while count:
        block = file.read(_BLOCK).replace(b",", b" ")
        if not (block or unfinished):
            return
        words = (unfinished + block).split()
        is_cut = block and not block[-1:].isspace() and len(words[-1]) < _LONGEST_NUMBER
        unfinished = words.pop() if is_cut else b""
        values = _numbers(words[:count], dtype)
        count -= len(values)
        yield values.tobytes()


def _numbers(words: list[bytes], dtype: DType) -> Array:
    """Parse voxels. As in ITK, an integer type cuts off a fraction. No integer passes through a float."""
    try:
        if dtype.kind == "f":
            return np.fromiter(map(float, words), dtype, len(words))
        try:
            return np.fromiter(map(int, words), dtype, len(words))
        except ValueError:
            return np.array([int(float(word)) for word in words], dtype)
    except (ValueError, OverflowError):
        raise ValueError(
            f"its voxels are not the {dtype.name} numbers as text that its header says; mend the header"
        ) from None
