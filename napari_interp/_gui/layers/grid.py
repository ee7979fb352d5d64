"""The linked grid of captioned layers, and the way back from it."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from qtpy.QtCore import QRect

from napari_interp._core.arrays import Array
from napari_interp._gui.compat import canvas_overlay
from napari_interp._gui.layers.volumes import is_drawn_in_3d
from napari_interp._gui.preview.results import Result
from napari_interp._gui.qt.captions import ColourBar, Lettering, Tile, TileRow
from napari_interp._gui.session import LayerId, id_of, layers_in

_SPACING, _PADDING = 4, 2


@dataclass(frozen=True)
class Legend:
    """The words of a grid."""

    columns: int
    sentences: tuple[str, ...]
    """The sentence above each row."""
    captions: Mapping[str, str]
    """The caption of each layer, by its name."""
    bar_units: Mapping[str, str]
    """The layers that have a colour bar, and its unit."""


@dataclass(frozen=True)
class _View:
    """What the grid changes in the viewer, kept so that it can be put back."""

    grid: dict[str, Any]
    camera: dict[str, Any]
    scale_bar: dict[str, Any]
    padding: tuple[float, float]
    displayed: tuple[int, ...]
    selected: list[LayerId]
    hidden: list[LayerId] = field(default_factory=list)

    @classmethod
    def of(cls, viewer: Any) -> Self:
        def fields(model: Any, *names: str) -> dict[str, Any]:
            return model.model_dump(include=set(names))

        return cls(
            fields(viewer.canvas.grid, "shape", "stride", "spacing", "enabled"),
            fields(viewer.scene.camera, "center", "zoom"),
            fields(viewer.canvas.overlays.scale_bar, "position", "font_size"),
            viewer.canvas.overlay_tiling.padding,
            viewer.dims.displayed,
            list(map(id_of, viewer.layers.selection)),
        )


class LayerGrid:
    """Shows some layers side by side, one in each cell, and hides the others until it is cleared."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.layers: dict[str, Any] = {}
        self.before: _View | None = None
        self._legend = Legend(1, (), {}, {})
        self._overlay = canvas_overlay(viewer)
        self.rows: list[TileRow] = []
        """The tiles whose captions are on screen."""

    @property
    def showing(self) -> bool:
        return any(layer in self._viewer.layers for layer in self.layers.values())

    def overlay(self, results: list[Result]) -> None:
        """Show these results one over the other, in place of the other layers."""
        names = [result.keywords["name"] for result in results]
        if names != list(self.layers):
            self.clear()
        self.before = self.before or _View.of(self._viewer)
        self._put(results, self.before)

    def show(self, results: list[Result], legend: Legend) -> bool:
        """Show these results, updating layers of the same names, and return whether the cells are new."""
        viewer, names = self._viewer, [result.keywords["name"] for result in results]
        self.before = self.before or _View.of(viewer)
        is_intact = viewer.canvas.grid.enabled and all(one in viewer.layers for one in self.layers.values())
        is_new = names != list(self.layers) or not is_intact
        self._legend = legend
        # napari would rebuild every cell, and collect garbage, for each layer in turn.
        with viewer.layers.batched_update() if is_new else nullcontext():
            if is_new:
                self._leave_grid()
            self._put(results, self.before)
            # A fixed number of rows could leave too few cells.
            shape = (-1, legend.columns)
            viewer.canvas.grid.update({"shape": shape, "stride": 1, "spacing": _SPACING, "enabled": True})
        viewer.canvas.overlays.scale_bar.update({"position": "bottom_left", "font_size": 7})
        viewer.canvas.overlay_tiling.padding = (_PADDING, _PADDING)
        if is_new and self._overlay is None:
            self.leave_captions_to_napari()
        if is_new:
            self.fit()
        self.draw_captions()
        return is_new

    def _put(self, results: list[Result], before: _View) -> None:
        """Add or update the results' layers, and hide the others."""
        named = {result.keywords["name"]: result for result in results}
        self.layers = {name: one.add_to(self._viewer, self.layers.get(name)) for name, one in named.items()}
        for layer in self._viewer.layers:
            if layer.visible and layer not in self.layers.values() and not is_drawn_in_3d(layer):
                layer.visible = False
                before.hidden.append(id_of(layer))

    def _corners(self, layers: list[Any]) -> Array:
        """The lowest and highest corners of these layers, along the two axes on screen."""
        extents = [self._viewer.layers.get_extent([layer]) for layer in layers]
        axes = [axis - self._viewer.dims.ndim for axis in self._viewer.dims.displayed]
        ends = [(one.world + np.outer((-0.5, 0.5), one.step))[:, axes] for one in extents]
        return np.array([np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))])

    def _screen_directions(self) -> Array:
        """For each axis on screen, 1 if it grows down or to the right, and otherwise -1."""
        return np.array(
            [1 if way in ("down", "right") else -1 for way in self._viewer.scene.camera.orientation2d]
        )

    def _picture(self, layer: Any, cell: QRect) -> QRect:
        camera, dims = self._viewer.scene.camera, self._viewer.dims
        if dims.ndisplay == 3 or min(dims.displayed) < dims.ndim - layer.ndim:
            return cell
        from_centre = (self._corners([layer]) - camera.center[-2:]) * self._screen_directions() * camera.zoom
        centre = cell.top() + cell.height() / 2, cell.left() + cell.width() / 2
        # Qt's coordinates must fit in 32 bits, however far the user zooms.
        ends = np.clip(np.sort(from_centre, axis=0) + centre, -1e6, 1e6)
        (top, left), (bottom, right) = np.rint(ends).astype(int).tolist()
        return QRect(left, top, right - left, bottom - top)

    def _bar(self, name: str, layer: Any) -> ColourBar | None:
        if (unit := self._legend.bar_units.get(name)) is None:
            return None
        colours = layer.colormap.map(np.linspace(0, 1, 17) ** layer.gamma)
        low, high = layer.contrast_limits
        return ColourBar(tuple(map(tuple, colours.tolist())), f"{low:.4g}", f"{high:.4g} {unit}".rstrip())

    def _tile_rows(self) -> list[TileRow]:
        """Return the cells as they now lie. A row keeps its sentence only if the user has left it intact."""
        canvas, layers, legend = self._viewer.canvas, self._viewer.layers, self._legend
        if not canvas.grid.enabled:
            return []
        height, width = canvas.viewbox_size(layers)
        gaps = np.array(canvas.grid.actual_shape(layers)) - 1
        down, across = (np.subtract(canvas.size, (height, width)) / np.maximum(gaps, 1)).tolist()
        names = {layer: name for name, layer in self.layers.items()}
        found: dict[int, dict[str, Tile]] = {}
        for index, layer in enumerate(layers):
            if layer.visible and (name := names.get(layer)):
                row, column = canvas.grid.position(index, layers)
                cell = QRect(round(column * across), round(row * down), int(width), int(height))
                tile = Tile(cell, self._picture(layer, cell), legend.captions[name], self._bar(name, layer))
                found.setdefault(row, {})[name] = tile
        rows: list[TileRow] = []
        for row, tiles in found.items():
            is_intact = list(tiles) == list(self.layers)[row * legend.columns :][: legend.columns]
            rows.append((legend.sentences[row] if is_intact else "", list(tiles.values())))
        return rows

    def draw_captions(self) -> None:
        rows = self._tile_rows()
        if self._overlay and not rows:
            self._overlay.hide()
        elif self._overlay and rows != self.rows:
            self._overlay.show(Lettering(rows, self._viewer.canvas.size[1]).paint)
        self.rows = rows

    def leave_captions_to_napari(self) -> None:
        """Show napari's own names and colour bars, where ours cannot be drawn or kept in place."""
        if self._overlay:
            self._overlay.hide()
        for name, layer in self.layers.items():
            layer.name_overlay.visible = True
            if name in self._legend.bar_units:
                layer.colorbar.visible = True

    @property
    def zoomed_in(self) -> bool:
        """Whether a picture reached beyond its cell when the captions were last drawn."""
        tiles = [tile for _, row in self.rows for tile in row]
        return not all(tile.cell.adjusted(-1, -1, 1, 1).contains(tile.picture) for tile in tiles)

    def fit(self) -> None:
        """Make the pictures as large as they can be between their captions and their colour bars."""
        viewer, rows = self._viewer, self._tile_rows()
        if not rows:
            return
        if viewer.dims.ndisplay == 3 or min(viewer.dims.displayed) < viewer.dims.ndim - 3:
            viewer.reset_view()
            return
        lettering, cell = Lettering(rows, viewer.canvas.size[1]), rows[0][1][0].cell
        room = np.maximum([cell.height() - lettering.above - lettering.below, cell.width() - 2], 1)
        corners = self._corners([layer for layer in self.layers.values() if layer in viewer.layers])
        zoom = float(np.min(room / np.ptp(corners, axis=0)))
        lowered = np.array([(lettering.above - lettering.below) / 2, 0]) * self._screen_directions() / zoom
        viewer.scene.camera.update(
            {"center": (0.0, *(corners.mean(axis=0) - lowered).tolist()), "zoom": zoom}
        )

    def _leave_grid(self) -> None:
        self._viewer.canvas.grid.enabled = False
        self.draw_captions()
        layers, self.layers = self.layers, {}
        for layer in layers.values():
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def clear(self) -> None:
        if (before := self.before) is None:
            return
        viewer, self.before, was_grid = self._viewer, None, self._viewer.canvas.grid.enabled
        with viewer.layers.batched_update():
            self._leave_grid()
            for layer in layers_in(viewer, before.hidden):
                layer.visible = True
            viewer.canvas.grid.update(before.grid)
        viewer.canvas.overlays.scale_bar.update(before.scale_bar)
        viewer.canvas.overlay_tiling.padding = before.padding
        viewer.layers.selection = layers_in(viewer, before.selected)
        if not was_grid:
            return
        viewer.reset_view()
        if viewer.dims.displayed == before.displayed:
            viewer.scene.camera.update(before.camera)
