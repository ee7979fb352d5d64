"""What the first phase of an aclnn call checks, and the errors that it returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Shape
from napari_interp.ascend._bin import DTYPES

NULLPTR, INVALID = 161001, 161002
_CODE_NAMES = {NULLPTR: "ACLNN_ERR_PARAM_NULLPTR", INVALID: "ACLNN_ERR_PARAM_INVALID"}

FORMATS = ("NCDHW", "NDHWC", "ND")
GRID_SAMPLER, UPSAMPLE = "GridSampler3D", "UpsampleTrilinear3d"
DEFAULT_PRODUCT, INFERENCE_SERIES = "Atlas A2", "Atlas inference series"

_NO_BFLOAT16 = ("float16", "float32", "float64")
_NO_FLOAT64 = ("float16", "bfloat16", "float32")
PRODUCTS: dict[str, dict[str, tuple[str, ...]]] = {
    "Ascend 950PR": {GRID_SAMPLER: DTYPES, UPSAMPLE: _NO_FLOAT64},
    "Ascend 950DT": {GRID_SAMPLER: DTYPES, UPSAMPLE: _NO_FLOAT64},
    "Atlas A3": {GRID_SAMPLER: DTYPES, UPSAMPLE: DTYPES},
    DEFAULT_PRODUCT: {GRID_SAMPLER: DTYPES, UPSAMPLE: DTYPES},
    "Atlas training series": {GRID_SAMPLER: _NO_BFLOAT16, UPSAMPLE: _NO_BFLOAT16},
    INFERENCE_SERIES: {GRID_SAMPLER: (), UPSAMPLE: ("float16", "float32")},
    "Atlas 200I/500 A2": {GRID_SAMPLER: (), UPSAMPLE: ()},
}
"""The dtypes that each operator takes on each product."""


class AclnnError(ValueError):
    """A call that the operator would refuse.

    Parameters
    ----------
    code : int
        The status that the operator would return: 161001 for a missing argument, and 161002 for an
        unsupported or mismatched one.
    cause : str
        What is wrong with the call, and how to mend it.

    Attributes
    ----------
    code : int
        The status that was given.

    Examples
    --------
    >>> from napari_interp.ascend import upsample_trilinear_3d
    >>> try:
    ...     upsample_trilinear_3d(np.ones((1, 1, 2, 2, 2)), (4, 4, 4), False, 0, 0, 0, None)
    ... except AclnnError as error:
    ...     print(error)
    161001 (ACLNN_ERR_PARAM_NULLPTR): out is None; it is required
    """

    def __init__(self, code: int, cause: str) -> None:
        super().__init__(code, cause)
        self.code = code

    def __str__(self) -> str:
        return f"{self.code} ({_CODE_NAMES.get(self.code, 'unknown code')}): {self.args[1]}"


def invalid(cause: str) -> AclnnError:
    return AclnnError(INVALID, cause)


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def check_present(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is None:
            raise AclnnError(NULLPTR, f"{name} is None; it is required")


def check_tensors(operator: str, product: str, format: str, **tensors: Any) -> None:
    """Check the rules that both operators share. The tensors must include `input` and `out`."""
    allowed = _dtypes(operator, product)
    if not isinstance(format, str) or format not in FORMATS:
        raise invalid(f"format is {format!r}; choose one of {', '.join(FORMATS)}")
    for name, tensor in tensors.items():
        if not isinstance(tensor, np.ndarray):
            raise invalid(f"{name} is a {type(tensor).__name__}; give a NumPy array")
        if tensor.dtype.name not in allowed:
            raise invalid(
                f"{name} has dtype {tensor.dtype.name}; {operator} on {product} takes {', '.join(allowed)}"
            )
        wanted = tensors["input"].dtype.name
        if tensor.dtype.name != wanted:
            raise invalid(f"{name} has dtype {tensor.dtype.name} and input {wanted}; they must be equal")
        if tensor.ndim != 5:
            raise invalid(f"{name} has shape {tensor.shape}; it must have 5 axes")
    _check_writable(**tensors)


def _dtypes(operator: str, product: str) -> tuple[str, ...]:
    one_of("product", product, PRODUCTS)
    if allowed := PRODUCTS[product][operator]:
        return allowed
    others = ", ".join(name for name, table in PRODUCTS.items() if table[operator])
    raise invalid(f"{operator} is unsupported on {product}; choose one of {others}")


def _check_writable(out: Array, **inputs: Array) -> None:
    if not out.flags.writeable:
        raise invalid("out is read-only; give an array that can be written")
    for name, tensor in inputs.items():
        if np.shares_memory(out, tensor):
            raise invalid(f"out shares memory with {name}; give it an array of its own")


def checked_mode(name: str, value: Any, modes: Sequence[str]) -> str:
    if not is_integer(value) or not 0 <= value < len(modes):
        choices = ", ".join(f"{number} ({mode})" for number, mode in enumerate(modes))
        raise invalid(f"{name} is {value!r}; choose one of {choices}")
    return modes[value]


def checked_flag(name: str, value: Any) -> bool:
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise invalid(f"{name} is {value!r}; give True or False")
    return bool(value)


def as_ncdhw(tensor: Array, format: str) -> Array:
    return np.moveaxis(tensor, -1, 1) if format == "NDHWC" else tensor


def check_out(input: Array, out: Array, size: Shape, format: str) -> None:
    """Check that `out` has the input's batch and channels, and this spatial size."""
    batch, channels, *space = as_ncdhw(input, format).shape
    wanted = (batch, *size, channels) if format == "NDHWC" else (batch, channels, *size)
    if out.shape != wanted:
        raise invalid(f"out has shape {out.shape}; in {format} it must be {wanted}")
    if out.size and 0 in space:
        raise invalid(f"input has shape {input.shape}; it has no voxel to fill a non-empty out from")
