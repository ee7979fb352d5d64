"""What NRRD and MetaImage share: a text header, with the voxels after it or in a file beside it."""

import errno
import math
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._io.atomic import replacing
from napari_interp._io.contents import LPS_TO_RAS, XYZ_TO_ZYX, Contents
from napari_interp._io.errors import DEFLATE_RATIO, check_holds
from napari_interp._io.formats.planes import check_fits
from napari_interp._kernels.arrays import Array

_LONGEST_HEADER = 2**24


def header_lines(path: Path, is_last: Callable[[str], object]) -> tuple[list[str], int]:
    """Return the lines up to the one that ends the header, and the offset after it."""
    lines = []
    with path.open("rb") as file:
        while file.tell() < _LONGEST_HEADER and (line := file.readline(_LONGEST_HEADER)):
            lines.append(os.fsdecode(line).strip())
            if is_last(lines[-1]):
                break
        return lines, file.tell()


def data_files(header: Path, entry: str, following: Sequence[str]) -> list[Path]:
    """Return the files that a detached header names, whether as one name, a LIST or a numbered pattern."""
    names: Iterable[str] = [entry]
    if re.fullmatch(r"LIST( +\dD?)?", entry):
        names = filter(None, following)
    elif numbered := re.fullmatch(r"(.*%\d{0,2}d\S*) +(-?\d+) +(-?\d+) +(-?\d+)( +\d)?", entry):
        first, last, step = map(int, numbered.group(2, 3, 4))
        names = (numbered[1] % index for index in range(first, last + (1 if step > 0 else -1), step))
    return [_beside(header, name) for name in names]


def _beside(header: Path, name: str) -> Path:
    """Return the path of a data file, which must exist in the header's folder or below it."""
    # Links are not followed, as data sets kept in git-annex or DVC are links to elsewhere.
    folder = header.absolute().parent
    path = folder / name
    if ".." in Path(name).parts or not path.is_relative_to(folder):
        raise ValueError(
            f"its data file {name} lies outside its folder; put it beside the header and name it there"
        )
    if not path.is_file():
        raise FileNotFoundError(errno.ENOENT, f"The data file of {header.name} is missing", str(path))
    return path


def check_payload(sizes: Sequence[int], itemsize: int, held_bytes: int, *, packed: bool) -> None:
    """Refuse sizes that are not positive, or that the stored bytes cannot hold even if compressed."""
    if not sizes or min(sizes) < 1:
        raise ValueError(f"its header gives the sizes {list(sizes)}, so it is damaged")
    check_holds(math.prod(sizes) * itemsize, held_bytes, ratio=DEFLATE_RATIO if packed else 1)


def check_stream(path: Path, offset: int, claimed_bytes: int) -> None:
    """Inflate once in advance: given a damaged stream, ITK returns whatever was in memory."""
    inflater, count = zlib.decompressobj(wbits=47), 0
    with path.open("rb") as file:
        file.seek(offset)
        while not inflater.eof and count <= 2 * claimed_bytes and (block := file.read(2**14)):
            count += len(inflater.decompress(block))
    if count < claimed_bytes:
        raise ValueError("it ends before the last voxel that its header describes; copy it again")


def open_image(path: Path, image_io: str) -> Any:
    """Read a file as a SimpleITK image, once its header shows that it is real and fits in memory."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    voxel = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents()))
    if voxel.dtype.kind == "c":
        raise ValueError("its voxels are complex; save one real channel, such as the magnitude")
    # It must fit twice, as NumPy's copy is made while ITK's still exists.
    check_fits((2 * voxel.size, *reader.GetSize()[::-1]), voxel.dtype)
    return reader.Execute()


def image_contents(image: Any) -> Contents:
    """Return the contents of a SimpleITK image, with its vector components as the first axis."""
    import SimpleITK as sitk

    data, ndim = sitk.GetArrayFromImage(image), image.GetDimension()
    if data.ndim > ndim:
        data = np.moveaxis(data, -1, 0)
    if ndim == 2:
        data = data[..., None, :, :]
    kept, lps = min(ndim, 3), np.eye(4)
    lps[:kept, :kept] = np.reshape(image.GetDirection(), (ndim, ndim))[:kept, :kept]
    lps[:kept, 3] = image.GetOrigin()[:kept]
    steps = (*image.GetSpacing(), 1.0)[2::-1]
    return Contents(data, LPS_TO_RAS @ lps[:, XYZ_TO_ZYX], steps, assumed_axes=(0,) if ndim == 2 else ())


def lps_axes(affine: Array, count: int) -> tuple[Array, Array]:
    """Return a row for each of `count` axes, fastest first, that gives its step in LPS, and the origin."""
    lps = (LPS_TO_RAS @ affine)[:, XYZ_TO_ZYX]
    axes, origin = np.eye(count), np.zeros(count)
    axes[:3, :3], origin[:3] = lps[:3, :3].T, lps[:3, 3]
    return axes + 0.0, origin + 0.0  # Adding zero keeps "-0.0" out of the header.


def joined(values: Iterable[Any], separator: str = " ") -> str:
    return separator.join(map(str, np.asarray(values).ravel().tolist()))


def gzipped(pieces: Iterable[Array]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=31)
    yield from (packer.compress(piece.data) for piece in pieces)
    yield packer.flush()


def write_attached(path: Path, header: Sequence[str], blocks: Iterable[Any]) -> None:
    """Write one file that holds the header and then the voxels."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(os.fsencode("\n".join(header) + "\n"))
        file.writelines(blocks)


def write_detached(path: Path, header: Sequence[str], pieces: Iterable[Array]) -> None:
    """Write the header to `path`, and the voxels to a .raw file beside it."""
    with replacing(path) as partial_header, replacing(path.with_suffix(".raw")) as partial_data:
        partial_header.write_bytes(os.fsencode("\n".join(header) + "\n"))
        with partial_data.open("wb") as file:
            file.writelines(piece.data for piece in pieces)
        # Two files cannot be swapped at once. Being killed in between must not pair old with new.
        path.unlink(missing_ok=True)


def data_file_entry(path: Path) -> str:
    """Return the name of the .raw file, in a form that a header cannot take for a list or a pattern."""
    name = path.with_suffix(".raw").name
    if "%" in name or not name.isprintable():
        raise ValueError(
            f"{path}: a detached header cannot name {name!r}; choose a name without % or line breaks"
        )
    return f"./{name}" if name.startswith(("LIST", " ")) else name
