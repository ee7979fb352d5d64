"""Choose and plan a comparison."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args

from napari_interp._inspection.compare import modes
from napari_interp._inspection.compare.matrix_form import matrix_form
from napari_interp._inspection.compare.panels import Comparison
from napari_interp._inspection.compare.precision import precision
from napari_interp._inspection.compare.pytorch import Device, against_pytorch
from napari_interp._kernels.checks import one_of
from napari_interp._spatial.filtering import apply_filter, convolve, gaussian
from napari_interp._spatial.plan import Plan, planner_of
from napari_interp._spatial.resizing import resize
from napari_interp._spatial.volume import Volume, geometry_of
from napari_interp._spatial.warping import warp

View = Literal["modes", "precision", "matrix", "pytorch"]

_VARIED = {
    "warp": ("padding_mode", "align_corners"),
    "resize": ("align_corners", "coordinates"),
    "filter": ("padding_mode",),
}
"""What the view "modes" sets for itself."""


def _check_subject(operation: Callable[..., Volume], volume: Volume, options: Mapping[str, Any]) -> None:
    if operation not in (warp, resize, gaussian, convolve, apply_filter):
        name = getattr(operation, "__name__", operation)
        raise ValueError(f"operation is {name!r}; give warp, resize, gaussian, convolve or apply_filter")
    geometry_of(volume)
    if volume.kind == "labels":
        raise ValueError("differences between labels mean nothing; compare an image")
    if options.get("dtype") is not None:
        raise ValueError("a comparison keeps its results as floats; leave out dtype")


def _check_view(kind: str, view: str, rebuild_grid: bool, device: str, options: Mapping[str, Any]) -> None:
    """An option that the view would ignore is refused, or its pictures would be read as showing it."""
    one_of("view", view, get_args(View))
    if view == "matrix" and kind == "warp":
        raise ValueError("a warp has no matrix form; use view 'matrix' with a resize or a filter")
    if view == "precision" and kind != "warp":
        raise ValueError("only a warp has a grid to round; use view 'precision' with a warp")
    if rebuild_grid and (kind, view) != ("warp", "modes"):
        raise ValueError("rebuild_grid is for the view 'modes' of a warp; leave it out")
    if device != "cpu" and view != "pytorch":
        raise ValueError(f"device is {device!r}, but only view 'pytorch' uses one; leave it out")
    if view == "modes" and (varied := [name for name in _VARIED[kind] if options.get(name)]):
        raise ValueError(f"view 'modes' sets {varied[0]} for each of its pictures; leave it out")


def plan_compare(
    operation: Callable[..., Volume],
    volume: Volume,
    *args: Any,
    view: View = "modes",
    rebuild_grid: bool = False,
    device: Device = "cpu",
    **options: Any,
) -> Comparison:
    _check_subject(operation, volume, options)
    kind = "warp" if operation is warp else "resize" if operation is resize else "filter"
    _check_view(kind, view, rebuild_grid, device, options)
    # PyTorch's fill and ties, since its conventions are what is on show.
    as_pytorch = {"fill": 0.0} | ({"rounding": "round_half_even"} if kind == "warp" else {})

    def variant(**changes: Any) -> Plan:
        return planner_of(operation)(volume, *args, **as_pytorch | options | changes)

    if view == "pytorch":
        return against_pytorch(variant(), options, device)
    if view == "precision":
        return precision(variant())
    if view == "matrix":
        return matrix_form(variant)
    if kind == "warp":
        return modes.warp_modes(variant, rebuild_grid)
    return modes.resize_modes(variant) if kind == "resize" else modes.filter_modes(variant)


def compare(
    operation: Callable[..., Volume],
    volume: Volume,
    *args: Any,
    view: View = "modes",
    rebuild_grid: bool = False,
    device: Device = "cpu",
    **options: Any,
) -> dict[str, Volume]:
    """The layers of Compare modes, by name, in memory and on one grid.

    Parameters
    ----------
    operation : warp, resize, gaussian, convolve or apply_filter
    volume, *args, **options
        The operation's own arguments. Here `fill` is 0 by default, as in PyTorch.
    view : {"modes", "precision", "matrix", "pytorch"}
        Paddings and `align_corners`; a half-precision grid; the matrix form; or PyTorch on `device`.
    rebuild_grid : bool
        Build a warp's normalised grid anew for each convention, which cancels most of the difference.

    Examples
    --------
    >>> import numpy as np
    >>> layers = compare(resize, Volume([[[0, 30]]], np.eye(4)), size=(1, 1, 4))
    >>> layers["True - False"].data.ravel()
    array([ 0. ,  2.5, -2.5,  0. ], dtype=float32)
    """
    found = plan_compare(
        operation, volume, *args, view=view, rebuild_grid=rebuild_grid, device=device, **options
    )
    return {name: Volume(values, found.base.geometry.affine) for name, values in found.compute().items()}
