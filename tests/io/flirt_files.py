"""FLIRT's matrices, as nitransforms writes them."""

import nibabel as nib
import numpy as np
from nitransforms.io.fsl import FSLLinearTransform

import napari_interp as ni
from tests.kernels.inputs import noise

PULL = ni.make_transform(
    ni.Volume(noise(2, 2, 2), np.eye(4)), rotate=(20, -70, 5), shift=(3, 1, -2), scale=1.1
)


def flirt_matrix(images, path, pull=PULL):
    FSLLinearTransform.from_ras(
        pull.matrix, nib.load(images["moving"]), nib.load(images["fixed"])
    ).to_filename(path)
    return path
