"""A volume operation that has been planned, but has not touched a voxel yet."""

import inspect
import math
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from napari_interp._core.arguments import checked_fill, switch
from napari_interp._core.arrays import (
    Array,
    Box,
    DType,
    Shape,
    check_real,
    is_clipped_in,
    is_wide_integer,
    native,
    view_of,
    working_dtype,
)
from napari_interp._core.padding import Padding
from napari_interp._core.threads import Progress
from napari_interp._kernels.job import Job
from napari_interp._kernels.minimum import FillSearch
from napari_interp._kernels.operator import Operator, with_fill
from napari_interp._kernels.points import Points
from napari_interp._kernels.positions import is_resize
from napari_interp._kernels.sampling import SKIPPING_STEP
from napari_interp._kernels.separable import ByTables
from napari_interp._spatial.description import Axis, Description
from napari_interp._spatial.enclosing import enclosed_needs
from napari_interp._spatial.fills import must_find_fill, shared_axes
from napari_interp._spatial.filter_kernels import Terms
from napari_interp._spatial.geometry import Geometry, checked_affine
from napari_interp._spatial.masks import listed, lost_by_resizing
from napari_interp._spatial.transforms import Affine, Transform
from napari_interp._spatial.volume import Kind, Volume, geometry_of, is_lazy


@dataclass(frozen=True, eq=False)
class Plan:
    """A checked operation on one volume: its operator, and the grid, dtype and description of its result."""

    source: Volume
    operator: Operator
    geometry: Geometry
    dtype: DType
    description: Description
    finds_fill: bool = False
    """Whether the operator's fill is still to be found, which takes a pass over the source."""
    padding: Padding | None = None
    """The source's padding, if the operator blends voxels and must read those as the fill."""
    alerts: tuple[str, ...] = ()
    """Likely mistakes. Python warns of them, and the commands, the widgets and a run show them."""
    keeps_intensity: bool = True
    """Whether a constant comes out as itself, so that the source's window suits the result."""
    align_corners: bool = False
    """The convention in which its positions are written as a normalised grid."""
    transform: Transform | None = None
    """The transform in mm that a warp follows, unless it follows a normalised grid."""
    kernel: Terms | Array | None = None
    """The weights of a filter that is one convolution: separable terms, or (Cout, Cin, Kd, Kh, Kw)."""
    gives_labels: bool = False
    """Whether its result is labels although its source is not."""
    on_loss: Callable[[str], object] | None = None
    """A function to tell of values that were clipped or rounded, which otherwise give a warning."""
    highest_fill: float = 0.0
    """The fill that is found is the lower of this and the channel's minimum."""
    per_item: Mapping[str, Array] = field(default_factory=dict)
    """The fields of the operator that have a value for each volume along the leading axes."""

    @property
    def shape(self) -> Shape:
        return self._unfilled_job.shape

    @property
    def kind(self) -> Kind:
        return "labels" if self.gives_labels else self.source.kind

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @cached_property
    def _unfilled_job(self) -> Job:
        job = Job(self.operator, self.source.data, self.dtype, padding=self.padding)
        return job.with_values(**self.per_item)

    @property
    def _fill_search(self) -> FillSearch | None:
        if not self.finds_fill:
            return None
        leading = self._unfilled_job.leading
        shared = tuple(axis for axis in shared_axes(self.source) if axis < len(leading))
        return FillSearch(leading, shared, self.source.description.padding, self.highest_fill)

    @cached_property
    def job(self) -> Job:
        if search := self._fill_search:
            return self._unfilled_job.with_values(fill=search.fills_of(self.source.data))
        return self._unfilled_job

    def compute(self, box: Box) -> Array:
        """A box of the result, over all of its axes. Clipping is told only to `on_loss`."""
        leading = len(self.job.leading)
        on_clip = partial(_tell_of_clipping, self.dtype, self.on_loss) if self.on_loss else None
        every_channel = replace(self.job, on_clip=on_clip).compute(box[-3:], items=box[:leading])
        return view_of(every_channel, box[leading:-3] + (slice(None),) * 3)

    def run(self, progress: Progress | None = None) -> Volume:
        """The result in memory."""
        clipped, rounded = threading.Event(), set[str]()
        job = replace(self.job, on_clip=clipped.set, on_box=self._rounding_check(rounded.add))
        data = job.compute(progress=progress)
        if clipped.is_set():
            _tell_of_clipping(self.dtype, self._tell)
        for message in rounded:
            self._tell(message)
        return self._volume(data)

    def lazy(self) -> Volume:
        """The result as a dask array."""
        from napari_interp._kernels.lazy.graph import lazy_result

        job = replace(self._unfilled_job, on_clip=partial(_tell_of_clipping, self.dtype, self._tell))
        needs = None
        if isinstance(self.operator, Points) and not isinstance(self.transform, Affine | None):
            source = geometry_of(self.source)
            needs = partial(enclosed_needs, self.operator, self.transform, source, self.geometry)
        return self._volume(lazy_result(job, self._fill_search, self._rounding_check(self._tell), needs))

    def _volume(self, data: Any) -> Volume:
        return Volume(data, self.geometry.affine, self.kind, description=self.description)

    @property
    def _tell(self) -> Callable[[str], object]:
        return self.on_loss or warnings.warn

    def _rounding_check(self, tell: Callable[[str], object]) -> Callable[[Array], Array] | None:
        """A check of each box for whole numbers that were rounded on the way, if the source can hold any."""
        source = np.dtype(self.source.data.dtype)
        floats = [dtype for dtype in (self.operator.traits.dtype, self.dtype) if dtype.kind == "f"]
        if not (is_wide_integer(source) and floats and self.keeps_intensity):
            return None
        limit = 2 ** min(np.finfo(dtype).nmant + 1 for dtype in floats)
        if limit >= np.iinfo(source).max:
            return None
        return partial(_checked_for_rounding, limit=limit, tell=tell)

    def result(self, progress: Progress | None = None) -> Volume:
        """The result, which is lazy if the source is."""
        return self.lazy() if is_lazy(self.source.data) else self.run(progress)


