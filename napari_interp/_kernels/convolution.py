"""Cross-correlation in three dimensions, and the choice among its forms."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_interp._kernels.arrays import Array, Box, DType, Shape, crop, working_dtype
from napari_interp._kernels.backend import chosen_backend, load
from napari_interp._kernels.checks import check_memory, one_of
from napari_interp._kernels.combined import PerChannel
from napari_interp._kernels.operator import Operator, Traits, within
from napari_interp._kernels.separable import guard_non_finite, separable
from napari_interp._kernels.stencil import Stencil
from napari_interp._kernels.weights import correlating

ConvMethod = Literal["auto", "direct", "matrix", "separable", "fft"]

_COLUMN_VALUES = 2**19
"""The size of the patch matrix of one box: small enough to be in cache when BLAS reads it."""


@dataclass(frozen=True, eq=False)
class Convolution:
    """`weight` is (cout, cin / groups, kd, kh, kw), in the type that sums are formed in."""

    stencil: Stencil
    weight: Array
    bias: Array | None
    groups: int
    method: str
    backend: str
    fill: float = 0.0
    _spectra: dict[Shape, Array] = field(default_factory=dict, repr=False)

    @cached_property
    def traits(self) -> Traits:
        cout, cin = len(self.weight), self.weight.shape[1] * self.groups
        step = math.prod(self.stencil.stride)
        values = cout + 2 * cin * step
        # Tiny boxes are slow, but under a long stride even a few outputs span a vast padded input.
        fewest = max(1, min(256 if self.method == "matrix" else 64, 2**23 // values))
        voxels = max((2**20 if self.backend == "numba" else 2**18) // values, fewest)
        if self.method == "matrix":
            voxels = max(2**21 // values, fewest)
        elif self.method == "fft":
            voxels, values = max(2**22 // values, math.prod(self.stencil.spans) // step, fewest), 6 * values
        scratch = (
            values + (_COLUMN_VALUES / voxels if self.method == "matrix" else 0)
        ) * self.weight.itemsize
        return Traits(
            self.stencil.shape,
            self.weight.dtype,
            voxels,
            scratch,
            aspect=(1, 1, 1) if self.method == "fft" else (1, 2, 16),
            takes=(cin,),
            gives=(cout,),
            blas=self.method == "matrix",
        )

    def needs(self, box: Box) -> Box:
        return self.stencil.needs(box)

    def pads(self, box: Box) -> bool:
        return self.stencil.pads(box)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        if block.dtype == out.dtype and not self.pads(box):
            padded = within(block, origin, self.needs(box))
        else:
            padded = self.stencil.padded(block, origin, box, self.fill, out.dtype)
        if self.method == "matrix":
            self._multiply(padded, out)
        elif self.method == "fft":
            guard_non_finite(self._transform, self._direct, padded, out)
        else:
            self._direct(padded, out)
        if self.bias is not None:
            out += self.bias.reshape(-1, 1, 1, 1)

    def _direct(self, padded: Array, out: Array) -> None:
        load(self.backend).correlate(padded, self.weight, self.stencil.stride, self.stencil.dilation, out)

    def _multiply(self, padded: Array, out: Array) -> None:
        """Weights times patches, a few rows of output at a time."""
        steps = np.array(padded.strides[2:])
        patches = as_strided(
            padded,
            (*padded.shape[:2], *self.stencil.kernel, *out.shape[2:]),
            (*padded.strides[:2], *(steps * self.stencil.dilation), *(steps * self.stencil.stride)),
        )
        weights = self.weight.reshape(self.groups, -1, self.weight[0].size)
        depth, height, width = out.shape[2:]
        rows = max(1, _COLUMN_VALUES // (len(out) * self.groups * weights.shape[2] * width))
        planes = max(1, rows // height)
        for z in range(0, depth, planes):
            for y in range(0, height, rows):
                part = (..., slice(z, z + planes), slice(y, y + rows), slice(None))
                columns = patches[part].reshape(len(out), self.groups, weights.shape[2], -1)
                _product_into(weights, columns, out[part])

    def _transform(self, padded: Array, out: Array) -> None:
        from scipy import fft

        size = tuple(fft.next_fast_len(n, real=True) for n in padded.shape[2:])
        spectrum = fft.rfftn(padded, size, axes=(2, 3, 4)).reshape(
            len(out), self.groups, -1, *size[:2], size[2] // 2 + 1
        )
        valid = tuple(
            slice(0, (n - 1) * step + 1, step) for n, step in zip(out.shape[2:], self.stencil.stride)
        )
        for channel in range(len(self.weight)):
            product = spectrum[:, channel * self.groups // len(self.weight)] * self._spectrum(channel, size)
            summed = product[:, 0] if product.shape[1] == 1 else product.sum(axis=1)
            out[:, channel] = fft.irfftn(summed, size, axes=(1, 2, 3), overwrite_x=True)[(..., *valid)]

    def _spectrum(self, channel: int, size: Shape) -> Array:
        """Conjugated, which makes the product a cross-correlation. Only a single kernel's is kept."""
        from scipy import fft

        if (found := self._spectra.get(size)) is None:
            dilated = np.zeros((self.weight.shape[1], *self.stencil.spans), self.weight.dtype)
            crop(dilated, (slice(None, None, gap) for gap in self.stencil.dilation))[...] = self.weight[
                channel
            ]
            found = fft.rfftn(dilated, size, axes=(1, 2, 3)).conj()
            if len(self.weight) == 1:
                self._spectra[size] = found
        return found


