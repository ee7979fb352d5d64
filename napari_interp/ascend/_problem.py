"""One ConvBias case, from the arguments of the example's generator or of its runner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from napari_interp._kernels.arrays import Shape
from napari_interp._kernels.checks import one_of
from napari_interp._kernels.stencil import Stencil
from napari_interp.ascend._bin import Stored
from napari_interp.ascend._l1 import stencil_budget
from napari_interp.ascend._layouts import C0, blocks

HALF_TYPES = ("float16", "bfloat16")
FMAP, WEIGHT, BIAS, GOLDEN = FILES = ("fmap.bin", "weight.bin", "bias.bin", "golden.bin")

_STENCIL = "kd kh kw sD sH sW dD dH dW pD pH pW"
GENERATOR_ARGUMENTS = f"batch cin di hi wi cout {_STENCIL} dtype"
RUNNER_ARGUMENTS = f"batch di cin1 hi wi cin0 cout {_STENCIL} [device]"
_MAY_BE_ZERO = ("pD", "pH", "pW", "[device]")
_LARGEST = 2**32 - 1


@dataclass(frozen=True)
class Problem:
    """The runner is told only the blocks of input channels, so its `cin` includes their padding."""

    batch: int
    cin: int
    cout: int
    stencil: Stencil
    dtype: str

    @property
    def files(self) -> dict[str, Stored]:
        stencil = self.stencil
        return {
            FMAP: Stored((self.batch, self.cin, *stencil.input_shape), self.dtype, "NDC1HWC0"),
            WEIGHT: Stored((self.cout, self.cin, *stencil.kernel), self.dtype, "FRACTAL_Z_3D"),
            BIAS: Stored((self.cout,), "float32" if self.dtype == "bfloat16" else self.dtype, "ND"),
            GOLDEN: Stored((self.batch, self.cout, *stencil.shape), "float32", "NDC1HWC0"),
        }

    @property
    def products(self) -> int:
        """How many the device sums for each output."""
        return math.prod(self.stencil.kernel) * blocks(self.cin) * C0

    @property
    def runner_arguments(self) -> Shape:
        stencil = self.stencil
        di, hi, wi = stencil.input_shape
        triples = stencil.kernel + stencil.stride + stencil.dilation + stencil.before
        return (self.batch, di, blocks(self.cin), hi, wi, C0, self.cout, *triples)

    @property
    def l1_warning(self) -> str | None:
        if (budget := stencil_budget(self.stencil)).fits:
            return None
        return f"this shape would not fit the kernel: {budget}; use narrower rows (wi) or a smaller kernel"


def split_words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def parse_generator(words: Sequence[str]) -> Problem:
    if len(words) != 19 or words[-1].isdecimal():
        raise ValueError(
            f"got {len(words)} arguments{_ending(words)}; the generator takes 18 numbers and then "
            f"{' or '.join(HALF_TYPES)}: {GENERATOR_ARGUMENTS}"
        )
    batch, cin, di, hi, wi, cout, *triples = _numbers(words[:-1], GENERATOR_ARGUMENTS)
    return _problem(batch, cin, cout, (di, hi, wi), triples, words[-1])


def parse_runner(words: Sequence[str], dtype: str) -> Problem:
    if len(words) not in (19, 20) or words[-1] in HALF_TYPES:
        raise ValueError(
            f"got {len(words)} arguments{_ending(words)}; the runner takes 19 or 20 numbers and no dtype, "
            f"in another order than the generator: {RUNNER_ARGUMENTS}"
        )
    batch, di, cin1, hi, wi, cin0, cout, *triples = _numbers(words, RUNNER_ARGUMENTS)
    if cin0 != C0:
        raise ValueError(f"cin0 is {cin0}; it must be {C0}. The runner's order is {RUNNER_ARGUMENTS}")
    return _problem(batch, cin1 * C0, cout, (di, hi, wi), triples, dtype)


def parse_either(text: str, dtype: str) -> Problem:
    """The generator's arguments end in a dtype, which then counts. The runner's end in a number."""
    words = split_words(text)
    if len(words) not in (19, 20):
        raise ValueError(
            f"got {len(words)} arguments; give the generator's 19 ({GENERATOR_ARGUMENTS}) "
            f"or the runner's 19 or 20 ({RUNNER_ARGUMENTS})"
        )
    return parse_generator(words) if words[-1][0].isalpha() else parse_runner(words, dtype)


def _ending(words: Sequence[str]) -> str:
    return f", ending in {words[-1]!r}" if words else ""


def _numbers(words: Sequence[str], names: str) -> list[int]:
    for name, word in zip(names.split(), words):
        least = 0 if name in _MAY_BE_ZERO else 1
        if not (word.isdecimal() and least <= float(word) <= _LARGEST):
            raise ValueError(f"{name.strip('[]')} is {word!r}; give a whole number, {least} to {_LARGEST}")
    return list(map(int, words))


def _problem(batch: int, cin: int, cout: int, size: Shape, triples: Sequence[int], dtype: str) -> Problem:
    one_of("dtype", dtype, HALF_TYPES)
    kernel, stride, dilation, padding = (tuple(triples[first : first + 3]) for first in (0, 3, 6, 9))
    return Problem(batch, cin, cout, Stencil.checked(size, kernel, stride, padding, dilation, "zeros"), dtype)
