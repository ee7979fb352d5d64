"""The fields and the free pairs of a NRRD header.

pynrrd parses single values only. As a whole it refuses much that ITK reads, such as spaces inside a vector,
a list of data files, or a free pair that shares a field's name, and it drops every letter outside ASCII.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import nrrd
import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._io.formats.text_header.data_files import is_list
from napari_interp._io.formats.text_header.lines import (
    MOST_AXES,
    bad_field,
    numbers_in,
    quoted,
    readable,
    sizes_in,
    whole_number,
)

_FIELDS = (
    *("type", "encoding", "endian", "dimension", "sizes", "data file", "line skip", "byte skip"),
    *("space", "space dimension", "space directions", "space origin", "space units", "measurement frame"),
    *("kinds", "labels", "units", "spacings", "thicknesses", "centers", "axis mins", "axis maxs"),
    *("sample units", "old min", "old max", "min", "max", "content", "number", "block size"),
)
_FIELD_BY_LETTERS = {name.replace(" ", ""): name for name in _FIELDS} | {"centerings": "centers"}
"""Each field by its name in lower case and without spaces, since NRRD ignores both."""
_TYPES = {
    "i1": "signed char|int8(_t)?",
    "u1": "uchar|unsigned char|uint8(_t)?",
    "i2": "(signed )?short( int)?|int16(_t)?",
    "u2": "ushort|unsigned short( int)?|uint16(_t)?",
    "i4": "(signed )?int|int32(_t)?",
    "u4": "uint|unsigned int|uint32(_t)?",
    "i8": "longlong|(signed )?long long( int)?|int64(_t)?",
    "u8": "ulonglong|unsigned long long( int)?|uint64(_t)?",
    "f4": "float",
    "f8": "double",
}


@dataclass
class Header:
    """A header's text, and its values on request. Axes are numbered from the fastest."""

    fields: dict[str, str] = field(default_factory=dict)
    pairs: dict[str, str] = field(default_factory=dict)
    listed: Sequence[str] = ()
    """The lines after `data file: LIST`."""
    unknown: list[str] = field(default_factory=list)
    """The lines that are not NRRD."""

    def required(self, name: str) -> str:
        if name not in self.fields:
            raise ValueError(f"its header has no {name}; it is cut short or damaged: copy it again")
        return self.fields[name]

    @property
    def sizes(self) -> Shape:
        count = whole_number("dimension", self.required("dimension"), 2, MOST_AXES)
        if len(self.required("sizes").split()) != count:
            raise bad_field("sizes", self.fields["sizes"], f"{count} lengths")
        return sizes_in("sizes", self.fields["sizes"], count)

    @property
    def dtype(self) -> DType:
        """The type of the voxels, in the machine's byte order."""
        name = self.required("type")
        for code, spellings in _TYPES.items():
            if re.fullmatch(spellings, name.lower()):
                return np.dtype(code)
        raise ValueError(f"its voxels are {quoted(name)}; save integers or floats")

    @property
    def space(self) -> str:
        """The name of the space in its short form, such as "lps", or "lpst" if it has a time axis."""
        name = self.fields.get("space", "").lower()
        words = re.findall("right|left|anterior|posterior|superior|time", name)
        return "".join(word[0] for word in words) or name

    def numbers(self, name: str) -> Array:
        """Return a number for each axis, with NaN where there is none."""
        count = len(self.sizes)
        return numbers_in(name, self.fields.get(name, "nan " * count), count)

    def words(self, name: str) -> list[str]:
        """Return a word in lower case for each axis, with "" where there is none."""
        words = self.fields.get(name, "").lower().split() or [""] * len(self.sizes)
        if len(words) != len(self.sizes):
            raise bad_field(name, self.fields[name], f"a word for each of {len(self.sizes)} axes")
        return ["" if word in ("???", "none") else word for word in words]

    def texts(self, name: str) -> list[str]:
        """Return the quoted texts of a field, and after them as many empty ones as any axis may need."""
        text = readable(self.fields.get(name, ""))
        texts = re.findall(r'"((?:\\.|[^"\\])*+)(?:"|\\?$)', text) if '"' in text else text.split()
        return [one.strip() for one in texts] + [""] * MOST_AXES

    def vectors(self, name: str) -> list[Array | None]:
        """Return the vectors of a field, with None for "none" and for a vector that is all NaN."""
        text = self.fields.get(name, "")
        words = re.findall(r"\([^()]*\)|[^\s(]+|\(", text)
        try:
            vectors = [nrrd.parse_optional_vector(word, float) for word in words[: MOST_AXES + 1]]
        except (ValueError, nrrd.NRRDError):
            raise bad_field(name, text, "vectors such as (1,0,0)") from None
        return [None if vector is None or np.isnan(vector).all() else vector for vector in vectors]


def parsed(lines: Sequence[str]) -> Header:
    """Sort the lines after the first into fields and free pairs."""
    header = Header()
    for index, line in enumerate(lines[1:], start=1):
        if not line or line.startswith("#"):
            continue
        written, _, value = line.partition(":")
        name = _FIELD_BY_LETTERS.get(written.lower().replace(" ", ""))
        if name and not value.startswith("="):
            if header.fields.setdefault(name, value.strip()) != value.strip():
                raise ValueError(f"its header gives {name} twice; remove the wrong one")
            if name == "data file" and is_list(value.strip()):
                header.listed = lines[index + 1 :]
                break
        elif ":=" in line:
            key, _, value = line.partition(":=")
            header.pairs[key.strip()] = _unescaped(readable(value.strip()))
        else:
            header.unknown.append(line)
    return header


def _unescaped(value: str) -> str:
    return re.sub(r"\\([n\\])", lambda match: "\n" if match[1] == "n" else "\\", value)


def pair_line(key: str, value: str) -> str:
    return f"{key}:=" + value.replace("\\", "\\\\").replace("\n", "\\n")
