"""What the first phase of an aclnn call checks, and the errors that it returns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Shape
from napari_interp.ascend._bin import DTYPES, StoredTensor

NULLPTR, INVALID = 161001, 161002
_CODE_NAMES = {NULLPTR: "ACLNN_ERR_PARAM_NULLPTR", INVALID: "ACLNN_ERR_PARAM_INVALID"}

FORMATS = ("NCDHW", "NDHWC", "ND")
GRID_SAMPLER, UPSAMPLE = "GridSampler3D", "UpsampleTrilinear3d"
GRID_SAMPLER_BACKWARD, UPSAMPLE_BACKWARD = "GridSampler3DBackward", "UpsampleTrilinear3dBackward"
OPERATORS = (GRID_SAMPLER, UPSAMPLE, GRID_SAMPLER_BACKWARD, UPSAMPLE_BACKWARD)
DEFAULT_PRODUCT, INFERENCE_SERIES = "Atlas A2", "Atlas inference series"
_INTERPOLATIONS, _PADDINGS = ("bilinear", "nearest"), ("zeros", "border", "reflection")
"""The names of the grid sampler's numbered modes."""
_SCALES = ("scales_d", "scales_h", "scales_w")

_NO_BFLOAT16 = ("float16", "float32", "float64")
_NO_FLOAT64 = ("float16", "bfloat16", "float32")
_PRODUCTS: dict[str, tuple[tuple[str, ...], ...]] = {
    "Ascend 950PR": (DTYPES, _NO_FLOAT64, DTYPES, ()),
    "Ascend 950DT": (DTYPES, _NO_FLOAT64, DTYPES, ()),
    "Atlas A3": (DTYPES,) * 4,
    DEFAULT_PRODUCT: (DTYPES,) * 4,
    "Atlas training series": (_NO_BFLOAT16,) * 4,
    INFERENCE_SERIES: ((), ("float16", "float32"), (), DTYPES),
    "Atlas 200I/500 A2": ((),) * 4,
}
"""The dtypes that each product takes, for each of the `OPERATORS` in turn."""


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


def check_tensors(
    operator: str, product: str, format: str, inputs: dict[str, Any], outputs: dict[str, Any]
) -> None:
    """Check the rules that all the operators share. The first input sets the dtype."""
    allowed, first = _dtypes(operator, product), next(iter(inputs))
    if not isinstance(format, str) or format not in FORMATS:
        raise invalid(f"format is {format!r}; choose one of {', '.join(FORMATS)}")
    for name, tensor in (inputs | outputs).items():
        if not isinstance(tensor, np.ndarray):
            raise invalid(f"{name} is a {type(tensor).__name__}; give a NumPy array")
        if tensor.dtype.name not in allowed:
            raise invalid(
                f"{name} has dtype {tensor.dtype.name}; {operator} on {product} takes {', '.join(allowed)}"
            )
        wanted = inputs[first].dtype.name
        if tensor.dtype.name != wanted:
            raise invalid(f"{name} has dtype {tensor.dtype.name} and {first} {wanted}; they must be equal")
        if tensor.ndim != 5:
            raise invalid(f"{name} has shape {tensor.shape}; it must have 5 axes")
    for name, tensor in outputs.items():
        _check_writable(name, tensor, inputs | outputs)


def _dtypes(operator: str, product: str) -> tuple[str, ...]:
    one_of("product", product, _PRODUCTS)
    column = OPERATORS.index(operator)
    if allowed := _PRODUCTS[product][column]:
        return allowed
    others = ", ".join(name for name, row in _PRODUCTS.items() if row[column])
    raise invalid(f"{operator} is unsupported on {product}; choose one of {others}")


def _check_writable(name: str, out: Array, tensors: dict[str, Array]) -> None:
    if not out.flags.writeable:
        raise invalid(f"{name} is read-only; give an array that can be written")
    for other, tensor in tensors.items():
        if other != name and np.shares_memory(out, tensor):
            raise invalid(f"{name} shares memory with {other}; give it an array of its own")


def checked_sampler(interpolation_mode: Any, padding_mode: Any, align_corners: Any) -> tuple[str, Any, bool]:
    """Give a grid sampler's options as `grid_sample` takes them."""
    mode = _checked_mode("interpolation_mode", interpolation_mode, _INTERPOLATIONS)
    padding = _checked_mode("padding_mode", padding_mode, _PADDINGS)
    return mode, padding, checked_flag("align_corners", align_corners)


def _checked_mode(name: str, value: Any, modes: Sequence[str]) -> str:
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


def check_shape(name: str, tensor: Array, shape: Shape, format: str) -> None:
    """Check that a tensor is an (N, C, D, H, W) of this shape, stored in this format."""
    wanted = StoredTensor(shape, tensor.dtype.name, format).shape_on_disk
    if tensor.shape != wanted:
        raise invalid(f"{name} has shape {tensor.shape}; in {format} it must be {wanted}")


def check_grid(source: Array, grid: Array) -> None:
    if grid.shape[-1] != 3 or len(grid) != len(source):
        raise invalid(
            f"grid has shape {grid.shape}; with the input's batch it must be ({len(source)}, Do, Ho, Wo, 3)"
        )


def checked_size(size: Any) -> Shape:
    given = np.asarray(size, dtype=object)
    if given.shape != (3,) or not all(is_integer(n) and n > 0 for n in given):
        raise invalid(f"output_size is {size!r}; give three positive integers (D, H, W)")
    return tuple(map(int, given))


def checked_factors(
    scales: Sequence[Any], align_corners: bool, lengths: Shape, counts: Shape
) -> Sequence[float | None]:
    """Give the scales if all three are used, or else None for each, so that the sizes set the steps."""
    if align_corners:
        return [None] * 3
    for name, scale in zip(_SCALES, scales):
        if not isinstance(scale, int | float | np.integer | np.floating):
            raise invalid(f"{name} is {scale!r}; give a finite number, or 0 to use output_size")
    if not all(scale > 0 for scale in scales):
        return [None] * 3
    return list(map(_checked_factor, _SCALES, scales, lengths, counts))


def _checked_factor(name: str, scale: float, length: int, count: int) -> float:
    if not (scale if isinstance(scale, int) else float(scale)) < 2**63:
        raise invalid(
            f"{name} is {scale!r}; give a finite number that an axis can grow by, or 0 to use output_size"
        )
    if (reached := math.floor(length * float(scale))) != count:
        raise invalid(
            f"{name} is {scale}, which turns {length} voxels into {reached}, but output_size has {count}; "
            "make them agree, or give 0 to use output_size"
        )
    return float(scale)
