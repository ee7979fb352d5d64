"""What a kernel supports: what its signature takes, narrowed or widened by what the user says."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from napari_interp._inspection.diagnosis.faults.calls import ARRAYS, FUNCTIONS
from napari_interp.functional._interpolate import LINEAR_MODES
from napari_interp.testing._cases import FREE, Case, Choices
from napari_interp.testing._devices import handed_over

_USUAL: dict[str, Choices] = {
    "interpolate": {
        "size": [FREE],
        "scale_factor": [FREE],
        "mode": ["trilinear", "nearest", "nearest-exact"],
        "align_corners": [False, True],
    },
    "grid_sample": {
        "mode": ["bilinear", "nearest"],
        "padding_mode": ["zeros", "border", "reflection"],
        "align_corners": [False, True],
    },
    "conv3d": {
        "bias": [True, False],
        "stride": [1, 2, (1, 2, 3)],
        "padding": [0, 1, (2, 0, 1), "same"],
        "dilation": [1, 2, (1, 3, 2)],
        "groups": [1, 2, 3],
    },
}
"""These are tried for each option that a kernel takes. If it does not take one, the first is meant."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """A user's kernel, and how to call it."""

    function: Callable[..., Any]
    device: str | None
    parameters: dict[str, inspect.Parameter] | None
    """A kernel that takes anything, or does not say, has None."""

    @classmethod
    def of(cls, function: Callable[..., Any], device: str | None) -> "Kernel":
        if not callable(function):
            raise TypeError(
                f"kernel is a {type(function).__name__}; give the function to call, not its result"
            )
        try:
            parameters = dict(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            return cls(function, device, None)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        return cls(function, device, None if takes_any else parameters)

    def takes(self, name: str) -> bool:
        return self.parameters is None or name in self.parameters

    def arguments(self, case: Case) -> tuple[list[Any], dict[str, Any]]:
        """Give a case's arrays, and the options that the kernel takes."""
        copies = {
            name: handed_over(array, self.device) for name, array in case.arrays.items() if array is not None
        }
        options = {name: value for name, value in case.options.items() if self.takes(name)}
        if "bias" in case.arrays and self.takes("bias"):
            options["bias"] = copies.pop("bias", None)
        given = list(copies.values())
        if "size" in case.options and not self.takes("size"):
            given.append(case.options["size"])
        corners = (self.parameters or {}).get("align_corners")
        if corners and corners.default is corners.empty:
            options.setdefault("align_corners", False)
        return given, options


def _listed(value: Any) -> list[Any]:
    """A tuple of numbers is one value, such as a stride. Any other collection lists several."""
    is_one = isinstance(value, tuple) and all(type(item) in (int, float) for item in value)
    return list(value) if isinstance(value, list | tuple | range) and not is_one else [value]


def choices_for(name: str, kernel: Kernel, said: dict[str, Any], axes: int) -> Choices:
    """Give the values to try for each option of a function, and for the sizes that a kernel may fix."""
    choices = {
        option: values if kernel.takes(option) else values[:1] for option, values in _USUAL[name].items()
    }
    sizes = ["batch", "channels", *["kernel_size"] * (name == "conv3d")]
    choices |= {size: [FREE] for size in sizes}
    if name == "interpolate":
        choices["mode"] = [LINEAR_MODES[2 + axes], *choices["mode"][1:]]
        by_factor = kernel.takes("scale_factor")
        choices |= {
            "scale_factor": [FREE if by_factor else None],
            "size": [None if by_factor and not kernel.takes("size") else FREE],
        }
    if name == "conv3d" and not kernel.takes("bias"):
        choices["bias"] = [False]
    options = inspect.signature(FUNCTIONS[name]).parameters
    known = [option for option in options if option not in ARRAYS or option == "bias"] + sizes
    for option, value in said.items():
        if option not in known:
            names = ", ".join([*known, "dtypes", "axes", "device", "seed"])
            raise TypeError(f"check() got {option!r}, which {name} does not take; give any of {names}")
        if not _listed(value):
            raise ValueError(f"{option} is {value!r}; give at least one value that the kernel supports")
        choices[option] = _listed(value)
    return choices
