"""Write a volume as a plain CT series with no patient in it, for samples, tests and the benchmark."""

from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from napari_interp._core.arrays import Array
from napari_interp._io.contents import LPS_TO_RAS
from napari_interp._io.errors import PathLike
from napari_interp._spatial.geometry import Geometry, map_points
from napari_interp._spatial.volume import Volume

_INTERCEPT = -1024


def _decimals(values: Array) -> list[str]:
    """Format numbers so that each fits in the 16 characters that DICOM allows."""
    return [f"{value + 0.0:.9g}" for value in values]


def _slice(lps: Geometry, index: int, plane: Array, number: int) -> Dataset:
    def repeatable_uid(role: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=["napari-interp", role])

    tags = Dataset()
    tags.file_meta = FileMetaDataset()
    tags.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    tags.SOPClassUID = uid.CTImageStorage
    tags.SOPInstanceUID = repeatable_uid(f"image {number} {index}")
    tags.StudyInstanceUID = repeatable_uid("study")
    tags.FrameOfReferenceUID = repeatable_uid("frame")
    tags.SeriesInstanceUID = repeatable_uid(f"series {number}")
    tags.SeriesNumber = number
    tags.Modality = "CT"
    tags.ImageType = ["DERIVED", "SECONDARY", "AXIAL"]
    tags.InstanceNumber = index + 1
    tags.PatientName, tags.PatientID = "Phantom", "phantom"
    tags.ImagePositionPatient = _decimals(map_points(lps.affine, (index, 0, 0)))
    tags.ImageOrientationPatient = _decimals(lps.directions[:, [2, 1]].T.ravel())
    tags.SliceThickness, *tags.PixelSpacing = _decimals(lps.spacing)
    tags.RescaleSlope, tags.RescaleIntercept = 1, _INTERCEPT
    stored = (plane.astype(np.int32) - _INTERCEPT).astype(np.uint16)
    tags.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
    return tags


def write_series(volume: Volume, folder: PathLike, *, number: int = 1) -> list[Path]:
    """Write one uncompressed file for each slice of a 3-D integer volume in HU, and return their paths.

    A series is read back along its slice normal, so a grid of the other handedness comes back flipped.
    """
    data = volume.data
    is_integer_stack = data.ndim == 3 and data.dtype.kind in "iu"
    if not is_integer_stack or data.min() < _INTERCEPT or data.max() > 65535 + _INTERCEPT:
        raise ValueError(f"{volume!r} is not a CT; give three axes of integers from -1024 to 64511")
    lps = Geometry(volume.shape, LPS_TO_RAS @ volume.affine)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = [Path(folder, f"s{number}_{index + 1:04d}.dcm") for index in range(len(data))]
    for index, path in enumerate(paths):
        _slice(lps, index, data[index], number).save_as(path, enforce_file_format=True)
    return paths
