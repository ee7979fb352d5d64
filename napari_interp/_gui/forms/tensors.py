"""The choice of an array for Diagnose: a layer, or a file."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.sizes import check_memory
from napari_interp._gui.forms.controls import LayerChoice, file_edit, path_of
from napari_interp._gui.forms.dumps import RawFields
from napari_interp._gui.layers.boxes import LazyVoxels
from napari_interp._gui.layers.placement import stored_orientation
from napari_interp._gui.layers.volumes import in_stored_order, volume_of
from napari_interp._gui.qt.layout import Column, labelled
from napari_interp._recipes.tensors import DUMP_LAYOUTS, is_dump, read_tensor


class TensorChoice(Column):
    """A layer, or a file, which wins if one is named."""

    def __init__(
        self, viewer: Any, name: str, tooltip: str, accepts: Callable[[Any], bool], none: str | None = None
    ) -> None:
        self.role = name
        self.layer = LayerChoice(viewer, accepts, none, label=name, tooltip=tooltip)
        self.file = file_edit(
            f"The {name} as a file, in place of a layer: .npy, a volume, or a raw .bin.", label="or file"
        )
        self.raw = RawFields(() if name == "grid" else DUMP_LAYOUTS)
        super().__init__(labelled(self.layer), labelled(self.file), self.raw)
        self.file.changed.connect(self._file_changed)
        self._file_changed()

    def named_controls(self) -> dict[str, Any]:
        return {self.role: self.layer, f"{self.role} file": self.file} | self.raw.named_controls(self.role)

    def _file_changed(self) -> None:
        path = path_of(self.file)
        self.layer.enabled, self.raw.visible = path is None, path is not None and is_dump(path)

    @property
    def chosen_layer(self) -> Any:
        return None if path_of(self.file) else self.layer.value

    @property
    def is_empty(self) -> bool:
        return path_of(self.file) is None and self.layer.value is None

    def reader(self) -> Callable[[], Array]:
        if path := path_of(self.file):
            described = self.raw.keywords() if is_dump(path) else {}
            return lambda: read_tensor(path, **described)
        if (layer := self.layer.value) is None:
            raise ValueError(f"there is no {self.role} yet; choose a layer or a file")
        # The other tool saw the voxels as the file stores them, and a flip would change its convention.
        volume, order = volume_of(layer), stored_orientation(layer)
        return lambda: loaded(in_stored_order(volume, order).data)


def loaded(data: Any) -> Array:
    """Give a layer's voxels in memory, with five axes."""
    if not isinstance(data, np.ndarray):
        check_memory(data.shape, data.dtype, "the layer", "diagnose a smaller part")
        data = LazyVoxels(data)
    return np.asarray(data)[(None,) * (5 - len(data.shape))]
