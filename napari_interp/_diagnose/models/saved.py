"""Read the tensors that a user saved from PyTorch."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.sizes import check_memory
from napari_interp._io.errors import existing_path, reading
from napari_interp._io.formats.npy import read_array

_AS_NUMPY = "save tensors with numpy.savez, or one by one with numpy.save"


def read_saved(paths: Sequence[Path]) -> dict[str, Array]:
    """Read .npz files, .npy files and folders of those, in the order in which the tensors were saved."""
    saved: dict[str, Array] = {}
    for path in map(existing_path, paths):
        tensors = list(_tensors_in(path))
        if not tensors:
            raise ValueError(f"{path} holds no tensor; {_AS_NUMPY}")
        for name, values in tensors:
            saved[f"{path} {name}" if name in saved else name] = values
    return saved


def _tensors_in(path: Path) -> Iterator[tuple[str, Array]]:
    if path.is_dir():
        files = [file for file in path.glob("*.npy") if not file.name.startswith("._")]
        for file in sorted(files, key=lambda file: (file.stat().st_mtime_ns, file.name)):
            yield file.stem, read_array(file)
    elif path.suffix.lower() == ".npy":
        yield path.stem, read_array(path)
    elif path.suffix.lower() == ".npz":
        yield from _archived(path).items()
    else:
        raise ValueError(
            f"{path} is no .npz file, .npy file or folder, and pickles are never loaded; {_AS_NUMPY}"
        )


def _archived(path: Path) -> dict[str, Array]:
    with reading(path), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_memory((size,), np.uint8, "the archive", "save the tensors as a folder of .npy files")
        return {member.removesuffix(".npy"): _member(archive, member) for member in archive.namelist()}


def _member(archive: zipfile.ZipFile, member: str) -> Array:
    problem = f"{member!r} is not a whole array of real numbers; save each as tensor.detach().cpu().numpy()"
    try:
        with archive.open(member) as file:
            values = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise ValueError(problem) from error
    if values.dtype.kind not in "biuf":
        raise ValueError(problem)
    return values
