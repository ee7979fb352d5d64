"""A comparison as layers that are ready to be shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array, Box
from napari_interp._core.threads import Progress, stage
from napari_interp._explain.compare.panels import Comparison, Row
from napari_interp._gui.layers.colours import colormap
from napari_interp._gui.layers.grid import Legend
from napari_interp._gui.layers.placement import KEY, with_own
from napari_interp._gui.layers.thinning import fits_in_3d
from napari_interp._gui.preview.results import Result
from napari_interp._gui.preview.slices import SliceArray, SliceComputer, check_slices
from napari_interp._gui.preview.snapshot import Snapshot
from napari_interp._render.display import round_up
from napari_interp._spatial.plan import Plan

_PADDING = "padding came in"
_LEAST_SHARE = 1e-3
"""A smaller share of padding is only the rounding of a position on the volume's face."""


@dataclass(frozen=True, eq=False)
class Panels:
    """The layers and the table of a comparison, over the `whole` volume or else over one slice."""

    comparison: Comparison
    results: list[Result]
    rows: list[Row]
    whole: bool
    scores: Any = None
    """The table of the interpolators, once it has been made."""
    is_grid: bool = True
    """Whether the layers are shown side by side, and not one over the other."""

    @property
    def legend(self) -> Legend:
        """The words of the grid. Only the last difference and the last share get a colour bar."""
        comparison = self.comparison
        panels = [panel for part in comparison.parts for panel in part.panels]
        with_bar = {}
        for part in comparison.parts:
            for panel in part.panels:
                if panel.role != "result":
                    # Each distance has a scale of its own, while a part's panels of another role share one.
                    with_bar[part, panel.name if panel.role == "distance" else panel.role] = panel
        units = {panel.name: comparison.unit_of(panel.role) for panel in with_bar.values()}
        captions = {panel.name: panel.caption for panel in panels}
        captions |= {name: name for name in comparison.pictures}
        sentences = tuple(sentence for part in comparison.parts for sentence in part.sentences)
        return Legend(comparison.columns, sentences, captions, units)

    def pictures(self, displayed: tuple[int, ...]) -> list[Result]:
        """The weight matrices as layers that face the axes on screen, which are counted from the last."""
        plane = displayed if min(displayed) >= -3 else (-2, -1)
        return [_picture(self.results[0], name, rgb, plane) for name, rgb in self.comparison.pictures.items()]


def compute_panels(snapshot: Snapshot, progress: Progress | None, *, whole: bool = False) -> Panels:
    """Compute the `whole` volume, or else the slice on screen."""
    comparison = snapshot.step.plan(snapshot.volumes).finished(progress)
    if snapshot.looks_like_ct:
        comparison = comparison.of_a_ct()
    results, rows = [], []
    for place, part in enumerate(comparison.parts):
        if whole:
            arrays = values = part.compute(progress=stage(progress, place, len(comparison.parts)))
        else:
            arrays, values = _sliced(snapshot, part.base, partial(_in_box, part))
        results += _results(snapshot, part, arrays, values)
        rows += part.table(values)
    return Panels(comparison, results, rows, whole)


def compute_padding(snapshot: Snapshot) -> Panels:
    """Return the first result of a comparison, and a mask of where padding came into any of its results."""
    comparison = snapshot.step.plan(snapshot.volumes)
    first, shares = comparison.panels[0], [one for one in comparison.panels if one.role == "share"]
    needed, base = replace(comparison, panels=(first, *shares)), comparison.base

    def compute(box: Box) -> dict[str, Array]:
        values = _in_box(needed, box)
        is_padded = np.max([values[one.name] for one in shares], axis=0) > _LEAST_SHARE
        return {first.name: values[first.name], _PADDING: is_padded.view(np.uint8)}

    arrays, values = _sliced(snapshot, base, compute)
    result = snapshot.result(base, arrays[first.name], values[first.name])
    origin = replace(result.origin, plan=first.plan)
    result = replace(result, keywords=result.keywords | {"name": first.name}, origin=origin).transient()
    placed = {key: value for key, value in result.keywords.items() if key not in snapshot.look}
    look = {"name": _PADDING, "colormap": {None: "transparent", 1: "darkorange"}}
    keywords = (
        with_own(placed, description={"labels": [{"value": 1, "name": "padding"}]}, see_through=0.14) | look
    )
    mask = Result(arrays[_PADDING], keywords, "labels", replace(origin, plan=None))
    return Panels(comparison, [result, mask], [], whole=False, is_grid=False)


def apply_comparison(snapshot: Snapshot, progress: Progress) -> Panels:
    """Compute a comparison for Apply. A large source's layers stay on the slice, but its scores do not."""
    if snapshot.step.settings["view"] != "interpolators":
        return compute_panels(snapshot, progress, whole=not snapshot.is_large)
    try:
        panels = compute_panels(snapshot, stage(progress, 0, 2), whole=not snapshot.is_large)
    except MemoryError:
        # Scores need one result at a time, so they may fit where all of the layers do not.
        panels = compute_panels(snapshot, None)
    assert panels.comparison.score
    return replace(panels, scores=panels.comparison.score(stage(progress, 1, 2)))


def _results(
    snapshot: Snapshot, comparison: Comparison, arrays: dict[str, Any], values: dict[str, Array]
) -> list[Result]:
    limits, results = comparison.limits(values), []
    first = snapshot.result(comparison.base, None, values[comparison.panels[0].name])
    for panel in comparison.panels:
        description = comparison.description_of(panel).as_plain()
        keywords = with_own(first.keywords, description=description) | {"name": panel.name}
        if panel.role != "result":
            # Round limits are easier to read, and hold still while a slider moves.
            low, high = limits[panel.name]
            ends = list(comparison.count_limits or (-round_up(high) if low else 0.0, round_up(high)))
            look = {"contrast_limits": ends, "colormap": colormap(panel.role), "gamma": 1}
            keywords = with_own(keywords, range=ends, looks_like_ct=False) | look
        plan, counted = (None, panel.plan) if panel.role == "count" else (panel.plan, None)
        origin = replace(first.origin, plan=plan, counted=counted)
        results.append(Result(arrays[panel.name], keywords, first.kind, origin).transient())
    return results


def _in_box(comparison: Comparison, box: Box) -> dict[str, Array]:
    return comparison.compute(box[-3:], box[:-3])


def _sliced(
    snapshot: Snapshot, base: Plan, compute: Callable[[Box], dict[str, Array]]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Arrays that share the work on each slice, and the slice on screen."""
    check_slices(base.shape)
    slices = SliceComputer(compute, snapshot.screen_box(base))
    values, in_3d = slices.shown[1], fits_in_3d(base)
    arrays = {
        name: SliceArray(base.shape, one.dtype, slices, name, in_3d=in_3d) for name, one in values.items()
    }
    return arrays, values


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
