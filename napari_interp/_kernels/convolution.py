"""Cross-correlation in three dimensions, and the choice among its forms."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array, Box, DType, Shape, view_of, whole, working_dtype
from napari_interp._core.tiles import tile_shape
from napari_interp._kernels.backend import checked_backend, load
from napari_interp._kernels.explanation import Explanation, Fetch, summed
from napari_interp._kernels.operator import Operator, Traits, within
from napari_interp._kernels.separable import guard_non_finite, separable
from napari_interp._kernels.stencil import Layout, Stencil
from napari_interp._kernels.weights import FilteredAxis, correlating

ConvMethod = Literal["auto", "direct", "matrix", "separable", "fft"]

_COLUMN_VALUES = 2**19
"""The size of the patch matrix of one box: small enough to be in cache when BLAS reads it."""
_PADDED_VALUES = 2**23
"""The most padded input that one box should have, unless the kernel itself is near that size."""


@dataclass(frozen=True, eq=False)
class Convolution:
    """Cross-correlates (cin, D, H, W) with `weight`, giving (cout, d, h, w).

    `weight` is (cout, cin / groups, kd, kh, kw), in the type that sums are formed in.
    """

    stencil: Stencil
    weight: Array
    bias: Array | None
    groups: int
    method: str
    """The form that was asked for. The back end settles "auto"."""
    backend: str
    fill: float = 0.0
    lines: tuple[list[Array], ...] = ()
    """For each output channel, the three 1-D kernels whose outer product its kernel is, if all have them."""
    has_channels: bool = True
    """Whether the input has a channel axis. If it has none, a single output gets none either."""
    _spectra: dict[tuple[Shape, Shape], Array] = field(default_factory=dict, repr=False)

    @cached_property
    def form(self) -> str:
        if self.method != "auto":
            return self.method
        return load(self.backend).convolution_method(self.weight, self.groups, self.stencil, bool(self.lines))

    @cached_property
    def per_channel(self) -> list[Operator]:
        """In the separable form, the filter that makes each output channel."""
        if self.form != "separable":
            return []
        stencil, dtype = self.stencil, self.weight.dtype
        return [
            separable_filter(stencil, lines, dtype, method="auto", backend=self.backend, fill=self.fill)
            for lines in self.lines
        ]

    @cached_property
    def traits(self) -> Traits:
        cout, cin = len(self.weight), self.weight.shape[1] * self.groups
        traits = self.per_channel[0].traits if self.per_channel else self._dense_traits(cin, cout)
        traits = replace(traits, keeps_integers=False)
        if self.has_channels:
            return replace(traits, takes=(cin,), gives=(cout,))
        return replace(traits, gives=(cout,) if cout > 1 else ())

    def _dense_traits(self, cin: int, cout: int) -> Traits:
        stencil, dtype = self.stencil, self.weight.dtype
        # What a longer stride skips is not copied.
        step = math.prod(min(step, 2 * taps) for step, taps in zip(stencil.stride, stencil.kernel))
        values = cout + 2 * cin * step  # for each output voxel: itself, its input, and a padded copy of that
        # Tiny boxes are slow, but with a large kernel and stride even a few outputs have a vast input.
        fewest = max(1, min(256 if self.form == "matrix" else 64, _PADDED_VALUES // values))
        if self.form == "fft":
            voxels = max(2**22 // values, math.prod(stencil.spans) // step, fewest)
            traits = Traits(stencil.shape, dtype, voxels, 6 * values * dtype.itemsize, (1, 1, 1))
        elif self.form == "matrix":
            voxels = max(2**21 // values, fewest)
            scratch = (values + _COLUMN_VALUES / voxels) * dtype.itemsize
            traits = Traits(stencil.shape, dtype, voxels, scratch, (1, 2, 16), blas=True)
        else:
            voxels = max(load(self.backend).DIRECT_VALUES // values, fewest)
            traits = Traits(stencil.shape, dtype, voxels, values * dtype.itemsize, (1, 2, 16))
        return replace(traits, box_voxels=self._affordable_voxels(traits, cin))

    def _affordable_voxels(self, traits: Traits, cin: int) -> int:
        """Make the box smaller until its padded input fits, since under a dilation taps share no voxels."""
        voxels = traits.box_voxels
        most = max(_PADDED_VALUES, 8 * cin * math.prod(self.stencil.kernel))
        while voxels > 1:
            sides = tile_shape(traits.shape, voxels, traits.aspect)
            batch = voxels // math.prod(sides)
            if batch * cin * math.prod(self.stencil.layout(whole(sides)).shape) <= most:
                break
            voxels //= 2
        return voxels

    def needs(self, box: Box) -> Box:
        return self.per_channel[0].needs(box) if self.per_channel else self.stencil.needs(box)

    def pads(self, box: Box) -> bool:
        return self.stencil.pads(box)

    def write(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        block = block if self.traits.takes else block[:, None]
        out = out if self.traits.gives else out[:, None]
        if self.form == "separable":
            for channel, part in enumerate(self.per_channel):
                part.write(block[:, self._group_of(channel)], origin, box, out[:, channel])
        else:
            self._write_dense(block, origin, box, out)
        if self.bias is not None:
            out += self.bias.reshape(-1, 1, 1, 1)

    def explain(self, voxel: Shape, fetch: Fetch) -> Explanation:
        channel = voxel[0] if self.traits.gives else 0
        # The input channels of other groups are listed with weights of 0.
        weights = np.zeros((self.groups, *self.weight.shape[1:]))
        weights[self._group_of(channel)] = self.weight[channel]
        bias = 0.0 if self.bias is None else float(self.bias[channel])
        return summed(
            self.stencil.unweighted_taps(voxel[-3:]), fetch, self.fill, np.concatenate(weights), bias
        )

    def _group_of(self, channel: int) -> int:
        return channel * self.groups // len(self.weight)

    def _write_dense(self, block: Array, origin: Shape, box: Box, out: Array) -> None:
        layout = self.stencil.layout(box)
        if block.dtype == self.weight.dtype and not self.pads(box) and not any(layout.packed):
            padded = within(block, origin, self.needs(box))
        else:
            padded = self.stencil.padded(block, origin, box, self.fill, self.weight.dtype)
        if self.form == "matrix":
            self._multiply(layout, padded, out)
        elif self.form == "fft":
            guard_non_finite(partial(self._by_fft, layout), partial(self._direct, layout), padded, out)
        else:
            self._direct(layout, padded, out)

    def _direct(self, layout: Layout, padded: Array, out: Array) -> None:
        load(self.backend).correlate(padded, self.weight, layout.stride, layout.dilation, out)

    def _multiply(self, layout: Layout, padded: Array, out: Array) -> None:
        """Multiply the weights by patches of the input, a few rows of output at a time."""
        patches = self.stencil.patches(layout, padded, out.shape[2:])
        weights = self.weight.reshape(self.groups, -1, self.weight[0].size)
        depth, height, width = out.shape[2:]
        rows = max(1, _COLUMN_VALUES // (len(out) * self.groups * weights.shape[2] * width))
        planes = max(1, rows // height)
        for z in range(0, depth, planes):
            for y in range(0, height, rows):
                part = (..., slice(z, z + planes), slice(y, y + rows), slice(None))
                columns = patches[part].reshape(len(out), self.groups, weights.shape[2], -1)
                _product_into(weights, columns, out[part])

    def _by_fft(self, layout: Layout, padded: Array, out: Array) -> None:
        from scipy import fft

        size = tuple(fft.next_fast_len(n, real=True) for n in padded.shape[2:])
        spectrum = fft.rfftn(padded, size, axes=(2, 3, 4))
        spectrum = spectrum.reshape(len(out), self.groups, -1, *spectrum.shape[2:])
        valid = tuple(slice(0, (n - 1) * step + 1, step) for n, step in zip(out.shape[2:], layout.stride))
        for channel in range(len(self.weight)):
            product = spectrum[:, self._group_of(channel)] * self._spectrum(channel, size, layout.dilation)
            total = product[:, 0] if product.shape[1] == 1 else product.sum(axis=1)
            out[:, channel] = fft.irfftn(total, size, axes=(1, 2, 3), overwrite_x=True)[(..., *valid)]

    def _spectrum(self, channel: int, size: Shape, dilation: Shape) -> Array:
        """A kernel's spectrum, conjugated for cross-correlation. It is cached if there is only one kernel."""
        from scipy import fft

        if (size, dilation) in self._spectra:
            return self._spectra[size, dilation]
        spans = [(taps - 1) * gap + 1 for taps, gap in zip(self.stencil.kernel, dilation)]
        dilated = np.zeros((self.weight.shape[1], *spans), self.weight.dtype)
        view_of(dilated, [slice(None, None, gap) for gap in dilation])[...] = self.weight[channel]
        spectrum = fft.rfftn(dilated, size, axes=(1, 2, 3)).conj()
        if len(self.weight) == 1:
            self._spectra[size, dilation] = spectrum
        return spectrum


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


