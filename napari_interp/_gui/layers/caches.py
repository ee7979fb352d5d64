"""What is kept for a layer only because it is slow to work out again. None of it belongs to the session."""

import weakref
from dataclasses import dataclass, field
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._gui.layers.expectations import Expectation
from napari_interp._spatial.plan import Plan


@dataclass
class LayerCache:
    plan: Plan | None = None
    """The plan that made a result. It holds the source's voxels, for the Probe."""
    counted: Plan | None = None
    """The plan whose input voxels a layer of Compare modes counts, for the Probe."""
    expectation: Expectation | None = None
    """What Diagnose expected of another tool's output, for the Probe."""
    fills: tuple[Any, Array] | None = None
    """The layer's data, and the fills that were sampled from it."""
    in_3d: "weakref.WeakKeyDictionary[Any, dict[str, Any]]" = field(default_factory=weakref.WeakKeyDictionary)
    """What the 3-D pane has made of the layer's voxels, for as long as the panes hold those."""
    surfaces: dict[int, Any] = field(default_factory=dict)
    """The `MaskSurfaces` of each volume of a mask, which outlast a change of its voxels."""
    of_scan: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """A scan's surfaces and its shrunken copy, each after the checksum of the voxels that gave it."""
    lattice: Any = None
    """For the lines of a deformed grid, the `Wires` that stand for them in the 3-D pane."""
    keywords: dict[str, Any] = field(default_factory=dict)
    """The keywords that the layer last got. An update that repeats them leaves the user's window alone."""


_caches: "weakref.WeakKeyDictionary[Any, LayerCache]" = weakref.WeakKeyDictionary()


def cache_of(layer: Any) -> LayerCache:
    """Return a layer's cache, which is freed with the layer. For None, return an empty one."""
    return LayerCache() if layer is None else _caches.setdefault(layer, LayerCache())
