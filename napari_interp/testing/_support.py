"""What a kernel supports: what its signature takes, narrowed or widened by what the user says."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.functions import ARRAYS, FUNCTIONS, forward_of
from napari_interp.functional._interpolate import LINEAR_MODES
from napari_interp.testing._cases import FREE, Choices, HardCase
from napari_interp.testing._devices import handed_over

_CUBIC_MODES = {1: [], 2: ["bicubic"], 3: ["tricubic"]}
"""The cubic mode, if any, for each number of spatial axes."""


def usual_values(name: str, axes: int) -> Choices:
    """Give the values that a kernel must handle. One that lacks an option is held to its first value."""
    name = forward_of(name)
    if name == "interpolate":
        return {"mode": [LINEAR_MODES[2 + axes], "nearest", "nearest-exact"], "align_corners": [False, True]}
    if name == "grid_sample":
        return {
            "mode": ["bilinear", "nearest"],
            "padding_mode": ["zeros", "border", "reflection"],
            "align_corners": [False, True],
        }
    values: Choices = {
        "bias": [True, False],
        "stride": [1, 2, (1, 2, 3)[-axes:]],
        "padding": [0, 1, (2, 0, 1)[-axes:], "same"],
        "dilation": [1, 2, (1, 3, 2)[-axes:]],
        "groups": [1, 2, 3],
    }
    if name == "conv_transpose3d":
        values |= {"padding": [0, 1, (2, 0, 1)], "output_padding": [0, (0, 1, 1), 1, (0, 1, 2)]}
    return values


def rare_values(name: str, axes: int) -> Choices:
    """Give the values that a kernel may refuse by raising any error, but must not ignore."""
    name = forward_of(name)
    if name == "conv_transpose3d":
        return {}
    if name == "interpolate":
        modes = [*_CUBIC_MODES[axes], "area", "lanczos"]
        return {"mode": modes, "antialias": [True], "recompute_scale_factor": [True]}
    if name == "grid_sample":
        return {"mode": ["bicubic"]}
    return {"padding": ["valid", "same"], "padding_mode": ["reflect", "replicate", "circular"]}


_OUR_OWN: dict[str, Choices] = {
    "interpolate": {
        "coordinates": ["asymmetric", "align_corners"],
        "rounding": ["ceil", "round_half_even"],
        "padding_mode": ["zeros", "reflection"],
    },
    "grid_sample": {"fill": [-1.5], "rounding": ["floor", "round_prefer_ceil"]},
}
"""Rare values of the options that PyTorch lacks, which only a kernel whose signature names them is given."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """A user's kernel, and how to call it. `takes_any` is true if it may take any keyword."""

    function: Callable[..., Any]
    device: str | None
    parameters: dict[str, inspect.Parameter]
    takes_any: bool
    defaults: dict[str, Any]
    """The defaults of the function that it should equal."""

    @classmethod
    def of(cls, function: Callable[..., Any], device: str | None, defaults: dict[str, Any]) -> "Kernel":
        if not callable(function):
            raise TypeError(
                f"kernel is a {type(function).__name__}; give the function to call, not its result"
            )
        try:
            parameters = dict(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            return cls(function, device, {}, True, defaults)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        return cls(function, device, parameters, takes_any, defaults)

    def takes(self, name: str) -> bool:
        return self.takes_any or name in self.parameters

    def arguments(self, name: str, case: HardCase) -> tuple[list[Any], dict[str, Any]]:
        """Give a case's arrays, and the options that the kernel takes. `name` is the function's."""
        copies = {
            key: handed_over(array, self.device, case.layouts.get(key))
            for key, array in arrays_for(name, case).items()
        }
        options = {key: value for key, value in case.options.items() if self.takes(key)}
        if "bias" in case.arrays and self.takes("bias"):
            options["bias"] = copies.pop("bias", None)
        given = list(copies.values())
        if name == "interpolate_backward":
            given.append(case.input.shape)
        elif "size" in case.options and not self.takes("size"):
            given.append(case.options["size"])
        for key, default in self.defaults.items():
            is_required = key in self.parameters and self.parameters[key].default is inspect.Parameter.empty
            # Where the case is silent it means the function's default, which need not be the kernel's.
            has_own_default = key in self.parameters and key in ("antialias", "fill")
            if key not in ARRAYS and (is_required or has_own_default):
                options.setdefault(key, default)
        return given, options

    def result(self, arrays: list[Any], options: dict[str, Any]) -> Any:
        # A test suite may turn warnings into errors, and hard cases draw harmless ones.
        with warnings.catch_warnings(action="ignore"):
            return self.function(*arrays, **options)


def arrays_for(name: str, case: HardCase) -> dict[str, Array]:
    """Give those of a case's arrays that the function with this name takes, in its order."""
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    return {key: array for key in parameters if (array := case.arrays.get(key)) is not None}


def _listed(value: Any) -> list[Any]:
    """List the values that a user gave for an option. A tuple of numbers is one value, such as a stride."""
    is_one = isinstance(value, tuple) and all(type(item) in (int, float) for item in value)
    return list(value) if isinstance(value, list | tuple | range) and not is_one else [value]


def rare_choices_for(name: str, kernel: Kernel, said: dict[str, Any], axes: int) -> Choices:
    """Give the rare values of the options that a kernel takes, unless the user said what it supports."""
    ours = _OUR_OWN.get(forward_of(name), {})
    rare = {option: values for option, values in rare_values(name, axes).items() if kernel.takes(option)}
    rare |= {option: values for option, values in ours.items() if option in kernel.parameters}
    if "mode" in rare and True not in _listed(said.get("antialias", True)):
        rare["mode"] = [mode for mode in rare["mode"] if mode != "lanczos"]
    if "mode" in rare and any(_listed(said.get("padding_mode"))):
        # An area resize reads nothing outside its input, and so takes no edge rule.
        rare["mode"] = [mode for mode in rare["mode"] if mode != "area"]
    return {option: values for option, values in rare.items() if option not in said}


def choices_for(name: str, kernel: Kernel, said: dict[str, Any], axes: int) -> Choices:
    """Give the values to combine for each option of a function, and for the sizes that a kernel may fix."""
    choices = {
        option: values if kernel.takes(option) else values[:1]
        for option, values in usual_values(name, axes).items()
    }
    if kernel.defaults.get("mode") == "nearest" and not kernel.takes("mode"):
        choices["mode"] = ["nearest"]
    if "mode" in choices:
        choices["mode"] += rare_choices_for(name, kernel, said, axes).get("mode", [])
    sizes = ["batch", "channels", "kernel_size"] if "bias" in choices else ["batch", "channels"]
    choices |= {size: [FREE] for size in sizes}
    if forward_of(name) == "interpolate":
        by_factor = kernel.takes("scale_factor")
        choices["scale_factor"] = [FREE if by_factor else None]
        choices["size"] = [None if by_factor and not kernel.takes("size") else FREE]
    if "bias" in choices and not kernel.takes("bias"):
        choices["bias"] = [False]
    known = [option for option in kernel.defaults if option not in ARRAYS or option == "bias"] + sizes
    for option, value in said.items():
        if option not in known:
            names = ", ".join([*known, "dtypes", "axes", "contiguous", "device", "seed"])
            raise TypeError(f"check() got {option!r}, which {name} does not take; give any of {names}")
        if not _listed(value):
            raise ValueError(f"{option} is {value!r}; give at least one value that the kernel supports")
        choices[option] = _listed(value)
    return choices
