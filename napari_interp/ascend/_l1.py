"""Whether a convolution fits the L1 buffer of the ConvBias kernel, which loads whole rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from napari_interp._kernels.checks import integers
from napari_interp._kernels.stencil import Stencil

L1_BYTES = 524288


@dataclass(frozen=True)
class L1Budget:
    """The three terms, in bytes."""

    weight: int
    input: int
    bias: int = 64

    @property
    def total(self) -> int:
        return self.weight + self.input + self.bias

    @property
    def fits(self) -> bool:
        return self.total < L1_BYTES

    def __str__(self) -> str:
        return (
            f"weight {self.weight} + input {self.input} + bias {self.bias} = {self.total} bytes, "
            f"{'below' if self.fits else 'not below'} the {L1_BYTES} of L1"
        )


def l1_budget(
    size: Sequence[int],
    kernel: int | Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
) -> L1Budget:
    """The bytes of L1 that the ConvBias kernel needs: `weight`, `input`, `bias`, `total`, and if it `fits`.

    Parameters
    ----------
    size : (di, hi, wi)
        The input's spatial shape. Batch and channels do not count.
    kernel, stride, padding, dilation : int or three

    Examples
    --------
    >>> print(l1_budget((1, 32, 48), 1))
    weight 512 + input 3072 + bias 64 = 3648 bytes, below the 524288 of L1
    """
    return stencil_budget(
        Stencil.checked(
            integers("size", size), integers("kernel", kernel), stride, padding, dilation, "zeros"
        )
    )


def stencil_budget(stencil: Stencil) -> L1Budget:
    (_, hi, wi), (_, kh, kw), wo = stencil.input_shape, stencil.kernel, stencil.shape[2]
    rows = min(hi, (16 // wo + 1) * stencil.stride[1] + stencil.spans[1])
    return L1Budget(weight=kh * kw * 512, input=rows * wi * 32)
