"""The rows of the benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from napari_interp import functional
from napari_interp._bench import peers
from napari_interp._bench.measuring import Scale
from napari_interp._core.arrays import Array
from napari_interp._spatial.deformations import make_transform
from napari_interp._spatial.filtering import gaussian
from napari_interp._spatial.transforms import Affine
from napari_interp._spatial.volume import Volume
from napari_interp._spatial.warping import warp

SHAPE = (128, 256, 256)
ROTATION = (5, 10, 15)
SIZES = ((256, 512, 512), (320, 180, 180), (64, 128, 128))


@dataclass(frozen=True)
class TimedWork:
    """One row of the benchmark: our call, and the peers' calls that give the same result."""

    name: str
    ours: Callable[..., Array]
    """Our call, which takes `backend`, and `method` if there are `methods`."""
    peers: Callable[[], peers.Peers]
    methods: tuple[str, ...] = ()
    interior: Callable[[], Array] | None = None
    """Where peers with another edge rule must still agree."""


def _voxels(operation: Callable[..., Volume], *args: Any, **options: Any) -> Array:
    return operation(*args, **options).data


def _interior(volume: Volume, transform: Affine) -> Array:
    ones = Volume(np.ones_like(volume.data), volume.affine)
    return warp(ones, transform, padding_mode="zeros").data == 1


def works(scale: Scale) -> Iterator[TimedWork]:
    data = scale.noise(*SHAPE)
    tensor = data[None, None]
    volume = Volume(data, np.eye(4))
    forms = ("gather", "matrix")
    for size in SIZES:
        wanted = scale.shape(*size)
        ours = partial(functional.interpolate, tensor, wanted)
        yield TimedWork(f"trilinear to {scale.text(*size)}", ours, partial(peers.resize, data, wanted), forms)
    turn = make_transform(volume, rotate=ROTATION)
    assert isinstance(turn, Affine)
    theta = np.pad(turn.matrix[:3, :3], ((0, 0), (0, 1))).astype(np.float32)
    grid = functional.affine_grid(theta[None], tensor.shape)
    for padding in ("zeros", "border", "reflection"):
        ours = partial(functional.grid_sample, tensor, grid, padding_mode=padding)
        yield TimedWork(f"grid_sample, {padding}", ours, partial(peers.grid_sample, data, grid, padding))
    ours = partial(_voxels, warp, volume, turn)
    others = partial(peers.affine_warp, data, turn.matrix)
    yield TimedWork("warp by an affine", ours, others, interior=partial(_interior, volume, turn))
    ours = partial(_voxels, gaussian, volume, sigma=2)
    yield TimedWork("Gaussian, sigma 2", ours, partial(peers.gaussian, data, 2), forms)
    for name, source, shape, methods in (
        ("conv3d 3x3x3", tensor, (1, 1, 3, 3, 3), ("direct", "matrix", "fft")),
        ("conv3d 7x7x7", tensor, (1, 1, 7, 7, 7), ("direct", "fft")),
        ("conv3d 16 to 32, 3x3x3", scale.noise(1, 16, 48, 48, 48), (32, 16, 3, 3, 3), ("direct", "matrix")),
        ("conv3d 64 to 128, 1x1x1", scale.noise(32, 64, 1, 32, 48), (128, 64, 1, 1, 1), ("direct", "matrix")),
    ):
        weight = np.random.default_rng(1).standard_normal((*scale.shape(*shape[:2]), *shape[2:]), np.float32)
        ours = partial(functional.conv3d, source, weight, padding="same")
        yield TimedWork(name, ours, partial(peers.conv3d, source, weight), methods)
