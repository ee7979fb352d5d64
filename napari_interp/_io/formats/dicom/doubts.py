"""Name the tags that bear on what the voxels mean or where they lie, and that are not applied."""

from collections.abc import Iterator, Sequence

import numpy as np

from napari_interp._io.formats.dicom.headers import PHILIPS_SCALE, private_value
from napari_interp._io.formats.dicom.images import DicomImage

_PHILIPS_FRAME_GROUP = 0x2005140F
_OTHER_PIXEL_SIZES = ("ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")


def _philips_scale_varies(images: Sequence[DicomImage]) -> bool:
    """Say whether images of one type need different factors to give the scanner's own values.

    One factor for all is no news, as MR values have no unit.
    """
    factors: dict[str, list[float]] = {}
    for image in images:
        holder = next(iter(image.group(_PHILIPS_FRAME_GROUP)), image.file.tags)
        if isinstance(scale := private_value(holder, PHILIPS_SCALE), float):
            kind = image.value("MRImageFrameTypeSequence", "FrameType") or image.file.tags.get("ImageType")
            factors.setdefault(str(kind), []).append(scale * image.rescale_slope)
    return any(np.ptp(alike) > 1e-3 * np.abs(alike).max() for alike in factors.values())


def doubts(images: Sequence[DicomImage]) -> Iterator[str]:
    tags, files = images[0].file.tags, {image.file for image in images}
    if any(file.photometric == "MONOCHROME1" for file in files):
        yield "it is MONOCHROME1, meant to be shown with low values white; the values are not inverted"
    frames = {file.frame_of_reference for file in files} - {""}
    if len(frames) > 1:
        yield (
            f"its images lie in {len(frames)} frames of reference, and are stacked as if in one; check that "
            "they line up"
        )
    if tags.get("AnatomicalOrientationType") == "QUADRUPED":
        yield (
            "its AnatomicalOrientationType is QUADRUPED: in the trunk, read Anterior as ventral and "
            "Superior as cranial; in the head and the limbs the axes differ again"
        )
    if images[0].pixel_mm is None and (others := [name for name in _OTHER_PIXEL_SIZES if tags.get(name)]):
        yield f"its {others[0]} is not a size in the patient, so it is not used"
    if _philips_scale_varies(images):
        yield (
            "Philips' private scale slope differs between its images and is not applied, so their values "
            "cannot be compared; dcm2niix applies it"
        )
