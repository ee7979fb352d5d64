"""Put a case's results in the folder, without replacing anything that a person made."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from napari_interp._core.threads import Progress
from napari_interp._io.atomic import partial_beside
from napari_interp._io.contents import Notes
from napari_interp._io.files import load, save
from napari_interp._io.recognition import is_whole_volume
from napari_interp._recipes.datasets.digests import digest_of
from napari_interp._recipes.datasets.ledger import Entry, Stored, is_as_left, state_of, stored_for
from napari_interp._spatial.statistics import is_blank
from napari_interp._spatial.volume import Volume


@dataclass(frozen=True)
class Results:
    """The results of one case, as the folder and the ledger have them. The first names the case."""

    out: Path
    names: list[str]
    stored: Stored
    """What the ledger held when the case began. Its "left" is kept up to date."""

    @classmethod
    def of(cls, out: Path, names: list[str]) -> "Results":
        return cls(out, names, stored_for(out, names))

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.out / name)

    def is_changed(self, name: str) -> bool:
        """Say whether a result exists, but the ledger does not show it to be as a run left it."""
        return self.exists(name) and not is_as_left(self.stored, self.out, name)

    def must_keep(self, name: str, new: Volume, progress: Progress) -> bool:
        """Say whether a result is an edit that can stay, or raise if work would be lost."""
        if not self.is_changed(name):
            return False
        digest = self._digest_when_written(new, name, progress)
        if digest == self.stored["left"].get(name, {}).get("content"):
            # The edit was made to the very result that would be written now, so it still fits the case.
            return True
        # A run that was killed may have written a result and not yet entered it. That is no edit.
        if is_as_left({"left": {name: {"content": digest, "link": ""}}}, self.out, name):
            return False
        raise FileExistsError(
            f"{name} is not as a run left it, so it is kept, and the case is not made anew; move that file "
            "away, or add --force to replace it"
        )

    def _digest_when_written(self, volume: Volume, name: str, progress: Progress) -> str:
        with partial_beside(Entry(self.out, name).path) as folder:
            folder.mkdir()
            trial = folder / Path(name).name
            save(volume, trial, progress)
            return digest_of(trial)

    def would_blank(self, name: str, new: Volume) -> bool:
        if not (self.exists(name) and is_blank(new)):
            return False
        return not is_blank(load(self.out / name, kind=new.kind).volume)

    def begin(self) -> None:
        """Take from the ledger its word that the case is complete."""
        Entry(self.out, self.names[0]).write({part: self.stored[part] for part in ("left", "sources")})

    def write(self, name: str, volume: Volume, source: Stored, progress: Progress) -> Notes:
        """Write one result. Its entry says at every moment how it is."""
        self.stored["sources"][name] = source
        self._enter(name)
        (self.out / name).parent.mkdir(parents=True, exist_ok=True)
        remove_link(self.out / name)
        notes = save(volume, self.out / name, progress)
        self.stored["left"][name] = state_of(self.out, name)
        self._enter(name)
        return notes

    def _enter(self, name: str) -> None:
        if name == self.names[0]:
            self.begin()
            return
        held = {part: self.stored[part] for part in ("left", "sources")}
        own = {part: {name: items[name]} if name in items else {} for part, items in held.items()}
        Entry(self.out, name).write(own)

    def finish(self, stored: Stored, sources: Stored) -> None:
        """Enter the complete case. `sources` may differ from those entered, if the inputs have moved."""
        moved = [name for name in self.names[1:] if self.stored["sources"].get(name) != sources[name]]
        self.stored["sources"].update(sources)
        for name in moved:
            self._enter(name)
        Entry(self.out, self.names[0]).write(
            stored | {part: self.stored[part] for part in ("left", "sources")}
        )

    def withdraw(self, name: str) -> None:
        """Remove a new result of a case that has failed. A header stays, since its data lie apart."""
        path = self.out / name
        if path.is_dir():
            shutil.rmtree(path)
        elif is_whole_volume(path):
            path.unlink(missing_ok=True)


def remove_link(path: Path) -> None:
    """Remove a link, which a write would follow to a file that is not the run's."""
    if path.is_symlink():
        path.unlink()
