"""What each recorded step gave, kept in a hidden file beside the recipe, which itself tells of no case."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from napari_interp._io.atomic import replacing
from napari_interp._io.contents import no_progress
from napari_interp._io.formats.planes import slabs
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.saving import as_json
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.orientation import reorient, reoriented
from napari_interp._spatial.volume import Volume, geometry_of

_VERSION = 1


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """What a volume is known by, whatever its name, its format and the order of its axes."""

    checksum: str
    shape: list[int]
    affine: list[list[float]]

    @classmethod
    def of(cls, volume: Volume) -> "Fingerprint":
        digest = hashlib.sha256()
        for slab in slabs(reorient(volume, "SAR").data, np.dtype(np.float64), no_progress):
            digest.update(slab.data)
        return cls(digest.hexdigest(), list(geometry_of(volume).shape), volume.affine.tolist())

    @property
    def grid(self) -> Geometry:
        return Geometry(tuple(self.shape), np.array(self.affine))

    def has_grid_of(self, other: "Fingerprint") -> bool:
        return reoriented(self.grid, other.grid.orientation).same_as(other.grid)

    def same_as(self, other: "Fingerprint | None") -> bool:
        return other is not None and self.checksum == other.checksum and self.has_grid_of(other)


@dataclass(frozen=True, eq=False)
class RecordedStage:
    """The case that a recipe is recorded on, before the first step or after one."""

    place: str
    """The scan's `place_digest`, which tells a step's result from its input if the step changed nothing."""
    scan: Fingerprint
    mask: Fingerprint | None = None
    """The case's mask as the recipe has it by now, if a file has held that."""
    input_mask: Fingerprint | None = None
    """The case's mask as it was at the start, if a step has been given it."""


def _checksum(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()


def _file_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.recording")


def _heading(recipe: SavedRecipe, path: Path) -> dict[str, object]:
    return {"version": _VERSION, "recipe": _checksum(as_json(recipe, path.parent))}


def write_stages(stages: list[RecordedStage], recipe: SavedRecipe, path: Path) -> None:
    """Write the hidden file beside the recipe at `path`."""
    stored = {"of": _heading(recipe, path), "stages": list(map(asdict, stages))}
    with replacing(_file_beside(path)) as partial:
        partial.write_text(json.dumps(stored), encoding="utf-8")


def read_stages(recipe: SavedRecipe, path: Path) -> list[RecordedStage]:
    """Return one stage more than the recipe has steps, or none if it is not as it was recorded."""
    try:
        stored = json.loads(_file_beside(path).read_bytes())
        if stored["of"] != _heading(recipe, path):
            return []
        return [
            RecordedStage(
                entry.pop("place"), **{key: Fingerprint(**one) for key, one in entry.items() if one}
            )
            for entry in stored["stages"]
        ]
    except (FileNotFoundError, ValueError, TypeError, LookupError):
        return []
