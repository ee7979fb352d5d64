"""The backward passes and the transposed convolution, against PyTorch's."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from napari_interp import functional
from napari_interp._bench.measuring import Lines, Scale, disagreement, heading, ms, row
from napari_interp._bench.peers import in_torch
from napari_interp._bench.works import ROTATION, SHAPE, SIZES
from napari_interp._core.arrays import Array
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume

_FEATURES = (2, 16, 48, 48, 48)
_IMAGES = (2, 3, 512, 512)

Work = tuple[str, partial[Any], Callable[[], Any] | None]
"""A row's name, our call, and PyTorch's if that is installed."""


def _autograd(name: str, gradient: Array, *arrays: Array, **options: Any) -> Callable[[], Any] | None:
    """Run PyTorch's forward pass once, so that only the backward pass is timed."""
    if not find_spec("torch"):
        return None
    import torch

    tensors = [torch.from_numpy(array).requires_grad_() for array in arrays]
    output = getattr(torch.nn.functional, name)(*tensors, **options)
    return partial(torch.autograd.grad, output, tensors, torch.from_numpy(gradient), retain_graph=True)


def _resize(name: str, source: Array, gradient: Array) -> Work:
    theirs = _autograd("interpolate", gradient, source, size=gradient.shape[2:], mode="trilinear")
    return name, partial(functional.interpolate_backward, gradient, source.shape), theirs


def _sampler(name: str, source: Array, **options: Any) -> Work:
    turn, axes = make_transform(Volume(np.zeros((2, 2, 2)), np.eye(4)), rotate=ROTATION), source.ndim - 2
    assert isinstance(turn, Affine)
    theta = np.pad(turn.matrix[:axes, :axes], ((0, 0), (0, 1))).astype(np.float32)
    grid = functional.affine_grid(np.array([theta] * len(source)), source.shape)
    theirs = _autograd("grid_sample", source, source, grid, align_corners=False, **options)
    return name, partial(functional.grid_sample_backward, source, source, grid, **options), theirs


def _works(scale: Scale) -> Iterator[Work]:
    volume, features = scale.noise(1, 1, *SHAPE), scale.noise(*_FEATURES)
    for size in SIZES:
        yield _resize(f"interpolate_backward from {scale.text(*size)}", volume, scale.noise(1, 1, *size))
    yield _resize("interpolate_backward, features doubled", features, scale.noise(2, 16, 96, 96, 96))
    for padding in ("zeros", "border", "reflection"):
        yield _sampler(f"grid_sample_backward, {padding}", volume, padding_mode=padding)
    yield _sampler("grid_sample_backward, features", features)
    yield _sampler("grid_sample_backward, images", scale.noise(*_IMAGES))
    channels = features.shape[1]
    weight = np.random.default_rng(1).standard_normal((channels, channels, 3, 3, 3), np.float32)
    theirs = _autograd("conv3d", features, features, weight, weight[:, 0, 0, 0, 0].copy(), padding=1)
    ours = partial(functional.conv3d_backward, features, features, weight, padding=1)
    yield "conv3d_backward, features, 3x3x3", ours, theirs
    enlarge = partial(functional.conv_transpose3d, features, weight, stride=2)
    peer = in_torch("conv_transpose3d", features, weight, stride=2)
    yield "conv_transpose3d, features, 3x3x3, stride 2", enlarge, peer.call if peer else None


def _agree(name: str, ours: Any, theirs: Any) -> None:
    for mine, other in zip(*(part if isinstance(part, tuple) else (part,) for part in (ours, theirs))):
        # Under a tie the grid's gradient takes either side, and a processor's rounding decides which.
        if np.mean(np.abs(mine - np.asarray(other)) > 1e-3 * np.abs(mine).max()) > 1e-4:
            raise disagreement(f"the results of {name} differ")


def gradients(scale: Scale) -> Lines:
    yield from heading("Work, ms", "Ours", "NumPy alone", "PyTorch", "PyTorch / ours")
    for name, ours, theirs in _works(scale):
        calls: list[Callable[[], Any]] = [ours, partial(ours, backend="numpy")]
        if theirs:
            calls.append(theirs)
        for call in calls[1:]:
            _agree(name, ours(), call())
        mine, alone, *other = scale.race(*calls)
        against = (ms(other[0]), f"{other[0] / mine:.1f}x") if other else ("-", "-")
        yield row(name, ms(mine), ms(alone), *against)
