"""The layer that a step has made, and how it enters the viewer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from napari_interp._gui.layers import origins
from napari_interp._gui.layers.placement import KEY
from napari_interp._gui.layers.volumes import can_update, make_layer, update_layer, widen_contrast_range


@dataclass(frozen=True, eq=False)
class Result:
    """A layer that is ready to be shown."""

    data: Any
    keywords: dict[str, Any]
    kind: str
    origin: origins.Origin
    reach: tuple[float, ...] = ()
    """Values that the contrast slider must reach."""

    def add_to(self, viewer: Any, reuse: Any = None, prepare: Callable[[Any], None] | None = None) -> Any:
        """Update the layer `reuse` where that can be done, or else replace it with one that is `prepare`d."""
        present = reuse is not None and reuse in viewer.layers
        updated = present and can_update(reuse, self.data, self.keywords, self.kind)
        if updated:
            update_layer(reuse, self.data, self.keywords)
        layer = reuse if updated else make_layer(self.data, self.keywords, self.kind)
        widen_contrast_range(layer, self.reach)
        origins.remember(layer, self.origin)
        if not updated:
            if prepare:
                prepare(layer)
            viewer.layers.insert(viewer.layers.index(reuse) if present else len(viewer.layers), layer)
            if present:
                viewer.layers.remove(reuse)
                layer.name = self.keywords["name"]
        return layer

    def transient(self, suffix: str = "") -> Self:
        """The same, marked as a layer that comes and goes."""
        metadata = {KEY: self.keywords["metadata"][KEY] | {"transient": True}}
        return replace(
            self, keywords=self.keywords | {"name": self.keywords["name"] + suffix, "metadata": metadata}
        )
