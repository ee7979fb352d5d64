"""Read a NRRD. ITK never sees the header, since it refuses valid ones and trusts damaged ones."""

import re
from pathlib import Path

from napari_interp._core.arrays import Array
from napari_interp._io.contents import Contents, ReadOptions
from napari_interp._io.formats import itk_images as itk
from napari_interp._io.formats.nrrd.grid import AxisLayout, layout_of, placement
from napari_interp._io.formats.nrrd.header import Header, parsed
from napari_interp._io.formats.nrrd.meaning import description_of, shift_convention
from napari_interp._io.formats.nrrd.segments import with_stated_kind
from napari_interp._io.formats.record import KEY, record_in, with_description
from napari_interp._io.formats.text_header.data_files import data_files
from napari_interp._io.formats.text_header.lines import bad_field, header_lines, whole_number
from napari_interp._io.formats.text_header.payload import AT_THE_END, Encoding, Payload, read_voxels

_ENCODINGS: dict[str, Encoding] = {
    **{"raw": "raw", "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"},
    **{"ascii": "text", "text": "text", "txt": "text", "hex": "hex"},
}


def read_header(path: Path) -> tuple[Header, int]:
    """Return the header, and the offset after it."""
    first_line = "".join(header_lines(path, lambda line: True)[0])
    if not first_line.startswith("NRRD"):
        raise ValueError("it has no NRRD header in UTF-8; it may be another kind of file under this name")
    lines, end = header_lines(path, lambda line: not line)
    return parsed(lines), end


def _payload(path: Path, header: Header, end: int) -> Payload:
    if not (encoding := _ENCODINGS.get(header.required("encoding").lower())):
        raise bad_field("encoding", header.fields["encoding"], "raw, gzip, bzip2, text or hex")
    dtype = header.dtype
    if dtype.itemsize > 1 and encoding != "text":
        if (endian := header.required("endian").lower()) not in ("little", "big"):
            raise bad_field("endian", endian, "little or big")
        dtype = dtype.newbyteorder("<" if endian == "little" else ">")
    entry = header.fields.get("data file")
    return Payload(
        data_files(path, entry, header.listed, header.sizes) if entry else [path],
        header.sizes[::-1],
        dtype,
        encoding,
        offset=0 if entry else end,
        line_skip=whole_number("line skip", header.fields.get("line skip", "0"), 0),
        byte_skip=whole_number("byte skip", header.fields.get("byte skip", "0"), AT_THE_END),
    )


def _arranged(stored: Array, layout: AxisLayout) -> Array:
    """Return a view with the leading axes first and three spatial ones last."""
    kept = [*layout.leading, *layout.spatial[::-1]]
    dropped = [axis for axis in range(stored.ndim) if axis not in kept]
    data = stored.T.transpose(*dropped, *kept)[(0,) * len(dropped)]
    return data[..., None, :, :] if len(layout.spatial) == 2 else data


def read(path: Path, options: ReadOptions) -> Contents:
    header, end = read_header(path)
    layout, kinds = layout_of(header), header.words("kinds")
    if "complex" in kinds:
        raise ValueError("its voxels are complex; save one real channel, such as the magnitude")
    frame, assumed_axes, grid_notes = placement(header, layout)
    description, notes = description_of(header, layout)
    data = _arranged(read_voxels(_payload(path, header, end), options.progress), layout)
    if layout.leading and re.match("3d-mask(ed)?-sym", kinds[layout.leading[0]]) and len(data) == 7:
        data = data[1:]  # As in ITK, a tensor is its six values, without the confidence before them.
    contents = Contents(
        data, frame, assumed_axes=assumed_axes, notes=(*grid_notes, *notes), description=description
    )
    return with_description(with_stated_kind(contents, header, path), record_in(header.pairs.get(KEY, "")))


def vector_convention(path: Path) -> str | None:
    """Return "itk" if the vectors are shifts in LPS mm, "ras" if in RAS mm, or None if that is not known."""
    header = read_header(path)[0]
    layout = layout_of(header)
    return itk.field_convention(
        tuple(header.sizes[axis] for axis in layout.leading),
        description_of(header, layout)[0],
        record_in(header.pairs.get(KEY, "")),
        None if "point" in header.words("kinds") else shift_convention(header, layout),
    )
