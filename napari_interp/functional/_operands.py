"""The arrays of a convolution, checked against each other, in the one form that the kernels take."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from napari_interp._core.arguments import integers
from napari_interp._core.arrays import Array, check_real, untensored
from napari_interp._kernels.convolution import Convolution, convolution
from napari_interp._kernels.job import Job
from napari_interp._kernels.stencil import Stencil
from napari_interp.functional._tensors import as_5d, result_dtype, tensor


@dataclass(frozen=True, eq=False)
class Operands:
    """An input and a weight of five axes each, with the number of spatial axes that the user's had."""

    source: Array
    weight: Array
    bias: Array | None
    groups: int
    axes: int
    has_batch: bool

    @classmethod
    def checked(
        cls,
        input: ArrayLike,
        weight: ArrayLike,
        bias: ArrayLike | None,
        groups: int,
        *,
        axes: int,
        is_transposed: bool = False,
    ) -> Self:
        given = np.asarray(untensored(input))
        has_batch = given.ndim != axes + 1
        source = tensor("input", given if has_batch else given[None], (axes + 2,))
        kernels = np.asarray(untensored(weight))
        (groups,) = integers("groups", groups, 1)
        outputs = _output_channels(source, kernels, groups, is_transposed)
        offsets = None if bias is None else np.asarray(untensored(bias))
        if offsets is not None:
            check_real("bias", offsets.dtype)
            if offsets.shape != (outputs,):
                raise ValueError(
                    f"bias has shape {offsets.shape}; give ({outputs},), one for each output channel"
                )
        return cls(as_5d(source), as_5d(kernels), offsets, groups, axes, has_batch)

    def operator(
        self, stride: Any, padding: Any, dilation: Any, padding_mode: str, method: str, backend: str
    ) -> Convolution:
        lengths, kernel = self.source.shape[-self.axes :], self.weight.shape[-self.axes :]
        stencil = Stencil.checked(lengths, kernel, stride, padding, dilation, padding_mode)
        return convolution(stencil, self.weight, self.bias, self.groups, self.source.dtype, method, backend)

    def convolved(self, operator: Convolution) -> Array:
        return self.in_own_rank(Job(operator, self.source, result_dtype(self.source.dtype)).compute())

    def in_own_rank(self, result: Array) -> Array:
        """Drop from a result of five axes those that the user's input lacked."""
        result = result.reshape(*result.shape[:2], *result.shape[-self.axes :])
        return result if self.has_batch else result[0]


def _output_channels(source: Array, weight: Array, groups: int, is_transposed: bool) -> int:
    """Check a weight against the input, and count the channels that it gives."""
    check_real("weight", weight.dtype)
    if weight.ndim != source.ndim or weight.size == 0:
        channels = "Cin, Cout / groups" if is_transposed else "Cout, Cin / groups"
        taps = "Kd, Kh, Kw" if source.ndim == 5 else "Kh, Kw"
        raise ValueError(f"weight has shape {weight.shape}; give ({channels}, {taps}), none of them 0")
    if len(weight) % groups:
        side = "input" if is_transposed else "output"
        raise ValueError(f"weight has {len(weight)} {side} channels, which {groups} groups do not divide")
    outputs, inputs = len(weight), weight.shape[1] * groups
    if is_transposed:
        outputs, inputs = inputs, outputs
    if source.shape[1] != inputs:
        raise ValueError(
            f"input has {source.shape[1]} channels, but a weight of shape {weight.shape} "
            f"with groups={groups} takes {inputs}"
        )
    return outputs
