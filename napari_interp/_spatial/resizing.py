"""Put a volume on another grid without moving it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import numbers, one_of
from napari_interp._core.arrays import whole
from napari_interp._core.sizes import check_grid
from napari_interp._kernels.backend import Backend
from napari_interp._kernels.coordinates import (
    AxisMap,
    Coordinates,
    centred_map,
    chosen_coordinates,
    resize_map,
    resize_target,
)
from napari_interp._kernels.edges import PaddingMode
from napari_interp._kernels.positions import AffinePositions, bounds
from napari_interp._kernels.sampling import SKIPPING_STEP, Rounding
from napari_interp._kernels.separable import Method
from napari_interp._spatial.geometry import DIRECTIONS, SPACING_LIMITS_MM, Geometry
from napari_interp._spatial.interpolations import Interpolation, names_per_axis, rules_per_axis
from napari_interp._spatial.interpolator import Interpolator, index_matrix
from napari_interp._spatial.orientation import reorient, turns
from napari_interp._spatial.overlap import grid_alerts
from napari_interp._spatial.plan import Plan, finished, planner_for
from napari_interp._spatial.volume import Volume, geometry_of


def resize_maps(
    geometry: Geometry, size: object, scale: object, align_corners: bool, coordinates: str | None = None
) -> list[AxisMap]:
    """Where the outputs of a resize read each axis. An axis whose length stays is copied, as in PyTorch."""
    if coordinates is not None:
        one_of("coordinates", coordinates, get_args(Coordinates))
    rule = chosen_coordinates(coordinates, align_corners)
    counts, factors = resize_target(geometry.shape, size, scale, "scale")
    return [
        resize_map(length, count, rule, None if count == length and coordinates is None else factor)
        for length, count, factor in zip(geometry.shape, counts, factors)
    ]


def mapped(geometry: Geometry, maps: list[AxisMap]) -> Geometry:
    """The grid that lies where the maps read."""
    # Corners aligned on a single voxel have no step, so its copies share its width.
    maps = [axis if axis.scale else centred_map(1, axis.count, 1 / axis.count) for axis in maps]
    counts, scales, offsets = zip(*((axis.count, axis.scale, axis.offset) for axis in maps))
    return geometry.regridded(counts, scales, offsets)


def resize(
    volume: Volume,
    *,
    size: int | Sequence[int] | None = None,
    scale: float | Sequence[float] | None = None,
    align_corners: bool = False,
    interpolation: Interpolation | Sequence[Interpolation] = "auto",
    antialias: bool = False,
    coordinates: Coordinates | None = None,
    rounding: Rounding = "round_prefer_ceil",
    padding_mode: PaddingMode = "border",
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    argmax: bool = False,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Volume:
    """Change the number of voxels. The affine changes to match, so the result still overlays its source.

    Parameters
    ----------
    volume : Volume
        An image or labels. Axes before the last three pass through.
    size : int or three ints, optional
        The result's voxels along each spatial axis. Give this or `scale`.
    scale : float or three, optional
        A factor `s` turns `n` voxels into `floor(n * s)`. An axis whose length stays is copied.
    align_corners : bool
        Keep the centres of the end voxels, in place of their outer faces.
    interpolation : {"auto", "linear", "nearest", "cubic", "spline", "area", "shape", "vote"}, or three
        "auto" is "linear" for an image. For labels it is "shape", which interpolates each label's signed
        distance, and so gives it a smooth outline. "vote" gives the label with the most linear weight.
        "spline" is the cubic B-spline through the voxels. Three names are for the three axes of `volume`.
    antialias : bool
        Widen a linear, cubic or spline kernel when shrinking, so that no voxel is skipped. As in PyTorch it
        is off by default, whereas `resample` turns it on where that matters.
    coordinates : str, optional
        One of ONNX's rules, in place of `align_corners`: "half_pixel", "half_pixel_symmetric",
        "pytorch_half_pixel", "asymmetric" or "align_corners".
    rounding : {"round_prefer_ceil", "round_prefer_floor", "round_half_even", "floor", "ceil"}
        How "nearest" picks its voxel. By default a tie goes up, as in ITK. With any other rounding, "auto"
        is "nearest" for labels.
    padding_mode : str
        What lies outside the volume:

        - "border" (or "replicate") repeats the edge voxel, and "zeros" gives `fill`.
        - "mirror" (or "reflect") mirrors about the centre of the edge voxel, and "symmetric" about its outer
          face. "reflection" is "mirror" with `align_corners` and "symmetric" without, as in PyTorch.
        - "circular" wraps round to the other end.
        - "exclude" leaves out what lies outside, and scales up the other weights, as Pillow does.
        - "itk" uses only voxels within the volume's extent, and gives `fill` beyond it.
        - "scipy_constant" and "scipy_wrap" are the modes "constant" and "wrap" of `scipy.ndimage`.
    fill : float, optional
        The value outside the volume under "zeros", in the image's units. By default it is the lower of 0
        and the channel's minimum, and 0 for labels.
    dtype : dtype, optional
        By default float32, but float64 and labels keep their type. Integer results are rounded and clipped.
    argmax : bool
        The axis before the last three holds class scores. Return labels, without that axis: the number of
        the class that scores highest once sampled. The sampled scores are never held whole.
    method : {"auto", "gather", "matrix"}
        Whether to sum weighted rows or to multiply by a weight matrix. Only speed and rounding differ.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    Volume
        Of the same kind unless `argmax` is set, and lazy if `volume` is.

    Examples
    --------
    >>> resize(Volume(np.zeros((2, 3, 4)), np.diag([2, 2, 2, 1])), scale=2)
    <Volume 4 x 6 x 8 float64 image, 1 x 1 x 1 mm>
    """
    return finished(plan_resize(**locals()))


@planner_for(resize)
def plan_resize(
    volume: Volume, size: Any, scale: Any, align_corners: bool, coordinates: str | None, **options: Any
) -> Plan:
    geometry = geometry_of(volume)
    maps = resize_maps(geometry, size, scale, align_corners, coordinates)
    on_centres = align_corners or coordinates == "align_corners"
    return Interpolator(volume, align_corners=on_centres, **options).along_axes(maps, mapped(geometry, maps))


def covering(geometry: Geometry, spacing: object, straighten: bool = False) -> Geometry:
    """The fewest voxels of this spacing that cover the old extent, about the same centre."""
    steps = np.array(numbers("spacing", spacing, above=0))
    directions = geometry.directions
    extent = geometry.spacing * geometry.shape
    if straighten:
        directions = np.array([DIRECTIONS[letter] for letter in geometry.orientation]).T
        extent = np.ptp(geometry.corners @ directions, axis=0)
    with np.errstate(over="ignore"):
        exact = extent / steps
    check_grid(exact.tolist())
    if steps.max() > SPACING_LIMITS_MM[1]:
        raise ValueError(f"spacing is {spacing!r}; it is in mm, and can be at most {SPACING_LIMITS_MM[1]:g}")
    # A header's float32 spacing must not cost a whole extra slice.
    shape = tuple(max(1, math.ceil(count * (1 - 1e-6))) for count in exact)
    affine = np.eye(4)
    affine[:3, :3] = directions * steps
    affine[:3, 3] = geometry.centre - affine[:3, :3] @ ((np.array(shape) - 1) / 2)
    return Geometry(shape, affine)


def resample(
    volume: Volume,
    *,
    spacing: float | Sequence[float],
    straighten: bool = False,
    interpolation: Interpolation | Sequence[Interpolation] = "auto",
    antialias: bool | None = None,
    rounding: Rounding = "round_prefer_ceil",
    padding_mode: PaddingMode | None = None,
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    argmax: bool = False,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Volume:
    """Change the spacing to exactly `spacing` mm, on the fewest voxels that cover the old extent.

    The centre stays where it is.

    Parameters
    ----------
    volume : Volume
        An image or labels. Axes before the last three pass through.
    spacing : float or three
        The new spacing along each spatial axis, in mm.
    straighten : bool
        Also turn an oblique or tilted grid onto the patient axes.
    interpolation : {"auto", "linear", "nearest", "cubic", "spline", "area", "shape", "vote"}, or three
        "auto" is "linear" for an image. For labels it is "shape", which interpolates each label's signed
        distance, and so gives it a smooth outline. "vote" gives the label with the most linear weight.
        "spline" is the cubic B-spline through the voxels. Three names are for the three axes of `volume`.
    antialias : bool, optional
        Widen the kernel when shrinking, so that no voxel is skipped. By default an image's "auto" does so
        along each axis whose step doubles or more, and an interpolation that is named does not.
    rounding : {"round_prefer_ceil", "round_prefer_floor", "round_half_even", "floor", "ceil"}
        How "nearest" picks its voxel. By default a tie goes up, as in ITK. With any other rounding, "auto"
        is "nearest" for labels.
    padding_mode : str, optional
        What lies outside the volume, as in `resize`. By default a position within the volume's extent reads
        only voxels, and any other gets `fill`.
    fill : float, optional
        The value outside the volume, in the image's units. By default it is the lower of 0 and the channel's
        minimum, and 0 for labels.
    dtype : dtype, optional
        By default float32, but float64 and labels keep their type. Integer results are rounded and clipped.
    argmax : bool
        The axis before the last three holds class scores. Return labels, without that axis: the number of
        the class that scores highest once sampled. The sampled scores are never held whole.
    method : {"auto", "gather", "matrix"}
        Whether to sum weighted rows or to multiply by a weight matrix. Only speed and rounding differ.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    Volume
        Of the same kind unless `argmax` is set, and lazy if `volume` is.

    Examples
    --------
    >>> resample(Volume(np.zeros((4, 5, 6), "int16"), np.diag([2.5, 0.7, 0.7, 1])), spacing=1)
    <Volume 10 x 4 x 5 float32 image, 1 x 1 x 1 mm>
    """
    return finished(plan_resample(**locals()))


@planner_for(resample)
def plan_resample(volume: Volume, spacing: Any, straighten: bool, **options: Any) -> Plan:
    return _plan_onto(volume, covering(geometry_of(volume), spacing, straighten), **options)


def resample_like(
    volume: Volume,
    reference: Volume,
    *,
    interpolation: Interpolation | Sequence[Interpolation] = "auto",
    antialias: bool | None = None,
    rounding: Rounding = "round_prefer_ceil",
    padding_mode: PaddingMode | None = None,
    fill: float | None = None,
    dtype: DTypeLike | None = None,
    argmax: bool = False,
    method: Method = "auto",
    backend: Backend = "auto",
) -> Volume:
    """Put a volume on the grid of `reference`, by position in the patient.

    Parameters
    ----------
    volume : Volume
        An image or labels. Axes before the last three pass through.
    reference : Volume
        The volume that gives the result's spatial shape and affine. Its voxels are not read.
    interpolation : {"auto", "linear", "nearest", "cubic", "spline", "area", "shape", "vote"}, or three
        "auto" is "linear" for an image. For labels it is "shape", which interpolates each label's signed
        distance, and so gives it a smooth outline. "vote" gives the label with the most linear weight.
        "spline" is the cubic B-spline through the voxels. Three names are for the three axes of `volume`.
    antialias : bool, optional
        Widen the kernel when shrinking, so that no voxel is skipped. By default an image's "auto" does so
        along each axis whose step doubles or more, and an interpolation that is named does not.
    rounding : {"round_prefer_ceil", "round_prefer_floor", "round_half_even", "floor", "ceil"}
        How "nearest" picks its voxel. By default a tie goes up, as in ITK. With any other rounding, "auto"
        is "nearest" for labels.
    padding_mode : str, optional
        What lies outside the volume, as in `resize`. By default a position within the volume's extent reads
        only voxels, and any other gets `fill`.
    fill : float, optional
        The value outside the volume, in the image's units. By default it is the lower of 0 and the channel's
        minimum, and 0 for labels.
    dtype : dtype, optional
        By default float32, but float64 and labels keep their type. Integer results are rounded and clipped.
    argmax : bool
        The axis before the last three holds class scores. Return labels, without that axis: the number of
        the class that scores highest once sampled. The sampled scores are never held whole.
    method : {"auto", "gather", "matrix"}
        Whether to sum weighted rows or to multiply by a weight matrix. Only speed and rounding differ.
    backend : {"auto", "numpy", "compiled"}
        The code that computes. "auto" is the faster "compiled" where that was built, and otherwise "numpy".

    Returns
    -------
    Volume
        Of the same kind as `volume` unless `argmax` is set, and lazy if that is.

    Warns
    -----
    UserWarning
        When `volume` and `reference` barely overlap.

    Examples
    --------
    >>> mask = Volume(np.ones((2, 2, 2), "uint8"), np.diag([2, 2, 2, 1]), "labels")
    >>> resample_like(mask, Volume(np.zeros((3, 4, 5)), np.eye(4)))
    <Volume 3 x 4 x 5 uint8 labels, 1 x 1 x 1 mm>
    """
    return finished(plan_resample_like(**locals()))


@planner_for(resample_like)
def plan_resample_like(volume: Volume, reference: Volume, **options: Any) -> Plan:
    source = geometry_of(volume)
    target = geometry_of(reference, "reference")
    names = names_per_axis(options["interpolation"])
    steps = np.linalg.norm((source.world_to_index @ target.affine)[:3, :3], axis=0)
    may_antialias = options["antialias"] or (volume.kind == "image" and steps.max() >= SKIPPING_STEP)
    averages = any(rule.averages for rule in rules_per_axis(names, volume.kind))
    differs_by_axis = len(set(names)) > 1
    if may_antialias or options["argmax"] or averages or differs_by_axis:
        # These options need, or are far faster on, a volume whose axes come in the reference's order.
        # No axis is flipped, or nearest would send its ties the other way.
        order = [old for old, _ in turns(source, target.orientation)]
        volume = reorient(volume, "".join(source.orientation[old] for old in order))
        if differs_by_axis:
            options["interpolation"] = tuple(names[old] for old in order)
    plan = _plan_onto(volume, target, **options)
    # Nothing moves, so either space holds. "scanner" is also the default of a volume that names none.
    space = reference.description.space
    description = replace(plan.description, space=volume.description.space if space == "scanner" else space)
    return replace(plan, description=description, alerts=plan.alerts + grid_alerts(source, target))


def _plan_onto(volume: Volume, target: Geometry, padding_mode: str | None, **options: Any) -> Plan:
    source = geometry_of(volume)
    matrix = index_matrix(source.world_to_index @ target.affine)
    positions = AffinePositions(matrix, target.shape)
    if padding_mode is None:
        # Where no position needs the fill, "border" spares the search for it.
        low, high = bounds(positions, whole(target.shape))
        is_within = (low >= -0.5).all() and (high < np.array(source.shape) - 0.5).all()
        padding_mode = "border" if is_within else "itk"
    interpolator = Interpolator(volume, padding_mode=padding_mode, **options)
    skew = np.abs(matrix[:, :3] - np.diag(matrix.diagonal())) @ target.shape
    # Headers in float32 leave parallel grids a little skew.
    if skew.max() >= 1e-4:
        return interpolator.at_points(positions, target)
    maps = [AxisMap(count, matrix[axis, axis], matrix[axis, 3]) for axis, count in enumerate(target.shape)]
    return interpolator.along_axes(maps, target)
