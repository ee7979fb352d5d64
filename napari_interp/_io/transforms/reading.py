"""Read registration results: which reader a file needs, and what must be said to read it."""

import re
import warnings
from pathlib import Path
from typing import Literal

from napari_interp._core.arguments import one_of
from napari_interp._io.contents import Notes
from napari_interp._io.errors import PathLike, existing_path, reading
from napari_interp._io.recognition import format_by_name
from napari_interp._io.transforms import field_files, fsl, matrix
from napari_interp._spatial.transforms import Transform
from napari_interp._spatial.volume import Volume

CONVENTIONS = ("itk", "ras", "voxel", *fsl.CONVENTIONS)
"""What the numbers of a field or a bare matrix are: LPS mm, RAS mm, the file's voxels, or FSL's mm."""

Form = Literal["bare matrix", "bare field", "FSL field", "marked field", "complete"]
"""How much a file says of itself. A bare one names no convention, and a complete one can have no other."""

_SUFFIXES = (".tfm", ".txt", ".mat", ".h5", ".hdf5", ".lta", ".toml")
_LONGEST_START = 2**16
_OTHER_FORMATS = {
    ".m3z": "it is a FreeSurfer warp; convert it with mri_warp_convert --outitk",
    ".xfm": "it is an MNI transform; convert a linear one with lta_convert --inmni --outitk",
    ".1d": "it is an AFNI transform; convert it to ITK, for example with nitransforms",
    ".dcm": "it is a DICOM file; convert a registration object to ITK, for example with SlicerRT",
}


def _is_elastix(path: Path) -> bool:
    """Tell elastix's files by their first key, which may be any, and whose line may be very long."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(_LONGEST_START)
    return path.suffix.lower() == ".toml" or bool(re.match(r"(?:\s++|//.*+)*+\(\s*[A-Z]\w*\s", start))


def files_behind(path: Path) -> list[Path]:
    """Return a file, and any initial transforms that it names as one of elastix's."""
    if path.suffix.lower() not in _SUFFIXES or not _is_elastix(path):
        return [path]
    from napari_interp._io.transforms import elastix

    return list(elastix.files_of_chain(path))


def form_of(path: PathLike) -> Form:
    """Tell a file's form from its header or its first lines."""
    source = existing_path(path)
    with reading(source):
        if format_by_name(source) in field_files.FORMATS:
            forms: dict[str | None, Form] = {None: "bare field", "fsl": "FSL field"}
            return forms.get(field_files.stated_convention(source), "marked field")
        is_matrix = source.suffix.lower() in _SUFFIXES and matrix.is_bare_matrix(source)
        return "bare matrix" if is_matrix else "complete"


def is_from_fsl(form: Form, convention: str | None, has_images: bool) -> bool:
    """Say whether to read a file as FSL's. With no convention, both images make a bare matrix FLIRT's."""
    if convention is None:
        return form == "FSL field" or (form == "bare matrix" and has_images)
    return convention in fsl.CONVENTIONS and form != "complete"


def needs_images(path: PathLike, convention: str | None = None) -> bool:
    """Say whether the file or the convention says FSL, whose transforms need both of their images."""
    form = form_of(path)
    # The convention may be meant for another file of the same chain.
    return form == "FSL field" or is_from_fsl(form, convention, has_images=False)


def _complete_file(path: Path, convention: str | None) -> tuple[Transform, Notes]:
    """Read a file whose format settles its convention. elastix and ITK share suffixes."""
    from napari_interp._io.transforms import elastix, itk, lta

    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(_OTHER_FORMATS[suffix])
    if suffix not in _SUFFIXES:
        raise ValueError(
            f"a transform is one of {', '.join(_SUFFIXES)}, or a field as NIfTI, NRRD or MetaImage"
        )
    if suffix == ".lta":
        transform, own = lta.read(path), "ras"
    else:
        reader = elastix if _is_elastix(path) else itk
        transform, own = reader.read(path), "itk"
    if convention in (None, own):
        return transform, ()
    note = f"its format says what its numbers mean, so the convention {convention!r} is not used"
    return transform, (note,)


def load_transform(
    path: PathLike,
    *,
    convention: str | None = None,
    moving: Volume | PathLike | None = None,
    fixed: Volume | PathLike | None = None,
) -> tuple[Transform, Notes]:
    """Read as `read_transform` does, but return notes in place of warnings. It is safe on any thread."""
    if convention is not None:
        one_of("convention", convention, CONVENTIONS)
    source, form, images = existing_path(path), form_of(path), None
    if moving is not None and fixed is not None and is_from_fsl(form, convention, has_images=True):
        images = fsl.Images(fsl.image_of(moving), fsl.image_of(fixed))
    with reading(source):
        if form == "bare matrix":
            return matrix.read(source, convention, images), ()
        if form == "complete":
            transform, notes = _complete_file(source, convention)
        else:
            transform, notes = field_files.read(source, convention, images)
    return transform, tuple(f"{path}: {note}" for note in notes)


def read_transform(
    path: PathLike,
    *,
    convention: str | None = None,
    moving: Volume | PathLike | None = None,
    fixed: Volume | PathLike | None = None,
) -> Transform:
    """Read a registration result.

    Parameters
    ----------
    path : str or Path
        An ITK or ANTs transform (`.tfm`, `.txt`, `.mat`, `.h5`), a displacement field in NIfTI, NRRD or
        MetaImage format, a deformation from SPM or FSL's FNIRT, a bare 4x4 matrix in text, or FreeSurfer's
        `.lta`. For elastix, give the last TransformParameters file; the initial transforms that it names are
        read with it.
    convention : {"itk", "ras", "voxel", "fsl", "fsl_relative", "fsl_absolute"}, optional
        What the numbers of a field or a bare matrix mean. "itk" is LPS mm. "ras" is RAS mm, as in the
        matrices of greedy, c3d and NiftyReg. "voxel" is voxels along the file's axes. "fsl" is FSL's
        coordinates; "fsl_relative" and "fsl_absolute" also say that a field holds shifts or positions.
        A convention is needed if the file states none, and it overrides one that a field's header states.
    moving, fixed : Volume, str or Path, optional
        For FSL's files only: the images that FSL was given as `-in` and `-ref`. FSL's coordinates follow
        their voxels, so give the files, or volumes just as `read` returned them. If both are given without a
        `convention`, a bare matrix is taken to be FLIRT's.

    Returns
    -------
    callable
        A transform that maps (n, 3) positions in the output to positions in the input, in RAS mm. Outside
        its grid, a displacement field is the identity, except that SPM's and FNIRT's keep the displacement of
        their nearest edge. A field gives NaN where its file marks the vectors as undefined.

    Raises
    ------
    ValueError
        If the file is damaged, if it needs `convention` or the two images, or if elastix's chain of initial
        transforms loops or names a missing file.
    OSError
        If the file is missing or cannot be opened.

    Warns
    -----
    UserWarning
        When `convention` contradicts the file, or when a field that must be inverted has folds.

    Examples
    --------
    ITK works in LPS, so its shift of 5 mm to the left is -5 along the first axis of RAS.

    >>> import os, tempfile
    >>> import SimpleITK as sitk
    >>> import napari_interp as ni
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = os.path.join(folder, "shift.tfm")
    ...     sitk.WriteTransform(sitk.TranslationTransform(3, (5, 0, 2)), path)
    ...     transform = ni.read_transform(path)
    >>> transform([[10, 20, 30]]).tolist()
    [[5.0, 20.0, 32.0]]
    """
    transform, notes = load_transform(path, convention=convention, moving=moving, fixed=fixed)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return transform
