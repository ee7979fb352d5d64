"""The names and colours of labels, as the free pairs in which 3D Slicer keeps its segments."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.threads import Progress
from napari_interp._io.contents import Contents, Notes
from napari_interp._io.errors import NOT_UTF_8, UNREADABLE
from napari_interp._io.formats.leading import sliceable
from napari_interp._io.formats.nrrd.grid import KIND_KEY
from napari_interp._io.formats.nrrd.header import Header, pair_line
from napari_interp._io.formats.planes import slabs
from napari_interp._io.formats.text_header.lines import joined
from napari_interp._spatial.description import Label, colour_from
from napari_interp._spatial.volume import Volume, is_mask

_BACKGROUND = "napari_interp_background"
"""The prefix, in place of "Segment", under which the value 0 is named. Slicer has no segment for it."""
_KEY = re.compile(rf"(Segment|{_BACKGROUND})(\d{{1,9}})_(\w+)")
_EXACT_NAME = "napari_interp_name"
_UNLISTED_ID = "Unlisted_"
_MOST_UNLISTED = 1000
_SEGMENTATION_SUFFIXES = (".seg.nrrd", ".seg.nhdr")
_REPRESENTATION_KEYS = ("Segmentation_SourceRepresentation", "Segmentation_MasterRepresentation")
_MITK_MASKS = ("org.mitk.multilabel.segmentation", "org.mitk.image.multilabel")


def has_segments(header: Header) -> bool:
    return "Segment0_ID" in header.pairs


def with_stated_kind(contents: Contents, header: Header, path: Path) -> Contents:
    """Mark the contents as labels if we, 3D Slicer or MITK say so, or else if the file's name does."""
    pairs = header.pairs
    representations = [pairs[key] for key in _REPRESENTATION_KEYS if key in pairs]
    if "Fractional labelmap" in representations:
        note = "its segments are fractional, so its values are shares of a voxel and not labels"
        return contents.as_image().noting(note)
    # Our own mark outranks the name, which we warned of when we wrote an image under it.
    by_name = "labels" if path.name.lower().endswith(_SEGMENTATION_SUFFIXES) else None
    is_marked = representations or has_segments(header) or pairs.get("modality") in _MITK_MASKS
    if is_marked or pairs.get(KIND_KEY, by_name) == "labels":
        return replace(contents, kind="labels")
    return contents


def _storable(name: str) -> str:
    """Return a name without the few characters that a header has no escape for."""
    return re.sub("[\0\t\r\v\f\ud800-\udfff]", " ", name).strip()


def _label(index: int, segment: dict[str, str], *, has_axis: bool, is_layered: bool) -> Label:
    name = segment.get("Name", "")
    exact = str(json.loads(segment.get(_EXACT_NAME, '""')))
    if _storable(exact) == name:  # Otherwise another program has renamed the segment.
        name = exact
    rgb = segment.get("Color") or segment.get("DefaultColor")
    colour = colour_from([float(part) for part in rgb.split()[:3]]) if rgb else None
    if "LabelValue" not in segment:
        # Before Slicer 4.11, each segment was a volume of its own, filled with 1.
        return Label(1, name, colour, index) if has_axis else Label(index + 1, name, colour)
    layer = int(segment["Layer"]) if is_layered and "Layer" in segment else None
    return Label(int(segment["LabelValue"]), name, colour, layer)


def labels_in(header: Header, *, has_axis: bool) -> tuple[tuple[Label, ...], Notes]:
    """Return the labels. `has_axis` says whether the file has a leading axis, which can hold layers."""
    segments: dict[tuple[str, int], dict[str, str]] = {}
    for key, value in header.pairs.items():
        if match := _KEY.fullmatch(key):
            segments.setdefault((match[1], int(match[2])), {})[match[3]] = value
    is_layered = has_axis or any(segment.get("Layer", "0") != "0" for segment in segments.values())
    labels, damaged = [], []
    for (_, index), segment in segments.items():
        if segment.get("ID", "").startswith(_UNLISTED_ID) and "Name" not in segment:
            continue
        try:
            labels.append(_label(index, segment, has_axis=has_axis, is_layered=is_layered))
        except (ValueError, TypeError, RecursionError):
            damaged.append(index)
    notes = [f"the name {label.name!r} {NOT_UTF_8}" for label in labels if UNREADABLE in label.name][:1]
    if damaged:
        notes.append(
            f"the fields of its segments {damaged[:10]} are damaged, so those labels have no name or colour"
        )
    return tuple(labels), tuple(notes)


