"""What the manifest points at, besides the widgets and the writers: the reader and the samples."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import show_warning

from napari_interp._core.errors import error_text
from napari_interp._core.threads import Progress
from napari_interp._gui.layers.opening import open_file
from napari_interp._gui.layers.origins import fingerprinted
from napari_interp._gui.layers.placement import KEY, first_tilted, with_own
from napari_interp._gui.layers.view import reach_last_slice
from napari_interp._gui.layers.volumes import (
    LayerData,
    is_volume,
    is_voxels,
    layer_data,
    widen_contrast_range,
)
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._gui.qt.worker import on_gui_thread
from napari_interp._gui.scenes.commands import offer_work_on
from napari_interp._gui.scenes.recent import is_scene
from napari_interp._gui.watching import watch
from napari_interp._io.recognition import can_read, one_per_volume
from napari_interp._samples import volumes as samples
from napari_interp._samples.ahead import take_phantom
from napari_interp._spatial.volume import Volume

_TILTED = "{}: it is tilted against '{}', so the two overlay truly only in Planes; Open can resample it"


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    paths = [path] if isinstance(path, str) else path
    if len(paths) == 1 and is_scene(paths[0]):
        return lambda given: _read_scene(paths[0])
    return _read if all(map(can_read, paths)) else None


def _read_scene(path: str) -> list[Any]:
    """Open a scene, which is more than layers. napari gives a reader no viewer, so it takes the current."""
    from napari_interp._gui.scenes.opening import load

    if (viewer := napari.current_viewer()) is None:
        raise ValueError(f"{path}: there is no window to open it in; call open_scene(viewer, path)")
    if notes := load(viewer, path):
        show_warning(" ".join(notes))
    return [(None,)]  # This tells napari that the file was read, and that there is nothing to add.


def _read(path: str | list[str]) -> list[LayerData]:
    _expect_layers()
    layers, notes = wait_for("Opening", partial(_open_all, path))
    for _, keywords, _ in layers:
        if (other := _tilted_neighbour(keywords["metadata"][KEY]["frame"])) is not None:
            notes.append(_TILTED.format(keywords["name"], other.name))
    for note in notes:
        show_warning(note)
    if (viewer := napari.current_viewer()) and on_gui_thread():
        offer_work_on(viewer, Path(path if isinstance(path, str) else path[0]))
    return layers


def _open_all(given: str | list[str], progress: Progress) -> tuple[list[LayerData], list[str]]:
    """Return the layers of these files, and notes. A file that is refused does not stop the others."""
    paths = [given] if isinstance(given, str) else one_per_volume(given)
    layers: list[LayerData] = []
    notes: list[str] = []
    refusals: list[Exception] = []

    def report(place: int, share: float) -> None:
        progress((place + share) / len(paths))

    for place, path in enumerate(paths):
        try:
            opening = open_file(Path(path), partial(report, place))
        except ValueError as error:
            refusals.append(error)
            continue
        for number, (data, keywords, kind) in enumerate(opening.layers):
            # napari records the first path as the source of every layer, which is true of the first alone.
            is_first = place == number == 0
            layers.append((data, keywords if is_first else with_own(keywords, fingerprint=None), kind))
        notes += opening.notes
    if not layers:
        raise refusals[0]
    return layers, [*notes, *map(error_text, refusals)]


def _expect_layers() -> None:
    """Prepare to finish the layers as they arrive, since a hook hands napari their keywords alone."""
    if (viewer := napari.current_viewer()) and on_gui_thread():
        watch(viewer)
        viewer.layers.events.inserted.connect(_arrived, position="last")


def _arrived(event: Any) -> None:
    layer, viewer = event.value, napari.current_viewer()
    if viewer and KEY in layer.metadata and (layer.source.path or layer.source.sample):
        widen_contrast_range(layer)
        reach_last_slice(viewer)
        viewer.canvas.overlays.scale_bar.visible = True


def _tilted_neighbour(frame: Any) -> Any:
    """Return a visible volume that a new layer in this frame cannot overlay truly, or None."""
    viewer = napari.current_viewer()
    volumes = filter(is_volume, viewer.layers) if viewer else ()
    return first_tilted((layer for layer in volumes if layer.visible and is_voxels(layer)), frame)


def _sample(name: str, make: Callable[[], tuple[Volume, ...]]) -> list[LayerData]:
    """Return the layers of a sample. `make` gives its image, and perhaps its labels."""

    def work(progress: Progress) -> list[LayerData]:
        image, *masks = make()
        layers = [layer_data(image, name)]
        for data, keywords, kind in (layer_data(mask, f"{name} labels") for mask in masks):
            layers.append((data, keywords | {"opacity": 0.35}, kind))
        return list(map(fingerprinted, layers))

    _expect_layers()
    return wait_for(f"Opening the {name}", work)


def phantom() -> list[LayerData]:
    return _sample("phantom", take_phantom)


def real_ct() -> list[LayerData]:
    return _sample("abdomen CT", samples.real_ct)


def ramp() -> list[LayerData]:
    return _sample("ramp", lambda: (samples.ramp(),))


def checkerboard() -> list[LayerData]:
    return _sample("checkerboard", lambda: (samples.checkerboard(),))
