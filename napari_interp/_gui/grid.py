"""The linked grid of captioned layers, and the way back from it."""

from typing import Any

from napari_interp._gui.requests import Result

_GRID = ("enabled", "shape", "stride", "spacing")


class LayerGrid:
    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layers: dict[str, Any] = {}
        self._before: dict[str, Any] | None = None

    @property
    def showing(self) -> bool:
        return any(layer in self._viewer.layers for layer in self.layers.values())

    def show(self, results: list[Result], columns: int, coloured: set[str]) -> None:
        """Layers of the same name are updated in place. `coloured` names those that get a colour bar."""
        viewer, grid = self._viewer, self._viewer.canvas.grid
        self._before = self._before or self._snapshot()
        names = [result.keywords["name"] for result in results]
        anew = names != list(self.layers) or not all(layer in viewer.layers for layer in self.layers.values())
        if anew:
            # Each change of layers would rebuild every cell of the grid.
            grid.enabled = False
            self._remove()
        self.layers = {
            name: result.add_to(viewer, self.layers.get(name)) for name, result in zip(names, results)
        }
        for layer in viewer.layers:
            if layer.visible and layer not in self.layers.values():
                layer.visible = False
                self._before["hidden"].append(layer)
        for name, layer in self.layers.items():
            if not layer.name_overlay.visible:
                layer.name_overlay.update({"font_size": 9, "visible": True})
                layer.colorbar.update(
                    {
                        "font_size": 8,
                        "size": (10, 70),
                        "position": "bottom_right",
                        "visible": name in coloured,
                    }
                )
        if anew or not grid.enabled:
            # A fixed number of rows could leave too few cells.
            grid.update({"shape": (-1, columns), "stride": 1, "spacing": 4})
            grid.enabled = True
            viewer.layers.selection.active = self.layers[names[0]]
            viewer.reset_view()

    def _snapshot(self) -> dict[str, Any]:
        viewer = self._viewer
        return {
            "grid": {name: getattr(viewer.canvas.grid, name) for name in _GRID},
            "camera": {name: getattr(viewer.scene.camera, name) for name in ("center", "zoom")},
            "order": viewer.dims.order,
            "selected": list(viewer.layers.selection),
            "hidden": [],
        }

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
        for layer in before["hidden"]:
            layer.visible = True
        self._remove()
        viewer.canvas.grid.update(before["grid"])
        viewer.layers.selection = [layer for layer in before["selected"] if layer in viewer.layers]
        viewer.reset_view()
        if viewer.dims.order == before["order"]:
            viewer.scene.camera.update(before["camera"])
