"""Which mask belongs to which scan. It goes by their grids and by how they were made, and reads no voxel."""

import weakref
from itertools import takewhile
from typing import Any

from napari.layers import Image, Labels

from napari_interp._gui.layers import origins
from napari_interp._gui.layers.volumes import is_image, is_mask, layer_geometry
from napari_interp._spatial.overlap import overlap

_CLEAR_OVERLAP = 0.5
_SAME_GRID = 2.0
"""The fit of equal grids. It is better than any overlap, which is a share up to 1."""

_carried_with: "weakref.WeakKeyDictionary[Any, weakref.ref[Any]]" = weakref.WeakKeyDictionary()
_put_under: "weakref.WeakKeyDictionary[Any, weakref.WeakSet[Any]]" = weakref.WeakKeyDictionary()
"""For a result, the masks that lie on top of it although they came first."""


def mask_for(viewer: Any, scan: Any) -> Any:
    """The Labels layer that belongs to an Image layer, or None."""
    layers = _volumes(viewer)
    if not (isinstance(scan, Image) and _is_volume(scan)):
        return None
    return _best(layers, {mask: _rank(layers, scan, mask) for mask in layers if is_mask(mask)})


def scan_for(viewer: Any, mask: Any) -> Any:
    """The Image layer that a Labels layer belongs to, or None."""
    layers = _volumes(viewer)
    if not (isinstance(mask, Labels) and _is_volume(mask)):
        return None
    return _best(layers, {scan: _rank(layers, scan, mask) for scan in layers if is_image(scan)})


def scan_first(viewer: Any) -> list[Any]:
    """The layers from the lowest up, but with the first scan beneath any mask that was opened before it.

    The others keep their order, since that says which patient a mask belongs to.
    """
    first_scan = next(filter(is_image, viewer.layers), None)
    return sorted(viewer.layers, key=lambda layer: layer is not first_scan)


def note_carried(scan: Any, mask: Any) -> None:
    """Record that one Apply made both of these layers."""
    _carried_with[mask] = weakref.ref(scan)


def keep_under_masks(viewer: Any, result: Any) -> None:
    """Move a new image down beneath the masks that it would hide, if they belong to it."""
    layers = _volumes(viewer)
    if not isinstance(result, Image) or result not in layers:
        return
    below = reversed(layers[: layers.index(result)])
    passed = list(takewhile(lambda layer: not (isinstance(layer, Image) and layer.visible), below))
    masks, source = list(filter(is_mask, passed)), origins.source_of(result)
    # A warp has moved the scan away from its masks.
    is_in_place = source is not None and not origins.was_moved(result)
    if is_in_place and (own := [mask for mask in masks if mask.visible and _rank(layers, source, mask)]):
        _put_under[result] = weakref.WeakSet(masks)
        viewer.layers.move(viewer.layers.index(result), viewer.layers.index(own[-1]))


def lineage(layer: Any) -> list[Any]:
    """The layer, the one that it was made from, and so on back to the first."""
    source = origins.source_of(layer)
    return [layer] if source is None else [layer, *lineage(source)]


def _is_volume(layer: Any) -> bool:
    return isinstance(layer, Image | Labels) and layer.ndim >= 3 and not getattr(layer, "rgb", False)


def _volumes(viewer: Any) -> list[Any]:
    return [layer for layer in viewer.layers if _is_volume(layer)]


def _best(layers: list[Any], ranks: dict[Any, tuple[int, ...]]) -> Any:
    fitting = [layer for layer, rank in ranks.items() if rank]
    return max(fitting, key=lambda layer: (ranks[layer], layer.visible, layers.index(layer)), default=None)


def _rank(layers: list[Any], scan: Any, mask: Any) -> tuple[int, ...]:
    """It is higher for a likelier pair, and empty for two layers that do not belong together."""
    if scan_carried_with(mask) is scan:
        return (True,)
    warp, mask_warp = _last_warp(scan), _last_warp(mask)
    # A mask that was opened or painted on top of a warped scan may be meant for it.
    moved_alike = warp is mask_warp or (mask_warp is None and _scan_under(layers, mask) is scan)
    same_grid = layer_geometry(scan).same_as(layer_geometry(mask))
    if not moved_alike or not (same_grid or _overlaps_best(layers, scan, mask)):
        return ()
    # Several patients can share one grid. Each mask is then usually opened just after its own scan.
    opened_together = _scan_under(layers, lineage(mask)[-1]) in lineage(scan)
    steps_apart = abs(len(lineage(scan)) - len(lineage(mask)))
    return False, same_grid, opened_together, -steps_apart


def scan_carried_with(mask: Any) -> Any:
    return scan() if (scan := _carried_with.get(mask)) else None


def _last_warp(layer: Any) -> Any:
    """The result of the last warp behind a layer, or None. A mask that was carried shares its scan's."""
    for one in lineage(layer):
        if origins.was_moved(one):
            return scan_carried_with(one) or one
    return None


def _scan_under(layers: list[Any], mask: Any) -> Any:
    below = layers[: layers.index(mask)] if mask in layers else []
    earlier = (layer for layer in reversed(below) if mask not in _put_under.get(layer, ()))
    return next(filter(is_image, earlier), None)


def _overlaps_best(layers: list[Any], scan: Any, mask: Any) -> bool:
    """Scans of different patients often overlap, so no unrelated scan may fit the mask better."""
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
