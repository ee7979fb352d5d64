"""Decode the images of a stack, one at a time, into real-world values."""

import math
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

from napari_interp._io.dicom.codestream import check_codestream
from napari_interp._io.dicom.headers import PIXEL_TAGS, File, Image
from napari_interp._io.dicom.stack import Stack
from napari_interp._io.errors import check_holds, reading
from napari_interp._io.planes import rescaled
from napari_interp._kernels.arrays import Array

_RESCALE_GROUP = "PixelValueTransformationSequence"
_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)


def _syntax(file: File) -> Any:
    implicit, _ = file.tags.original_encoding
    fallback = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return file.tags.file_meta.get("TransferSyntaxUID") or fallback


def _pixel_element(file: File) -> Any:
    for tag in PIXEL_TAGS:
        if tag in file.tags:
            return file.tags.get_item(tag, keep_deferred=True)
    raise ValueError("the file is cut short before the end of its pixels; copy it again")


def check_pixels(file: File) -> None:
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


def _decoded(file: File, frame: int) -> Array:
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
                check_codestream(stream, options["rows"], options["columns"], options["bits_allocated"])
                source.seek(element.value_tell)
            return get_decoder(syntax).as_array(source, index=frame, decoding_plugin=plugin, **options)[0]
    except (NotImplementedError, RuntimeError) as error:
        raise ValueError(
            f"its pixels ({_syntax(file).name}) are damaged or have no decoder; export it uncompressed"
        ) from error


def _values(image: Image, stored: Array) -> Array:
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
    """The planes of the even grid, time point by time point."""
    # A deflated file cannot be entered in the middle.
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
