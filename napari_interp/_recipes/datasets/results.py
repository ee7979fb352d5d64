"""Put a case's results in the folder, without replacing anything that a person made."""

import os
from dataclasses import dataclass
from pathlib import Path

from napari_interp._core.threads import Progress
from napari_interp._io.atomic import partial_beside
from napari_interp._io.contents import Notes
from napari_interp._io.files import load, save
from napari_interp._recipes.datasets.digests import digest_of
from napari_interp._recipes.datasets.ledger import Entry, Stored, is_as_left, state_of
from napari_interp._spatial.statistics import is_blank
from napari_interp._spatial.volume import Volume


@dataclass(frozen=True)
class Results:
    """The results of one case, as the folder and the ledger have them."""

    entry: Entry
    stored: Stored
    """What the entry held when the case began. Its "left" is kept up to date."""

    def exists(self, name: str) -> bool:
        return os.path.lexists(self.entry.out / name)

    def changed(self, names: list[str]) -> list[str]:
        """Return the results that exist, but that the ledger does not show to be as a run left them."""
        return [
            name for name in names if self.exists(name) and not is_as_left(self.stored, self.entry.out, name)
        ]

    def to_keep(self, new: dict[str, Volume], progress: Progress) -> list[str]:
        """Return the edited results that can stay beside the new ones, or raise if work would be lost."""
        kept = []
        for name in self.changed(list(new)):
            digest = self._digest_when_written(new[name], name, progress)
            if digest == self.stored["left"].get(name, {}).get("content"):
                # The edit was made to the very result that would be written now, so it still fits the case.
                kept.append(name)
            # A run that was killed may have written a result and not yet entered it. That is no edit.
            elif not is_as_left({"left": {name: {"content": digest, "link": ""}}}, self.entry.out, name):
                raise FileExistsError(
                    f"{name} is not as a run left it, so it is kept, and the case is not made anew; move "
                    "that file away, or add --force to replace it"
                )
        for name, volume in new.items():
            if name not in kept and self._would_blank(name, volume):
                raise FileExistsError(
                    f"the new {name} would be blank, so the earlier results are kept; check the recipe and "
                    "the input, or add --force"
                )
        return kept

    def _digest_when_written(self, volume: Volume, name: str, progress: Progress) -> str:
        with partial_beside(self.entry.path) as folder:
            folder.mkdir()
            trial = folder / Path(name).name
            save(volume, trial, progress)
            return digest_of(trial)

    def _would_blank(self, name: str, new: Volume) -> bool:
        if not (self.exists(name) and is_blank(new)):
            return False
        return not is_blank(load(self.entry.out / name, kind=new.kind).volume)

    def write(self, name: str, volume: Volume, sources: Stored, progress: Progress) -> Notes:
        """Write one result. The entry says at every moment how the results are, but not that all are done."""
        out = self.entry.out
        so_far = {"left": self.stored["left"], "sources": sources}
        Entry(out, name).path.touch()
        self.entry.write(so_far)
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        remove_link(out / name)
        notes = save(volume, out / name, progress)
        so_far["left"][name] = state_of(out, name)
        self.entry.write(so_far)
        return notes


def remove_link(path: Path) -> None:
    """Remove a link, which a write would follow to a file that is not the run's."""
    if path.is_symlink():
        path.unlink()
