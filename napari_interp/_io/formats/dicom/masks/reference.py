"""Find the series that a mask was drawn on, by whichever of its UIDs still hold."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.threads import Progress
from napari_interp._io.folders import visible_files, visible_folders
from napari_interp._io.formats.dicom.headers import DicomFile, by_series, read_file, read_files
from napari_interp._io.formats.dicom.masks.slices import SeriesSlices
from napari_interp._io.formats.dicom.parts import Part, parts_of

_MOST_FOLDERS = 200
_FILES_SAMPLED = 8
"""How many files of a neighbouring folder are opened to see whether it holds the series."""

Fit = Callable[[SeriesSlices], int]
"""A score of how well a mask's planes lie on some slices, with 0 if it cannot have been drawn on them."""


def items_at(tags: Any, *path: str) -> list[Any]:
    """Return every item at the end of a path of nested sequences, any of which may be absent."""
    items = [tags]
    for keyword in path:
        items = [inner for item in items for inner in item.get(keyword) or ()]
    return items


def uids_in(items: Iterable[Any], keyword: str) -> set[str]:
    return {str(item.get(keyword)) for item in items if item.get(keyword)}


class Reference:
    """The UIDs by which a mask names what it was drawn on. Anonymisers and exports break any of them."""

    def __init__(self, mask: DicomFile) -> None:
        self._tags = tags = mask.tags
        frames = items_at(tags, "ReferencedFrameOfReferenceSequence")
        series = items_at(tags, "ReferencedSeriesSequence")
        for frame in frames:
            series += items_at(frame, "RTReferencedStudySequence", "RTReferencedSeriesSequence")
        self.series = uids_in(series, "SeriesInstanceUID")
        lists = ("ContourImageSequence", "ReferencedInstanceSequence")
        images = [image for one in series for name in lists for image in items_at(one, name)]
        self._listed = uids_in(images, "ReferencedSOPInstanceUID")
        self._frames = uids_in([tags, *frames], "FrameOfReferenceUID")
        self._frames |= uids_in(items_at(tags, "StructureSetROISequence"), "ReferencedFrameOfReferenceUID")

    @cached_property
    def _drawn_on(self) -> set[str]:
        """The images that single contours or frames name. A large mask takes a while to give them."""
        images = items_at(self._tags, "ROIContourSequence", "ContourSequence", "ContourImageSequence")
        images += items_at(
            self._tags, "PerFrameFunctionalGroupsSequence", "DerivationImageSequence", "SourceImageSequence"
        )
        return uids_in(images, "ReferencedSOPInstanceUID")

    @property
    def names_nothing(self) -> bool:
        return not (self.series or self._listed or self._drawn_on)

    def names(self, file: DicomFile) -> bool:
        uid = file.instance_uid
        return file.series_uid in self.series or uid in self._listed or uid in self._drawn_on

    def shares_space_with(self, file: DicomFile) -> bool:
        """Say whether an image's positions are the mask's: by its frame of reference, or else its study."""
        if file.modality == "RTDOSE" or file.is_localiser:
            return False
        studies = [tags.get("StudyInstanceUID") for tags in (self._tags, file.tags)]
        if not (self._frames and file.frame_of_reference):
            return all(studies) and studies[0] == studies[1]
        # Some anonymisers give every patient the same frame of reference.
        is_other_study = all(studies) and studies[0] != studies[1]
        return file.frame_of_reference in self._frames and (self.names_nothing or not is_other_study)

    def evidence_for(self, part: Part) -> tuple[int, bool, bool]:
        """Return how strongly the mask names a part. The strongest kind of evidence comes first."""
        uids = {file.instance_uid for file in part.files}
        images_drawn_on, is_listed = len(uids & self._drawn_on), bool(uids & self._listed)
        return images_drawn_on, is_listed, part.files[0].series_uid in self.series


def _parts_with(is_wanted: Callable[[DicomFile], bool], files: Iterable[DicomFile]) -> list[Part]:
    groups = [group for group in by_series(files).values() if any(map(is_wanted, group))]
    return [part for group in groups for part in parts_of(group)]


def _best_fitting(parts: Iterable[Part], fit: Fit, least: int) -> list[SeriesSlices]:
    scores = {}
    for part in parts:
        # A series that is no volume cannot be the one, and must not hide one that is.
        with suppress(ValueError):
            slices = SeriesSlices(part)
            scores[slices] = fit(slices)
    best = max([least, *scores.values()])
    return [slices for slices, score in scores.items() if score == best]


def _named(reference: Reference, files: Iterable[DicomFile], fit: Fit) -> SeriesSlices | None:
    """Of the series or acquisitions that a mask names, take the one whose images it was drawn on."""
    if not (parts := _parts_with(reference.names, files)):
        return None
    most = max(map(reference.evidence_for, parts))
    parts = [part for part in parts if reference.evidence_for(part) == most]
    fitting = _best_fitting(parts, fit, least=0) if len(parts) > 1 else []
    return fitting[0] if fitting else SeriesSlices(parts[0])


def _grid(slices: SeriesSlices) -> list[float]:
    return [*slices.first.shape, *slices.pixels_to_mm.flat, *slices.origins.flat]


def _stand_in(reference: Reference, files: Iterable[DicomFile], fit: Fit) -> SeriesSlices | None:
    """Take a series that the mask does not name only if it shares its space, and no other fits as well."""
    parts = _parts_with(reference.shares_space_with, files)
    fitting = _best_fitting(parts, fit, least=0 if reference.names_nothing else 1)
    grids = [_grid(slices) for slices in fitting]
    if any(len(grid) != len(grids[0]) or not np.allclose(grid, grids[0], atol=1e-3) for grid in grids):
        raise ValueError(
            f"it names no series that is found, and {len(grids)} series share its frame of reference and fit "
            "it equally well; put it in a folder with only the one that it was drawn on"
        )
    return fitting[0] if fitting else None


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
            if (file := read_file(path)) and not file.is_mask:
                yield file


def referenced_slices(
    mask: DicomFile, known: Sequence[DicomFile], fit: Fit, progress: Progress
) -> SeriesSlices | None:
    """Find a mask's series among the files that are `known`, and then in the folders around the mask."""

    def files_in(folder: Path) -> list[DicomFile]:
        return read_files(list(visible_files(folder)), lambda _: progress(0.0))

    reference, related = Reference(mask), []
    if slices := _named(reference, known, fit):
        return slices
    for folder in islice(_neighbours(mask.path.parent.resolve()), _MOST_FOLDERS):
        progress(0.0)
        sample = list(_sampled(folder))
        if any(map(reference.names, sample)):
            return _named(reference, files_in(folder), fit)
        if any(map(reference.shares_space_with, sample)):
            related.append(folder)
    around = [file for folder in related for file in files_in(folder)]
    return (
        _named(reference, around, fit)
        or _stand_in(reference, known, fit)
        or _stand_in(reference, around, fit)
    )
