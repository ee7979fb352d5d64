"""Decode the images of a stack, one at a time, into real-world values."""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_modality_lut
from pydicom.pixels.utils import as_pixel_options

from napari_interp._io.errors import check_holds, reading
from napari_interp._io.formats.dicom.headers import PIXEL_TAGS, DicomFile, Image
from napari_interp._io.formats.dicom.stack import Stack
from napari_interp._io.formats.planes import rescaled
from napari_interp._kernels.arrays import Array

_RESCALE_GROUP = "PixelValueTransformationSequence"
_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
_HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)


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


def check_pixels(file: DicomFile) -> None:
    """Find what is missing or unreadable before any memory is spent on the series."""
    with reading(file.path):
        tags, element, syntax = file.tags, _pixel_element(file), _syntax(file)
        if file.is_colour:
            raise ValueError("it is a colour image; only grey-level series are read")
        # pydicom always takes the low bits. The standard once allowed others.
        if "BitsStored" in tags and tags.BitsStored <= (tags.get("HighBit") or 0) < tags.BitsAllocated:
            raise ValueError(
                f"its high bit is {tags.HighBit} with {tags.BitsStored} bits stored, a retired layout; "
                "export it again"
            )
        if not syntax.is_transfer_syntax:
            raise ValueError(f"its transfer syntax {syntax} is a private one; export it uncompressed")
        if not syntax.is_encapsulated and not syntax.is_deflated:
            claimed = int(tags.Rows) * int(tags.Columns) * file.frame_count * int(tags.BitsAllocated) // 8
            check_holds(claimed, min(element.length, file.path.stat().st_size - element.value_tell))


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
    """Refuse a JPEG, JPEG-LS or JPEG 2000 frame whose own size differs from the tags'.

    GDCM would abort the process.
    """
    size = _jpeg_size(frame) if frame.startswith(b"\xff\xd8") else _jpeg_2000_size(frame)
    if size is None:
        raise ValueError("its compressed pixels are damaged; export it again")
    if size[:2] != (rows, columns) or size[2] > bits:
        raise ValueError(
            f"its header says {rows} x {columns} pixels of {bits} bits, but it holds "
            f"{size[0]} x {size[1]} of {size[2]}; export it again"
        )


def _decoded(file: DicomFile, frame: int) -> Array:
    """Return the stored values of one frame, reading only that part of the file."""
    syntax, element = _syntax(file), _pixel_element(file)
    options = as_pixel_options(file.tags, pixel_keyword=pydicom.datadict.keyword_for_tag(element.tag))
    if element.VR:
        options["pixel_vr"] = element.VR
    # pydicom sends HTJ2K only to a plugin that we lack, yet Pillow's OpenJPEG reads it.
    syntax, plugin = (uid.JPEG2000Lossless, "pillow") if syntax in _HIGH_THROUGHPUT else (syntax, "")
    try:
        with file.path.open("rb") as source:
            source.seek(element.value_tell)
            if syntax in _JPEG_FAMILY:
                stream = get_frame(source, frame, number_of_frames=file.frame_count)
                _check_codestream(stream, options["rows"], options["columns"], options["bits_allocated"])
                source.seek(element.value_tell)
            return get_decoder(syntax).as_array(source, index=frame, decoding_plugin=plugin, **options)[0]
    except (NotImplementedError, RuntimeError) as error:
        raise ValueError(
            f"its pixels ({_syntax(file).name}) are damaged or have no decoder; export it uncompressed"
        ) from error


def _values(image: Image, stored: Array) -> Array:
    """Apply the file's lookup table or its rescaling to the stored values."""
    tags = image.file.tags
    if tags.get("ModalityLUTSequence"):
        # pydicom works out the index in the type that it is given, where it can overflow.
        return apply_modality_lut(stored.astype(np.int64), tags)
    slope = float(tags.get("DoseGridScaling") or image.number(_RESCALE_GROUP, "RescaleSlope", 1))
    return rescaled(stored, slope, image.number(_RESCALE_GROUP, "RescaleIntercept", 0))


def _blended(low: Array, high: Array, weight: float) -> Array:
    dtype = np.promote_types(low.dtype, high.dtype)
    mixed = low * np.float64(1 - weight) + high * np.float64(weight)
    return (mixed if dtype.kind == "f" else np.rint(mixed)).astype(dtype)


def planes_of(stack: Stack, *, nearest: bool) -> Iterator[Array]:
    """Yield the planes of the even grid, time point by time point."""
    # A deflated file cannot be entered in the middle, so it is read whole and kept for its other frames.
    inflated = lru_cache(1)(lambda file: pydicom.dcmread(file.path).pixel_array)

    @lru_cache(2)
    def plane(image: Image) -> Array:
        with reading(image.file.path):
            if _syntax(image.file).is_deflated:
                return _values(image, inflated(image.file).reshape(-1, *image.shape)[image.frame])
            return _values(image, _decoded(image.file, image.frame))

    for images in zip(*stack.images):
        for place in np.rint(stack.places) if nearest else stack.places:
            low = plane(images[math.floor(place)])
            yield _blended(low, plane(images[math.ceil(place)]), place % 1) if place % 1 else low
