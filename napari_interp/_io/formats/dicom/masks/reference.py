"""Find the series that a mask was drawn on."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from napari_interp._io.folders import visible_files, visible_folders
from napari_interp._io.formats.dicom.headers import DicomFile, by_series, read_file, read_files
from napari_interp._io.formats.dicom.parts import Part, parts_of
from napari_interp._kernels.threads import Progress

_MOST_FOLDERS = 200
_FILES_SAMPLED = 8
"""How many files of a neighbouring folder are opened to see whether it holds the series."""


@dataclass(frozen=True)
class Reference:
    """The UIDs by which a mask names what it was drawn on."""

    series: list[str]
    frames: list[str]
    images: set[str]

    def includes(self, file: DicomFile) -> bool:
        """Only a mask that names no series is matched by its frame of reference, which many series share."""
        if self.series:
            return file.series_uid in self.series
        return str(file.tags.get("FrameOfReferenceUID")) in self.frames and file.modality != "RTDOSE"


def reference_of(mask: DicomFile) -> Reference:
    tags = mask.tags
    items = (*tags.get("ReferencedSeriesSequence", ()), *tags.get("ReferencedFrameOfReferenceSequence", ()))
    elements = [element for item in items for element in item.iterall() if element.value]

    def uids(keyword: str) -> list[str]:
        return [str(element.value) for element in elements if element.keyword == keyword]

    frames = uids("FrameOfReferenceUID") or [str(tags.get("FrameOfReferenceUID", ""))]
    return Reference(uids("SeriesInstanceUID"), frames, set(uids("ReferencedSOPInstanceUID")))


def _best_part(reference: Reference, files: Sequence[DicomFile]) -> Part | None:
    """Of several acquisitions in the series, take the one with the most images that the mask names."""
    groups = by_series(filter(reference.includes, files))
    if len(groups) > 1 and not reference.series:
        raise ValueError(
            f"it names no series, and {len(groups)} series share its frame of reference; put it in a folder "
            "with only the one that it was drawn on"
        )

    def images_named(part: Part) -> int:
        return sum(file.tags.get("SOPInstanceUID") in reference.images for file in part.files)

    return max(
        (part for group in groups.values() for part in parts_of(group)), key=images_named, default=None
    )


def _neighbours(folder: Path) -> Iterator[Path]:
    """Yield the subfolders, the parent, the folders beside this one and their subfolders, in that order."""
    yield from visible_folders(folder)
    if os.access(folder.parent, os.R_OK):
        yield folder.parent
        siblings = [other for other in visible_folders(folder.parent) if other != folder]
        yield from siblings
        for sibling in siblings:
            yield from visible_folders(sibling)


def _sampled(folder: Path) -> Iterable[DicomFile]:
    paths = list(visible_files(folder))
    for path in paths[:: 1 + len(paths) // _FILES_SAMPLED]:
        # A damaged file in some other folder is no reason to give up the search.
        with suppress(ValueError, OSError):
            if file := read_file(path):
                yield file


def referenced_part(mask: DicomFile, known: Sequence[DicomFile], progress: Progress) -> Part | None:
    """Look among the files that are `known` already, and then in the folders around the mask's."""
    reference = reference_of(mask)
    if part := _best_part(reference, known):
        return part
    for folder in islice(_neighbours(mask.path.parent.resolve()), _MOST_FOLDERS):
        progress(0.0)
        if any(reference.includes(file) and not file.is_mask for file in _sampled(folder)):
            return _best_part(reference, read_files(list(visible_files(folder)), lambda _: progress(0.0)))
    return None
