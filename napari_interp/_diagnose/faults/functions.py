"""The functions that an output can be held against, and the arguments of a call of one."""

import inspect
import sys
from typing import Any

from napari_interp import functional
from napari_interp._core.arguments import switch

FORWARD = ("interpolate", "grid_sample", "conv2d", "conv3d", "conv_transpose3d")
_NAMES = (*FORWARD, "interpolate_backward", "grid_sample_backward", "conv3d_backward")
FUNCTIONS: dict[str, Any] = {name: getattr(functional, name) for name in _NAMES}
ARRAYS = ("grad_output", "input", "grid", "weight", "bias")
"""The parameters that take arrays. The others are options."""
_ALWAYS_SHOWN = {
    "interpolate": ("mode", "align_corners"),
    "grid_sample": ("mode", "padding_mode", "align_corners"),
}
_SHOWN_OF_CONVOLUTIONS = ("stride", "padding", "dilation", "groups")


def name_of(function: Any) -> str:
    """Check that a function is one of the `FUNCTIONS` or PyTorch's of that name, and give the name."""
    # Whoever holds a function of PyTorch's has imported it already.
    pytorch = sys.modules.get("torch.nn.functional")
    for name, ours in FUNCTIONS.items():
        if function is ours or function is getattr(pytorch, name, ours):
            return name
    if hasattr(function, "__name__"):
        given = repr(f"{getattr(function, '__module__', None)}.{function.__name__}")
    else:
        given = repr(function) if isinstance(function, str) else f"a {type(function).__name__}"
    raise ValueError(
        f"function is {given}; give {', '.join(FORWARD)} or a backward function of napari_interp.functional, "
        "or PyTorch's function of that name"
    )


def forward_of(name: str) -> str:
    """Name the function that a backward function is the gradient of. Any other is its own."""
    return name.removesuffix("_backward")


def defaults_of(function: Any) -> dict[str, Any]:
    """Give the default of each option. Those of PyTorch's resize differ from ours."""
    name = name_of(function)
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    if name == "interpolate" and function is not FUNCTIONS[name]:
        defaults |= {"mode": "nearest", "align_corners": None}
    return defaults


def bound(function: Any, args: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """Give a call's arguments by name, with their defaults."""
    name = name_of(function)
    if {"atol", "rtol"} & set(keywords):
        raise TypeError("there is no tolerance to set; it follows from the types, the sizes and the taps")
    signature = inspect.signature(FUNCTIONS[name])
    try:
        given = signature.bind(*args, **keywords).arguments
    except TypeError as error:
        raise TypeError(f"{name}(): {error}") from None
    arguments = defaults_of(function) | given
    return {key: arguments[key] for key in signature.parameters}


def options_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """Give the arguments that are no arrays, as Python's own values."""
    options = {key: _plain(value) for key, value in arguments.items() if key not in ARRAYS}
    if "align_corners" in options:
        options["align_corners"] = switch("align_corners", options["align_corners"])
    return options


def _plain(value: Any) -> Any:
    """Give a tensor, a NumPy number or a size of PyTorch's as Python's own."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


def call_text(name: str, arrays: str, options: dict[str, Any]) -> str:
    """Write a call as code. Its rarer options are left out where they have their defaults."""
    defaults, shown = defaults_of(FUNCTIONS[name]), [arrays]
    for key, value in options.items():
        if key in _ALWAYS_SHOWN.get(forward_of(name), _SHOWN_OF_CONVOLUTIONS) or value != defaults.get(key):
            shown.append(f"{key}={value!r}")
    return f"{name}({', '.join(shown)})"
