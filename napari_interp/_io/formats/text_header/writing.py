"""Turn voxels into the bytes that follow a header."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib

from napari_interp._core.arrays import Array, DType
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.formats.leading import in_file_order, sliceable
from napari_interp._io.formats.planes import DEFLATE_LEVEL, slabs
from napari_interp._io.formats.text_header.lines import header_bytes
from napari_interp._spatial.volume import is_lazy


def stored_runs(
    data: Any, outer: Sequence[int], inner: int | None, dtype: DType, progress: Progress
) -> Iterator[Array]:
    """Yield the voxels with the leading axes `outer` slowest, and the leading axis `inner` fastest of all."""
    if inner is None:
        return slabs(in_file_order(data, outer), dtype, progress)
    moved: Any = np.moveaxis(sliceable(in_file_order(data, [*outer, inner])), -4, -1)
    if is_lazy(moved):
        # Rows and components are merged, so that a slab is a whole layer of chunks and each is computed once.
        moved = moved.rechunk({-3: -1, -2: -1, -1: -1}).reshape(*moved.shape[:-2], -1)
    return slabs(moved, dtype, progress)


def gzipped(runs: Iterable[Array]) -> Iterator[bytes]:
    packer = isal_zlib.compressobj(DEFLATE_LEVEL, wbits=16 + 15)  # Adding 16 asks for gzip's header.
    yield from (packer.compress(run.data) for run in runs)
    yield packer.flush()


def write_attached(path: Path, header: Sequence[str], blocks: Iterable[Any]) -> None:
    """Write one file that holds the header and then the voxels."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(header_bytes(header))
        file.writelines(blocks)
