"""Choose and plan a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, get_args

from napari_interp._core.arguments import one_of
from napari_interp._explain.compare import counts, modes, pytorch
from napari_interp._explain.compare.interpolators import interpolators
from napari_interp._explain.compare.layers import computed_layers
from napari_interp._explain.compare.masks import mask_interpolations
from napari_interp._explain.compare.matrix_form import matrix_form
from napari_interp._explain.compare.panels import Comparison
from napari_interp._explain.compare.pytorch import Device
from napari_interp._measure.rows import check_mask
from napari_interp._spatial.filtering import apply_filter, convolve, gaussian
from napari_interp._spatial.plan import PLANNERS, Plan, planner_for
from napari_interp._spatial.resizing import resample, resize
from napari_interp._spatial.volume import Volume, described, geometry_of
from napari_interp._spatial.warping import warp

View = Literal["modes", "counts", "precision", "matrix", "pytorch", "interpolators"]


@dataclass(frozen=True)
class OperationFamily:
    """The operations that are compared in the same way. Other code asks this, and does not test for names."""

    functions: tuple[Callable[..., Volume], ...]
    views: tuple[str, ...]
    varied: tuple[str, ...]
    """The options that the view "modes" sets for itself."""
    plan_modes: Callable[[modes.Variant], Comparison]
    plan_counts: Callable[[modes.Variant, Mapping[str, Any]], Comparison]
    in_pytorch: pytorch.InPyTorch
    pytorch_defaults: Mapping[str, str] = field(default_factory=dict)
    """The defaults in which PyTorch differs from us, besides its fill of 0."""
    plan_rebuilt_modes: Callable[[modes.Variant], Comparison] | None = None
    """The view "modes" with `rebuild_grid`, if there is a grid to rebuild."""


FAMILIES = {
    "warp": OperationFamily(
        functions=(warp,),
        views=("modes", "counts", "precision", "pytorch"),
        varied=("padding_mode", "align_corners"),
        plan_modes=modes.warp_modes,
        plan_counts=counts.warp_counts,
        in_pytorch=pytorch.warp_in_pytorch,
        pytorch_defaults={"padding_mode": "zeros", "rounding": "round_half_even"},
        plan_rebuilt_modes=partial(modes.warp_modes, rebuild_grid=True),
    ),
    "resize": OperationFamily(
        functions=(resize, resample),
        views=("modes", "counts", "interpolators", "matrix", "pytorch"),
        varied=("align_corners",),
        plan_modes=modes.resize_modes,
        plan_counts=counts.resize_counts,
        in_pytorch=pytorch.resize_in_pytorch,
    ),
    "filter": OperationFamily(
        functions=(gaussian, convolve, apply_filter),
        views=("modes", "counts", "matrix", "pytorch"),
        varied=("padding_mode",),
        plan_modes=modes.filter_modes,
        plan_counts=counts.filter_counts,
        in_pytorch=pytorch.filter_in_pytorch,
    ),
}
VIEWS = {name: family.views for name, family in FAMILIES.items()}

_NOT_SUITED = {
    "matrix": "a warp has no matrix form",
    "precision": "only a warp has a grid to round",
    "interpolators": "only a resize has a round trip",
}


def families_with(view: str) -> list[str]:
    return [name for name, family in FAMILIES.items() if view in family.views]


def _family_of(operation: Callable[..., Volume]) -> OperationFamily:
    for family in FAMILIES.values():
        if operation in family.functions:
            return family
    name = getattr(operation, "__name__", operation)
    raise ValueError(
        f"operation is {name!r}; give warp, resize, resample, gaussian, convolve or apply_filter"
    )


def _check_subject(
    operation: Callable[..., Volume], volume: Volume, view: str, options: Mapping[str, Any]
) -> None:
    if volume.kind == "labels" and view != "interpolators":
        raise ValueError(
            "differences between labels mean nothing; compare an image, or resize the mask in the view "
            "'interpolators'"
        )
    if operation is resample and view != "interpolators":
        raise ValueError(
            "only view 'interpolators' takes 'resample' and a spacing; choose it, or give a size or a scale"
        )
    if options.get("dtype") is not None:
        raise ValueError("a comparison keeps its results as floats; leave out dtype")
    if options.get("argmax"):
        raise ValueError("differences between labels mean nothing; leave out argmax")


def _check_view(
    family: OperationFamily, view: str, rebuild_grid: bool, device: str, options: Mapping[str, Any]
) -> None:
    """Refuse an option that the view would ignore, or its pictures would be read as showing it."""
    one_of("view", view, get_args(View))
    if view not in family.views:
        suited = " or ".join(f"a {name}" for name in families_with(view))
        raise ValueError(f"{_NOT_SUITED[view]}; use view {view!r} with {suited}")
    if rebuild_grid and not (view == "modes" and family.plan_rebuilt_modes):
        raise ValueError("rebuild_grid is for the view 'modes' of a warp; leave it out")
    if device != "cpu" and view != "pytorch":
        raise ValueError(f"device is {device!r}, but only view 'pytorch' uses one; leave it out")
    if view == "modes" and (varied := [name for name in family.varied if options.get(name)]):
        raise ValueError(f"view 'modes' sets {varied[0]} for each of its pictures; leave it out")
    chooses_interpolation = options.get("interpolation", "auto") != "auto" or options.get("antialias")
    if view == "interpolators" and chooses_interpolation:
        raise ValueError("view 'interpolators' tries each one; leave out interpolation and antialias")
    if options.get("straighten"):
        raise ValueError(
            "area and antialiasing cannot straighten a scan; straighten it first, and compare that"
        )


def compare(
    operation: Callable[..., Volume],
    volume: Volume,
    *args: Any,
    view: View = "modes",
    rebuild_grid: bool = False,
    device: Device = "cpu",
    mask: Volume | None = None,
    **options: Any,
) -> dict[str, Volume]:
    """The layers of Compare modes, by name and in memory.

    Parameters
    ----------
    operation : warp, resize, resample, gaussian, convolve or apply_filter
        The function itself, not its name. `resample` is for the view "interpolators".
    volume : Volume
        An image, or a mask. A mask is resized by "nearest", "vote" and "shape", in the view "interpolators".
    *args
        The operation's further arguments, such as a warp's transform.
    view : {"modes", "counts", "precision", "matrix", "pytorch", "interpolators"}
        Paddings and `align_corners`; how much each input voxel counts, which is the backward pass of ones;
        a half-precision grid; the matrix form; the same call in PyTorch; or a resize under each
        interpolator, with its round-trip error.
    rebuild_grid : bool
        Build a warp's normalised grid anew for each convention, which cancels most of the difference.
    device : {"cpu", "cuda", "mps", "npu"}
        Where PyTorch runs.
    mask : Volume, optional
        Labels, on any grid. The view "interpolators" then scores each of them.
    **options
        The operation's keywords. As in PyTorch, `fill` is 0 by default, and a warp's `padding_mode` "zeros".

    Returns
    -------
    dict of Volume
        Results and their differences in the image's units, shares of padding from 0 to 1, and distances in
        the unit that their name gives. They lie on the result's grid, but counts and round-trip errors lie
        on the image's. Counts are the gradient of the result's sum, and no voxel is read for them.
        For the view "interpolators" the dict also has a `table`, a DataFrame. Its columns are `measure`
        ("round_trip_rms" or "mean_change"; for a mask "round_trip_dice", "volume_percent" or "shift_mm"),
        `label`, `name`, one for each interpolator, and `best`.
        A notebook shows the middle slice of each layer, and a table.

    Examples
    --------
    >>> import numpy as np
    >>> layers = compare(resize, Volume([[[0, 30]]], np.eye(4)), size=(1, 1, 4))
    >>> layers["True - False"].data.ravel()
    array([ 0. ,  2.5, -2.5,  0. ], dtype=float32)
    >>> layers = compare(resize, Volume(np.zeros((1, 1, 8)), np.eye(4)), size=(1, 1, 2), view="counts")
    >>> layers["align_corners=False"].data.ravel()
    array([0. , 0.5, 0.5, 0. , 0. , 0.5, 0.5, 0. ], dtype=float32)
    """
    own: dict[str, Any] = {"view": view, "rebuild_grid": rebuild_grid, "device": device, "mask": mask}
    return computed_layers(plan_compare(operation, volume, *args, **own, **options))


@planner_for(compare)
def plan_compare(
    operation: Any,
    volume: Volume,
    args: Any,
    view: str,
    rebuild_grid: bool,
    device: str,
    mask: Volume | None,
    options: dict[str, Any],
) -> Comparison:
    family = _family_of(operation)
    geometry_of(volume)
    is_mask = volume.kind == "labels"
    if is_mask and view == "modes" and "interpolators" in family.views:
        view = "interpolators"
    _check_subject(operation, volume, view, options)
    _check_view(family, view, rebuild_grid, device, options)
    if mask is not None:
        if view != "interpolators" or is_mask:
            raise ValueError("only view 'interpolators' of an image uses a mask; leave it out")
        check_mask("mask", mask)
    # Other samplers know nothing of a scanner's padding, so here it is blended like any other value.
    volume = described(volume, padding=None)
    # PyTorch's fill, edge rule and ties, since its conventions are what is on show.
    as_pytorch = {"fill": 0.0, **family.pytorch_defaults}

    def variant(**changes: Any) -> Plan:
        return PLANNERS[operation](volume, *args, **(as_pytorch | options | changes))

    if view == "pytorch":
        return pytorch.against_pytorch(family.in_pytorch, variant(), options, device)
    if view == "interpolators":
        return mask_interpolations(variant) if is_mask else interpolators(variant, options, mask)
    if view == "counts":
        return family.plan_counts(variant, options)
    if view == "precision":
        return modes.warp_precision(variant())
    if view == "matrix":
        return matrix_form(variant)
    if operation is resize and (coordinates := options.get("coordinates")):
        return modes.resize_modes(variant, coordinates)
    if rebuild_grid and family.plan_rebuilt_modes:
        return family.plan_rebuilt_modes(variant)
    return family.plan_modes(variant)
