"""An operation inside a comparison. Its record is that operation's own, with a few changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from napari_interp._explain.compare.planning import FAMILIES, compare
from napari_interp._explain.compare.pytorch import CONV_PADDINGS, GRID_MODES, GRID_PADDINGS, RESIZE_MODES
from napari_interp._recipes.operation import Do, Mode, Operation, refuse_beside
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.options import SAMPLING, Option, Settings
from napari_interp._spatial.filtering import FILTER_USES
from napari_interp._spatial.interpolations import INTERPOLATIONS, interpolations_for
from napari_interp._spatial.plan import PLANNERS
from napari_interp._spatial.resizing import resample
from napari_interp._spatial.volume import Volume

Offered = Mapping[str, tuple[str, ...]]
"""The choices that work in a view, where some do not. An option with none has no control in that view."""


@dataclass(frozen=True)
class _ComparisonForm:
    """What the form and the command add to one of the `FAMILIES`."""

    showcase: Settings
    """The settings that it starts with, under which the conventions visibly differ."""
    offered: Mapping[str, Offered]
    """What each view offers. The view "modes" also hides the options that it varies."""
    sections: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The form's sections, if they are not the operation's own."""
    for_counts: Settings = field(default_factory=dict)
    """What the view "counts" changes in the showcase, so that its point is plain to see."""


def _hidden(*names: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(names, ())


def _with_kernel_in(kernels: Collection[str]) -> tuple[str, ...]:
    return "auto", *(name for name in interpolations_for("image") if INTERPOLATIONS[name].kernel in kernels)


_BLENDING_KERNELS = [rule.kernel for rule in INTERPOLATIONS.values() if not rule.copies]
_FORMS = {
    "warp": _ComparisonForm(
        showcase={"rotate": (0.0, 0.0, 15.0), "scale": (0.7, 0.7, 0.7)},
        for_counts={"scale": (1.0, 1.0, 1.0)},
        offered={
            "counts": _hidden("padding_mode", "fill"),
            "pytorch": {
                "interpolation": _with_kernel_in(GRID_MODES),
                "padding_mode": (*GRID_PADDINGS, "reflection"),
            },
        },
        # The table needs room, so all but the rotation and the scale are folded away.
        sections=(
            ("Shift and shear", ("shift", "shear")),
            ("Twist, bulge and elastic", ("twist", "bulge", "elastic", "seed")),
        ),
    ),
    "resize": _ComparisonForm(
        showcase={"scale": (2.0, 2.0, 2.0)},
        for_counts={"scale": (1.0, 0.4, 0.4)},
        offered={
            "modes": _hidden("spacing"),
            "counts": _hidden("spacing", "align_corners", "antialias", "fill", "method"),
            "interpolators": _hidden("interpolation", "antialias", "method", "align_corners", "coordinates"),
            "pytorch": {
                "interpolation": _with_kernel_in(RESIZE_MODES),
                **_hidden("antialias", "coordinates", "padding_mode", "fill", "spacing"),
            },
            "matrix": {"interpolation": _with_kernel_in(_BLENDING_KERNELS), **_hidden("method", "spacing")},
        },
    ),
    "filter": _ComparisonForm(
        showcase={"sigma": (6.0, 6.0, 6.0)},
        offered={
            "counts": _hidden("padding_mode", "fill", "bias", "method"),
            "pytorch": {
                "name": tuple(name for name in FILTER_USES if name != "median"),
                "padding_mode": tuple(CONV_PADDINGS),
            },
            "matrix": {
                "name": ("gaussian", "mean", "sobel"),
                **_hidden("kernel", "weights", "bias", "method"),
            },
        },
        sections=(("", ("stride", "padding_mode", "fill")),),
    ),
}


def showcase(operation: str, view: str) -> Settings:
    form = _FORMS[operation]
    return {**form.showcase, **(form.for_counts if view == "counts" else {})}


OWN_OPTIONS = {
    "operation": Option(
        "What to compare. With no settings, an example of it is shown.",
        choices=tuple(FAMILIES),
        unset="the one that the view or the options need, or else warp",
    ),
    "view": Option(
        "modes: paddings and align_corners. counts: how much each input voxel counts, or the backward pass "
        "of ones. interpolators: what each loses in a resize of a scan or a mask. "
        "precision: a half-precision grid. matrix: the weight matrices. "
        "pytorch: the same call in PyTorch, if it is installed.",
        label="compare",
        choice_labels={
            "modes": "conventions",
            "counts": "how much each input voxel counts",
            "precision": "16-bit grid",
            "matrix": "weight matrices",
            "pytorch": "with PyTorch",
        },
    ),
    "rebuild_grid": Option(
        "Build the normalised grid anew for each convention, which cancels most of the difference.",
        bool,
        label="rebuild the grid for each convention",
    ),
    "device": Option("Where PyTorch runs.", label="PyTorch runs on"),
    "mask": Option(
        "Labels whose organs the view interpolators scores one by one.",
        Volume,
        is_mask=True,
        label="organs from",
    ),
}


def _offered(name: str, view: str) -> Offered:
    varied = FAMILIES[name].varied if view == "modes" else ()
    return {**_hidden(*varied), **_FORMS[name].offered.get(view, {})}


OFFERED = {(name, view): _offered(name, view) for name, family in FAMILIES.items() for view in family.views}


def _call(inner: Operation, do: Do, volume: Any, settings: dict[str, Any]) -> Any:
    del settings["operation"]
    if "spacing" in settings:
        refuse_beside(settings, ("size", "scale", "align_corners", "coordinates"), "spacing")
        inner = OPERATIONS["resample"]
    # These mean something even at the operation's defaults, so they go past it.
    own = {
        name: settings.pop(name) for name in ("padding_mode", "rounding", *OWN_OPTIONS) if name in settings
    }

    def do_inside(function: Any, *args: Any, **keywords: Any) -> Any:
        if function in PLANNERS:
            return do(compare, function, *args, **keywords, **own)
        return do(function, *args, **keywords)

    return inner.call(do_inside, volume, settings)


def _comparing(inner: Operation) -> Operation:
    family, form = FAMILIES[inner.name], _FORMS[inner.name]
    options = {name: option for name, option in inner.options.items() if name not in ("dtype", "argmax")}
    # A comparison shows PyTorch's conventions, so it starts from PyTorch's fill, ties and edge rule.
    options["fill"] = replace(options["fill"], unset="0, as in PyTorch", empty="")
    for name, default in family.pytorch_defaults.items():
        options[name] = replace(options[name], default=default)
    modes = dict(inner.modes)
    if resample in family.functions:
        # Some views cannot mix interpolations, and a form offers only what works.
        options["interpolation"] = replace(
            options["interpolation"], help=SAMPLING["interpolation"].help, per_axis=False
        )
        options["spacing"] = OPERATIONS["resample"].options["spacing"]
        modes["spacing"] = Mode(("spacing",))
    return replace(
        inner,
        name="compare",
        functions=(compare,),
        done=lambda settings: "compared",
        custom_call=partial(_call, inner),
        declared=options | OWN_OPTIONS,
        modes=modes,
        sections=form.sections or inner.sections,
        # Without the showcase's own options, the command would show the showcase.
        always_passed=("padding_mode", *form.showcase),
    )


COMPARISONS = {name: _comparing(OPERATIONS[name]) for name in FAMILIES}
