"""The hard cases that `check` tries, within what a kernel supports."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, DType, Shape
from napari_interp._diagnose.faults.functions import forward_of
from napari_interp._kernels.edges import edge_of

Choices = dict[str, list[Any]]
"""The values that may be tried for each option."""
FREE = object()
"""The choice that leaves a value to the case."""

_RESIZES: list[tuple[str, Shape, Shape, Shape]] = [
    ("unequal sides", (1, 2), (5, 7, 9), (8, 11, 20)),
    ("shrinking, in a batch", (3, 2), (9, 12, 14), (4, 5, 9)),
    ("input axes of length 1", (1, 1), (1, 6, 1), (3, 9, 4)),
    ("an input axis of length 1", (1, 1), (3, 1, 5), (4, 3, 7)),
    ("output axes of length 1", (1, 3), (4, 5, 6), (1, 3, 1)),
    ("axes that keep their length", (2, 1), (4, 5, 6), (4, 9, 6)),
    ("ties, by halving", (1, 1), (4, 8, 16), (2, 4, 8)),
    ("doubling", (1, 2), (3, 4, 6), (6, 8, 12)),
    ("ties, with aligned corners", (1, 1), (3, 5, 9), (5, 9, 17)),
    ("a tile's tail along W", (1, 2), (3, 4, 37), (4, 5, 67)),
    ("a tile's tail along H", (1, 1), (3, 21, 5), (4, 37, 7)),
    ("a tile's tail along D", (1, 1), (19, 4, 3), (35, 5, 6)),
    ("a tail of channels", (1, 35), (3, 4, 5), (4, 7, 6)),
    ("a long axis", (1, 1), (2, 3, 300), (3, 2, 701)),
    ("a tie that a division misses", (1, 1), (2, 3, 26), (4, 6, 64)),
]
"""What makes each resize hard, and then its (N, C), the input's sides and the output's. So too for grids."""
_FACTORS = [(2.0, 2.0, 2.0), (0.5, 1.5, 1.7), (1.3, 0.7, 2.6)]
_SCALED = [(4, 5, 7), (6, 9, 37), (11, 35, 8)]
"""Sides whose lengths every factor changes, since tools differ on an axis that keeps its length."""
_GRIDS: list[tuple[str, Shape, Shape, Shape]] = [
    ("positions inside", (1, 2), (5, 7, 9), (4, 5, 6)),
    ("positions outside", (3, 2), (4, 6, 7), (5, 6, 7)),
    ("positions far outside", (1, 1), (3, 4, 5), (4, 5, 7)),
    ("exact ends", (1, 2), (3, 5, 6), (3, 4, 5)),
    ("ties", (1, 1), (2, 4, 8), (5, 6, 7)),
    ("input axes of length 1", (1, 1), (1, 5, 1), (3, 4, 5)),
    ("one point", (2, 3), (3, 1, 4), (1, 1, 1)),
    ("a tile's tail", (1, 2), (4, 5, 6), (2, 17, 67)),
    ("a tail of channels", (1, 35), (3, 4, 5), (2, 3, 5)),
    ("a long axis", (1, 1), (2, 3, 300), (2, 19, 11)),
]
_CONVOLUTIONS: list[tuple[str, Shape, Shape, Shape, int]] = [
    ("unequal sides", (2, 3), (5, 7, 9), (3, 3, 3), 4),
    ("an even kernel", (1, 2), (5, 6, 8), (2, 3, 4), 2),
    ("axes of length 1", (1, 2), (1, 6, 1), (1, 3, 1), 3),
    ("a kernel of one tap", (3, 5), (3, 4, 5), (1, 1, 1), 3),
    ("a kernel as large as the input", (1, 1), (3, 4, 5), (3, 4, 5), 2),
    ("a tile's tail along W", (1, 2), (3, 4, 69), (1, 3, 3), 2),
    ("a tile's tail along D and H", (1, 1), (19, 37, 4), (3, 3, 1), 1),
    ("a tail of input channels", (1, 67), (4, 4, 5), (3, 2, 3), 2),
    ("a wide kernel", (1, 1), (7, 8, 9), (5, 5, 5), 1),
    ("a tail of output channels", (1, 2), (4, 5, 6), (1, 3, 2), 35),
]
"""What makes each convolution hard, and then its (N, C), the input's sides, the kernel's, and its filters."""
_CONVOLUTION_DRAWS = 8


@dataclass(frozen=True, eq=False)
class HardCase:
    """One call: what makes it hard, its arrays in the function's order, and its options."""

    hardness: str
    arrays: dict[str, Array | None]
    options: dict[str, Any]
    layouts: dict[str, str] = field(default_factory=dict)
    """The layout in memory of each array that is not to be contiguous."""
    gradient: str = ""
    """In a backward pass, the array whose gradient is judged. If it is empty, each one is."""

    @property
    def input(self) -> Array:
        source = self.arrays["input"]
        assert source is not None
        return source

    @property
    def has_limited_padding(self) -> bool:
        """Whether this is a convolution whose edge rule PyTorch allows only for less than a whole axis."""
        padding_mode = self.options.get("padding_mode", "zeros")
        return "weight" in self.arrays and edge_of(padding_mode) in ("mirror", "circular")

    @property
    def is_disputed(self) -> bool:
        """Whether PyTorch itself would fail this case, so that no kernel is held to it."""
        options = self.options
        if options.get("antialias"):
            # PyTorch 2.13 repeats its first row if it antialiases to a width of 1.
            return bool(np.ravel(options.get("size", 0))[-1] == 1)
        if self.has_limited_padding:
            padding = 0 if isinstance(options["padding"], str) else options["padding"]
            return bool(np.greater_equal(padding, self.input.shape[2:]).any())
        return False


