"""Which of a viewer's work exists nowhere else."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from napari_interp._gui.layers import origins
from napari_interp._gui.layers.placement import own_metadata
from napari_interp._gui.layers.volumes import data_of, is_scalar_volume, is_transient, is_voxels, volume_of
from napari_interp._gui.session import AlignRecord, Session, id_of, record_of, session_of
from napari_interp._recipes.steps import FromFile
from napari_interp._render.planes.marks import Mark


def _counted(count: int, noun: str) -> list[str]:
    return [f"{count} {noun}{'' if count == 1 else 's'}"] if count else []


def unsaved_work(viewer: Any) -> list[str]:
    """Name what the user has made in the window, and closing it would lose."""
    session, work = session_of(viewer), []
    for layer in viewer.layers:
        record = record_of(layer)
        if record.has_unsaved_paint:
            work.append(f"the paint on '{layer.name}'")
        elif record.is_unsaved and not is_transient(layer):
            work.append(f"the layer '{layer.name}'")
        elif record.has_unsaved_labels:
            work.append(f"the names and colours of the labels of '{layer.name}'")
    # A script's `viewer.close()` removes the layers first, and must not be asked about the rest.
    if viewer.layers:
        kinds = [mark.kind for mark in session.planes.marks if mark not in session.planes.saved_marks]
        work += [text for kind in dict.fromkeys(kinds) for text in _counted(kinds.count(kind), kind)]
        work += [f"{text} in Align" for text in _counted(session.align.count_unsaved_points(), "landmark")]
        work += _unsaved_alignments(viewer, session.align)
    return work


def _unsaved_alignments(viewer: Any, record: AlignRecord) -> list[str]:
    names = {id_of(layer): layer.name for layer in viewer.layers}
    return [
        f"the {'registration' if alignment.report else 'alignment'} of '{names[moving]}' to '{names[fixed]}'"
        for (fixed, moving), alignment in record.alignments.items()
        if fixed in names and moving in names and not record.is_saved(alignment)
    ]


def _checksum(value: Any) -> int:
    if isinstance(value, list | tuple):
        return hash(tuple(map(_checksum, value)))
    return origins.checksum_of(value) if origins.is_in_memory(value) else id(value)


def checksums_later(layers: list[Any]) -> Callable[..., list[int]]:
    """Give what a worker calls for the checksum of each layer's data and place."""
    contents = []
    for layer in layers:
        place = np.array([layer.data_to_world(point) for point in np.eye(layer.ndim + 1, layer.ndim)])
        contents.append([data_of(layer) if is_voxels(layer) else layer.data, place])
    return lambda *progress: list(map(_checksum, contents))


def note_in_scene(
    session: Session, checksums: Mapping[Any, int], marks: list[Mark], align: AlignRecord
) -> None:
    """Note that a scene holds these layers, marks, landmarks and alignments."""
    for layer, checksum in checksums.items():
        session.record(layer).note_saved()
        session.record(layer).checksum_in_scene = checksum
    session.planes.saved_marks = session.planes.saved_marks + marks
    session.align.points_in_files |= {point for _, point in align.placed_points()}
    for alignment in align.alignments.values():
        session.align.note_saved(alignment)


def all_is_saved_later(viewer: Any) -> Callable[[], bool]:
    """Give what a worker calls to learn whether every layer could be had again. A script's edits count."""
    if unsaved_work(viewer):
        return lambda: False
    layers = [layer for layer in viewer.layers if not is_transient(layer)]
    checksums, in_scene = checksums_later(layers), [record_of(one).checksum_in_scene for one in layers]
    as_opened = list(map(_is_as_opened_later, layers))
    return lambda: all(now == then or check() for now, then, check in zip(checksums(), in_scene, as_opened))


def _is_as_opened_later(layer: Any) -> Callable[[], bool]:
    recipe = origins.recipe_of(layer)
    is_in_file = isinstance(recipe, FromFile) and origins.stamp_of(recipe.path) == recipe.stamp
    if not (is_scalar_volume(layer) and (is_in_file or layer.source.sample)):
        return lambda: False
    if not origins.keeps_outline(layer, volume_of(layer)):
        return lambda: False
    return partial(origins.keeps_voxels, data_of(layer), own_metadata(layer))
