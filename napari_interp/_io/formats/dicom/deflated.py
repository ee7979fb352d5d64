"""Read a deflated file as a stream, so that only what is asked for is inflated and nothing is kept."""

import io
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_preamble

from napari_interp._io.errors import COPY_OR_MOVE

_BLOCK_BYTES = 2**16


class _Inflating(io.RawIOBase):
    """The inflated bytes of the rest of a file. Seeking backwards starts again from their beginning."""

    def __init__(self, file: Any) -> None:
        self._file, self._start = file, file.tell()
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = b""
        while not block and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_BLOCK_BYTES)
            block = self._inflater.decompress(packed, len(buffer))
            if not (packed or block or self._inflater.eof):
                raise ValueError(f"the file is cut short; {COPY_OR_MOVE}")
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self._position if whence == io.SEEK_CUR else 0)
        if target < self._position:
            self._file.seek(self._start)
            self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while self._position < target and self.read(min(target - self._position, _BLOCK_BYTES)):
            pass
        return self._position


def is_deflated(path: Path) -> bool:
    with path.open("rb") as file:
        # Looking at the bytes first spares every other file a second parse.
        if uid.DeflatedExplicitVRLittleEndian.encode() not in file.read(1024):
            return False
        return _meta(file).get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian


def _meta(file: Any) -> FileMetaDataset:
    """Read the group that opens a file, which is never deflated, and stop after it."""
    file.seek(0)
    read_preamble(file, force=True)
    return FileMetaDataset(read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[FileMetaDataset, Any]]:
    with path.open("rb") as file:
        yield _meta(file), io.BufferedReader(_Inflating(file), _BLOCK_BYTES)


def read_tags(path: Path, wanted: list[Any], pixel_tags: Collection[int]) -> Any:
    """Read the wanted tags. As in any other file, the pixels' element has its place, but not its value."""
    pixels = []
    with _opened(path) as (meta, stream):

        def at_pixels(tag: Any, vr: str | None, length: int) -> bool:
            if tag in pixel_tags:
                pixels.append(RawDataElement(tag, vr, length, None, stream.tell(), False, True))
            return tag in pixel_tags

        tags = read_dataset(stream, False, True, stop_when=at_pixels, specific_tags=wanted)
    tags.file_meta = meta
    for element in pixels:
        tags[element.tag] = element
    return tags


def read_bytes(path: Path, offset: int, count: int) -> bytes:
    with _opened(path) as (_, stream):
        stream.seek(offset)
        return stream.read(count)