def has_layers(volume: Volume) -> bool:
    return len(volume.shape) == 4 and any(label.layer is not None for label in volume.description.labels)


def _values_in(data: Any, most: int, progress: Progress) -> set[int]:
    """Return the values of a 3-D mask, or none if there are more than `most`."""
    values: set[int] = set()
    for slab in slabs(data, data.dtype, lambda fraction: progress(0.0)):
        flat = slab.ravel()
        changes = flat[1:][flat[1:] != flat[:-1]]  # Few voxels differ from the last, so little is sorted.
        values.update(np.unique(changes).tolist(), flat[:1].tolist())
        if len(values) > most:
            return set()
    return values


def _unlisted(volume: Volume, progress: Progress) -> Iterator[Label]:
    """Yield the values of a mask that have no entry, as Slicer would leave their voxels out."""
    data, labels = volume.data, volume.description.labels
    if data.dtype.kind not in "iu" or not (len(data.shape) == 3 or has_layers(volume)):
        return
    for layer in range(data.shape[0]) if has_layers(volume) else (None,):
        voxels = data if layer is None else sliceable(data)[layer]
        values = _values_in(voxels, len(labels) + _MOST_UNLISTED, progress)
        listed = {0, *(label.value for label in labels if layer is None or (label.layer or 0) == layer)}
        yield from (Label(value, layer=layer) for value in sorted(values - listed))


def slicer_notes(volume: Volume, path: Path) -> Notes:
    """Say what Slicer will make of a volume that is named as a segmentation, and is not shaped like one."""
    if not path.name.lower().endswith(_SEGMENTATION_SUFFIXES):
        return ()
    if not is_mask(volume):
        return ("it is an image, but by this name 3D Slicer takes each of its values for a segment",)
    if len(volume.shape) > 3 and not has_layers(volume):
        return (
            "its labels name no layers, so 3D Slicer will not read its leading axes; write each volume alone",
        )
    return ()


def _segment(label: Label, identifier: str, volume: Volume) -> Iterator[tuple[str, str]]:
    yield "ID", identifier
    if name := _storable(label.name):
        yield "Name", name
    if name != label.name:
        yield _EXACT_NAME, json.dumps(label.name)
    if label.rgb:
        yield "Color", " ".join(f"{part:.6g}" for part in label.rgb)
    yield "LabelValue", str(label.value)
    if label.layer is not None or len(volume.shape) == 3:
        yield "Layer", str(label.layer or 0)
    yield "Extent", joined([(0, length - 1) for length in volume.shape[:-4:-1]])


def _lines(prefix: str, segments: Iterable[tuple[Label, str]], volume: Volume) -> Iterator[str]:
    for index, (label, id_prefix) in enumerate(segments):
        for key, value in _segment(label, f"{id_prefix}{index + 1}", volume):
            yield pair_line(f"{prefix}{index}_{key}", value)


def segment_lines(volume: Volume, progress: Progress) -> list[str]:
    labels = volume.description.labels
    lines = list(_lines(_BACKGROUND, ((label, "Background_") for label in labels if not label.value), volume))
    if segments := [(label, "Segment_") for label in labels if label.value]:
        segments += [(label, _UNLISTED_ID) for label in _unlisted(volume, progress)]
        lines += [
            *_lines("Segment", segments, volume),
            "Segmentation_ContainedRepresentationNames:=Binary labelmap|",
            "Segmentation_MasterRepresentation:=Binary labelmap",
            "Segmentation_ReferenceImageExtentOffset:=0 0 0",
        ]
    return lines
