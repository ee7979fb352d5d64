"""The transforms that a run's registrations have found, in a folder of their own among the results."""

import os
from collections.abc import Iterable
from pathlib import Path

from napari_interp._io.atomic import partial_beside
from napari_interp._io.recognition import stem_of
from napari_interp._io.transforms.writing import save_transform
from napari_interp._recipes.datasets.digests import file_digest
from napari_interp._recipes.datasets.ledger import Entry, is_as_left, state_of
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.transforms import Affine, Transform, own_grid, steps_of

FOLDER = "transforms"
"""A field that lay among the scans would be taken for one of them, as by nnU-Net."""


def transform_names(result: str) -> tuple[str, str]:
    """Return the names for a result's transform: that of a matrix, and that of a field."""
    stem = Path(FOLDER, result).with_name(stem_of(Path(result))).as_posix()
    return f"{stem}.tfm", f"{stem}.nii.gz"


def name_for(result: str, transform: Transform) -> str:
    matrix, field = transform_names(result)
    return matrix if isinstance(transform, Affine) else field


def is_saved_transform(out: Path, name: Path) -> bool:
    return name.parts[0] == FOLDER and "is_transform" in Entry(out, name.as_posix()).read()


def write_transform_of(out: Path, result: str, transform: Transform, grid: Geometry, *, force: bool) -> None:
    """Write the transform of a result that lies on `grid`."""
    name = name_for(result, transform)
    path, entry = out / name, Entry(out, name)
    # A field's own grid is small and exact, but may be too coarse for a second field.
    if sum(not isinstance(step, Affine) for step in steps_of(transform)) == 1:
        grid = own_grid(transform) or grid
    with partial_beside(entry.path) as folder:
        folder.mkdir()
        save_transform(transform, new := folder / path.name, grid)
        is_ours = force or not os.path.lexists(path) or is_as_left(entry.read(), out, name)
        # A run that was killed may have written it and not yet entered it. That is no edit.
        if not (is_ours or (path.is_file() and file_digest(path) == file_digest(new))):
            raise FileExistsError(
                f"{name} is not as a run left it, so it is kept, and the case is not made anew; move that "
                "file away, or add --force to replace it"
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        new.replace(path)
    entry.write({"left": {name: state_of(out, name)}, "sources": {}, "is_transform": True})


def remove_transforms(out: Path, names: Iterable[str]) -> None:
    """Remove those of these that a run has left, and that nobody has changed."""
    for name in names:
        if is_saved_transform(out, Path(name)) and is_as_left(Entry(out, name).read(), out, name):
            (out / name).unlink()
