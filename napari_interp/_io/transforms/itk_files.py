"""List the transforms in ITK's files (.tfm, .txt, .mat, .h5), each as its kind and its numbers.

ITK's own readers trust a file's counts and sizes, and can crash, hang or print. So text and MATLAB files are
taken apart here, and HDF5 files by ITK in a process of its own.
"""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._io.transforms import hdf5

CUT_SHORT = "it is cut short; copy it again"

_MATLAB_HEADER_BYTES = 20
_MATLAB_DTYPES = {
    struct.pack("<i", 0): "<f8",
    struct.pack("<i", 10): "<f4",
    struct.pack(">i", 1000): ">f8",
    struct.pack(">i", 1010): ">f4",
}
"""The type of a variable's numbers, by the code with which its header opens."""


@dataclass
class ItkEntry:
    """One transform of a file, with a name such as AffineTransform_double_3_3. Missing numbers are None."""

    name: str
    parameters: Array | None = None
    fixed: Array | None = None


def _numbers(key: str, text: str) -> Array:
    try:
        return np.fromstring(text.strip(), sep=" ")
    except ValueError:
        raise ValueError(
            f"its {key} are not all numbers; separate them by spaces, and use a decimal point"
        ) from None


def _text_entries(path: Path) -> list[ItkEntry]:
    entries: list[ItkEntry] = []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            key, _, value = line.partition(":")
            key = key.strip()
            if key == "Transform":
                entries.append(ItkEntry(value.strip()))
            elif key == "Parameters" and entries and entries[-1].parameters is None:
                entries[-1].parameters = _numbers(key, value)
            elif key == "FixedParameters" and entries and entries[-1].fixed is None:
                entries[-1].fixed = _numbers(key, value)
            elif key in ("Parameters", "FixedParameters"):
                raise ValueError(f"a line of its {key} belongs to no transform; export it again")
            elif key == "ComponentTransformFile":
                raise ValueError("it only names other transform files; read those, and give them as a list")
    return entries


def _matlab_entries(stored: bytes) -> list[ItkEntry]:
    """Read MATLAB's version 4 format. SciPy's reader keeps only the last of the variables called "fixed"."""
    entries, fixed, at = [], [], 0
    while at + _MATLAB_HEADER_BYTES <= len(stored):
        if (code := stored[at : at + 4]) not in _MATLAB_DTYPES:
            raise ValueError("it holds something other than real numbers, so it is damaged; export it again")
        dtype = np.dtype(_MATLAB_DTYPES[code])
        rows, columns, _, name_bytes = struct.unpack_from(f"{dtype.str[0]}4I", stored, at + 4)
        start = at + _MATLAB_HEADER_BYTES + name_bytes
        name = stored[start - name_bytes : start].rstrip(b"\0").decode(errors="replace")
        at = start + rows * columns * dtype.itemsize
        if at > len(stored):
            break
        numbers = np.frombuffer(stored, dtype, rows * columns, start).astype(np.float64)
        if name == "fixed":
            fixed.append(numbers)
        else:
            entries.append(ItkEntry(name, numbers))
    if at != len(stored):
        raise ValueError(CUT_SHORT)
    if entries and entries[0].name.startswith("Composite"):
        raise ValueError("it holds a composite, whose parts ITK leaves out of a .mat file; save it as .h5")
    for entry, numbers in zip(entries, fixed):
        entry.fixed = numbers
    return entries


def _hdf5_entries(path: Path, superblock: bytes) -> list[ItkEntry]:
    # The superblock gives the length of the whole file, at a place that depends on its version.
    size_at = {b"\0": 40, b"\1": 44}.get(superblock[8:9], 28)
    if int.from_bytes(superblock[size_at : size_at + 8], "little") > path.stat().st_size:
        raise ValueError(CUT_SHORT)
    return [ItkEntry(*listed) for listed in hdf5.listed_transforms(path)]


def entries_of(path: Path) -> list[ItkEntry]:
    """List a file's transforms. Its first bytes, and not its name, tell its format."""
    with path.open("rb") as file:
        start = file.read(512)
    if b"Insight Transform File" in start:
        return _text_entries(path)
    if start.startswith(b"\x89HDF"):
        return _hdf5_entries(path, start)
    if start[:4] in _MATLAB_DTYPES and re.search(rb"_(float|double)(_\d)+\0", start):
        return _matlab_entries(path.read_bytes())
    if start.startswith(b"MATLAB"):
        raise ValueError(
            "it is in a later MATLAB format than ITK's; save an ITK transform with -v4, or have SPM's "
            "Deformations tool turn an _sn.mat into a y_ field"
        )
    raise ValueError(
        "it is not an ITK, ANTs or elastix transform, nor a bare matrix; it is another kind of file under "
        "this name, or text that must be saved as UTF-8"
    )
