"""The transpose of any linear operator, which takes a gradient from its output to its input."""

import numpy as np

from napari_interp._core.arrays import Array, Shape, whole, working_dtype
from napari_interp._core.threads import Progress, stage
from napari_interp._core.tiles import tiles
from napari_interp._kernels.antialiasing import Antialiased
from napari_interp._kernels.backward.convolution import spread_by_convolution
from napari_interp._kernels.backward.points import spread_by_points
from napari_interp._kernels.backward.tables import spread_by_tables
from napari_interp._kernels.combined import InSequence
from napari_interp._kernels.convolution import Convolution
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.points import Points
from napari_interp._kernels.separable import Picking, Separable


def spread(
    operator: Operator, gradient: Array, input_shape: Shape, progress: Progress | None = None
) -> Array:
    """Take a gradient from (..., *gives, d, h, w) to (..., *takes, D, H, W), less the fill's share."""
    dtype = working_dtype(operator.traits.dtype)
    if isinstance(operator, Separable | Picking):
        job = spread_by_tables(operator.tables, gradient, dtype, "auto", operator.backend)
        return job.compute(progress=progress)
    if isinstance(operator, Convolution):
        with_channels = gradient if operator.traits.gives else gradient[..., None, :, :, :]
        total = spread_by_convolution(operator, with_channels, progress)
        return total if operator.traits.takes else total[..., 0, :, :, :]
    if isinstance(operator, InSequence):
        between = spread(operator.second, gradient, operator.first.traits.shape, stage(progress, 0, 2))
        return spread(operator.first, between, input_shape, stage(progress, 1, 2))
    if isinstance(operator, Antialiased):
        return _of_antialiased(operator, gradient, input_shape, progress)
    if not isinstance(operator, Points) or operator.lookup.weighs_labels:
        raise ValueError("this operation is no weighted sum of voxels, so it has no backward pass")
    if operator.spline_stages:
        return spread(operator.spline_stages, gradient, input_shape, progress)
    total = spread_by_points(operator, gradient.reshape(-1, *gradient.shape[-3:]), dtype, progress)
    return total.reshape(*gradient.shape[:-3], *input_shape)


def _of_antialiased(
    operator: Antialiased, gradient: Array, input_shape: Shape, progress: Progress | None
) -> Array:
    is_inside = np.empty(operator.traits.shape, bool)
    for box in tiles(whole(is_inside.shape), 2**18, (1, 1, 8)):
        is_inside[box] = operator.is_inside(box)
    total = spread(operator.averaged_samples, np.where(is_inside, gradient, 0), input_shape, progress)
    return total + spread(operator.plain, np.where(is_inside, 0, gradient), input_shape)
