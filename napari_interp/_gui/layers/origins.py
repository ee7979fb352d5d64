"""How each layer came to be. Paths can name a patient, so they are kept here and not in its metadata."""

import weakref
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._gui.layers.placement import KEY
from napari_interp._gui.layers.volumes import data_of, kind_of, layer_geometry
from napari_interp._inspection.summary import spread_sample
from napari_interp._recipes.steps import FromFile, FromLayer, Recipe, Step
from napari_interp._spatial.plan import Plan


@dataclass(frozen=True, eq=False)
class Origin:
    """The recipe of a layer. A result also has the plan that made it, and the layer that it was made from."""

    recipe: Recipe
    plan: Plan | None = None
    source: "weakref.ref[Any] | None" = None


_origins: "weakref.WeakKeyDictionary[Any, Origin]" = weakref.WeakKeyDictionary()


def fingerprint(data: Any, scale: Any, translate: Any, is_labels: bool) -> list[float]:
    """Enough to notice new data, painted labels, or a moved layer."""
    checksum = 0
    if isinstance(data, np.ndarray) and not isinstance(data, np.memmap):
        sample = data if is_labels and data.size <= 2**27 else spread_sample(data, 2**14)
        checksum = zlib.crc32(np.ascontiguousarray(sample).data)
    return [checksum, *data.shape, *map(float, scale), *map(float, translate)]


def _fingerprint_of(layer: Any) -> list[float]:
    origin, step = (layer.data_to_world([at] * layer.ndim) for at in (0, 1))
    unmoved = np.allclose([origin, step], [layer.translate, np.add(layer.scale, layer.translate)])
    mark = fingerprint(data_of(layer), layer.scale, layer.translate, kind_of(layer) == "labels")
    return mark if unmoved else [*mark, *origin, *step]


def remember(layer: Any, origin: Origin) -> None:
    _origins[layer] = origin
    own = layer.metadata.setdefault(KEY, {})
    own["fingerprint"] = _fingerprint_of(layer)
    if isinstance(step := origin.recipe, Step):
        own["command"] = step.operation.name
        own["settings"] = {name: _plain(value) for name, value in step.settings.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Recipe):
        return "another layer"
    return value.name if isinstance(value, Path) else value


def plan_of(layer: Any) -> Plan | None:
    return origin.plan if layer is not None and (origin := _origins.get(layer)) else None


def source_of(layer: Any) -> Any:
    """The layer that this one was made from, or None. It may have left the viewer."""
    origin = None if layer is None else _origins.get(layer)
    return origin.source() if origin and origin.source else None


def recipe_of(layer: Any) -> Recipe:
    own, kind = layer.metadata.get(KEY, {}), kind_of(layer)
    if own.get("fingerprint") == _fingerprint_of(layer):
        if origin := _origins.get(layer):
            return origin.recipe
        if layer.source.path and "command" not in own:
            return FromFile(Path(layer.source.path).absolute(), kind)
    geometry = layer_geometry(layer)
    return FromLayer(layer.name, kind, geometry.affine.tolist(), geometry.orientation, layer.multiscale)
