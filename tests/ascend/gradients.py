"""The gradients that PyTorch's autograd gives, as arrays."""

import numpy as np
import pytest

MODES, PADDINGS = ("bilinear", "nearest"), ("zeros", "border", "reflection")


def autograd(forward, gradient, *inputs):
    torch = pytest.importorskip("torch")
    leaves = [torch.tensor(array, requires_grad=True) for array in inputs]
    forward(torch, *leaves).backward(torch.tensor(gradient))
    return [leaf.grad.numpy() for leaf in leaves]


def sampler_gradients(gradient, source, grid, *options):
    return autograd(
        lambda torch, *leaves: torch.nn.functional.grid_sample(*leaves, *options), gradient, source, grid
    )


def upsampler_gradient(gradient, input_shape, *options):
    def forward(torch, source):
        return torch.ops.aten.upsample_trilinear3d(source, gradient.shape[2:], *options)

    return autograd(forward, gradient, np.zeros(input_shape, gradient.dtype))[0]
