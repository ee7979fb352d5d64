"""Open a scene. All of it is read and checked before the viewer changes."""

import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._align.alignment import SIDES
from napari_interp._gui import docks
from napari_interp._gui.layers import origins
from napari_interp._gui.layers.caches import cache_of
from napari_interp._gui.layers.placement import own_metadata
from napari_interp._gui.layers.volumes import LayerData, data_of
from napari_interp._gui.preview.slices import SliceArray
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._gui.scenes.abandoned import Abandoned, abandoned_after, lock_on
from napari_interp._gui.scenes.commands import offer_recovery
from napari_interp._gui.scenes.looks import ESSENTIAL, layer_from
from napari_interp._gui.scenes.reading import SceneFile
from napari_interp._gui.scenes.recent import note_recent
from napari_interp._gui.scenes.saving import checked_viewer
from napari_interp._gui.scenes.storage import parts_of_scene
from napari_interp._gui.scenes.unsaved import all_is_saved_later, checksums_later, note_in_scene
from napari_interp._gui.scenes.view import View, has_window
from napari_interp._gui.session import AlignRecord, PlanesRecord, Session, id_of, session_of
from napari_interp._gui.watching import watch
from napari_interp._io.errors import PathLike, existing_path, reading
from napari_interp._render.planes.crosshair import UPRIGHT

_BESIDE = "The layers that were open are kept, since they hold work that is not saved."


def open_parts(viewer: Any, path: Path, locate: Callable[[str], Path]) -> tuple[SceneFile, list[Any]]:
    """Bring a scene or a folder of recovery data into a viewer, and return the layers that it gave."""
    all_is_saved = all_is_saved_later(viewer)

    def read(progress: Any) -> tuple[SceneFile, dict[int, Any], bool]:
        with reading(path, progress) as report, parts_of_scene(path) as parts:
            scene = SceneFile(parts, locate)
            layers = scene.read_layers(report)
            _try_out(scene.read_state())
        return scene, layers, all_is_saved()

    scene, layer_data, may_replace = wait_for("Opening the scene", read)
    with reading(path):
        layers = {number: _layer(one, scene.notes) for number, one in layer_data.items()}
    scene.layer_ids = {number: id_of(layer) for number, layer in layers.items()}
    with docks.widgets_closed(viewer) if has_window(viewer) else nullcontext():
        view = _enter(viewer, scene, layers, may_replace)
    if has_window(viewer):
        _show_widgets(viewer, view)
    return scene, list(layers.values())


def _layer(stored: LayerData, notes: list[str]) -> Any:
    """Make a layer. A look that napari refuses, as another release may, must not cost the user the data."""
    data, looks, kind = stored
    try:
        return layer_from(kind, data, looks)
    except Exception:
        notes.append(f"'{looks['name']}' is shown without its looks and features, which napari refuses.")
        return layer_from(kind, data, {name: looks[name] for name in looks.keys() & ESSENTIAL})


def _try_out(state: dict[str, Any]) -> None:
    """Use the points and planes once, so that one of the wrong shape is refused before it is drawn."""
    state["view"].check()
    PlanesRecord().crosshair.restore(state["crosshair"])
    for mark in state["marks"]:
        mark.lies_on(UPRIGHT["axial"], mark.length)
    for alignment in (state["align"].alignment, *state["align"].put_away.values()):
        np.array([alignment.transform(np.nan_to_num(alignment.points(side))) for side in SIDES])


def _enter(viewer: Any, scene: SceneFile, layers: dict[int, Any], may_replace: bool) -> View:
    session, shown = session_of(viewer), scene.read_state()["view"].visible
    if has_window(viewer):
        watch(viewer)
    if may_replace:
        viewer.layers.clear()
        session.planes.clear()
        session.align, session.scenes = AlignRecord(), {}
    else:
        scene.notes.append(_BESIDE)
    for number, layer in layers.items():
        layer.visible, cache_of(layer).plan = id_of(layer) in shown, scene.plans.get(number)
        if isinstance(layer.data, SliceArray):
            layer.data.shown_in = viewer.layers
        _renew_fingerprint(layer)
        viewer.add_layer(layer)
    # napari renames a layer whose name is taken, and the steps must have the new name.
    state = scene.state = scene.read_state()
    session.layers |= {id_of(layer): scene.record(number) for number, layer in layers.items()}
    state["view"].show_in(viewer)
    _take_state(viewer, session, state)
    return state["view"]


