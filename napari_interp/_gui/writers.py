"""The manifest's writers: one for an image, one for labels, and one for several layers."""

import itertools
import re
from pathlib import Path
from typing import Any

import napari
import npe2
import numpy as np
from napari.layers import Layer
from napari.utils.notifications import show_info, show_warning

from napari_interp._core.errors import error_text
from napari_interp._gui.layers.boxes import LazyVoxels
from napari_interp._gui.layers.meaning import description_of
from napari_interp._gui.layers.placement import KEY, first_tilted, frame_of, has_frame, stored_orientation
from napari_interp._gui.layers.volumes import LayerData, in_stored_order, is_volume, layer_geometry, unwrapped
from napari_interp._gui.qt.saving import may_replace
from napari_interp._gui.qt.waiting import shown_window, wait_for
from napari_interp._gui.session import note_saved
from napari_interp._io.files import save
from napari_interp._io.recognition import format_by_name, stem_of
from napari_interp._spatial.volume import Kind, Volume, is_lazy

_USUAL_SUFFIX = ".nii.gz"
_NAPARIS_SUFFIXES = {"image": ".tif", "labels": ".tif", "points": ".csv", "shapes": ".csv"}
"""The suffix for each kind of layer that is no volume, which napari's own writers save."""
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.')
_STRAY = "its layer lies on no scan's grid, so it is saved without the tilt of '{}'"
_PLACE_AND_MEANING = ("scale", "translate", "rotate", "shear", "affine", "units", "metadata", "features")


def write_image(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _write_one(path, data, meta, "image")


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    return _write_one(path, data, meta, "labels")


def _write_one(given: str, data: Any, meta: dict[str, Any], kind: Kind) -> list[str]:
    """Write one layer. napari asks about replacing only the name given, so an added suffix asks again."""
    if format_by_name(Path(given)):
        _write_volume(Path(given), data, meta, kind)
        return [given]
    (path,) = _agreed_paths(Path(given).parent, [(Path(given).name, _USUAL_SUFFIX)])
    _write_volume(path, data, meta, kind)
    show_info(f"Saved as {path}")
    return [str(path)]


def write_folder(given: str, layers: list[LayerData]) -> list[str]:
    """Write each layer as a file in a folder. The name `case7.nrrd` gives NRRD files in `case7`."""
    typed = Path(given)
    layers = [layer for layer in layers if not layer[1]["metadata"].get(KEY, {}).get("drawn_in_3d")]
    folder = typed.with_name(stem_of(typed) or "layers") if format_by_name(typed) else typed
    suffix = typed.name.removeprefix(stem_of(typed)) if format_by_name(typed) else _USUAL_SUFFIX
    kept = [(data, meta, kind) for data, meta, kind in layers if kind in _NAPARIS_SUFFIXES]
    names = [
        (_NOT_IN_A_NAME.sub("_", meta["name"]), suffix if _is_volume(meta, kind) else _NAPARIS_SUFFIXES[kind])
        for _, meta, kind in kept
    ]
    if folder.exists() and not folder.is_dir():
        raise OSError(f"{folder} is a file, and several layers are saved in a folder; give another name")
    folder.mkdir(exist_ok=True)
    paths = _agreed_paths(folder, names)
    for path, (data, meta, kind) in zip(paths, kept):
        if _is_volume(meta, kind):
            _write_volume(path, data, meta, "labels" if kind == "labels" else "image")
        else:
            npe2.write(str(path), [(data, meta, kind)], plugin_name="napari")
            note_saved(data)
    if left_out := [f"'{meta['name']}'" for _, meta, kind in layers if kind not in _NAPARIS_SUFFIXES]:
        show_warning(f"Not saved, since napari has no format for their kind: {', '.join(left_out)}")
    show_info(f"Saved in {folder}: {', '.join(path.name for path in paths)}")
    return list(map(str, paths))


def _is_volume(meta: dict[str, Any], kind: str) -> bool:
    return kind in ("image", "labels") and len(meta["scale"]) >= 3 and not meta.get("rgb")


def _agreed_paths(folder: Path, names: list[tuple[str, str]]) -> list[Path]:
    """A path for each stem and suffix. One that is taken is numbered, unless the user lets it go."""
    wanted, window = _distinct_paths(folder, names, keep_files=False), shown_window()
    otherwise = "With No, a number is added to the new name."
    if window is not None and may_replace(window, wanted, otherwise):
        return wanted
    return _distinct_paths(folder, names, keep_files=True)


def _distinct_paths(folder: Path, names: list[tuple[str, str]], *, keep_files: bool) -> list[Path]:
    """Number the names that clash. Case is ignored, as it is on Windows and macOS."""
    paths: dict[str, Path] = {}
    for stem, suffix in names:
        for copy in itertools.count(1):
            path = folder / (f"{stem} ({copy}){suffix}" if copy > 1 else f"{stem}{suffix}")
            if path.name.casefold() not in paths and not (keep_files and path.exists()):
                paths[path.name.casefold()] = path
                break
    return list(paths.values())


def _write_volume(path: Path, layers_data: Any, meta: dict[str, Any], kind: Kind) -> None:
    data = unwrapped(layers_data[0] if meta.get("multiscale") else layers_data)
    try:
        if meta.get("rgb") or len(data.shape) < 3:
            raise ValueError("only a layer with three spatial axes and no colour can be saved as a volume")
        # napari composes a layer's transforms, so a one-voxel layer with the same ones gives the affine.
        keywords = {name: meta[name] for name in _PLACE_AND_MEANING if name in meta}
        layer = Layer.create(np.zeros((1,) * len(data.shape), np.uint8), keywords, kind)
        data = data if isinstance(data, np.ndarray) or is_lazy(data) else LazyVoxels(data)
        volume = Volume(data, layer_geometry(layer).affine, kind, description=description_of(layer))
        order = stored_orientation(layer)
        notes = wait_for(
            f"Saving {path.name}", lambda progress: save(in_stored_order(volume, order), path, progress)
        )
    except ValueError as error:
        # napari would swallow a ValueError, and say that it found no writer.
        raise OSError(error_text(error)) from error
    note_saved(layers_data)
    for note in (*notes, *_stray_notes(layer)):
        show_warning(f"{path.name}: {note}")


def _stray_notes(layer: Any) -> list[str]:
    """Warn of a layer that fits no scan's grid, but may have been drawn over a tilted scan."""
    viewer = napari.current_viewer()
    if has_frame(layer) or viewer is None:
        return []
    scan = first_tilted(filter(is_volume, viewer.layers), frame_of(layer))
    return [] if scan is None else [_STRAY.format(scan.name)]
