"""The linked grid of captioned layers, and the way back from it."""

from dataclasses import dataclass, field
from typing import Any, Self

from napari_interp._gui.requests import Result

_PIXELS_PER_LETTER_AND_POINT = 0.84


@dataclass(frozen=True)
class _View:
    grid: dict[str, Any]
    camera: dict[str, Any]
    scale_bar: dict[str, Any]
    order: tuple[int, ...]
    selected: list[Any]
    hidden: list[Any] = field(default_factory=list)

    @classmethod
    def of(cls, viewer: Any) -> Self:
        def fields(model: Any, *names: str) -> dict[str, Any]:
            return {name: getattr(model, name) for name in names}

        return cls(
            fields(viewer.canvas.grid, "shape", "stride", "spacing", "enabled"),
            fields(viewer.scene.camera, "center", "zoom"),
            fields(viewer.canvas.overlays.scale_bar, "position", "font_size"),
            viewer.dims.order,
            list(viewer.layers.selection),
        )


class LayerGrid:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layers: dict[str, Any] = {}
        self._before: _View | None = None

    @property
    def showing(self) -> bool:
        return any(layer in self._viewer.layers for layer in self.layers.values())

    def show(self, results: list[Result], columns: int, with_bar: set[str]) -> None:
        """Layers of the same name are updated in place. `with_bar` names those that get a colour bar."""
        viewer, grid = self._viewer, self._viewer.canvas.grid
        self._before = self._before or _View.of(viewer)
        names = [result.keywords["name"] for result in results]
        if names != list(self.layers) or not all(layer in viewer.layers for layer in self.layers.values()):
            # With the grid on, each change of layers would rebuild every cell.
            grid.enabled = False
            self._remove()
        self.layers = {
            name: result.add_to(viewer, self.layers.get(name)) for name, result in zip(names, results)
        }
        for layer in viewer.layers:
            if layer.visible and layer not in self.layers.values():
                layer.visible = False
                self._before.hidden.append(layer)
        # A fixed number of rows could leave too few cells.
        grid.update({"shape": (-1, columns), "stride": 1, "spacing": 4})
        self.fit_captions()
        for name, layer in self.layers.items():
            if not layer.name_overlay.visible:
                layer.name_overlay.visible = True
                layer.colorbar.update({"size": (6, 44), "tick_length": 3, "position": "bottom_right"})
                layer.colorbar.visible = name in with_bar
        if not grid.enabled:
            grid.enabled = True
            viewer.layers.selection.active = self.layers[names[0]]
            viewer.reset_view()

    def fit_captions(self, event: Any = None) -> None:
        if not self.showing:
            return
        canvas, longest = self._viewer.canvas, max(map(len, self.layers))
        room = canvas.size[1] / max(canvas.grid.shape[1], 1) - 16
        points = min(max(int(2 * room / longest / _PIXELS_PER_LETTER_AND_POINT) / 2, 5), 9)
        canvas.overlays.scale_bar.update({"position": "bottom_left", "font_size": points})
        for layer in self.layers.values():
            layer.name_overlay.font_size = layer.colorbar.font_size = points

    def _remove(self) -> None:
        layers, self.layers = self.layers, {}
        for layer in layers.values():
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def clear(self) -> None:
        if (before := self._before) is None:
            return
        viewer, self._before = self._viewer, None
        viewer.canvas.grid.enabled = False
        for layer in before.hidden:
            layer.visible = True
        self._remove()
        viewer.canvas.grid.update(before.grid)
        viewer.canvas.overlays.scale_bar.update(before.scale_bar)
        viewer.layers.selection = [layer for layer in before.selected if layer in viewer.layers]
        viewer.reset_view()
        if viewer.dims.order == before.order:
            viewer.scene.camera.update(before.camera)
