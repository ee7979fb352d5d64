"""Write the sample files: `python sample_data/make.py [FOLDER]`. All of them are generated."""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from napari_interp import Volume, write
from napari_interp._io.transforms.writing import write_field
from napari_interp._samples.synthetic_dicom import write_series
from napari_interp._samples.volumes import phantom
from napari_interp._spatial.volume import geometry_of

SHAPE = (64, 100, 120)
DICOM_SLICES = range(28, 36)


def sway_and_fold(points):
    """Move points by a gentle sway, and in the liver by a push that is too steep to be undone."""
    sway = np.sin(points[:, [2, 0, 1]] / 70) * (6, 4, 5)
    push = 52 * np.exp(-((points - (70, 0, -50)) ** 2).sum(axis=1) / (2 * 20**2))
    return points + sway + np.outer(push, (1, 0, 0))


def make(folder: Path) -> None:
    ct, labels = phantom(SHAPE)
    write(ct, folder / "phantom_ct.nii.gz")
    write(labels, folder / "phantom_labels.nii.gz")

    grid = geometry_of(ct)
    slab = grid.regridded((len(DICOM_SLICES), *SHAPE[1:]), 1, (DICOM_SLICES.start, 0, 0))
    write_series(Volume(ct.data[DICOM_SLICES], slab.affine), folder / "phantom_dicom")

    coarse = grid.regridded((32, 25, 30), (2, 4, 4), (0.5, 1.5, 1.5))
    write_field(sway_and_fold, coarse, folder / "phantom_warp.nii.gz")

    affine = sitk.AffineTransform(3)
    affine.SetMatrix((0.98, -0.17, 0, 0.17, 0.98, 0, 0, 0, 1.04))
    affine.SetTranslation((6, -4, 10))
    sitk.WriteTransform(affine, str(folder / "phantom_affine.tfm"))


if __name__ == "__main__":
    make(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
