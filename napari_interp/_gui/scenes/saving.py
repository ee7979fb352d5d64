"""Save a scene."""

import secrets
import warnings
from typing import Any

from napari_interp._core.threads import Progress
from napari_interp._gui.compat import unproxied
from napari_interp._gui.qt.waiting import wait_for
from napari_interp._gui.scenes.draft import Draft
from napari_interp._gui.scenes.recent import SUFFIX, note_recent
from napari_interp._gui.scenes.storage import write_zip
from napari_interp._gui.scenes.unsaved import checksums_later, note_in_scene
from napari_interp._gui.scenes.view import has_window
from napari_interp._gui.session import session_of
from napari_interp._gui.watching import watch
from napari_interp._io.atomic import check_writable, real_path
from napari_interp._io.errors import PathLike, checked_path


def checked_viewer(viewer: Any) -> Any:
    if not (hasattr(viewer, "layers") and hasattr(viewer, "dims")):
        raise TypeError(f"viewer is a {type(viewer).__name__}; give a napari viewer, and then the path")
    return unproxied(viewer)


def save(viewer: Any, path: PathLike, *, pack: bool = False) -> list[str]:
    """Save a scene as `save_scene` does, but return notes in place of warnings."""
    viewer, destination = checked_viewer(viewer), checked_path(path).absolute()
    for name in (destination, real_path(destination)):
        if name.suffix.lower() != SUFFIX:
            raise ValueError(f"{name}: a scene's name ends in {SUFFIX}; choose such a name")
    check_writable(destination)
    draft = Draft(viewer, destination.resolve().parent, pack=pack)
    draft.document["id"] = secrets.token_hex(8)
    checksums_of_layers = checksums_later(draft.layers)

    def work(progress: Progress) -> list[int]:
        draft.finish(progress)
        checksums = checksums_of_layers()
        write_zip(destination, draft.document, draft.parts, progress)
        return checksums

    checksums = wait_for(f"Saving {destination.name}", work)
    entries = zip(draft.layers, checksums, draft.document["layers"])
    kept = {layer: checksum for layer, checksum, entry in entries if entry["data"] is not None}
    session = session_of(viewer)
    note_in_scene(session, kept, session.planes.marks, session.align)
    session.scenes[draft.document["id"]] = destination
    if pack:
        session.packed_scenes.add(destination)
    note_recent(destination)
    if has_window(viewer):
        watch(viewer)  # From here on, the work that follows survives a crash.
    return list(dict.fromkeys(draft.notes))


def save_scene(viewer: Any, path: PathLike, *, pack: bool = False) -> None:
    """Save all that a viewer holds in one file, which `open_scene` opens again.

    That is the layers and their looks, the steps behind each result, the crosshair, rulers, landmarks,
    transforms and the widgets' forms. A layer that is still as it was read is left in its file, which the
    scene names by a relative path. Any other is stored. The write is atomic, and no other file changes.

    Parameters
    ----------
    viewer : napari.Viewer or napari.components.ViewerModel
        The viewer. Its previews and comparisons are not saved.
    path : str or Path
        A name that ends in `.scene`, in an existing folder. A file that is there is replaced.
    pack : bool, default False
        Whether to store every layer, and the transform files and weights in use, so that the scene opens
        on another machine. It then names no folder of this one.

    Returns
    -------
    None

    Raises
    ------
    ValueError
        If the name does not end in `.scene`.
    OSError
        If the folder is missing, read-only or full.

    Warns
    -----
    UserWarning
        Of anything that a scene cannot hold, such as a Tracks layer, or metadata that is not plain data.

    Examples
    --------
    >>> import os, tempfile
    >>> import numpy as np
    >>> import napari_interp as ni
    >>> from napari.components import ViewerModel
    >>> viewer = ViewerModel()
    >>> mask = viewer.add_labels(np.ones((4, 5, 6), np.uint8), name="liver")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ni.save_scene(viewer, os.path.join(folder, "monday.scene"))
    ...     os.listdir(folder)
    ['monday.scene']
    """
    for note in save(viewer, path, pack=pack):
        warnings.warn(f"{path}: {note}", UserWarning, stacklevel=2)
