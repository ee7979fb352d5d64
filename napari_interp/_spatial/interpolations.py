"""The one table of interpolations. Other code asks it what each does, and does not test for names."""

from dataclasses import dataclass
from typing import Literal, get_args

from napari_interp._core.arguments import one_or_three
from napari_interp._kernels.sampling import Kernel

Interpolation = Literal["auto", "linear", "nearest", "cubic", "spline", "area", "vote", "shape"]
WarpInterpolation = Literal["auto", "linear", "nearest", "cubic", "spline", "vote", "shape"]


@dataclass(frozen=True)
class InterpolationRule:
    """What one interpolation does."""

    name: str
    kernel: Kernel
    """How the voxels about a position are weighed."""
    kinds: tuple[str, ...] = ("image",)
    """The kinds of volume that it suits."""
    copies: bool = False
    """Whether each result is one voxel's value, chosen by the position alone."""
    votes: bool = False
    """Whether each result is the label with the most weight, in place of a weighted sum."""
    follows_shapes: bool = False
    """Whether each result is the label whose interpolated signed distance is highest."""
    overshoots: bool = False
    """Whether some of its weights are negative."""
    averages: bool = False
    """Whether it averages over the whole output voxel, which it can do only between parallel grids."""
    on_labels: str = ""
    """A word for the edges that it gives a mask."""


_RULES = (
    InterpolationRule("linear", kernel="linear"),
    InterpolationRule(
        "nearest", kernel="nearest", kinds=("image", "labels"), copies=True, on_labels="stepped"
    ),
    InterpolationRule("cubic", kernel="cubic", overshoots=True),
    InterpolationRule("spline", kernel="spline", overshoots=True),
    InterpolationRule("area", kernel="area", averages=True),
    InterpolationRule("vote", kernel="linear", kinds=("labels",), votes=True, on_labels="rounded"),
    InterpolationRule("shape", kernel="linear", kinds=("labels",), follows_shapes=True, on_labels="smooth"),
)
INTERPOLATIONS = {rule.name: rule for rule in _RULES}
DEFAULT_INTERPOLATION = {"image": "linear", "labels": "shape"}
"""What "auto" means for each kind of volume."""


def interpolations_for(kind: str) -> tuple[str, ...]:
    """Return the names that suit a kind of volume."""
    return tuple(name for name, rule in INTERPOLATIONS.items() if kind in rule.kinds)


def names_per_axis(interpolation: object) -> tuple[str, ...]:
    """Return three checked names, from one or from three."""
    return one_or_three("interpolation", interpolation, get_args(Interpolation))


def rules_per_axis(interpolation: object, kind: str) -> tuple[InterpolationRule, ...]:
    """Return the rule for each axis of a volume of this kind, from one name or from three."""
    names = names_per_axis(interpolation)
    # Only nearest can be mixed with a vote.
    automatic = "nearest" if "vote" in names else DEFAULT_INTERPOLATION[kind]
    return tuple(INTERPOLATIONS[automatic if name == "auto" else name] for name in names)


def for_mask_of(of_image: object, wanted: str) -> str | tuple[str, ...]:
    """Return the interpolation of an image's mask. Along an axis where the image is copied, so is its mask.

    Only where the user has named one interpolation for each of the two do both stand as they are.
    """
    if isinstance(of_image, str) and wanted != DEFAULT_INTERPOLATION["labels"]:
        return wanted
    names = tuple(rule.name if rule.copies else wanted for rule in rules_per_axis(of_image, "image"))
    return names[0] if len(set(names)) == 1 else names
