"""What the manifest points at, besides the widgets: the reader, the writers and the samples."""

from collections.abc import Callable
from typing import Any

import napari
import numpy as np
from napari.layers import Image
from napari.utils.notifications import show_warning

from napari_interp._gui.layers.origins import fingerprint
from napari_interp._gui.layers.placement import KEY, frame_of, same_frame
from napari_interp._gui.layers.view import reach_last_slice
from napari_interp._gui.layers.volumes import (
    LayerData,
    in_stored_order,
    layer_data,
    layer_geometry,
    widen_contrast_range,
)
from napari_interp._gui.preview.slices import SliceArray
from napari_interp._io.files import can_read, load, one_per_volume, save
from napari_interp._samples import volumes as samples
from napari_interp._spatial.volume import Kind, Volume


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    return _read if all(map(can_read, [path] if isinstance(path, str) else path)) else None


def _read(path: str | list[str]) -> list[LayerData]:
    layers: list[LayerData] = []
    _expect_layers()
    for one in [path] if isinstance(path, str) else one_per_volume(path):
        scan = load(one)
        data, keywords, kind = layer_data(scan.volume, scan.name, scan.levels)
        own = keywords["metadata"][KEY]
        mark = fingerprint(
            data[0] if scan.levels else data, keywords["scale"], keywords["translate"], kind == "labels"
        )
        # napari records the first path of a stack as the source of all its layers.
        own["fingerprint"] = None if layers else mark
        layers.append((data, keywords, kind))
        for note in (*scan.notes, *_frame_notes(np.array(own["frame"]))):
            show_warning(f"{scan.name}: {note}")
    return layers


def _expect_layers() -> None:
    """A hook hands napari keywords alone, so the rest is done as its layers arrive."""
    if viewer := napari.current_viewer():
        viewer.layers.events.inserted.connect(_arrived, position="last")


def _arrived(event: Any) -> None:
    layer, viewer = event.value, napari.current_viewer()
    if viewer and KEY in layer.metadata and (layer.source.path or layer.source.sample):
        widen_contrast_range(layer)
        reach_last_slice(viewer)
        viewer.canvas.overlays.scale_bar.visible = True


def _frame_notes(frame: Any) -> list[str]:
    viewer = napari.current_viewer()
    others = [layer for layer in viewer.layers if layer.ndim >= 3 and layer.visible] if viewer else []
    return [
        f"it is tilted against '{layer.name}', so the two do not overlay truly; Open can resample it"
        for layer in others
        if hasattr(layer, "multiscale") and not same_frame(frame, frame_of(layer))
    ][:1]


def _write(path: str, data: Any, meta: dict[str, Any], kind: Kind) -> list[str]:
    data = data[0] if meta.get("multiscale") else data
    try:
        if meta.get("rgb") or len(data.shape) < 3:
            raise ValueError("only a layer with three spatial axes and no colour can be saved as a volume")
        # napari composes a layer's transforms, so a one-voxel layer with the same ones gives the affine.
        placed = {
            name: meta[name]
            for name in ("scale", "translate", "rotate", "shear", "affine", "units", "metadata")
            if name in meta
        }
        affine = layer_geometry(Image(np.zeros((1,) * len(data.shape)), rgb=False, **placed)).affine
        volume = Volume(data.whole_array() if isinstance(data, SliceArray) else data, affine, kind)
        notes = save(in_stored_order(volume, meta.get("metadata", {})), path)
    except ValueError as error:
        # napari would swallow a ValueError, and say that it found no writer.
        raise OSError(str(error)) from error
    for note in notes:
        show_warning(f"{path}: {note}")
    return [path]


def write_image(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _write(path, data, meta, "image")


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _write(path, data, meta, "labels")


def _sample(name: str, image: Volume, labels: Volume | None = None) -> list[LayerData]:
    _expect_layers()
    if labels is None:
        return [layer_data(image, name)]
    data, keywords, kind = layer_data(labels, f"{name} labels")
    return [layer_data(image, name), (data, keywords | {"opacity": 0.35}, kind)]


def phantom() -> list[LayerData]:
    return _sample("phantom", *samples.phantom())


def real_ct() -> list[LayerData]:
    return _sample("abdomen CT", *samples.real_ct())


def ramp() -> list[LayerData]:
    return _sample("ramp", samples.ramp())


def checkerboard() -> list[LayerData]:
    return _sample("checkerboard", samples.checkerboard())
