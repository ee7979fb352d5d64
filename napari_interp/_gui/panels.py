"""A comparison as layers that are ready to be shown."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_interp._gui.looks import colormap
from napari_interp._gui.placement import KEY
from napari_interp._gui.requests import Request, Result, check_slices
from napari_interp._gui.slices import SliceArray, remembering
from napari_interp._inspection.compare.panels import Comparison, Row
from napari_interp._kernels.arrays import Array
from napari_interp._kernels.threads import Progress
from napari_interp._recipes.calls import comparison_for


@dataclass(frozen=True, eq=False)
class Panels:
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
        """For the axes on screen, which are counted from the last."""
        plane = displayed if min(displayed) >= -3 else (-2, -1)
        return [_picture(self.results[0], *found, plane) for found in self.comparison.pictures.items()]


def compute_panels(request: Request, progress: Progress | None) -> Panels:
    """The whole volume if there is a `progress` to report to, or else the slice on screen."""
    comparison = comparison_for(request.volume, request.settings)
    if progress:
        arrays = values = comparison.compute(progress=progress)
    else:
        arrays, values = _sliced(request, comparison)
    limits, results = comparison.limits(values), []
    first = request.result(comparison.base, None, values[comparison.panels[0].name])
    for panel in comparison.panels:
        result = replace(first, data=arrays[panel.name], origin=replace(first.origin, plan=panel.plan))
        look: dict[str, Any] = {"name": panel.name}
        if panel.role != "result":
            look |= {"contrast_limits": limits[panel.name], "colormap": colormap(panel.role), "gamma": 1}
            result = replace(result, reach=limits[panel.name])
        results.append(replace(result, keywords=first.keywords | look).transient())
    return Panels(comparison, results, comparison.table(values), bool(progress))


def _sliced(request: Request, comparison: Comparison) -> tuple[dict[str, Any], dict[str, Array]]:
    """Arrays that share the work on each slice, and the slice on screen."""
    check_slices(base := comparison.base)
    compute = remembering(lambda box: comparison.compute(box[-3:], box[:-3]))
    values = compute(request.screen_box(base))

    def array(name: str) -> SliceArray:
        return SliceArray(base.shape, values[name].dtype, lambda box: compute(box)[name], request.in_3d)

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
