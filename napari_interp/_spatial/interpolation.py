"""The interpolation choices of the volume operations, and the operators that they lead to."""

from dataclasses import dataclass, replace
from typing import Literal, Self, cast, get_args

import numpy as np

from napari_interp._kernels.arrays import Array, DType
from napari_interp._kernels.backend import chosen_backend
from napari_interp._kernels.checks import one_of
from napari_interp._kernels.coordinates import AxisMap, snapped
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions, MappedPositions, Positions
from napari_interp._kernels.sampling import FILLING_EDGES, ROUNDINGS, Kernel, PaddingMode, Sampling, edge_of
from napari_interp._kernels.separable import Method, separable
from napari_interp._kernels.weights import resizing
from napari_interp._spatial.account import Sampled
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.plan import copied_dtype
from napari_interp._spatial.volume import Volume

Interpolation = Literal["auto", "linear", "nearest", "cubic", "area", "vote"]

_FOR_KIND = {"image": ("linear", "nearest", "cubic", "area"), "labels": ("nearest", "vote")}
_TRUE_CUBIC = -0.5
"""The only constant with which Keys' cubic reproduces a ramp, and so keeps positions."""


def index_matrix(matrix: Array) -> Array:
    """The top of a 4x4 matrix between indices, without the noise of the inverse that made it."""
    return snapped(matrix[:3])


def axis_positions(maps: list[AxisMap]) -> AffinePositions:
    matrix = per_axis([axis.scale for axis in maps], [axis.offset for axis in maps])
    return AffinePositions(index_matrix(matrix), tuple(axis.count for axis in maps))


@dataclass(frozen=True)
class Interpolator:
    volume: Volume
    sampling: Sampling
    votes: bool
    backend: str

    @classmethod
    def checked(
        cls,
        volume: Volume,
        interpolation: str,
        padding_mode: str,
        align_corners: bool,
        rounding: str,
        backend: str,
    ) -> Self:
        one_of("interpolation", interpolation, get_args(Interpolation))
        one_of("padding_mode", padding_mode, get_args(PaddingMode))
        one_of("rounding", rounding, ROUNDINGS)
        allowed = _FOR_KIND[volume.kind]
        name = allowed[0] if interpolation == "auto" else interpolation
        if name not in allowed:
            raise ValueError(
                f"interpolation {name!r} does not suit kind {volume.kind!r}; choose {' or '.join(allowed)}"
            )
        kernel = cast(Kernel, "linear" if name == "vote" else name)
        sampling = Sampling(kernel, edge_of(padding_mode, align_corners), rounding, _TRUE_CUBIC)
        return cls(volume, sampling, name == "vote", chosen_backend(backend))

    @property
    def fills(self) -> bool:
        return self.sampling.edge in FILLING_EDGES

    @property
    def _dtype(self) -> DType:
        """Wide integers that are only copied go through float64, so `dtype` can have them back exactly."""
        source = np.dtype(self.volume.data.dtype)
        if self.volume.kind == "image" and self.sampling.kernel == "nearest" and source.kind in "iu":
            return np.promote_types(source, np.float32)
        return copied_dtype(self.volume)

    def at_points(self, positions: Positions) -> Operator:
        if self.sampling.kernel == "area":
            raise ValueError(
                "interpolation 'area' needs output axes parallel to the input's; use linear or cubic"
            )
        shape, source = self.volume.shape[-3:], np.dtype(self.volume.data.dtype)
        return Points(positions, shape, source, self._dtype, self.sampling, self.backend, 0, self.votes)

    def along_axes(self, maps: list[AxisMap], antialias: bool, method: str) -> Operator:
        one_of("method", method, get_args(Method))
        kernel = self.sampling.kernel
        if antialias and (kernel == "nearest" or self.votes):
            raise ValueError(
                "antialias blends voxels, so it needs an image, and linear or cubic interpolation"
            )
        account = self.account_along(maps, antialias)
        if self.votes:
            # Snapped as a table's are, or rounding noise could put an end sample outside.
            return self.at_points(MappedPositions(account.positions, (snapped,)))
        tables = [
            resizing(axis, length, sampling)
            for axis, length, sampling in zip(maps, self.volume.shape[-3:], account.samplings)
        ]
        dtype = self._dtype
        return separable(tuple(tables), dtype, method=method, backend=self.backend, picks=kernel == "nearest")

    def account_at(self, positions: Positions) -> Sampled:
        return Sampled(positions, (self.sampling,) * 3, self.votes)

    def account_along(self, maps: list[AxisMap], antialias: bool) -> Sampled:
        steps = [round(abs(axis.scale), 12) or 1.0 for axis in maps]
        if self.sampling.kernel != "area":
            steps = [max(step, 1.0) if antialias else 1.0 for step in steps]
        samplings = tuple(replace(self.sampling, stretch=step) for step in steps)
        return Sampled(axis_positions(maps), samplings, self.votes, resizes=True)

    def aliasing_hints(self, source: Geometry, target: Geometry, antialias: bool) -> tuple[str, ...]:
        step = np.linalg.norm(
            (source.world_to_index @ target.affine)[:3, :3] * (np.array(source.shape) > 1)[:, None], axis=0
        ).max()
        if step < 1.05 or antialias or self.sampling.kernel == "area" or self.volume.kind == "labels":
            return ()
        return (
            f"Shrinking {step:.3g} times without antialiasing can lose thin structures; turn on antialias.",
        )
