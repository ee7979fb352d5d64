"""What each result in a folder was made from, and how the run left it.

Each result, report and sidecar has an entry, which holds:

- "left": by its name, its `state_of` when the run had written it.
- "sources": by its name, the `source_of` its input.

The entry of a case's first result holds those of all the case's results, and also:

- "key": the checksum of all that decided the results. It is absent while they are being written.
- "row", "labels", "pictures" and "further_pictures": all that the report says of the case.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_interp._core.errors import EXPECTED
from napari_interp._io.atomic import place_digest, replacing
from napari_interp._io.errors import existing_path
from napari_interp._io.files import load
from napari_interp._io.recognition import has_volume_suffix, is_whole_volume
from napari_interp._recipes.datasets.digests import digest_of, file_digest
from napari_interp._recipes.datasets.rows import facts_of

LEDGER = ".napari-interp"
"""The hidden folder among the results, with a file for each."""
VERSION = 2

Stored = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """One result's file in the ledger."""

    out: Path
    name: str

    @property
    def path(self) -> Path:
        return self.out / LEDGER / f"{hashlib.sha256(repr(self.name).encode()).hexdigest()[:32]}.json"

    @property
    def exists(self) -> bool:
        return self.path.exists()

    def read(self) -> Stored:
        """Return what the entry holds, or nothing if it is missing, damaged or of an unknown version."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self.path.read_bytes())
            if stored["version"] == 1:
                return _from_version_1(stored, self.name)
            if stored["version"] == VERSION:
                return {**stored, "left": dict(stored["left"]), "sources": dict(stored["sources"])}
        return {"left": {}, "sources": {}}

    def write(self, stored: Stored) -> None:
        with replacing(self.path) as partial:
            partial.write_text(json.dumps({"version": VERSION, **stored}), encoding="utf-8")


def stored_for(out: Path, names: list[str]) -> Stored:
    """Return a case's entry. Each result's own entry is the later, and may come from another grouping."""
    stored = Entry(out, names[0]).read()
    for name in names[1:]:
        own = Entry(out, name).read()
        for part in ("left", "sources"):
            # An entry of version 1 holds a scan's mask too.
            stored[part] = (
                own[part] | stored[part] | {key: own[part][key] for key in own[part].keys() & {name}}
            )
    return stored


def _from_version_1(stored: Stored, name: str) -> Stored:
    """Convert an entry of version 1, which has the results' checksums and the scan's whole path."""
    scan, *masks = ({"content": digest, "link": ""} for digest in stored["outputs"])
    left = {mask: masks[0] if masks else {"content": "unknown"} for mask in stored["masks"]}
    source = {"path": stored["scan"], "facts": stored["row"]["before"]}
    return {"left": {name: scan, **left}, "sources": {name: source}}


def _link_of(out: Path, name: str) -> str:
    """The checksum of where a result really is, if it or a folder on the way is a link, and else nothing."""
    parts = [Path(name), *Path(name).parents[:-1]]
    return place_digest(out / name) if any((out / part).is_symlink() for part in parts) else ""


def state_of(out: Path, name: str) -> dict[str, str]:
    """All of a result or a report that a person could change."""
    path = out / name
    state = {"link": _link_of(out, name)}
    if not has_volume_suffix(path):
        return state | {"content": file_digest(path)}
    if path.is_file() and not is_whole_volume(path):
        # Its reader passes over comments, and over keys that it does not know.
        state["header"] = file_digest(path)
    return state | {"content": digest_of(path)}


def is_as_left(stored: Stored, out: Path, name: str) -> bool:
    with suppress(*EXPECTED):
        return name in stored["left"] and stored["left"][name].items() <= state_of(out, name).items()
    return False


def source_of(path: Path) -> dict[str, str]:
    return {"place": place_digest(path), "content": digest_of(existing_path(path))}


def is_from_elsewhere(stored: Stored, name: str, path: Path) -> bool:
    """Whether a result came from another input than `path`.

    An input that was mended still has its place, and one that was moved still has its content. One that
    cannot be read will replace nothing.
    """
    source = stored["sources"].get(name, {})
    with suppress(*EXPECTED):
        if "place" in source:
            return bool(source["place"] != place_digest(path) and source["content"] != digest_of(path))
        if "path" in source:
            return not _is_scan_of_version_1(Path(source["path"]), source["facts"], path)
    return False


def _is_scan_of_version_1(old_path: Path, old_facts: dict[str, Any], path: Path) -> bool:
    """Recognise the input of a version 1 entry. It has no checksum, so a moved scan is known by its facts."""
    if old_path.exists():
        return old_path.samefile(path) or digest_of(old_path) == digest_of(path)
    facts = facts_of(load(path).volume)
    shape, old_shape = (one["shape"].partition(",")[0] for one in (facts, old_facts))
    return shape == old_shape and all(facts[name] == old_facts[name] for name in ("spacing", "range"))
