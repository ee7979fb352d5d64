"""What each case in a results' folder was made from, so that a second run need not make it again."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_interp._io.atomic import replacing
from napari_interp._io.files import is_whole_volume, load
from napari_interp._kernels.boxes import read_blocks

LEDGER = ".napari-interp"
"""The hidden folder among the results, with a file for each."""
VERSION = 1


def digest_of(path: Path) -> str:
    """A checksum of a volume's content. Times and sizes do not show every change, and copying alters them."""
    total = hashlib.sha256()
    if path.is_dir():
        for file in sorted(filter(Path.is_file, path.rglob("*"))):
            total.update(f"{file.relative_to(path).as_posix()!r} {file_digest(file)}".encode())
    elif is_whole_volume(path):
        return file_digest(path)
    else:
        # Only its reader knows in which other files its voxels are.
        volume = load(path, kind="image").volume
        total.update(
            repr((volume.shape, volume.data.dtype, volume.affine.tolist(), volume.description)).encode()
        )
        for _, block in read_blocks(volume.data):
            total.update(block.tobytes())
    return total.hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_of(*parts: str) -> str:
    """One checksum of all that decides a result. A later release may correct a result, so it counts too."""
    return hashlib.sha256(json.dumps([version("napari-interp"), *parts]).encode()).hexdigest()


@dataclass(frozen=True)
class Entry:
    """One result's file in the ledger. It is made empty before the result, to mark that as a run's own.

    That of a case's scan is filled once all its results are written, and so vouches that they are whole.
    """

    out: Path
    name: str

    @property
    def path(self) -> Path:
        return self.out / LEDGER / f"{hashlib.sha256(repr(self.name).encode()).hexdigest()[:32]}.json"

    @property
    def exists(self) -> bool:
        return self.path.exists()

    def read(self) -> dict[str, Any]:
        """Return nothing if it is missing or damaged, since the case can then simply be made again."""
        with suppress(OSError, ValueError):
            stored = json.loads(self.path.read_bytes())
            if isinstance(stored, dict) and stored.get("version") == VERSION:
                return stored
        return {}

    def write(self, key: str, outputs: list[Path], report: dict[str, Any]) -> None:
        stored = {"version": VERSION, "key": key, "outputs": list(map(digest_of, outputs)), **report}
        with replacing(self.path) as partial:
            partial.write_text(json.dumps(stored), encoding="utf-8")


def vouches_for(stored: dict[str, Any], key: str, outputs: list[Path]) -> bool:
    """Whether what an entry holds shows these results to be whole, and made from what `key` stands for."""
    with suppress(OSError, ValueError):
        return stored.get("key") == key and stored.get("outputs") == list(map(digest_of, outputs))
    return False
