"""An operation inside a comparison. Its record is that operation's own, with a few changes."""

from dataclasses import replace
from functools import partial
from typing import Any

from napari_interp._explain.compare.planning import VARIED, compare
from napari_interp._recipes.operation import Do, Mode, Operation, refuse_beside
from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.options import SAMPLING, Option, Settings
from napari_interp._spatial.filtering import FILTER_USES
from napari_interp._spatial.plan import PLANNERS
from napari_interp._spatial.volume import Volume

SHOWCASES: dict[str, Settings] = {
    "warp": {"rotate": (0.0, 0.0, 15.0), "scale": (0.7, 0.7, 0.7)},
    "resize": {"scale": (2.0, 2.0, 2.0)},
    "filter": {"sigma": (6.0, 6.0, 6.0)},
}
"""What a comparison starts with: settings under which the conventions visibly differ."""

OWN_OPTIONS = {
    "operation": Option(
        "What to compare. With no settings, an example of it is shown.",
        choices=tuple(SHOWCASES),
        unset="warp, or resize for the view interpolators",
    ),
    "view": Option(
        "modes: paddings and align_corners. interpolators: what each loses in a resize. "
        "precision: a half-precision grid. matrix: the weight matrices. "
        "pytorch: the same call in PyTorch, if it is installed.",
        label="compare",
        choice_labels={
            "modes": "conventions",
            "precision": "16-bit grid",
            "matrix": "weight matrices",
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

OFFERED: dict[tuple[str, str], dict[str, tuple[str, ...]]] = {
    **{(name, "modes"): dict.fromkeys(varied, ()) for name, varied in VARIED.items()},
    ("resize", "modes"): dict.fromkeys((*VARIED["resize"], "spacing"), ()),
    ("resize", "interpolators"): dict.fromkeys(
        ("interpolation", "antialias", "method", *VARIED["resize"]), ()
    ),
    ("warp", "pytorch"): {
        "interpolation": ("auto", "linear", "nearest"),
        "padding_mode": ("zeros", "border", "reflection", "mirror", "symmetric"),
    },
    ("resize", "pytorch"): {
        "interpolation": ("auto", "linear", "nearest", "area"),
        **dict.fromkeys(("antialias", "coordinates", "padding_mode", "fill", "spacing"), ()),
    },
    ("filter", "pytorch"): {
        "name": tuple(name for name in FILTER_USES if name != "median"),
        "padding_mode": ("zeros", "border", "mirror", "circular"),
    },
    ("resize", "matrix"): {
        "interpolation": ("auto", "linear", "cubic", "spline", "area"),
        "method": (),
        "spacing": (),
    },
    ("filter", "matrix"): {
        "name": ("gaussian", "mean", "sobel"),
        **dict.fromkeys(("kernel", "weights", "bias", "method"), ()),
    },
}
"""The choices that work in a view, where some do not. An option with none has no control in that view."""

_WARP_SECTIONS = (
    ("Shift and shear", ("shift", "shear")),
    ("Twist, bulge and elastic", ("twist", "bulge", "elastic", "seed")),
)
"""The table needs room, so all but the rotation and the scale are folded away."""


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
    options = {name: option for name, option in inner.options.items() if name not in ("dtype", "argmax")}
    # A comparison shows PyTorch's conventions, so it starts from PyTorch's fill, ties and edge rule.
    options["fill"] = replace(options["fill"], unset="0, as in PyTorch")
    if inner.name == "warp":
        options["rounding"] = replace(options["rounding"], default="round_half_even")
        options["padding_mode"] = replace(options["padding_mode"], default="zeros")
    modes = dict(inner.modes)
    if inner.name == "resize":
        # Some views cannot mix interpolations, and a form offers only what works.
        options["interpolation"] = replace(
            options["interpolation"], help=SAMPLING["interpolation"].help, per_axis=False
        )
        options["spacing"], modes["spacing"] = OPERATIONS["resample"].options["spacing"], Mode(("spacing",))
    return replace(
        inner,
        name="compare",
        functions=(compare,),
        custom_call=partial(_call, inner),
        declared=options | OWN_OPTIONS,
        modes=modes,
        sections=_WARP_SECTIONS if inner.name == "warp" else inner.sections,
        # Without the showcase's own options, the command would show the showcase.
        always_passed=("padding_mode", *SHOWCASES[inner.name]),
    )


COMPARISONS = {name: _comparing(OPERATIONS[name]) for name in SHOWCASES}
