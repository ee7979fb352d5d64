"""The sizes of one ConvBias case, read from the example's arguments, and the L1 memory that they need."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from napari_interp._core.arguments import integers, one_of
from napari_interp._core.arrays import Shape
from napari_interp._kernels.stencil import Stencil
from napari_interp.ascend._bin import StoredTensor
from napari_interp.ascend._layouts import C0, blocks

HALF_TYPES = ("float16", "bfloat16")
FMAP, WEIGHT, BIAS, GOLDEN = FILES = ("fmap.bin", "weight.bin", "bias.bin", "golden.bin")

_STENCIL = "kd kh kw sD sH sW dD dH dW pD pH pW"
GENERATOR_ARGUMENTS = f"batch cin di hi wi cout {_STENCIL} dtype"
RUNNER_ARGUMENTS = f"batch di cin1 hi wi cin0 cout {_STENCIL} [device]"
_MAY_BE_ZERO = ("pD", "pH", "pW", "[device]")
_LARGEST = 2**32 - 1
_L1_BYTES = 524288


@dataclass(frozen=True)
class L1Budget:
    """The bytes of the NPU's L1 buffer that the ConvBias kernel needs for its weight, input and bias."""

    weight: int
    input: int
    bias: int = 64

    @property
    def total(self) -> int:
        return self.weight + self.input + self.bias

    @property
    def fits(self) -> bool:
        return self.total < _L1_BYTES

    def __str__(self) -> str:
        return (
            f"weight {self.weight} + input {self.input} + bias {self.bias} = {self.total} bytes, "
            f"{'below' if self.fits else 'not below'} the {_L1_BYTES} of L1"
        )


def l1_budget(
    size: Sequence[int],
    kernel: int | Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
) -> L1Budget:
    """Work out how much of the NPU's L1 buffer the ConvBias kernel needs, and whether a shape fits.

    The kernel loads whole rows of its input, so a shape with wide rows may not fit.

    Parameters
    ----------
    size : three integers
        The input's spatial shape (di, hi, wi), in voxels. Batch and channels do not count.
    kernel : int or three ints
        The kernel's shape (kd, kh, kw), in voxels. Here and below, one number stands for all three axes.
    stride : int or three ints
        The step between outputs, in input voxels.
    padding : int or three ints
        The voxels of zeros that are added on each side.
    dilation : int or three ints
        The step between the kernel's taps, in input voxels.

    Returns
    -------
    L1Budget
        `weight`, `input`, `bias` and their `total` are in bytes. `fits` is true if the total is below 524288.

    Examples
    --------
    >>> print(l1_budget((1, 32, 48), 1))
    weight 512 + input 3072 + bias 64 = 3648 bytes, below the 524288 of L1
    """
    input_shape, kernel_shape = integers("size", size), integers("kernel", kernel)
    return _stencil_budget(Stencil.checked(input_shape, kernel_shape, stride, padding, dilation, "zeros"))


def _stencil_budget(stencil: Stencil) -> L1Budget:
    _, hi, wi = stencil.input_shape
    _, kh, kw = stencil.kernel
    rows = min(hi, (16 // stencil.shape[2] + 1) * stencil.stride[1] + stencil.spans[1])
    return L1Budget(weight=kh * kw * 512, input=rows * wi * 32)


@dataclass(frozen=True)
class Problem:
    """One case of the ConvBias example: the sizes of a convolution, and its half type.

    The example's runner is told only the number of blocks of input channels, so a `cin` that comes from its
    arguments includes the padding channels.
    """

    batch: int
    cin: int
    cout: int
    stencil: Stencil
    dtype: str

    @property
    def files(self) -> dict[str, StoredTensor]:
        """What each of the example's four files holds, by the file's name."""
        stencil = self.stencil
        return {
            FMAP: StoredTensor((self.batch, self.cin, *stencil.input_shape), self.dtype, "NDC1HWC0"),
            WEIGHT: StoredTensor((self.cout, self.cin, *stencil.kernel), self.dtype, "FRACTAL_Z_3D"),
            BIAS: StoredTensor((self.cout,), "float32" if self.dtype == "bfloat16" else self.dtype, "ND"),
            GOLDEN: StoredTensor((self.batch, self.cout, *stencil.shape), "float32", "NDC1HWC0"),
        }

    @property
    def options(self) -> dict[str, Any]:
        """The keywords with which `conv3d` computes this case."""
        return {
            "stride": self.stencil.stride,
            "padding": self.stencil.before,
            "dilation": self.stencil.dilation,
        }

    @property
    def products(self) -> int:
        """The number of products that the device sums for each output."""
        return math.prod(self.stencil.kernel) * blocks(self.cin) * C0

    @property
    def runner_arguments(self) -> Shape:
        stencil = self.stencil
        di, hi, wi = stencil.input_shape
        triples = stencil.kernel + stencil.stride + stencil.dilation + stencil.before
        return (self.batch, di, blocks(self.cin), hi, wi, C0, self.cout, *triples)

    @property
    def l1_warning(self) -> str | None:
        if (budget := _stencil_budget(self.stencil)).fits:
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
    """Read the generator's arguments, which end in their own dtype, or else the runner's with `dtype`."""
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