def _has_room(options: dict[str, Any]) -> bool:
    """Whether a transposed convolution's output_padding is less than its stride or its dilation."""
    return bool(np.less(options["output_padding"], np.maximum(options["stride"], options["dilation"])).all())


class Maker:
    """The maker of one type's cases from seeded random values."""

    def __init__(self, choices: Choices, dtype: DType, axes: int, seed: int) -> None:
        self._choices, self._dtype, self._axes = choices, dtype, axes
        self._random = np.random.default_rng(seed)

    def _noise(self, *shape: int) -> Array:
        """Draw values of three decimals, which can be read in a report and still fill a float's digits."""
        return self._random.standard_normal(shape).round(3).astype(self._dtype)

    def _one(self, name: str, own: Any = None) -> Any:
        """Choose a supported value at random, which is the case's own if that is left free."""
        choices = self._choices[name]
        choice = choices[self._random.integers(len(choices))]
        return own if choice is FREE else choice

    def _input(self, leading: Shape, lengths: Shape) -> Array:
        batch, channels = self._one("batch", leading[0]), self._one("channels", leading[1])
        return self._noise(batch, channels, *lengths[-self._axes :])

    def _in_own_axes(self, hardness: str) -> str:
        """Reword a hardness that names an axis which these arrays lack."""
        names_lacking_axis = any(f"along {letter}" in hardness for letter in "DH"[: 3 - self._axes])
        return "odd sides" if names_lacking_axis else hardness

    def _combinations(self, *skipped: str) -> Iterator[dict[str, Any]]:
        names = [name for name in self._choices if name not in ("batch", "channels", *skipped)]
        for values in product(*(self._choices[name] for name in names)):
            yield dict(zip(names, values))

    def _resizes(self) -> Iterator[HardCase]:
        for options in self._combinations("size", "scale_factor"):
            if options["mode"] in ("nearest", "nearest-exact", "area", "lanczos"):
                # These modes have a choice of neither option, so their cases are made only once.
                options.pop("antialias", None)
                if options.pop("align_corners") and False in self._choices["align_corners"]:
                    continue
            if options["mode"] == "lanczos":
                options["antialias"] = True
            for hardness, leading, lengths, counts in _RESIZES:
                hardness = self._in_own_axes(hardness)
                if size := self._one("size", counts[-self._axes :]):
                    source = self._input(leading, lengths)
                    yield HardCase(hardness, {"input": source}, {"size": size, **options})
            yield from self._by_factors(options)

    def _by_factors(self, options: dict[str, Any]) -> Iterator[HardCase]:
        takes_no_size = self._choices["size"] == [None]
        pairs = product([*_SCALED, (19, 4, 150)], _FACTORS) if takes_no_size else zip(_SCALED, _FACTORS)
        for lengths, factors in pairs:
            if factor := self._one("scale_factor", factors[-self._axes :]):
                source = self._input((1, 2), lengths)
                yield HardCase("a scale factor", {"input": source}, {"scale_factor": factor, **options})

    def _grid(self, hardness: str, shape: Shape, lengths: Shape, corners: bool) -> Array:
        if hardness == "exact ends":
            return self._random.choice([-1.0, 0.0, 1.0], shape)
        if hardness == "ties":
            # The positions are centres and faces of voxels, some outside. Each is exact in any float type.
            sides = np.array(lengths[::-1]) - corners
            return self._random.integers(-sides - 2, sides + 3, shape) / sides
        reach = {"positions inside": 0.7, "positions far outside": 4.5}.get(hardness, 1.3)
        return self._random.uniform(-reach, reach, shape).round(3)

    def _samplings(self) -> Iterator[HardCase]:
        for options, (hardness, leading, lengths, counts) in product(self._combinations(), _GRIDS):
            corners = bool(options["align_corners"])
            if corners and hardness == "ties":
                lengths = tuple(length + 1 for length in lengths)
            source = self._input(leading, lengths)
            shape = (len(source), *counts[-self._axes :], self._axes)
            grid = self._grid(hardness, shape, source.shape[2:], corners)
            yield HardCase(hardness, {"input": source, "grid": grid.astype(self._dtype)}, options)

    def _convolution_options(self, is_plain: bool) -> dict[str, Any]:
        names = [name for name in self._choices if name not in ("batch", "channels", "kernel_size")]
        options = {name: self._choices[name][0] if is_plain else self._one(name) for name in names}
        # PyTorch has "same" only for a stride of 1.
        if options["padding"] == "same" and 1 in self._choices["stride"]:
            options["stride"] = 1
        if "output_padding" in options and not _has_room(options):
            others = (options | {"output_padding": extra} for extra in self._choices["output_padding"][::-1])
            return next(filter(_has_room, others), options)
        return options

    def cases(self, name: str) -> Iterator[HardCase]:
        """Make the cases of the function with this name."""
        makers = {"interpolate": self._resizes, "grid_sample": self._samplings}
        return makers.get(forward_of(name), self._convolutions)()

    def _convolutions(self) -> Iterator[HardCase]:
        for draw in range(_CONVOLUTION_DRAWS):
            for hardness, leading, lengths, kernel, filters in _CONVOLUTIONS:
                hardness = self._in_own_axes(hardness)
                options = self._convolution_options(is_plain=draw == 0)
                has_bias, groups = options.pop("bias"), options["groups"]
                taps = np.broadcast_to(self._one("kernel_size", kernel[-self._axes :]), self._axes)
                spans = (taps - 1) * options["dilation"] + 1
                channels = self._one("channels", leading[1] * groups)
                is_transposed = "output_padding" in options
                if channels % groups or (is_transposed and not _has_room(options)):
                    continue
                shortest = 2 * np.array(options["padding"]) + 1 if is_transposed else spans
                sides = np.maximum(lengths[-self._axes :], shortest)
                source = self._noise(self._one("batch", leading[0]), channels, *sides)
                pairs = (channels, filters) if is_transposed else (filters * groups, channels // groups)
                weight = self._noise(*pairs, *taps)
                bias = self._noise(filters * groups) if has_bias else None
                yield HardCase(hardness, {"input": source, "weight": weight, "bias": bias}, options)
