"""Decode frames, one at a time, into their stored values."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from napari_interp._core.arrays import Array, divide_up
from napari_interp._io.errors import DEFLATE_RATIO, check_holds, reading
from napari_interp._io.formats.dicom import deflated
from napari_interp._io.formats.dicom.headers import PIXEL_TAGS, DicomFile
from napari_interp._io.formats.dicom.images import DicomImage

_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
_LOSSY = (uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)


def _syntax(file: DicomFile) -> Any:
    """Return the transfer syntax. For an old file that names none, pydicom has worked it out."""
    implicit, _ = file.tags.original_encoding
    fallback = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return file.tags.file_meta.get("TransferSyntaxUID") or fallback


def _pixel_element(file: DicomFile) -> Any:
    for tag in PIXEL_TAGS:
        if tag in file.tags:
            return file.tags.get_item(tag, keep_deferred=True)
    raise ValueError("the file is cut short before the end of its pixels; copy it again")


def _pixel_bits(file: DicomFile) -> int:
    return int(file.tags.Rows) * int(file.tags.Columns) * file.frame_count * int(file.tags.BitsAllocated)


def check_pixels(file: DicomFile) -> None:
    """Find what is missing or unreadable before any memory is spent on the series."""
    with reading(file.path):
        tags, element, syntax = file.tags, _pixel_element(file), _syntax(file)
        # pydicom always takes the low bits. The standard once allowed others.
        if "BitsStored" in tags and tags.BitsStored <= (tags.get("HighBit") or 0) < tags.BitsAllocated:
            raise ValueError(
                f"its high bit is {tags.HighBit} with {tags.BitsStored} bits stored, a retired layout; "
                "export it again"
            )
        if not syntax.is_transfer_syntax:
            raise ValueError(f"its transfer syntax {syntax} is a private one; export it uncompressed")
        if not syntax.is_encapsulated:
            size = file.path.stat().st_size
            held = size * DEFLATE_RATIO if syntax.is_deflated else size - element.value_tell
            check_holds(_pixel_bits(file) // 8, min(element.length, held))


def _jpeg_2000_size(frame: bytes) -> tuple[int, int, int] | None:
    """Return the rows, columns and bits from the SIZ segment that opens the codestream."""
    if (at := frame.find(b"\xff\x4f\xff\x51")) < 0:
        return None
    right, bottom, left, top = struct.unpack_from(">4I", frame, at + 8)
    return bottom - top, right - left, (frame[at + 42] & 0x7F) + 1


def _jpeg_size(frame: bytes) -> tuple[int, int, int] | None:
    """Return the rows, columns and bits from the start-of-frame segment, skipping the segments before it."""
    at = 2
    while at + 9 <= len(frame) and frame[at] == 0xFF:
        if frame[at + 1] in _START_OF_FRAME:
            bits, rows, columns = struct.unpack_from(">BHH", frame, at + 4)
            return rows, columns, bits
        at += 1 if frame[at + 1] == 0xFF else 2 + int.from_bytes(frame[at + 2 : at + 4])
    return None


def _check_codestream(frame: bytes, rows: int, columns: int, bits: int) -> None:
    """Refuse a JPEG-family frame whose own size differs from the tags', as GDCM would abort the process."""
    size = _jpeg_size(frame) if frame.startswith(b"\xff\xd8") else _jpeg_2000_size(frame)
    if size is None:
        raise ValueError("its compressed pixels are damaged; export it again")
    if size[:2] != (rows, columns) or size[2] > bits:
        raise ValueError(
            f"its header says {rows} x {columns} pixels of {bits} bits, but it holds "
            f"{size[0]} x {size[1]} of {size[2]}; export it again"
        )


def _options(file: DicomFile) -> dict[str, Any]:
    """Return what pydicom's decoders must be told of pixels that come without their data set."""
    if not file.tags.get("NumberOfFrames"):
        file.tags.pop("NumberOfFrames", None)  # pydicom would refuse a count that is only spaces.
    element = _pixel_element(file)
    options = as_pixel_options(file.tags, number_of_frames=file.frame_count)
    options["pixel_keyword"] = keyword_for_tag(element.tag)
    return options | {"pixel_vr": element.VR} if element.VR else options


def _inflated(file: DicomFile) -> Array:
    """Return the stored values of every frame of a deflated file."""
    pixels = deflated.read_bytes(file.path, _pixel_element(file).value_tell, divide_up(_pixel_bits(file), 8))
    check_holds(_pixel_bits(file) // 8, len(pixels))
    return get_decoder(uid.ExplicitVRLittleEndian).as_array(pixels, **_options(file))[0]


def _stored_bits(plane: Array, file: DicomFile) -> Array:
    """Keep the bits that are stored, and extend their sign.

    pydicom does so for other syntaxes, but goes by the precision of a JPEG-LS or JPEG 2000 stream.
    """
    bits = int(file.tags.get("BitsStored") or 64)
    unused = 8 * plane.dtype.itemsize - bits
    if unused <= 0 or plane.dtype.kind == "f":
        return plane
    # Lossy compression can overshoot the range a little, and such a value must not wrap around.
    if _syntax(file) in _LOSSY and (plane.min() < 0 or plane.max() >= 2**bits):
        return plane
    return (plane << unused) >> unused


def _unpacked(file: DicomFile, frame: int) -> Array:
    """Return a frame of single bits. pydicom loses the end of one that starts in the middle of a byte."""
    shape = int(file.tags.Rows), int(file.tags.Columns)
    count = shape[0] * shape[1]
    first_byte, first_bit = divmod(frame * count, 8)
    offset = _pixel_element(file).value_tell + first_byte
    stored = np.fromfile(file.path, np.uint8, divide_up(first_bit + count, 8), offset=offset)
    return np.unpackbits(stored, bitorder="little")[first_bit : first_bit + count].reshape(shape)


def _decoded(file: DicomFile, frame: int) -> Array:
    """Return the stored values of one frame, reading only that part of the file."""
    element, options = _pixel_element(file), _options(file)
    syntax, plugin = _syntax(file), ""
    if syntax in _HIGH_THROUGHPUT:
        # pydicom sends HTJ2K only to a plugin that we lack, yet Pillow's OpenJPEG reads it.
        syntax, plugin = uid.JPEG2000Lossless, "pillow"
    try:
        with file.path.open("rb") as source:
            source.seek(element.value_tell)
            if syntax in _JPEG_FAMILY:
                stream = get_frame(source, frame, number_of_frames=file.frame_count)
                _check_codestream(stream, options["rows"], options["columns"], options["bits_allocated"])
                source.seek(element.value_tell)
            plane = get_decoder(syntax).as_array(source, index=frame, decoding_plugin=plugin, **options)[0]
            return _stored_bits(plane, file) if syntax in _JPEG_FAMILY else plane
    except (NotImplementedError, RuntimeError) as error:
        raise ValueError(
            f"its pixels ({_syntax(file).name}) are damaged or have no decoder; export it uncompressed"
        ) from error


def decoder() -> Callable[[DicomImage], Array]:
    """Return a function from an image to its stored values."""
    # A deflated file cannot be entered in the middle, so it is read whole and kept for its other frames.
    inflated = lru_cache(1)(_inflated)

    def stored_values(image: DicomImage) -> Array:
        if _syntax(image.file).is_deflated:
            return inflated(image.file).reshape(-1, *image.shape)[image.frame]
        if image.file.tags.BitsAllocated == 1 and not _syntax(image.file).is_encapsulated:
            return _unpacked(image.file, image.frame)
        return _decoded(image.file, image.frame)

    return stored_values