def _product_into(weights: Array, columns: Array, out: Array) -> None:
    try:
        target = out.reshape(len(out), *weights.shape[:2], -1, copy=False)
    except ValueError:
        out[...] = np.matmul(weights, columns).reshape(out.shape)
    else:
        np.matmul(weights, columns, out=target)


def factors(kernel: Array) -> list[Array] | None:
    """Three 1-D kernels whose outer product is this one to within its own rounding, if there are any."""
    exact = kernel.astype(np.float64)
    z, y, x = np.unravel_index(np.abs(exact).argmax(), exact.shape)
    pivot = exact[z, y, x] or 1.0
    if not np.isfinite(exact).all():
        return None
    lines = [exact[:, y, x], exact[z, :, x] / pivot, exact[z, y, :] / pivot]
    product = np.einsum("i,j,k->ijk", *lines)
    return lines if np.allclose(product, exact, rtol=8 * np.finfo(kernel.dtype).eps, atol=0) else None


def separable_filter(
    stencil: Stencil, lines: list[Array], source: DType, *, method: str, backend: str, fill: float = 0.0
) -> Operator:
    tables = tuple(
        correlating(
            line, stencil.starts(axis), stencil.dilation[axis], stencil.input_shape[axis], stencil.edge
        )
        for axis, line in enumerate(lines)
    )
    return separable(tables, source, method=method, backend=backend, fill=fill)


def _fastest(weight: Array, groups: int, stencil: Stencil, backend: str, splits: bool) -> str:
    """The rule behind "auto", from the measurements in docs/performance.md."""
    taps, outputs_per_group = math.prod(stencil.kernel), len(weight) // groups
    compiled = backend == "numba" and stencil.stride[2] == 1
    if splits and taps > (27 if compiled else 3):
        return "separable"
    # The compiled kernel shares its loads among four channels, given long rows and patches that fit in cache.
    if (
        compiled
        and outputs_per_group % 4 == 0
        and stencil.shape[2] >= 24
        and 1 < taps <= 1024 / weight.shape[1]
    ):
        return "direct"
    if outputs_per_group >= (8 if compiled else 2):
        return "matrix"
    if taps / math.prod(stencil.stride) > (700 if compiled else 80):
        return "fft"
    return "direct" if compiled or taps <= 3 else "matrix"


def convolution(
    stencil: Stencil,
    weight: Array,
    bias: Array | None,
    groups: int,
    source: DType,
    *,
    method: str,
    backend: str,
    fill: float = 0.0,
) -> Operator:
    """The operator from (cin, D, H, W) to (cout, d, h, w), for checked arguments."""
    one_of("method", method, get_args(ConvMethod))
    backend = chosen_backend(backend)
    weight = np.array(weight, working_dtype(source), order="C")
    bias = None if bias is None else bias.astype(weight.dtype)
    # Each output channel is an operator of its own, which pays only for a few of them.
    worth_trying = weight.shape[1] == 1 and (method == "separable" or (method == "auto" and len(weight) <= 4))
    lines = [found for kernel in weight[:, 0] if (found := factors(kernel))] if worth_trying else []
    splits = len(lines) == len(weight)
    if method == "auto":
        method = _fastest(weight, groups, stencil, backend, splits)
    if method != "separable":
        under = (weight.shape[1] * groups, *stencil.spans)
        check_memory(under, weight.dtype, "the input under the kernel", "use a smaller kernel or dilation")
        return Convolution(stencil, weight, bias, groups, method, backend, fill)
    if not splits:
        raise ValueError(
            "method 'separable' needs one input channel per group, and kernels that are outer products "
            f"of three 1-D kernels; this weight of shape {weight.shape} is not. Use method 'auto'"
        )
    build = partial(separable_filter, stencil, source=source, method="auto", backend=backend)
    return PerChannel(tuple(map(build, lines)), fill, groups, bias)
