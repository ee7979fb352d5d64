"""Read registration results: which reader a file needs, and what must be said to read it."""

import re
import warnings
from pathlib import Path
from typing import Literal

from napari_interp._core.arguments import one_of
from napari_interp._io.contents import Notes
from napari_interp._io.errors import PathLike, existing_path, reading
from napari_interp._io.files import format_by_name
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
    """Its keys come in any order, and the line of parameters can be longer than what is looked at."""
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
    """With no convention, to give both images for a bare matrix is to say that it is FLIRT's."""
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
        transform, own = elastix.read(path) if _is_elastix(path) else itk.read(path), "itk"
    if convention in (None, own):
        return transform, ()
    return transform, (
        f"its format says what its numbers mean, so the convention {convention!r} is not used",
    )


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
        An ITK or ANTs transform (.tfm, .txt, .mat, .h5), a displacement field as NIfTI, NRRD or MetaImage,
        a deformation from SPM, a bare 4x4 matrix in text, FNIRT's field, FreeSurfer's .lta, or the last of
        elastix's TransformParameters files, which is read with the initial transforms that it names.
    convention : {"itk", "ras", "voxel", "fsl", "fsl_relative", "fsl_absolute"}, optional
        What the numbers of a field or a bare matrix are: LPS mm, RAS mm (the matrices of greedy, c3d and
        NiftyReg), voxels along the file's axes, or FSL's coordinates. The last two also say whether FSL's
        field holds shifts or positions. It is needed where the file does not say, and overrides the header
        of a field where it does.
    moving, fixed : Volume, str or Path, optional
        For FSL's files only: the images that it was given as -in and -ref. Its coordinates follow their
        voxels, so give the files, or volumes just as `read` returned them. With these two and no
        `convention`, a bare matrix is FLIRT's.

    Returns
    -------
    callable
        Maps (n, 3) output positions to input positions, in RAS mm. A displacement field is the identity
        outside its grid, and SPM's and FNIRT's go on as at their edge. Each gives NaN where it is marked
        as having nothing to read.

    Raises
    ------
    ValueError
        If the file is damaged, needs `convention` or the two images, or is one of elastix's whose chain
        loops or names a missing file.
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
