"""A volume operation that has been planned, but has not touched a voxel yet."""

import functools
import inspect
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ParamSpec

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._kernels.arrays import Array, Box, DType, Shape, check_real, crop, native, working_dtype
from napari_interp._kernels.checks import checked_fill
from napari_interp._kernels.combined import with_fill
from napari_interp._kernels.job import Job
from napari_interp._kernels.minimum import minimum
from napari_interp._kernels.operator import Operator
from napari_interp._kernels.threads import Progress
from napari_interp._spatial.account import Filtered, Sampled
from napari_interp._spatial.geometry import Geometry, checked_affine
from napari_interp._spatial.volume import Volume, is_lazy

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, eq=False)
class Plan:
    source: Volume
    operator: Operator
    geometry: Geometry
    dtype: DType
    fills_with_minimum: bool = False
    """The operator's fill is still to be found, which takes a pass over the source."""
    hints: tuple[str, ...] = ()
    """Advice for the widgets and the command line."""
    alerts: tuple[str, ...] = ()
    """Likely mistakes, which Python callers get as warnings too."""
    account: Sampled | Filtered | None = None

    @property
    def shape(self) -> Shape:
        return Job(self.operator, self.source.data, self.dtype).shape

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @functools.cached_property
    def job(self) -> Job:
        operator = (
            with_fill(self.operator, minimum(self.source.data)) if self.fills_with_minimum else self.operator
        )
        return Job(operator, self.source.data, self.dtype)

    def compute(self, box: Box) -> Array:
        """A box of the result, over all of its axes."""
        known = len(self.job.leading)
        return crop(self.job.compute(box[-3:], items=box[:known]), box[known:-3] + (slice(None),) * 3)

    def run(self, progress: Progress | None = None) -> Volume:
        """The result in memory."""
        return Volume(self.job.compute(progress=progress), self.geometry.affine, self.source.kind)

    def lazy(self) -> Volume:
        from napari_interp._kernels.lazy import lazy_result

        data = lazy_result(Job(self.operator, self.source.data, self.dtype), self.fills_with_minimum)
        return Volume(data, self.geometry.affine, self.source.kind)

    def result(self, progress: Progress | None = None) -> Volume:
        """Lazy if the source is."""
        return self.lazy() if is_lazy(self.source.data) else self.run(progress)


def copied_dtype(volume: Volume) -> DType:
    """The type of the result unless another is asked for."""
    return native(volume.data.dtype) if volume.kind == "labels" else working_dtype(volume.data.dtype)


def make_plan(
    volume: Volume,
    operator: Operator,
    geometry: Geometry,
    dtype: DTypeLike | None,
    fill: float | None,
    fills: bool,
) -> Plan:
    """`fills` says whether the edge rule has any use for a fill."""
    wanted = copied_dtype(volume) if dtype is None else native(dtype)
    check_real("the result", wanted)
    if volume.kind == "labels" and not np.can_cast(volume.data.dtype, wanted):
        raise ValueError(
            f"dtype {wanted} cannot hold every {volume.data.dtype} label; leave it out, or widen it"
        )
    if fill is not None:
        operator = with_fill(operator, checked_fill(fill, copied_dtype(volume)))
    geometry = replace(geometry, affine=checked_affine(geometry.affine))
    return Plan(volume, operator, geometry, wanted, fills and fill is None and volume.kind == "image")


def executing(planner: Callable[Arguments, Plan]) -> Callable[Arguments, Volume]:
    """The public form of `plan_x`: the same arguments and documentation, named `x`, giving the result."""

    @functools.wraps(planner)
    def operation(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Volume:
        plan = planner(*args, **kwargs)
        for alert in plan.alerts:
            warnings.warn(alert, stacklevel=2)
        return plan.result()

    operation.__name__ = operation.__qualname__ = planner.__name__.removeprefix("plan_")
    vars(operation)["__signature__"] = inspect.signature(planner).replace(return_annotation=Volume)
    return operation


def planner_of(operation: Callable[..., Volume]) -> Callable[..., Plan]:
    return inspect.unwrap(operation)
