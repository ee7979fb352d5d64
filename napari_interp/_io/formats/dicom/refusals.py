"""Say why a file gives no volume, and what can convert it."""

from pathlib import Path

from pydicom import uid

from napari_interp._io.formats.dicom.headers import DicomFile, read_tags
from napari_interp._io.formats.dicom.images import is_spect_volume

COLOUR = (
    "it is a colour image, and only grey-level series are read; open a grey one, or convert it with dcm2niix"
)
_BY_MODALITY = {
    "RTPLAN": "it is an RT plan (RTPLAN), which holds no voxels; open its dose, or view it in SlicerRT",
    "SR": "it is a structured report (SR), which holds no voxels; convert it to text with DCMTK's dsrdump",
    "PR": "it is a presentation state (PR), which only says how to show other images; open one of those",
    "REG": "it is a registration object, not an image; convert it to an ITK transform with SlicerRT",
    "SEG": "it is a segmentation made of surfaces, which holds no voxels; export it as a binary segmentation",
}


def check_not_other_object(path: Path) -> None:
    """Refuse a named file that holds no image, unless it is a directory of the images around it."""
    tags = read_tags(path)
    sop_class = uid.UID(str(tags.file_meta.get("MediaStorageSOPClassUID") or tags.get("SOPClassUID") or ""))
    if sop_class == uid.MediaStorageDirectoryStorage or path.name.upper() == "DIRFILE":
        return
    if (modality := str(tags.get("Modality"))) in _BY_MODALITY:
        raise ValueError(_BY_MODALITY[modality])
    if sop_class.keyword:
        raise ValueError(
            f"it is a DICOM object of the class {sop_class.name}, and holds no image; open an image file, or "
            "the folder"
        )
    raise ValueError("it holds no image, being damaged or a maker's own kind of object; open the folder")


def check_kind(file: DicomFile) -> None:
    """Refuse the kinds of image that are not read."""
    if file.is_colour:
        raise ValueError(COLOUR)
    if file.has_type("MOSAIC"):
        raise ValueError("it is a Siemens mosaic, with many slices in each image; convert it with dcm2niix")


def why_unplaced(file: DicomFile) -> str:
    """Say why none of a file's frames has a place in the patient."""
    if is_spect_volume(file):
        return (
            "it is a SPECT reconstruction that does not give one position and orientation for its detectors, "
            "a spacing between slices, and a slice for each frame; convert it with (X)MedCon or dcm2niix"
        )
    if file.modality == "NM":
        return (
            "it holds planar or projection images from a gamma camera, with no slice positions; open the "
            "reconstructed series (RECON TOMO), or convert it with (X)MedCon"
        )
    if file.frame_count > 1 and file.tags.get("ImagePositionPatient"):
        return (
            "it gives one position for all its frames, and they are a loop in time or have no spacing "
            "between slices, so they cannot be stacked; convert it with dcm2niix"
        )
    return (
        "it has no slice positions, as with a radiograph, an ultrasound loop or a screenshot, so it is not a "
        "volume; to have its pixels anyway, convert it with dcm2niix"
    )