def _in_working_type(name: str, values: Array, source: DType) -> Array:
    """A copy in the type that sums are formed in. A number that would overflow there is refused."""
    with np.errstate(over="ignore", invalid="ignore"):
        copy = np.array(values, working_dtype(source), order="C")
        lost = np.isinf(copy) & np.isfinite(values)
    if lost.any():
        raise ValueError(
            f"{name} holds {float(values[lost][0]):g}, which is too large for {copy.dtype}; "
            "use smaller numbers, or a float64 input"
        )
    return copy


def separable_filter(
    stencil: Stencil, lines: list[Array], source: DType, *, method: str, backend: str, fill: float = 0.0
) -> Operator:
    """The operator for a kernel that is the outer product of three `lines`."""
    tables = []
    for axis, line in enumerate(lines):
        _in_working_type("the kernel", line, source)
        starts, length = stencil.starts(axis), stencil.input_shape[axis]
        table = correlating(line, starts, stencil.dilation[axis], length, stencil.edge)
        tables.append(replace(table, rule=FilteredAxis(stencil, axis, line)))
    return separable(tuple(tables), source, method=method, backend=backend, fill=fill)


def convolution(
    stencil: Stencil, weight: Array, bias: Array | None, groups: int, source: DType, method: str, backend: str
) -> Convolution:
    """Choose the form for checked arguments, and build its operator."""
    one_of("method", method, get_args(ConvMethod))
    backend = checked_backend(backend)
    weight = _in_working_type("the kernel", weight, source)
    bias = None if bias is None else _in_working_type("bias", bias, source)
    # Each output channel is an operator of its own, which pays only for a few of them.
    is_wanted = method == "separable" or (method == "auto" and len(weight) <= 4)
    factored = list(filter(None, map(factors, weight[:, 0]))) if is_wanted and weight.shape[1] == 1 else []
    separates = len(factored) == len(weight)
    if method == "separable" and not separates:
        raise ValueError(
            "this method filters one axis at a time, so it needs one input channel per group, and outer "
            f"products of 1-D kernels; a weight of shape {weight.shape} is not that. Use method 'auto'"
        )
    lines = tuple(factored) if separates else ()
    return Convolution(stencil, weight, bias, groups, method, backend, lines=lines)