def _tell_of_clipping(dtype: DType, tell: Callable[[str], object]) -> None:
    limits = np.iinfo(dtype)
    tell(
        f"Some values do not fit in {dtype}. They were clipped to {limits.min} or {limits.max}, and any NaN "
        "became 0. Choose a wider dtype to keep them."
    )


def _checked_for_rounding(result: Array, limit: int, tell: Callable[[str], object]) -> Array:
    """Tell of values beyond `limit`, and return the result. Searching a lazy source would read it twice."""
    # Only floats can hold a NaN to pass over, and the plain functions are faster.
    highest, lowest = (np.maximum, np.minimum) if result.dtype.kind in "iu" else (np.fmax, np.fmin)
    if highest.reduce(result, axis=None) >= limit or lowest.reduce(result, axis=None) <= -limit:
        remedy = "ask for dtype float64, or " if limit < 2**53 else ""
        tell(
            f"Whole numbers beyond {limit} were rounded in floating point. To keep them, {remedy}"
            "if they are ids, read the volume as labels."
        )
    return result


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
            for name, value in call.arguments.items():
                if isinstance(signature.parameters[name].default, bool):
                    switch(name, value)
            call.apply_defaults()
            return planner(**call.arguments)

        PLANNERS[operation] = with_defaults
        return with_defaults

    return register


def _lost_labels(plan: Plan, result: Volume) -> set[Any]:
    """Return the labels that a resize has lost."""
    operator = plan.operator
    if isinstance(operator, ByTables):
        # A shorter step loses only what is one voxel thin, and looking takes ten times as long as copying.
        return lost_by_resizing(plan.source, result, SKIPPING_STEP)
    if isinstance(operator, Points) and is_resize(operator.positions):
        return lost_by_resizing(plan.source, result, 0)
    return set()


def finished(plan: Plan) -> Volume:
    """Run a public operation's plan. Alerts are shown as warnings at the line that called the operation."""
    for alert in plan.alerts:
        warnings.warn(alert, stacklevel=3)
    losses: list[str] = []
    result = plan.lazy() if is_lazy(plan.source.data) else replace(plan, on_loss=losses.append).run()
    # The commands and the widgets measure every label, which takes far longer than this.
    if lost := _lost_labels(plan, result):
        losses.append(f"These labels are too small for the new voxels, and are lost: {listed(lost)}.")
    for loss in losses:
        warnings.warn(loss, stacklevel=3)
    return result


def default_dtype(volume: Volume) -> DType:
    """The type of a resampled or filtered volume, unless another is asked for."""
    return native(volume.data.dtype) if volume.kind == "labels" else working_dtype(volume.data.dtype)


def computing_dtype(volume: Volume, wanted: DTypeLike | None) -> DType:
    """The type in which voxels are blended. Wide integers get float64 if the result's type can show it."""
    if volume.kind == "image" and is_wide_integer(np.dtype(volume.data.dtype)) and wanted is not None:
        result = native(wanted)
        if result == np.float64 or is_wide_integer(result):
            return np.dtype(np.float64)
    return default_dtype(volume)


def make_plan(
    volume: Volume,
    operator: Operator,
    geometry: Geometry,
    dtype: DTypeLike | None,
    fill: float | None,
    *,
    uses_fill: bool,
    blends: bool,
) -> Plan:
    """Check the result's dtype and fill.

    `uses_fill` says whether any output can hold the fill, and `blends` whether it can hold a new value.
    """
    wanted = default_dtype(volume) if dtype is None else native(dtype)
    check_real("the result", wanted)
    if volume.kind == "labels" and not np.can_cast(volume.data.dtype, wanted):
        raise ValueError(
            f"dtype {wanted} cannot hold every {volume.data.dtype} label; leave it out, or widen it"
        )
    if fill is not None:
        operator = with_fill(operator, checked_fill(fill, default_dtype(volume)))
    geometry = replace(geometry, affine=checked_affine(geometry.affine))
    padding = volume.description.effective_padding if blends else None
    finds_fill = (uses_fill or padding is not None) and must_find_fill(volume, fill)
    description = without_clipped_padding(_description_after(volume, operator, blends), wanted)
    return Plan(volume, operator, geometry, wanted, description, finds_fill, padding)


def with_new_meaning(plan: Plan) -> Plan:
    """Mark a result whose values are something else, such as slopes: they have no unit and are no shifts."""
    axes = tuple(Axis("channel") if axis.kind == "vector" else axis for axis in plan.description.axes)
    return replace(plan, description=replace(plan.description, axes=axes, unit=None), keeps_intensity=False)


def without_clipped_padding(description: Description, dtype: DType) -> Description:
    """Forget padding that the type cannot hold, since it is clipped and then looks like any other value."""
    is_lost = description.padding is not None and is_clipped_in(np.array(description.padding), dtype)
    return replace(description, padding=None) if is_lost else description


def _description_after(volume: Volume, operator: Operator, blends: bool) -> Description:
    description, traits = volume.description, operator.traits
    passing = description.axes[: len(description.axes) - len(traits.takes)]
    description = replace(description, axes=passing + (Axis("channel"),) * len(traits.gives))
    # Blended values are no longer labels, and padding has become the fill.
    return replace(description, labels=(), padding=None) if blends else description
