"""A header (.hdr) with its voxels beside it (.img): NIfTI in two files, or Analyze 7.5."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel as nib

from napari_interp._core.arrays import Array
from napari_interp._io.contents import XYZ_TO_ZYX, Contents, ReadOptions
from napari_interp._io.formats.nifti import reading as nifti
from napari_interp._io.quiet import held_log

_LONGEST_HEADER = 2**26


def _beside(path: Path, suffix: str) -> Path | None:
    """Return the file of the same name that ends in `suffix`. Either of the two may be gzipped."""
    is_gzipped = path.suffix.lower() == ".gz"
    stem = path.with_suffix("").stem if is_gzipped else path.stem
    endings = (f"{suffix}.gz", suffix) if is_gzipped else (suffix, f"{suffix}.gz")
    if path.name.lower().endswith(endings):
        return path
    candidates = (path.with_name(stem + cased) for ending in endings for cased in (ending, ending.upper()))
    return next(filter(Path.is_file, candidates), None)


def _header(block: bytes) -> Any:
    """Parse a header without nibabel's checks, which would print, and turn a zero spacing into 1."""
    kinds: tuple[tuple[Any, bool], ...] = (
        (nib.nifti1.Nifti1PairHeader, block[344:347] in (b"ni1", b"n+1")),
        (nib.nifti2.Nifti2PairHeader, block[4:7] in (b"ni2", b"n+2")),
        (nib.Spm2AnalyzeHeader, nib.Spm2AnalyzeHeader.may_contain_header(block)),
    )
    for header_type, matches in kinds:
        if matches and len(block) >= header_type.sizeof_hdr:
            return header_type(block[: header_type.sizeof_hdr], check=False)
    raise ValueError(
        "its header is neither Analyze nor NIfTI; it is cut short, or another kind of file under this name"
    )


def _analyze_notes(header: Any, matrix_file: Path | None) -> Iterator[str]:
    if matrix_file:
        yield f"it is Analyze, so its place and its left and right are taken from SPM's {matrix_file.name}"
    else:
        yield "it is Analyze, which does not fix left and right, so LAS is assumed; left may be right"
    if orient := int.from_bytes(header["orient"].item()):
        yield f"its orient field is {orient}, which few programs set truly; it is not applied"
    if (unit := header["vox_units"].item().decode("latin-1").strip()) not in ("", "mm"):
        yield f"its vox_units field is {unit!r}, but mm is assumed; set the spacing if that is wrong"
    if header["dim"][0] > 3 and header["dim"][4] > 1 and header["pixdim"][4] not in (0, 1):
        yield f"its fourth axis has a step of {header['pixdim'][4]:g}, which is not kept"


def _analyze_affine(header_file: Path, image_file: Path, matrix_file: Path | None) -> Array:
    """Return nibabel's affine, which comes from SPM's .mat file if there is one, and else from its origin."""
    expected = matrix_file or header_file.with_suffix(".mat")
    names = {"header": header_file, "image": image_file, "mat": expected}
    files = {role: nib.FileHolder(str(name)) for role, name in names.items()}
    try:
        with held_log(nib.imageglobals.logger):
            return nib.Spm2AnalyzeImage.from_file_map(files).affine
    except Exception as error:
        if matrix_file is None:
            raise
        raise ValueError(
            f"{matrix_file.name} beside it should hold SPM's matrix, but cannot be read; move that file away"
        ) from error


def _analyze(header_file: Path, image_file: Path, header: Any, data: Array) -> Contents:
    matrix_file = _beside(header_file, ".mat")
    # nibabel takes a spacing of zero as 1.
    unset = () if matrix_file else tuple(axis for axis in range(3) if header["pixdim"][3 - axis] == 0)
    return Contents(
        nifti.without_spare_axes(data),
        _analyze_affine(header_file, image_file, matrix_file)[:, XYZ_TO_ZYX],
        assumed_axes=unset,
        notes=tuple(_analyze_notes(header, matrix_file)),
        value_step=nifti.header_value_step(header),
        pixdim=abs(header["pixdim"][3:0:-1]).astype(float),
    )


def header_of(path: Path) -> Path | None:
    """Return the header of the pair that either file belongs to."""
    return _beside(path, ".hdr")


def read(path: Path, options: ReadOptions) -> Contents:
    header_file, image_file = header_of(path), _beside(path, ".img")
    if header_file is None or image_file is None:
        missing = ".hdr" if header_file is None else ".img"
        raise ValueError(f"it is one half of a pair, and the {missing} file is missing; put that beside it")
    with nifti.open_stored(header_file) as file:
        block = file.read(_LONGEST_HEADER)
    header = _header(block)
    data = nifti.read_voxels(image_file, header, options.progress)
    if isinstance(header, nib.Spm2AnalyzeHeader):
        return _analyze(header_file, image_file, header, data)
    return nifti.contents_of(path, header, block, data)
