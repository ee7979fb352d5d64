"""Which mask belongs to which scan, judged by their grids and by how they were made. No voxel is read."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from napari.layers import Image, Labels

from napari_interp._gui.layers import origins
from napari_interp._gui.layers.volumes import is_image, is_mask, is_scalar_volume, layer_geometry
from napari_interp._gui.session import id_of, layer_with, record_of, session_of
from napari_interp._spatial.overlap import overlap

_CLEAR_OVERLAP = 0.5
_SAME_GRID = 2.0
"""The fit of equal grids, which is better than any overlap, a share up to 1."""


class _Likelihood(NamedTuple):
    """The signs that a scan and a mask belong together. The weightiest is first, and is compared first."""

    made_together: bool = False
    same_grid: bool = False
    opened_together: bool = False
    closeness_in_steps: int = 0
    """Zero if both have been through the same number of steps, and one less for each step between them."""


class TwoVisits(NamedTuple):
    """The layers that Align has compared a mask with: two scans, and the mask of the earlier one."""

    earlier: Any = None
    earlier_mask: Any = None
    later: Any = None


def visits_of(viewer: Any, mask: Any) -> TwoVisits:
    """Return the visits of which a mask is the later one's. A layer that has left the viewer is None."""
    present = {id_of(layer): layer for layer in viewer.layers}
    return TwoVisits(*map(present.get, record_of(mask).visits))


def mask_for(viewer: Any, scan: Any) -> Any:
    """Return the Labels layer that belongs to an Image layer, or None."""
    if not (isinstance(scan, Image) and is_scalar_volume(scan)):
        return None
    layers = _volumes(viewer)
    return _likeliest(layers, {mask: _likelihood(layers, scan, mask) for mask in layers if is_mask(mask)})


def scan_for(viewer: Any, mask: Any) -> Any:
    """Return the Image layer that a Labels layer belongs to, or None."""
    if not (isinstance(mask, Labels) and is_scalar_volume(mask)):
        return None
    layers = _volumes(viewer)
    return _likeliest(layers, {scan: _likelihood(layers, scan, mask) for scan in layers if is_image(scan)})


def scan_first(viewer: Any) -> list[Any]:
    """Return the layers from the lowest up, with the first scan beneath any mask opened before it.

    The others keep their order, since that says which patient a mask belongs to.
    """
    first_scan = next(filter(is_image, viewer.layers), None)
    return sorted(viewer.layers, key=lambda layer: layer is not first_scan)


def keep_under_masks(viewer: Any, result: Any) -> None:
    """Move a new image down beneath the masks that it would hide, if they belong to it."""
    layers = _volumes(viewer)
    if not isinstance(result, Image) or result not in layers:
        return
    below = reversed(layers[: layers.index(result)])
    passed = list(takewhile(lambda layer: not (isinstance(layer, Image) and layer.visible), below))
    masks, source = list(filter(is_mask, passed)), origins.source_of(result)
    # A warp has moved the scan away from its masks.
    if source is None or origins.was_moved(result):
        return
    if own := [mask for mask in masks if mask.visible and _likelihood(layers, source, mask)]:
        session_of(viewer).record(result).masks_on_top = list(map(id_of, masks))
        viewer.layers.move(viewer.layers.index(result), viewer.layers.index(own[-1]))


def lineage(layer: Any) -> list[Any]:
    """The layer, the one that it was made from, and so on back to the first."""
    source = origins.source_of(layer)
    return [layer] if source is None else [layer, *lineage(source)]


def _volumes(viewer: Any) -> list[Any]:
    return list(filter(is_scalar_volume, viewer.layers))


def _likeliest(layers: list[Any], found: Mapping[Any, _Likelihood | None]) -> Any:
    """Return the likeliest layer. Among equals a visible one wins, and then the uppermost."""
    fitting = [layer for layer, likelihood in found.items() if likelihood]
    return max(fitting, key=lambda layer: (found[layer], layer.visible, layers.index(layer)), default=None)


def _likelihood(layers: list[Any], scan: Any, mask: Any) -> _Likelihood | None:
    """Say how likely a scan and a mask are to belong together, or return None if they cannot."""
    if scan_carried_with(mask) is scan:
        return _Likelihood(made_together=True)
    warp, mask_warp = _last_warp(scan), _last_warp(mask)
    # A mask that was opened or painted on top of a warped scan may be meant for it.
    moved_alike = warp is mask_warp or (mask_warp is None and _scan_under(layers, mask) is scan)
    same_grid = layer_geometry(scan).same_as(layer_geometry(mask))
    if not moved_alike or not (same_grid or _overlaps_best(layers, scan, mask)):
        return None
    # Several patients can share one grid. Each mask is then usually opened just after its own scan.
    opened_together = _scan_under(layers, lineage(mask)[-1]) in lineage(scan)
    steps_apart = abs(len(lineage(scan)) - len(lineage(mask)))
    return _Likelihood(same_grid=same_grid, opened_together=opened_together, closeness_in_steps=-steps_apart)


def scan_carried_with(mask: Any) -> Any:
    return layer_with(record_of(mask).carried_with)


def _last_warp(layer: Any) -> Any:
    """The result of the last warp behind a layer, or None. A mask that was carried shares its scan's."""
    for one in lineage(layer):
        if origins.was_moved(one):
            return scan_carried_with(one) or one
    return None


def _scan_under(layers: list[Any], mask: Any) -> Any:
    below = layers[: layers.index(mask)] if mask in layers else []
    earlier = (layer for layer in reversed(below) if id_of(mask) not in record_of(layer).masks_on_top)
    return next(filter(is_image, earlier), None)


def _overlaps_best(layers: list[Any], scan: Any, mask: Any) -> bool:
    """Whether a scan overlaps a mask clearly, and no other patient's scan fits that mask better."""
    if overlap(layer_geometry(scan), layer_geometry(mask)) < _CLEAR_OVERLAP:
        return False
    first = lineage(scan)[-1]
    fits = {one: _fit(one, mask) for one in (scan, *filter(is_image, layers))}
    return max(fit for one, fit in fits.items() if lineage(one)[-1] is first) == max(fits.values())


def _fit(scan: Any, mask: Any) -> float:
    grid = layer_geometry(scan)
    if any(grid.same_as(layer_geometry(one)) for one in lineage(mask)):
        return _SAME_GRID
    return round(overlap(grid, layer_geometry(mask)), 2)
