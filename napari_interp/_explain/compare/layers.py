"""A whole comparison as named volumes, which a notebook can show."""

from collections.abc import Iterator
from typing import Any

from napari_interp._explain.compare.panels import Comparison
from napari_interp._render.display import contrast_of
from napari_interp._render.notebook import Slice, middle_slice, page
from napari_interp._spatial.volume import Volume


class Layers(dict[str, Volume]):
    """The layers of a comparison by name. Those of the view "interpolators" have its `table`."""

    table: Any
    _comparison: Comparison | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the comparison, which serves only the picture and cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name != "_comparison"}

    def _slices(self, part: Comparison) -> Iterator[Slice]:
        values = {panel.name: self[panel.name].data for panel in part.panels}
        limits = part.limits(values)
        window = contrast_of(part.base, values[part.panels[0].name])
        for panel in part.panels:
            low, high = limits.get(panel.name, window)
            scale = "" if panel.role == "result" else f" ({low:.3g} to {high:.3g})"
            yield middle_slice(panel.name + scale, self[panel.name], (low, high), part.colours_of(panel))

    def _repr_html_(self) -> str | None:
        parts = self._comparison.parts if self._comparison else ()
        if not parts or any(panel.name not in self for part in parts for panel in part.panels):
            return None
        slices = [one for part in parts for one in self._slices(part)]
        sentences = "\n".join(sentence for part in parts for sentence in part.sentences)
        if hasattr(self, "table"):
            return page(slices, list(self.table.columns), self.table.to_numpy().tolist(), sentences)
        values = {name: layer.data for name, layer in self.items()}
        rows = [[row.caption, *row.figures] for part in parts for row in part.table(values)]
        return page(slices, ["", *parts[0].headings], rows, sentences)


def computed_layers(comparison: Comparison) -> Layers:
    layers, comparison = Layers(), comparison.finished()
    for part in comparison.parts:
        affine, values = part.base.geometry.affine, part.compute()
        for panel in part.panels:
            description = part.description_of(panel)
            layers[panel.name] = Volume(values[panel.name], affine, part.base.kind, description=description)
    if comparison.score:
        layers.table = comparison.score(None)
    layers._comparison = comparison
    return layers
