"""A volume operation that has been planned, but has not touched a voxel yet."""

import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._kernels.arguments import checked_fill
from napari_interp._kernels.arrays import Array, Box, DType, Shape, check_real, native, view_of, working_dtype
from napari_interp._kernels.combined import with_fill
from napari_interp._kernels.job import Job
from napari_interp._kernels.minimum import minimum
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.geometry import Geometry, checked_affine
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.volume import Volume, is_lazy


@dataclass(frozen=True, eq=False)
class Plan:
    """A checked operation on one volume: its operator, and the grid and dtype of its result."""

    source: Volume
    operator: Operator
    geometry: Geometry
    dtype: DType
    fills_with_minimum: bool = False
    """Whether the operator's fill is still to be found, which takes a pass over the source."""
    hints: tuple[str, ...] = ()
    """Advice for the widgets and the command line."""
    alerts: tuple[str, ...] = ()
    """Likely mistakes, which Python callers get as warnings too."""
    keeps_intensity: bool = True
    """Whether a constant comes out as itself, so that the source's window suits the result."""
    align_corners: bool = False
    """The convention in which its positions are written as a normalised grid."""
    transform: Transform | None = None
    """The transform in mm that a warp follows, unless it follows a normalised grid."""

    @property
    def shape(self) -> Shape:
        return Job(self.operator, self.source.data, self.dtype).shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def job(self) -> Job:
        operator = self.operator
        if self.fills_with_minimum:
            operator = with_fill(operator, minimum(self.source.data))
        return Job(operator, self.source.data, self.dtype)

    def compute(self, box: Box) -> Array:
        """A box of the result, over all of its axes."""
        leading = len(self.job.leading)
        every_channel = self.job.compute(box[-3:], items=box[:leading])
        return view_of(every_channel, box[leading:-3] + (slice(None),) * 3)

    def run(self, progress: Progress | None = None) -> Volume:
        """The result in memory."""
        return Volume(self.job.compute(progress=progress), self.geometry.affine, self.source.kind)

    def lazy(self) -> Volume:
        """The result as a dask array."""
        from napari_interp._kernels.lazy import lazy_result

        data = lazy_result(Job(self.operator, self.source.data, self.dtype), self.fills_with_minimum)
        return Volume(data, self.geometry.affine, self.source.kind)

    def result(self, progress: Progress | None = None) -> Volume:
        """The result, which is lazy if the source is."""
        return self.lazy() if is_lazy(self.source.data) else self.run(progress)


Planned = TypeVar("Planned")
PLANNERS: dict[Callable[..., Any], Callable[..., Any]] = {}
"""For each public operation, the function that takes the same arguments and returns its plan."""


def planner_for(operation: Callable[..., Any]) -> Callable[[Callable[..., Planned]], Callable[..., Planned]]:
    """Mark the planner of a public operation. It gets that operation's defaults, so they stand only once."""
    signature = inspect.signature(operation)

    def register(planner: Callable[..., Planned]) -> Callable[..., Planned]:
        def with_defaults(*args: Any, **keywords: Any) -> Planned:
            try:
                call = signature.bind(*args, **keywords)
            except TypeError as error:
                raise TypeError(f"{operation.__name__}(): {error}") from None
            call.apply_defaults()
            return planner(**call.arguments)

        PLANNERS[operation] = with_defaults
        return with_defaults

    return register


def finished(plan: Plan) -> Volume:
    """What a public operation returns. Alerts are shown as warnings at the line that called it."""
    for alert in plan.alerts:
        warnings.warn(alert, stacklevel=3)
    return plan.result()


def default_dtype(volume: Volume) -> DType:
    """The type of a resampled or filtered volume, unless another is asked for."""
    return native(volume.data.dtype) if volume.kind == "labels" else working_dtype(volume.data.dtype)


def make_plan(
    volume: Volume,
    operator: Operator,
    geometry: Geometry,
    dtype: DTypeLike | None,
    fill: float | None,
    uses_fill: bool,
) -> Plan:
    """Check the result's dtype and fill. `uses_fill` says whether any output can hold the fill."""
    wanted = default_dtype(volume) if dtype is None else native(dtype)
    check_real("the result", wanted)
    if volume.kind == "labels" and not np.can_cast(volume.data.dtype, wanted):
        raise ValueError(
            f"dtype {wanted} cannot hold every {volume.data.dtype} label; leave it out, or widen it"
        )
    if fill is not None:
        operator = with_fill(operator, checked_fill(fill, default_dtype(volume)))
    geometry = replace(geometry, affine=checked_affine(geometry.affine))
    return Plan(volume, operator, geometry, wanted, uses_fill and fill is None and volume.kind == "image")
