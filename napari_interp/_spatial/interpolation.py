"""The options that every resize and warp shares, and the plans that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast, get_args

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._kernels.arguments import one_of
from napari_interp._kernels.arrays import Array, DType
from napari_interp._kernels.backend import chosen_backend
from napari_interp._kernels.coordinates import AxisMap, snapped
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions, Positions
from napari_interp._kernels.sampling import FILLING_EDGES, ROUNDINGS, Kernel, PaddingMode, Sampling, edge_of
from napari_interp._kernels.separable import Method, separable
from napari_interp._kernels.weights import resizing
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.plan import Plan, computing_dtype, make_plan
from napari_interp._spatial.volume import Volume, geometry_of

Interpolation = Literal["auto", "linear", "nearest", "cubic", "area", "vote"]
WarpInterpolation = Literal["auto", "linear", "nearest", "cubic", "vote"]

INTERPOLATIONS = {"image": ("linear", "nearest", "cubic", "area"), "labels": ("nearest", "vote")}
"""What suits each kind of volume. "auto" means the first."""
_TRUE_CUBIC = -0.5
"""The only constant with which Keys' cubic reproduces a ramp, and so keeps positions."""
_SKIPPING_STEP = 1.95
"""From a step of two voxels on, linear interpolation can give one of them no weight at all."""
_BLENDED_MASK = (
    "This is a mask, but it is blended as an image, which invents values and drops the names of its labels. "
    "Read it as labels (in a command, with --labels), or choose the interpolation to blend it."
)


def index_matrix(matrix: Array) -> Array:
    """The top of a 4x4 matrix between indices, without the noise of the inverse that made it."""
    return snapped(matrix[:3])


def axis_positions(maps: Sequence[AxisMap]) -> AffinePositions:
    matrix = per_axis([axis.scale for axis in maps], [axis.offset for axis in maps])
    return AffinePositions(index_matrix(matrix), tuple(axis.count for axis in maps), of_resize=True)


@dataclass(frozen=True)
class Interpolator:
    """A volume and the options for sampling it, checked. Given positions and a grid, it makes the plan."""

    volume: Volume
    interpolation: str
    padding_mode: str
    rounding: str
    fill: float | None
    dtype: DTypeLike | None
    backend: str
    align_corners: bool = False
    antialias: bool = False
    method: str = "auto"

    def __post_init__(self) -> None:
        one_of("interpolation", self.interpolation, get_args(Interpolation))
        one_of("padding_mode", self.padding_mode, get_args(PaddingMode))
        one_of("rounding", self.rounding, ROUNDINGS)
        one_of("method", self.method, get_args(Method))
        name, kind, allowed = self.interpolation, self.volume.kind, INTERPOLATIONS[self.volume.kind]
        if name not in ("auto", *allowed):
            remedy = "read a mask as labels, or " if name in INTERPOLATIONS["labels"] else ""
            raise ValueError(
                f"interpolation {name!r} does not suit kind {kind!r}; {remedy}choose {' or '.join(allowed)}"
            )

    @cached_property
    def _sampling(self) -> Sampling:
        # A vote weighs its labels as linear interpolation weighs its taps.
        kernels = {"auto": INTERPOLATIONS[self.volume.kind][0], "vote": "linear"}
        kernel = cast(Kernel, kernels.get(self.interpolation, self.interpolation))
        return Sampling(kernel, edge_of(self.padding_mode, self.align_corners), self.rounding, _TRUE_CUBIC)

    @property
    def _copied_dtype(self) -> DType:
        """Wide integers that are only copied go through float64, so `dtype` can have them back exactly."""
        source = np.dtype(self.volume.data.dtype)
        if self.volume.kind == "image" and self._sampling.kernel == "nearest" and source.kind in "iu":
            return np.promote_types(source, np.float32)
        return computing_dtype(self.volume, self.dtype)

    def at_points(self, positions: Positions, target: Geometry) -> Plan:
        """The plan that samples at any positions."""
        if self.antialias:
            raise ValueError(
                "antialias needs output axes parallel to the input's; smooth with a Gaussian first"
            )
        if self.interpolation == "area":
            raise ValueError(
                "interpolation 'area' needs output axes parallel to the input's; use linear or cubic"
            )
        shape, source = self.volume.shape[-3:], np.dtype(self.volume.data.dtype)
        backend, votes = chosen_backend(self.backend), self.interpolation == "vote"
        operator = Points(positions, shape, source, self._copied_dtype, self._sampling, backend, 0, votes)
        # A position that is NaN gets the fill under every padding mode, and only a matrix never gives one.
        return self._plan(operator, target, may_be_nan=not isinstance(positions, AffinePositions))

    def along_axes(self, maps: list[AxisMap], target: Geometry) -> Plan:
        """The plan for a grid whose axes are parallel to the volume's."""
        picks = self._sampling.kernel == "nearest"
        if self.antialias and (picks or self.interpolation == "vote"):
            raise ValueError(
                "antialias blends voxels, so it needs an image, and linear or cubic interpolation"
            )
        if self.interpolation == "vote":
            return self.at_points(axis_positions(maps), target)
        tables = tuple(
            resizing(axis, length, replace(self._sampling, stretch=self._stretch(axis)))
            for axis, length in zip(maps, self.volume.shape[-3:])
        )
        operator = separable(
            tables, self._copied_dtype, method=self.method, backend=self.backend, picks=picks
        )
        plan = self._plan(operator, target)
        return replace(plan, hints=plan.hints + self._aliasing_hints(target))

    def _stretch(self, axis: AxisMap) -> float:
        """How many times the kernel is widened along this axis."""
        step = round(abs(axis.scale), 12) or 1.0
        if self.interpolation == "area":
            return step
        return max(step, 1.0) if self.antialias else 1.0

    def _plan(self, operator: Operator, target: Geometry, may_be_nan: bool = False) -> Plan:
        uses_fill = may_be_nan or self._sampling.edge in FILLING_EDGES
        blends = self.volume.kind == "image" and self._sampling.kernel != "nearest"
        plan = make_plan(
            self.volume, operator, target, self.dtype, self.fill, uses_fill=uses_fill, blends=blends
        )
        if blends and self.interpolation == "auto" and self.volume.description.labels:
            plan = replace(plan, hints=(), alerts=(_BLENDED_MASK,))
        return replace(plan, align_corners=bool(self.align_corners))

    def _aliasing_hints(self, target: Geometry) -> tuple[str, ...]:
        source = geometry_of(self.volume)
        steps = (source.world_to_index @ target.affine)[:3, :3]
        # An axis of one voxel has nothing to skip.
        step = np.linalg.norm(steps[np.array(source.shape) > 1], axis=0).max()
        if (
            step < _SKIPPING_STEP
            or self.antialias
            or self.interpolation == "area"
            or self.volume.kind == "labels"
        ):
            return ()
        return (
            f"Shrinking {step:.3g} times without antialiasing can lose thin structures; turn on antialias.",
        )
