"""The series that a mask is written on, and the mask's voxels on its pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array, Shape, shared_box, whole
from napari_interp._core.sizes import check_memory, format_shape
from napari_interp._core.threads import Progress
from napari_interp._io.errors import ChoiceError, PathLike, existing_path, reading
from napari_interp._io.formats.dicom.choosing import Holdings
from napari_interp._io.formats.dicom.headers import DicomFile, find_files, read_file, stands_for_folder
from napari_interp._io.formats.dicom.stack import Stack, plan_stack
from napari_interp._spatial.geometry import Geometry, map_points, per_axis
from napari_interp._spatial.orientation import reorient
from napari_interp._spatial.volume import Volume, geometry_of

_DRIFT = 0.1
"""How far a voxel may lie from its pixel, in pixels. Converters round the positions in a header."""


@dataclass(frozen=True, eq=False)
class SourceSeries:
    path: Path
    stack: Stack
    files: tuple[Path, ...]

    @property
    def first_file(self) -> DicomFile:
        return self.stack.images[0][0].file

    @property
    def grid(self) -> Geometry:
        """The grid on which `read` gives the series."""
        shape = (len(self.stack.places), *self.stack.images[0][0].shape)
        return Geometry(shape, self.stack.frame @ per_axis(self.stack.steps))

    @property
    def is_even(self) -> bool:
        """Whether the slices of the grid are those that are stored."""
        return np.array_equal(self.stack.places, np.arange(len(self.stack.images)))


def own_uid(file: DicomFile, keyword: str) -> str:
    """Return a file's SOPClassUID or SOPInstanceUID. An anonymiser that blanks one may leave its copy."""
    return str(file.tags.get(keyword) or file.tags.file_meta.get(f"MediaStorage{keyword}") or "")


def find_source(given: PathLike, progress: Progress) -> SourceSeries:
    """Read the headers of the series in a folder, or of the series that one file belongs to."""
    path = existing_path(given)
    with reading(path, progress) as report:
        named = None if stands_for_folder(path) else read_file(path)
        files = [file for file in find_files(path, report) if not file.is_mask]
        if not files or not (stands_for_folder(path) or (named and not named.is_mask)):
            raise ValueError("it holds no DICOM images; as the source, give the folder of the mask's scan")
        try:
            part = Holdings(path, files).chosen_part(None, named)
        except ChoiceError as error:
            count = len(error.choices)
            raise ValueError(
                f"it holds {count} series; as the source, give one file of the right one"
            ) from None
        if part.problem:
            raise part.problem
        if not all(own_uid(file, "SOPClassUID") and own_uid(file, "SOPInstanceUID") for file in part.files):
            raise ValueError("its images have no UIDs by which to refer to them; export the series again")
        return SourceSeries(path, plan_stack(part.images), tuple(file.path for file in files))


def on_pixels(mask: Volume, item: Shape, source: SourceSeries) -> Array:
    """Return one volume of a mask on the grid of the series. No voxel is resampled, and none is cut off."""
    grid = source.grid
    mask = reorient(mask, grid.orientation)
    start = _first_pixel(geometry_of(mask), source)
    check_memory(grid.shape, mask.data.dtype, "the mask", "write it in another format")
    voxels = np.asarray(mask.data[item])
    placed = np.zeros(grid.shape, voxels.dtype)
    shared = shared_box(tuple(slice(at, at + n) for at, n in zip(start, voxels.shape)), whole(grid.shape))
    if all(part.stop > part.start for part in shared):
        placed[shared] = voxels[
            tuple(slice(part.start - at, part.stop - at) for part, at in zip(shared, start))
        ]
    if outside := np.count_nonzero(voxels) - np.count_nonzero(placed):
        raise ValueError(
            f"the mask does not fit the series in {source.path}: {outside} of its labelled voxels lie "
            "outside it. Give the series that it was drawn on, or cut it to this one with resample_like, "
            "or resample --like"
        )
    return placed


def _first_pixel(own: Geometry, source: SourceSeries) -> list[int]:
    """Return the index in the series of a mask's first voxel, if each of its voxels is a pixel there."""
    grid = source.grid
    # A single slice has no spacing, so only the centres of the voxels are compared.
    ends = np.indices((2, 2, 2)).reshape(3, 8).T * (np.array(own.shape) - 1)
    shifts = map_points(grid.world_to_index @ own.affine, ends) - ends
    start = np.rint(shifts[0])
    if np.abs(shifts - start).max() > _DRIFT:
        raise ValueError(
            f"the mask does not fit the series in {source.path}: its voxels ({_told(own)}) are not the "
            f"series' pixels ({_told(grid)}). Give the series that it was drawn on, or if this is that scan, "
            "put the mask on its grid with resample_like, "
            "or resample --like"
        )
    return start.astype(int).tolist()


def _told(grid: Geometry) -> str:
    spacing = " x ".join(f"{step:.4g}" for step in grid.spacing)
    centre = ", ".join(f"{at:z.1f}" for at in grid.centre)
    return f"{format_shape(grid.shape)} of {spacing} mm, around RAS {centre}"
