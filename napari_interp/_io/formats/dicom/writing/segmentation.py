"""Write a mask as the frames of a binary segmentation object, which is the type that every reader knows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.errors import first_few
from napari_interp._core.threads import Progress
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import Notes
from napari_interp._io.errors import PathLike
from napari_interp._io.formats.dicom.writing.header import copy_identity, described, stored_name
from napari_interp._io.formats.dicom.writing.source import SourceSeries, find_source, on_pixels
from napari_interp._measure.runs import runs_of
from napari_interp._measure.scored import ListedMask
from napari_interp._spatial.description import Label
from napari_interp._spatial.volume import Volume

_MOST_SEGMENTS = 2**16 - 1
_MOST_BYTES = 2**32 - 2
"""The most that one DICOM element holds."""

Layers = dict[int | None, Array]
"""The mask's volumes on the grid of the series, by the layer of their labels."""


def write(volume: Volume, path: Path, given_source: PathLike, progress: Progress) -> Notes:
    mask = ListedMask.of("the mask", volume)
    if mask.series_axes:
        raise ValueError(f"the mask has shape {volume.shape}, and so is a series; write one of its volumes")
    source = find_source(given_source, lambda done: progress(done / 2))
    if path.exists() and any(map(path.samefile, source.files)):
        raise ValueError(f"{path} is an image of the source, which would be lost; choose another name")
    labels = sorted(mask.present(()), key=lambda label: (label.layer or 0, label.value))
    items = {label.layer: segment.item for label, segment in mask.segments[()].items() if segment}
    layers = {layer: on_pixels(mask.volume, item, source) for layer, item in items.items()}
    seg, frames = described(labels, _frames_needed(labels, layers, source), source)
    notes = (*copy_identity(seg, source), *_notes(labels, source))
    seg.SegmentsOverlap = "YES" if _do_overlap(layers) else "NO"
    seg.PixelData = b"".join(_packed([(labels[at], index) for at, index in frames], layers, progress))
    with replacing(path) as partial:
        seg.save_as(partial, enforce_file_format=True)
    return notes


def _frames_needed(labels: list[Label], layers: Layers, source: SourceSeries) -> Array:
    """Say for each slice and each label whether it gets a frame."""
    slices, rows, columns = source.grid.shape
    if len(labels) > _MOST_SEGMENTS:
        raise ValueError(f"the mask has {len(labels)} labels, and DICOM holds {_MOST_SEGMENTS}; write NIfTI")
    places = {(label.layer, label.value): place for place, label in enumerate(labels)}
    has_frame = np.zeros((slices, len(labels)), bool)
    for layer, voxels in layers.items():
        for index in range(slices):
            values = np.unique(runs_of(voxels[index]).values).tolist()
            has_frame[index, [places[layer, value] for value in values]] = True
    # These frames, even if blank, give the whole grid to a reader that has not got the series.
    has_frame[[0, -1] if source.is_even else slice(None), 0] = True
    if int(has_frame.sum()) * rows * columns / 8 > _MOST_BYTES:
        raise ValueError(
            f"the mask needs {has_frame.sum()} frames, which pass DICOM's 4 GB; write fewer labels"
        )
    return has_frame


def _do_overlap(layers: Layers) -> bool:
    return any((np.count_nonzero(planes, axis=0) > 1).any() for planes in zip(*layers.values()) if planes[1:])


def _packed(frames: list[tuple[Label, int]], layers: Layers, progress: Progress) -> Iterator[bytes]:
    """Yield the frames at one bit a pixel. No padding parts them, but any eight fill whole bytes."""
    for start in range(0, len(frames), 8):
        progress((1 + start / len(frames)) / 2)
        planes = [layers[label.layer][index] == label.value for label, index in frames[start : start + 8]]
        yield np.packbits(planes, bitorder="little").tobytes()


def _notes(labels: list[Label], source: SourceSeries) -> Iterator[str]:
    if changed := [stored_name(one) for one in labels if one.name.strip() not in ("", stored_name(one))]:
        yield f"DICOM takes no backslash or over 64 bytes in a name, so these changed: {first_few(changed)}"
    if not source.is_even:
        yield (
            "the series has uneven gaps, so the frames lie on the even grid that it is read on. A viewer "
            "that draws only on the series' own slices may not show those between them"
        )
