"""What the manifest points at, besides the widgets and the writers: the reader and the samples."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.utils.notifications import show_warning

from napari_interp._core.threads import Progress
from napari_interp._gui.layers.opening import open_file
from napari_interp._gui.layers.placement import KEY, frame_of, same_frame, with_own
from napari_interp._gui.layers.view import reach_last_slice
from napari_interp._gui.layers.volumes import LayerData, is_voxels, layer_data, widen_contrast_range
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._gui.qt.worker import on_gui_thread
from napari_interp._gui.watching import watch
from napari_interp._io.files import can_read, one_per_volume
from napari_interp._samples import volumes as samples
from napari_interp._spatial.volume import Volume


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    return _read if all(map(can_read, [path] if isinstance(path, str) else path)) else None


def _read(path: str | list[str]) -> list[LayerData]:
    _expect_layers()
    layers, notes = wait_for("Opening", partial(_open_all, path))
    for _, keywords, _ in layers:
        frame = np.array(keywords["metadata"][KEY]["frame"])
        notes += [f"{keywords['name']}: {note}" for note in _frame_notes(frame)]
    for note in notes:
        show_warning(note)
    return layers


def _open_all(given: str | list[str], progress: Progress) -> tuple[list[LayerData], list[str]]:
    """A file that is refused, such as a report among its slices, does not stop the others."""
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
    return layers, [*notes, *map(str, refusals)]


def _expect_layers() -> None:
    """A hook hands napari keywords alone, so the rest is done as its layers arrive."""
    if (viewer := napari.current_viewer()) and on_gui_thread():
        watch(viewer)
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
        f"it is tilted against '{layer.name}', so the two overlay truly only in Planes; Open can resample it"
        for layer in others
        if is_voxels(layer) and not same_frame(frame, frame_of(layer))
    ][:1]


def _sample(name: str, make: Callable[[], tuple[Volume, ...]]) -> list[LayerData]:
    """`make` gives an image, and perhaps its labels."""

    def work(progress: Progress) -> list[LayerData]:
        image, *masks = make()
        layers = [layer_data(image, name)]
        for data, keywords, kind in (layer_data(mask, f"{name} labels") for mask in masks):
            layers.append((data, keywords | {"opacity": 0.35}, kind))
        return layers

    _expect_layers()
    return wait_for(f"Opening the {name}", work)


_phantoms_ahead: list[Future[tuple[Volume, Volume]]] = []


def make_phantom_ahead() -> None:
    """It takes a second, which can pass while the window opens. It is used once, since layers get edited."""
    _phantoms_ahead.append(ThreadPoolExecutor(1).submit(samples.phantom))


def phantom() -> list[LayerData]:
    return _sample("phantom", _phantoms_ahead.pop().result if _phantoms_ahead else samples.phantom)


def real_ct() -> list[LayerData]:
    return _sample("abdomen CT", samples.real_ct)


def ramp() -> list[LayerData]:
    return _sample("ramp", lambda: (samples.ramp(),))


def checkerboard() -> list[LayerData]:
    return _sample("checkerboard", lambda: (samples.checkerboard(),))
