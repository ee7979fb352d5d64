"""Make a step's calls, but stop its operation at the plan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._align.fitting import fit_transform, fit_with_alerts
from napari_interp._align.inverse import inverse_alerts, inverse_of, invert
from napari_interp._align.registration.registering import register, registered
from napari_interp._align.registration.report import Registered, RegistrationReport
from napari_interp._core.arrays import Shape
from napari_interp._core.threads import Progress
from napari_interp._io.errors import existing_path, reading
from napari_interp._io.formats.npy import read_array
from napari_interp._io.transforms.reading import files_behind, load_transform, read_transform
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.plan import PLANNERS, Plan
from napari_interp._spatial.transforms import Transform, chained
from napari_interp._spatial.volume import Volume, geometry_of

WithAlerts = tuple[Transform, tuple[str, ...]]


class RegistrationFailedError(ValueError):
    """A step's registration has failed. Its message is the report."""

    def __init__(self, report: RegistrationReport) -> None:
        super().__init__(report)
        self.report = report


@dataclass
class Planning:
    """A `do` for one step. What its transforms would warn of goes into the plan's alerts.

    Steps are planned on worker threads, which cannot safely catch warnings.
    """

    alerts: list[str] = field(default_factory=list)
    progress: Progress | None = None
    """The progress of a registration, which is the one part of planning that takes long."""

    def __call__(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        if function is register:
            return self._registered(*args, **keywords)
        if function in _WITH_ALERTS:
            transform, alerts = _WITH_ALERTS[function](*args, **keywords)
            self.alerts += alerts
            return transform
        if function in PLANNERS:
            planned = PLANNERS[function](*args, **keywords)
            return self._with_alerts(planned) if self.alerts else planned
        return (read_array if function is np.load else function)(*args, **keywords)

    def _registered(
        self, fixed: Volume, moving: Volume, kind: Any = "rigid", *, keep_failed: bool = False, **more: Any
    ) -> Registered:
        found = registered(fixed, moving, kind, progress=self.progress, **more)
        if found.report.verdict == "failed" and not keep_failed:
            raise RegistrationFailedError(found.report)
        return found

    def _with_alerts(self, planned: Any) -> Any:
        """Add the alerts to a plan, or to the plan that is a comparison's base."""
        if isinstance(planned, Plan):
            return replace(planned, alerts=(*self.alerts, *planned.alerts))
        return replace(planned, base=self._with_alerts(planned.base))


def _read_transform(path: Path, convention: str | None = None, **images: Path) -> WithAlerts:
    files = [existing_path(file).absolute() for file in (path, *images.values())]
    with reading(files[0]):
        watched = [*files_behind(files[0]), *files[1:]]
    stamps = tuple((file.resolve(), file.stat().st_mtime_ns, file.stat().st_size) for file in watched)
    return _kept_transform(files[0], stamps, convention, **dict(zip(images, files[1:])))


@lru_cache(maxsize=4)
def _kept_transform(path: Path, stamps: Any, convention: Any, **images: Path) -> WithAlerts:
    """Read a transform, and keep it until its files change, since a preview plans at every slider move."""
    return load_transform(path, convention=convention, **images)


def _invert(transform: Transform, like: Volume) -> WithAlerts:
    grid = geometry_of(like)
    inverse = _kept_inverse(chained(transform), grid.shape, tuple(grid.affine.flat))
    return inverse, inverse_alerts(inverse)


@lru_cache(maxsize=2)
def _kept_inverse(transform: Transform, shape: Shape, affine: tuple[float, ...]) -> Transform:
    """Invert a transform, and keep the result. Solving is slow, and a scan and its mask both need it."""
    return inverse_of(transform, Geometry(shape, np.reshape(affine, (4, 4))))


_WITH_ALERTS: dict[Callable[..., Any], Callable[..., WithAlerts]] = {
    read_transform: _read_transform,
    fit_transform: fit_with_alerts,
    invert: _invert,
}
"""For each function that can warn, one that returns its warnings instead."""
