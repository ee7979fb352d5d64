"""FreeSurfer's MGH, plain (.mgh) or gzipped (.mgz). nibabel handles the header; the voxels are streamed."""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.freesurfer import mghformat

from napari_interp._io.contents import XYZ_TO_ZYX, Contents, ReadOptions
from napari_interp._io.formats.nifti.reading import open_stored, stored_voxels
from napari_interp._io.units import time_axis
from napari_interp._spatial.description import Description, Label, colour_from
from napari_interp._spatial.masks import labels_in

_LONGEST_FOOTER = 2**26
_HAS_GEOMETRY = slice(28, 30)
_DTYPES = {0: "u1", 1: ">i4", 3: ">f4", 4: ">i2", 10: ">u2"}
_LABEL_INTENT, _WARP_INTENTS = 1, (3, 4)
_COLOUR_TABLE_TAG, _OLD_TRANSFORM_TAG = 1, 30


def _checked_header(block: bytes) -> Any:
    header = mghformat.MGHHeader(block, check=False) if len(block) == mghformat.DATA_OFFSET else None
    # Only the lowest byte is the version. FreeSurfer keeps an intent in those above it.
    if header is None or header["version"] & 0xFF != 1:
        raise ValueError("it has no MGH header; it is cut short, or another kind of file under this name")
    if header["dims"].min() < 1:
        raise ValueError(f"its header gives the sizes {header['dims'].tolist()}, so it is damaged")
    if int(header["type"]) not in _DTYPES:
        raise ValueError(f"its voxels are of type {header['type']}, which is not read; use mri_convert -odt")
    return header


def _colour_table(footer: bytes) -> Iterator[Label]:
    """Yield the entries of the colour table, if there is one among the tags that end the file."""
    tags = io.BytesIO(footer[mghformat.footer_dtype.itemsize :])

    def number(code: str = ">I") -> int:
        return struct.unpack(code, tags.read(struct.calcsize(code)))[0]

    def text() -> str:
        return tags.read(number()).decode(errors="replace").rstrip("\0")

    while (tag := number()) != _COLOUR_TABLE_TAG:
        if not tag:
            return
        tags.seek(number(">I" if tag == _OLD_TRANSFORM_TAG else ">Q"), io.SEEK_CUR)
    if number(">i") != -2:  # A table opens with the negative of its version.
        return
    _highest_value, _source_file = number(), text()
    for _ in range(number()):
        value, name, rgba = number(), text(), [number() / 255 for _ in range(4)]
        yield Label(value, name, colour_from(rgba[:3]))


def _with_labels(contents: Contents, footer: bytes) -> Contents:
    """Mark the contents as a mask if the file has a colour table, and name the labels that occur."""
    try:
        table = list(_colour_table(footer))
    except (struct.error, OverflowError):  # The tags end with no table, as they do in most files.
        return contents
    if not table:
        return contents
    present = labels_in(contents.data)
    labels = tuple(label for label in table if label.value in present)
    return replace(contents.described(labels=labels), kind="labels")


def read(path: Path, options: ReadOptions) -> Contents:
    with open_stored(path) as file:
        block = file.read(mghformat.DATA_OFFSET)
        header = _checked_header(block)
        shape = tuple(header["dims"][::-1].tolist())
        dtype = np.dtype(_DTYPES[int(header["type"])])
        data = stored_voxels(path, mghformat.DATA_OFFSET, shape, dtype, options.progress)
        # The repetition time follows the voxels. Reading on to the end also makes gzip compare its checksum.
        file.seek(mghformat.DATA_OFFSET + math.prod(shape) * dtype.itemsize)
        footer = file.read(_LONGEST_FOOTER)
    affine, intent = header.get_affine().astype(float)[:, XYZ_TO_ZYX], int(header["version"]) >> 8
    if len(data) == 1:
        contents = Contents(data[0], affine)
    elif intent in _WARP_INTENTS:
        note = "it is a FreeSurfer warp, and its frames are read as plain numbers"
        contents = Contents(data, affine, notes=(note,))
    else:
        whole = mghformat.MGHHeader(block[: mghformat.header_dtype.itemsize] + footer, check=False)
        axis, notes = time_axis(float(whole["tr"]), "ms")
        contents = Contents(data, affine, notes=notes, description=Description((axis,) if axis.step else ()))
    contents = _with_labels(replace(contents, kind="labels" if intent == _LABEL_INTENT else None), footer)
    if any(block[_HAS_GEOMETRY]):
        return contents
    return contents.noting(
        "its header is marked as holding no geometry, so nibabel's default is assumed, with voxels of 1 mm; "
        "left may be right"
    )
