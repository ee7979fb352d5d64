"""SimpleITK, VTK and PyTorch at work on a scan. Their images are made outside the call that is timed.

All positions are voxel indices, so no library's idea of world space comes into it.
"""

from importlib.util import find_spec
from typing import Any

import numpy as np
import SimpleITK as sitk

from napari_interp._bench.peers import Peer, itk_affine
from napari_interp._core.arrays import Array, Shape
from napari_interp._core.threads import thread_count

_ITK_INTERPOLATORS = {"linear": sitk.sitkLinear, "spline": sitk.sitkBSpline, "vote": sitk.sitkLabelLinear}


def simple_itk(data: Array, matrix: Array, shape: Shape, interpolation: str) -> Peer:
    """Return SimpleITK's resampling by a matrix that maps the result's indices to those of `data`."""
    image = sitk.GetImageFromArray(data)
    interpolator = _ITK_INTERPOLATORS[interpolation]
    transform = itk_affine(matrix)
    return Peer(lambda: sitk.Resample(image, shape[::-1], transform, interpolator))


def simple_itk_field(data: Array, shifts: Array, steps: Array) -> Peer:
    """Return SimpleITK's warp by (3, d, h, w) shifts in voxels, which span `data` and lie `steps` apart."""
    image = sitk.GetImageFromArray(data)
    field = sitk.GetImageFromArray(np.moveaxis(shifts[::-1], 0, -1).astype(np.float64), isVector=True)
    field.SetSpacing(steps[::-1].tolist())
    field.SetOrigin(((steps[::-1] - 1) / 2).tolist())
    transform = sitk.DisplacementFieldTransform(field)
    return Peer(lambda: sitk.Resample(image, transform, sitk.sitkLinear))


def vtk(data: Array, matrix: Array, shape: Shape, interpolation: str) -> Peer | None:
    if not find_spec("vtkmodules"):
        return None
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonCore import vtkSMPTools
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkCommonMath import vtkMatrix4x4
    from vtkmodules.vtkImagingCore import vtkImageReslice

    # Its wheels start with a back end that uses one core.
    vtkSMPTools.SetBackend("STDThread")
    vtkSMPTools.Initialize(thread_count())
    image, axes = vtkImageData(), vtkMatrix4x4()
    image.SetDimensions(*data.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(data.ravel(), deep=True))
    axes.DeepCopy(matrix[np.ix_((2, 1, 0, 3), (2, 1, 0, 3))].ravel().tolist())

    def call() -> Array:
        reslice = vtkImageReslice()
        reslice.SetInputData(image)
        reslice.SetResliceAxes(axes)
        reslice.SetOutputOrigin(0, 0, 0)
        reslice.SetOutputSpacing(1, 1, 1)
        reslice.SetOutputExtent(*(end for n in shape[::-1] for end in (0, n - 1)))
        reslice.SetInterpolationMode({"nearest": 0, "linear": 1, "cubic": 2}[interpolation])
        reslice.Update()
        return vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()).reshape(shape)

    return Peer(call)


def pytorch_argmax(scores: Array) -> Peer | None:
    if not find_spec("torch"):
        return None
    import torch

    tensor: Any = torch.from_numpy(scores)[None]
    return Peer(lambda: torch.nn.functional.interpolate(tensor, scale_factor=2, mode="trilinear").argmax(1))
