"""A comparison as layers that are ready to be shown."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._gui.layers.colours import colormap
from napari_interp._gui.layers.placement import KEY
from napari_interp._gui.preview.results import Result
from napari_interp._gui.preview.slices import SliceArray, check_slices, remembering
from napari_interp._gui.preview.snapshot import Snapshot
from napari_interp._inspection.compare.panels import Comparison, Row
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress


@dataclass(frozen=True, eq=False)
class Panels:
    """The layers and the table of a comparison, over the `whole` volume or else over one slice."""

    comparison: Comparison
    results: list[Result]
    rows: list[Row]
    whole: bool

    @property
    def with_bar(self) -> set[str]:
        """Differences share one scale, and so do shares, so the last of each carries the colour bar."""
        last = {
            panel.name if panel.role == "distance" else panel.role: panel.name
            for panel in self.comparison.panels
            if panel.role != "result"
        }
        return set(last.values())

    def pictures(self, displayed: tuple[int, ...]) -> list[Result]:
        """The weight matrices as layers that face the axes on screen, which are counted from the last."""
        plane = displayed if min(displayed) >= -3 else (-2, -1)
        return [_picture(self.results[0], name, rgb, plane) for name, rgb in self.comparison.pictures.items()]


def compute_panels(snapshot: Snapshot, progress: Progress | None) -> Panels:
    """The whole volume if there is a `progress` to report to, or else the slice on screen."""
    comparison = snapshot.step.plan(snapshot.volumes)
    if progress:
        arrays = values = comparison.compute(progress=progress)
    else:
        arrays, values = _sliced(snapshot, comparison)
    limits, results = comparison.limits(values), []
    first = snapshot.result(comparison.base, None, values[comparison.panels[0].name])
    for panel in comparison.panels:
        result = replace(first, data=arrays[panel.name], origin=replace(first.origin, plan=panel.plan))
        look: dict[str, Any] = {"name": panel.name}
        if panel.role != "result":
            look |= {"contrast_limits": limits[panel.name], "colormap": colormap(panel.role), "gamma": 1}
            result = replace(result, reach=limits[panel.name])
        results.append(replace(result, keywords=first.keywords | look).transient())
    return Panels(comparison, results, comparison.table(values), bool(progress))


def _sliced(snapshot: Snapshot, comparison: Comparison) -> tuple[dict[str, Any], dict[str, Array]]:
    """Arrays that share the work on each slice, and the slice on screen."""
    base = comparison.base
    check_slices(base.shape)
    compute = remembering(lambda box: comparison.compute(box[-3:], box[:-3]))
    values = compute(snapshot.screen_box(base))

    def array(name: str) -> SliceArray:
        return SliceArray(base.shape, values[name].dtype, lambda box: compute(box)[name], snapshot.in_3d)

    return {name: array(name) for name in values}, values


def _picture(beside: Result, name: str, picture: Array, plane: tuple[int, ...]) -> Result:
    """One slice of colour, as thick as the volume, and a square over it, since the cells share a camera."""
    (across,) = {-3, -2, -1} - set(plane)
    data = np.moveaxis(picture[None], (0, 1, 2), np.add((across, *plane), 3).tolist())
    scale, translate = (np.array(beside.keywords[key][-3:]) for key in ("scale", "translate"))
    extent = scale * beside.data.shape[-3:]
    centre = translate + (extent - scale) / 2
    extent[list(plane)] = np.abs(extent[list(plane)]).max()
    pixel = extent / data.shape[:3]
    keywords = {
        "name": name,
        "rgb": True,
        "scale": tuple(pixel),
        "translate": tuple(centre - (extent - pixel) / 2),
        "affine": beside.keywords["affine"][-4:, -4:],
        "units": beside.keywords["units"][-3:],
        "metadata": {KEY: {}},
    }
    return Result(data, keywords, "image", replace(beside.origin, plan=None)).transient()
