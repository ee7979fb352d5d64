"""How finely a tool may have computed and stored its output."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from napari_interp._kernels.arrays import Array, DType, dtype_named, is_bfloat16, is_float, store

FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
IntegerRule = Literal["", "half_even", "half_away", "truncated"]
_INTEGER_RULES: tuple[IntegerRule, ...] = ("half_away", "half_even", "truncated")
_FEWEST_LEVELS = 16
"""Fewer distinct values than this fit a narrow type by chance, and rounding to it would excuse anything."""


@dataclass(frozen=True)
class Precision:
    stored: DType
    rounded: DType
    """The type that the values were rounded to before they were stored."""
    integers: IntegerRule = ""
    coarse: bool = False
    """Whether the sums themselves were formed in the `rounded` type, not just rounded to it once."""
    divisor: float = 1.0
    """What the input's integers were divided by, as scikit-image does without preserve_range."""

    @property
    def working(self) -> DType:
        """Our own sums for integers are in float64, so that their ties are exact."""
        return FLOAT64 if self.rounded == FLOAT64 or self.integers else FLOAT32

    @property
    def position_eps(self) -> float:
        return _eps(FLOAT64 if self.rounded == FLOAT64 and not self.integers else FLOAT32)

    @property
    def value_error(self) -> float:
        """The error of a sum of a few taps, relative to the largest."""
        return 2 * _eps(self.rounded) if self.coarse and not self.integers else 4 * self.position_eps

    @property
    def rounds(self) -> bool:
        return bool(self.integers) or self.rounded.itemsize < 4

    def finish(self, values: Array) -> Array:
        """The values as the tool would have stored them. It never reverses their order."""
        if not self.integers:
            return values.astype(self.rounded, copy=False).astype(self.stored, copy=False)
        if self.integers == "half_away":
            values = values + np.copysign(0.5, values)
        out = np.empty(values.shape, self.stored)
        store(np.rint(values) if self.integers == "half_even" else np.trunc(values), out)
        return out


def _eps(dtype: DType) -> float:
    return 2.0**-7 if is_bfloat16(dtype) else float(np.finfo(dtype).eps)


def _holds(output: Array, dtype: DType) -> bool:
    def fits(values: Array) -> bool:
        back = values.astype(dtype).astype(values.dtype)
        return bool(((back == values) | (values != values)).all())

    return fits(output.flat[:: output.size // 4096 + 1]) and fits(output)


def _divisor(source: Array, output: Array) -> float:
    if source.dtype.kind not in "iu" or not is_float(output.dtype):
        return 1.0
    limit, largest = np.iinfo(source.dtype).max, max(float(source.max()), -float(source.min()))
    shrunk = 0 < np.fmax.reduce(np.abs(output), axis=None) <= 2 * largest / limit
    return float(limit) if shrunk else 1.0


def precisions(source: Array, output: Array) -> list[list[Precision]]:
    """The output's own type first, then looser ones that its values allow. Those in one list are equals."""
    stored = output.dtype
    if not is_float(stored):
        once = [Precision(stored, stored, rule) for rule in _INTEGER_RULES]
        per_axis = [[Precision(stored, stored, "half_away", coarse=True)]] if stored == np.uint8 else []
        varied = len(np.unique(output.flat[:: output.size // 2**16 + 1])) >= _FEWEST_LEVELS
        return [once, *(per_axis if varied else [])]
    divisor = _divisor(source, output)
    narrower = [one for one in (FLOAT32, FLOAT16, dtype_named("bfloat16")) if one.itemsize < stored.itemsize]
    types = [stored, *(one for one in narrower if _holds(output, one))]
    whole = _holds(output, np.dtype(np.int32))
    if (len(types) > 1 or whole) and len(
        np.unique(output.flat[:: output.size // 2**20 + 1])
    ) < _FEWEST_LEVELS:
        types, whole = types[:1], False
    levels = [[Precision(stored, one, divisor=divisor)] for one in types]
    if whole and stored.itemsize > 2:
        levels.append([Precision(stored, np.dtype(np.int32), rule) for rule in _INTEGER_RULES])
    halves = [one for one in types if one.itemsize == 2]
    return levels + [[Precision(stored, one, coarse=True, divisor=divisor)] for one in halves]
