"""Check the options that every resize and warp shares, and make the plan that they lead to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import checked_fill, one_of
from napari_interp._core.arrays import Array, DType, Shape, is_float, native, working_dtype
from napari_interp._kernels.antialiasing import MOST_SAMPLES, Antialiased
from napari_interp._kernels.backend import checked_backend
from napari_interp._kernels.coordinates import AxisMap, snapped
from napari_interp._kernels.edges import FILLING_EDGES, edge_of
from napari_interp._kernels.labelling import BestClass, Voting
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import AffinePositions, Positions
from napari_interp._kernels.sampling import ROUNDINGS, SKIPPING_STEP, Sampling, sampling_of
from napari_interp._kernels.separable import Method, separable
from napari_interp._kernels.shapes import ON_A_CENTRE, LabelShapes
from napari_interp._kernels.taps import holds_fill
from napari_interp._kernels.weights import resizing
from napari_interp._spatial.geometry import Geometry, per_axis
from napari_interp._spatial.interpolations import (
    INTERPOLATIONS,
    InterpolationRule,
    interpolations_for,
    names_per_axis,
    rules_per_axis,
)
from napari_interp._spatial.masks import looks_like_mask
from napari_interp._spatial.plan import Plan, computing_dtype, make_plan
from napari_interp._spatial.scores import checked_classes, labels_plan
from napari_interp._spatial.volume import Volume, geometry_of

_WIDE = np.dtype(np.float64)
_TRUE_CUBIC = -0.5
"""The only constant with which Keys' cubic reproduces a ramp, and so keeps positions."""
_USUAL_ROUNDING = "round_prefer_ceil"
_BLENDED_MASK = (
    "This looks like a mask, but it is blended as an image, which invents values. Read it as labels "
    "(in a command, with --labels), or name an interpolation to blend it."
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
    interpolation: str | Sequence[str]
    padding_mode: str
    rounding: str
    fill: float | None
    dtype: DTypeLike | None
    backend: str
    align_corners: bool = False
    antialias: bool | None = False
    """Whether to antialias. None does so where an image's interpolation is "auto" and would skip voxels."""
    method: str = "auto"
    argmax: bool = False

    def __post_init__(self) -> None:
        names = names_per_axis(self.interpolation)
        edge_of(self.padding_mode)
        one_of("rounding", self.rounding, ROUNDINGS)
        one_of("method", self.method, get_args(Method))
        checked_backend(self.backend)
        if self.argmax:
            checked_classes(self.volume)
        kind = self.volume.kind
        allowed = interpolations_for(self.volume.kind)
        for name in names:
            if name not in ("auto", *allowed):
                may_be_mask = name in interpolations_for("labels") and not self.argmax
                remedy = "read a mask as labels, or " if may_be_mask else ""
                raise ValueError(
                    f"interpolation {name!r} does not suit kind {kind!r}; "
                    f"{remedy}choose {' or '.join(allowed)}"
                )
        if self._votes and self._follows_shapes:
            raise ValueError(
                f"interpolation is {self.interpolation!r}; mix nearest with either shape or vote"
            )
        if self.antialias and (self._copies or kind == "labels"):
            raise ValueError(
                "antialias blends voxels, so it needs an image, and linear, cubic or spline interpolation"
            )

    @cached_property
    def _rules(self) -> tuple[InterpolationRule, ...]:
        # Only nearest rounds, so a rounding of the user's own says which interpolation "auto" is to be.
        rounds = self.volume.kind == "labels" and self._is_automatic and self.rounding != _USUAL_ROUNDING
        return rules_per_axis("nearest" if rounds else self.interpolation, self.volume.kind)

    @cached_property
    def _edge(self) -> str:
        return edge_of(self.padding_mode, self.align_corners)

    @property
    def _copies(self) -> bool:
        return all(rule.copies for rule in self._rules)

    @property
    def _votes(self) -> bool:
        return any(rule.votes for rule in self._rules)

    @property
    def _follows_shapes(self) -> bool:
        return any(rule.follows_shapes for rule in self._rules)

    @property
    def _is_automatic(self) -> bool:
        return set(names_per_axis(self.interpolation)) == {"auto"}

    def _sampling(self, rule: InterpolationRule, stretch: float = 1.0) -> Sampling:
        sampling = sampling_of(rule.kernel, self._edge, self.rounding, _TRUE_CUBIC, self._computed_dtype)
        return replace(sampling, stretch=stretch)

    @cached_property
    def _computed_dtype(self) -> DType:
        """The type to compute in. Voxels that are only copied keep theirs, or take one that holds them."""
        source = native(self.volume.data.dtype)
        if (self._votes or self._follows_shapes) and is_float(source):
            # NumPy is slow on 16-bit floats, so such labels are weighed as float32.
            return working_dtype(source)
        if self.volume.kind == "image" and self._copies and not self.argmax:
            fill_fits = self.fill is None or holds_fill(source, _WIDE, checked_fill(self.fill, _WIDE))
            if self.dtype is not None and native(self.dtype) == source and fill_fits:
                return source
            if source.kind in "iu":
                return np.promote_types(source, np.float32)
        return computing_dtype(self.volume, None if self.argmax else self.dtype)

    def at_points(self, positions: Positions, target: Geometry) -> Plan:
        """The plan that samples at any positions."""
        rule, *others = dict.fromkeys(self._rules)
        if others:
            raise ValueError(
                f"interpolation is {self.interpolation!r}, but one name for each axis needs output axes "
                "parallel to the input's; give one name to a warp, or to straighten a scan"
            )
        if rule.averages:
            raise ValueError(
                f"interpolation {rule.name!r} needs output axes parallel to the input's; use linear or cubic"
            )
        if self.antialias and rule.kernel != "linear":
            raise ValueError(
                f"antialias with interpolation {rule.name!r} needs output axes parallel to the input's; "
                "use linear"
            )
        if self._only_copies_shapes(positions):
            return self._copying().at_points(positions, target)
        points, samples = self._points(positions, rule), self._samples_per_step(positions)
        operator = points if max(samples) == 1 else Antialiased(points, samples)
        return self._plan(operator, positions, target)

    def _points(self, positions: Positions, rule: InterpolationRule) -> Points:
        sampling, shapes = self._sampling(rule), None
        if rule.follows_shapes:
            axes = zip(self._rules, self.volume.spacing)
            shapes = LabelShapes(tuple(math.inf if along.copies else spacing for along, spacing in axes))
            # A distance has no weight to leave out.
            sampling = replace(sampling, edge="border") if sampling.edge == "exclude" else sampling
        return Points(
            positions,
            input_shape=self.volume.shape[-3:],
            source=np.dtype(self.volume.data.dtype),
            dtype=self._computed_dtype,
            sampling=sampling,
            backend=checked_backend(self.backend),
            votes=rule.votes,
            shapes=shapes,
        )

    def _only_copies_shapes(self, positions: Positions) -> bool:
        """Say whether every position is a voxel's centre, where shapes give what nearest does far sooner."""
        if not (self._follows_shapes and isinstance(positions, AffinePositions)):
            return False
        drift = np.abs(positions.matrix - positions.matrix.round()) @ (*positions.shape, 1)
        return bool(drift.max() < ON_A_CENTRE)

    def _copying(self) -> "Interpolator":
        return replace(self, interpolation="nearest", rounding=_USUAL_ROUNDING)

    def _samples_per_step(self, positions: Positions) -> Shape:
        """How many samples antialiasing takes for each step along each output axis of a turned grid."""
        if not isinstance(positions, AffinePositions):
            return (1, 1, 1)
        steps = np.linalg.norm(positions.matrix[:, :3], axis=0).round(6)
        counts = np.clip(steps.round(), 2, MOST_SAMPLES).astype(int).tolist()
        return tuple(
            count if self._widens(step, self._is_automatic) else 1 for count, step in zip(counts, steps)
        )

    def _widens(self, step: float, is_automatic: bool) -> bool:
        """Whether an axis is antialiased, given its step in input voxels and whether "auto" chose."""
        if self.antialias is None:
            return is_automatic and self.volume.kind == "image" and step >= SKIPPING_STEP
        return self.antialias and step > 1

    def along_axes(self, maps: list[AxisMap], target: Geometry) -> Plan:
        """The plan for a grid whose axes are parallel to the volume's."""
        positions = axis_positions(maps)
        if self._only_copies_shapes(positions):
            return self._copying().along_axes(maps, target)
        if self._follows_shapes:
            operator: Operator = self._points(positions, INTERPOLATIONS["shape"])
        else:
            operator = self._by_tables(maps)
        plan = self._plan(operator, positions, target)
        return replace(plan, alerts=plan.alerts + self._order_alerts())

    def _by_tables(self, maps: list[AxisMap]) -> Operator:
        axes = zip(self._rules, names_per_axis(self.interpolation), maps, self.volume.shape[-3:])
        tables = tuple(
            resizing(axis, length, self._sampling(rule, self._stretch(rule, axis, name == "auto")))
            for rule, name, axis, length in axes
        )
        dtype = self._computed_dtype
        if self._votes:
            return Voting(tables, dtype, checked_backend(self.backend))
        return separable(tables, dtype, method=self.method, backend=self.backend, picks=self._copies)

    def _stretch(self, rule: InterpolationRule, axis: AxisMap, is_automatic: bool) -> float:
        """How many times the kernel is widened along this axis."""
        step = round(abs(axis.scale), 12) or 1.0
        is_antialiased = not rule.copies and self._widens(step, is_automatic)
        return step if rule.averages or is_antialiased else 1.0

    def _plan(self, operator: Operator, positions: Positions, target: Geometry) -> Plan:
        # A position that is NaN gets the fill under every padding mode, and only a matrix never gives one.
        uses_fill = not isinstance(positions, AffinePositions) or self.padding_mode in FILLING_EDGES
        blends = self.volume.kind == "image" and not self._copies
        if self.argmax:
            # Past the faces only a kernel's negative lobes are left, and they would pick the worst class.
            rings = self.padding_mode == "zeros" and any(rule.overshoots for rule in self._rules)
            bounded = (positions, self.volume.shape[-3:]) if rings else None
            best = BestClass(operator, checked_classes(self.volume), bounded=bounded)
            plan = labels_plan(self.volume, best, target, self.dtype, self.fill)
            return replace(plan, align_corners=bool(self.align_corners))
        plan = make_plan(
            self.volume, operator, target, self.dtype, self.fill, uses_fill=uses_fill, blends=blends
        )
        if blends and self._is_automatic and looks_like_mask(self.volume):
            plan = replace(plan, alerts=(_BLENDED_MASK,))
        return replace(plan, align_corners=bool(self.align_corners))

    def _order_alerts(self) -> tuple[str, ...]:
        """An alert if nearest, which is meant for thick slices, was given for an axis of thin ones."""
        copied_axes = [axis for axis, rule in enumerate(self._rules) if rule.copies]
        if len(copied_axes) != 1:
            return ()
        spacing = geometry_of(self.volume).spacing
        copied, thickest = spacing[copied_axes[0]], spacing.max()
        if thickest < 2 * copied:
            return ()
        return (
            f"Nearest is along an axis of {copied:.3g} mm, while slices of {thickest:.3g} mm are blended. "
            "The three names follow the input's axes, in the order of its spacing.",
        )
