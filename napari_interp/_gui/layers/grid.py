"""The linked grid of captioned layers, and the way back from it."""

from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Self

from napari_interp._gui.layers.view import fit_view
from napari_interp._gui.preview.results import Result

_PIXELS_PER_LETTER_AND_POINT = 0.94
_PADDING = 3
_BAR = {"tick_length": 3, "position": "bottom_right"}


def _sized(points: float) -> dict[str, Any]:
    return {"font_size": points, "size": (6, round(9 * points))}


@dataclass(frozen=True)
class _View:
    """What the grid changes in the viewer, kept so that it can be put back."""

    grid: dict[str, Any]
    camera: dict[str, Any]
    scale_bar: dict[str, Any]
    padding: tuple[float, float]
    order: tuple[int, ...]
    selected: list[Any]
    hidden: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, viewer: Any) -> Self:
        def fields(model: Any, *names: str) -> dict[str, Any]:
            return model.model_dump(include=set(names))

        return cls(
            fields(viewer.canvas.grid, "shape", "stride", "spacing", "enabled"),
            fields(viewer.scene.camera, "center", "zoom"),
            fields(viewer.canvas.overlays.scale_bar, "position", "font_size"),
            viewer.canvas.overlay_tiling.padding,
            viewer.dims.order,
            list(viewer.layers.selection),
        )


class LayerGrid:
    """Shows some layers side by side, one in each cell, and hides the others until it is cleared."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layers: dict[str, Any] = {}
        self._before: _View | None = None

    @property
    def showing(self) -> bool:
        return any(layer in self._viewer.layers for layer in self.layers.values())

    def show(self, results: list[Result], columns: int, with_bar: set[str]) -> bool:
        """Layers of the same names are updated in place. Returns whether the cells are new."""
        viewer, names = self._viewer, [result.keywords["name"] for result in results]
        self._before = self._before or _View.of(viewer)
        is_new = names != list(self.layers) or not all(one in viewer.layers for one in self.layers.values())
        is_new = is_new or not viewer.canvas.grid.enabled
        points = self._font_size(names, columns)

        def caption(layer: Any) -> None:
            layer.name_overlay.update({"visible": True, "font_size": points})
            layer.colorbar.update(_BAR | _sized(points) | {"visible": layer.name in with_bar})

        # napari would rebuild every cell, and collect garbage, for each layer in turn.
        with viewer.layers.batched_update() if is_new else nullcontext():
            if is_new:
                self._leave_grid()
            self.layers = {
                name: result.add_to(viewer, self.layers.get(name), caption)
                for name, result in zip(names, results)
            }
            self._hide_others(self._before.hidden)
            # A fixed number of rows could leave too few cells.
            viewer.canvas.grid.update({"shape": (-1, columns), "stride": 1, "spacing": 4, "enabled": True})
            viewer.canvas.overlay_tiling.padding = (_PADDING, _PADDING)
        self.fit_captions()
        if is_new:
            fit_view(viewer, self.layers[names[-1]], margin=0.02)
        return is_new

    def _hide_others(self, hidden: list[Any]) -> None:
        for layer in self._viewer.layers:
            if layer.visible and layer not in self.layers.values():
                layer.visible = False
                hidden.append(layer)

    def forget(self, layer: Any) -> None:
        """Let go of a layer that was to be shown or selected again, but has left the viewer."""
        for kept in (self._before.hidden, self._before.selected) if self._before else ():
            kept[:] = [other for other in kept if other is not layer]

    def _font_size(self, names: Iterable[str], columns: int) -> float:
        room = self._viewer.canvas.size[1] / max(columns, 1) - 3 * _PADDING
        return min(max(round(room / max(map(len, names)) / _PIXELS_PER_LETTER_AND_POINT, 1), 4), 9)

    def fit_captions(self, event: Any = None) -> None:
        if not self.showing:
            return
        canvas = self._viewer.canvas
        points = self._font_size(self.layers, canvas.grid.shape[1])
        canvas.overlays.scale_bar.update({"position": "bottom_left", "font_size": points})
        for layer in self.layers.values():
            layer.name_overlay.font_size = points
            layer.colorbar.update(_sized(points))

    def _leave_grid(self) -> None:
        self._viewer.canvas.grid.enabled = False
        layers, self.layers = self.layers, {}
        for layer in layers.values():
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def clear(self) -> None:
        if (before := self._before) is None:
            return
        viewer, self._before = self._viewer, None
        with viewer.layers.batched_update():
            self._leave_grid()
            for layer in before.hidden:
                layer.visible = True
            viewer.canvas.grid.update(before.grid)
        viewer.canvas.overlays.scale_bar.update(before.scale_bar)
        viewer.canvas.overlay_tiling.padding = before.padding
        viewer.layers.selection = [layer for layer in before.selected if layer in viewer.layers]
        viewer.reset_view()
        if viewer.dims.order == before.order:
            viewer.scene.camera.update(before.camera)