def _renew_fingerprint(layer: Any) -> None:
    """Let a result that was computed on demand count as unchanged, whether it is in memory now or not."""
    own = own_metadata(layer)
    if own.get("fingerprint"):
        own["array_id"] = id(data := data_of(layer))
        if not own["fingerprint"][0] and origins.is_in_memory(data):
            own["fingerprint"][0] = origins.checksum_of(data)


def _take_state(viewer: Any, session: Session, state: dict[str, Any]) -> None:
    """Give the session a scene's state. The marks and the alignments that it has are kept."""
    before, align = session.planes, replace(state["align"])
    marks, point = before.marks + state["marks"], tuple(viewer.dims.point)
    session.planes = PlanesRecord(
        marks=marks, saved_marks=before.saved_marks, subject=state["subject"], sliders=point
    )
    session.planes.crosshair.restore(state["crosshair"])
    align.put_away = align.put_away | session.align.put_away
    if session.align.alignment.pairs or session.align.alignment.is_work:
        align.put_away[session.align.scans] = session.align.alignment
    align.points_in_files |= session.align.points_in_files
    align.transforms_in_files |= session.align.transforms_in_files
    session.align, session.brush, session.widgets = align, state["brush"], state["forms"]


def _show_widgets(viewer: Any, view: View) -> None:
    # A later release may have no widget of that name.
    with suppress(KeyError):
        if view.has_planes:
            docks.open_widget(viewer, "Planes")
        if view.front_widget:
            docks.show_widget(viewer, view.front_widget)


def load(viewer: Any, path: PathLike) -> list[str]:
    """Open a scene as `open_scene` does, but return notes in place of warnings."""
    viewer, source = checked_viewer(viewer), existing_path(path).absolute()
    if source.is_dir():
        raise ValueError(f"{source}: it is a folder; give a scene's file")
    folder, session = source.resolve().parent, session_of(viewer)
    scene, layers = open_parts(viewer, source, lambda name: Path(os.path.normpath(folder / name)))
    checksums = wait_for("Opening the scene", checksums_later(layers))
    note_in_scene(session, dict(zip(layers, checksums)), scene.state["marks"], scene.state["align"])
    session.scenes[scene_id := str(scene.document.get("id"))] = source
    note_recent(source)
    work = abandoned_after(scene_id, source)
    if has_window(viewer) and docks.main_window(viewer).isVisible():
        offer_recovery(viewer, work)
    elif work:
        scene.notes.append(f"Later work on it was not saved ({work}). Open it in a window to recover that.")
    return scene.notes


def recover(viewer: Any, work: Abandoned) -> list[str]:
    """Open recovery data, which becomes this window's own, and return notes."""
    if not (lock := lock_on(work.folder)):
        raise OSError("another window has recovered this work already")
    viewer, recovery = checked_viewer(viewer), watch(viewer).recovery
    scene, _ = open_parts(viewer, work.folder, work.locate)
    session_of(viewer).scenes |= {key: work.locate(path) for key, path in work.scenes.items()}
    recovery.take_over(work.folder, lock)
    return scene.notes


def open_scene(viewer: Any, path: PathLike) -> None:
    """Open a scene that `save_scene` wrote. A scene is only data, so this runs no code of its author's.

    The scene takes the place of the viewer's layers if each of those could be had again from a file or a
    scene. Otherwise they all stay, and the scene's layers are added to them.

    Parameters
    ----------
    viewer : napari.Viewer or napari.components.ViewerModel
        The viewer. With a window, it also gets the widgets that were in sight.
    path : str or Path
        The scene's file. The files that it names are looked for from its folder.

    Returns
    -------
    None

    Raises
    ------
    ValueError
        If the file is damaged, is no scene, or is of a later version. The viewer is then unchanged.
    OSError
        If the file is missing or cannot be opened.

    Warns
    -----
    UserWarning
        Of each file that is missing or has changed. The rest of the scene opens.

    Examples
    --------
    >>> import os, tempfile
    >>> import numpy as np
    >>> import napari_interp as ni
    >>> from napari.components import ViewerModel
    >>> monday, tuesday = ViewerModel(), ViewerModel()
    >>> mask = monday.add_labels(np.ones((4, 5, 6), np.uint8), name="liver")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ni.save_scene(monday, os.path.join(folder, "work.scene"))
    ...     ni.open_scene(tuesday, os.path.join(folder, "work.scene"))
    >>> int(tuesday.layers["liver"].data.sum())
    120
    """
    for note in load(viewer, path):
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
