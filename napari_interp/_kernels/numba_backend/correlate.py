"""Direct convolution: each tap is a shifted row of the padded box."""

import numpy as np

from napari_interp._kernels.arrays import Array, Shape, flat_view
from napari_interp._kernels.numba_backend.compiling import kernel, readable, unsigned
from napari_interp._kernels.numba_backend.rows import multiply_add, sum_rows


def correlate(padded: Array, weight: Array, stride: Shape, dilation: Shape, out: Array) -> None:
    source, _, strides = readable(np.ascontiguousarray(padded))
    gaps = (strides[1], *(step * gap for step, gap in zip(strides[2:], dilation)))
    channel, z, y, x = np.ix_(*(np.arange(n) * gap for n, gap in zip(weight.shape[1:], gaps)))
    steps = (strides[0], gaps[0] * weight.shape[1], strides[2] * stride[0], strides[3] * stride[1], stride[2])
    per_group = len(weight) * weight.shape[1] // padded.shape[1]
    offsets = (channel + z + y + x).ravel()
    _correlate(source, steps, offsets, weight.reshape(len(weight), -1), per_group, flat_view(out), out.shape)


@kernel
def _correlate(
    source: Array,
    steps: Shape,
    offsets: Array,
    weight: Array,
    per_group: int,
    result: tuple[Array, int, Shape],
    shape: Shape,
) -> None:
    out, out_first, out_steps = result
    for item, channel, z in np.ndindex(shape[:3]):
        taps = weight[channel]
        for y in range(shape[3]):
            base = item * steps[0] + channel // per_group * steps[1] + z * steps[2] + y * steps[3]
            at = (
                out_first + item * out_steps[0] + channel * out_steps[1] + z * out_steps[2] + y * out_steps[3]
            )
            if steps[4] == 1:
                sum_rows(out, at, source, base, 1, offsets, taps, 0, len(offsets), shape[4])
                continue
            row = out[at : at + shape[4]]
            row[:] = 0
            for tap in range(len(offsets)):
                for x in range(len(row)):
                    row[x] = multiply_add(
                        taps[tap], source[unsigned(base + offsets[tap] + x * steps[4])], row[x]
                    )
