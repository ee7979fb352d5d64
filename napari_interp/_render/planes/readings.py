"""What a ruler, a region, an angle or the crosshair measures, as a line of text and a curve."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_interp._core.arrays import Array
from napari_interp._measure.tools import profile, region, time_axis, time_curve
from napari_interp._render.planes.marks import Mark, is_measurable, mean_and_deviation, size_of
from napari_interp._render.planes.readout import format_value, short_name
from napari_interp._render.planes.scene import Source


@dataclass(frozen=True, eq=False)
class Curve:
    along: Array
    values: Array
    along_name: str
    along_unit: str
    unit: str
    deviations: Array | None = None

    def as_table(self) -> pd.DataFrame:
        columns = {
            f"{self.along_name} {self.along_unit}".strip(): self.along,
            f"value {self.unit}".strip(): self.values,
        }
        return pd.DataFrame(columns | ({} if self.deviations is None else {"std": self.deviations}))


@dataclass(frozen=True, eq=False)
class Reading:
    text: str = ""
    curve: Curve | None = None


def is_series(source: Source) -> bool:
    return is_measurable(source) and any(length > 1 for length in source.volume.shape[:-3])


def read_mark(mark: Mark, subject: Source) -> Reading:
    """Measure under a mark. This reads voxels, so call it on a worker."""
    size = size_of(mark, subject)
    if mark.kind == "angle":
        return Reading(f"{size}. Its supplement is {180 - mark.degrees:.1f}°.")
    if not is_measurable(subject):
        return Reading(f"{size}. There is no image of one channel in sight to take values from.")
    name = short_name(subject.name)
    if mark.kind == "ruler":
        along, values = profile(subject.volume, mark.start, mark.end, at=subject.at)
        if np.isnan(values).all():
            return Reading(f"{size}, outside '{name}'.")
        return Reading(f"{size} across '{name}'.", Curve(along, values, "distance", "mm", subject.unit))
    inside = region(subject.volume, mark.start, mark.length, mark.normal, at=subject.at)
    if not inside.count:
        return Reading(f"{size}. It holds no voxel of '{name}'.")
    spread = f"from {format_value(inside.min)} to {format_value(inside.max)}"
    middle = f"Mean {mean_and_deviation(inside)} {subject.unit}".strip()
    voxels = "1 voxel" if inside.count == 1 else f"{inside.count} voxels"
    text = f"{middle}, {spread}.\n{format_value(inside.area)} mm², {voxels} of '{name}'."
    curve = _over_time(subject, mark.start, mark.length, mark.normal) if is_series(subject) else None
    return Reading(text, curve)


def read_series(point: Array, subject: Source) -> Reading:
    """The time curve of one voxel."""
    curve = _over_time(subject, point, 0, None)
    name = short_name(subject.name)
    if np.isnan(curve.values).all():
        return Reading(f"'{name}' has no value under the crosshair.")
    return Reading(f"The voxel of '{name}' under the crosshair. A region gives its mean instead.", curve)


def _over_time(subject: Source, centre: Array, radius_mm: float, normal: Array | None) -> Curve:
    times, means, deviations = time_curve(subject.volume, centre, radius_mm, normal, at=subject.at)
    axis = subject.volume.description.axes[time_axis(subject.volume)]
    name, unit = "time", "s"
    if not axis.step:
        name = {"time": "time point", "channel": "channel"}.get(axis.kind, "volume")
        unit = ""
    return Curve(times, means, name, unit, subject.unit, deviations if radius_mm else None)
