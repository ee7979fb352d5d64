"""The user's private folder, and the list of recent scenes in it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from napari_interp._io.atomic import replacing

SUFFIX = ".scene"
DOCUMENT = "scene.json"
_MOST_RECENT = 5


def is_scene(path: str | Path) -> bool:
    return Path(path).suffix.lower() == SUFFIX


def state_folder(*, create: bool = False) -> Path:
    """Return the folder of the recent scenes and the recovery data. Only its owner may look into it."""
    folder = Path(os.environ.get("NAPARI_INTERP_STATE") or user_state_path("napari-interp", appauthor=False))
    if create:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def recent_scenes() -> list[Path]:
    """Return those of the scenes that were last saved or opened which still exist, the latest first."""
    try:
        names = json.loads((state_folder() / "recent.json").read_bytes())
        return [path for path in map(Path, names) if path.is_file()]
    except (OSError, ValueError, TypeError):
        return []


def note_recent(scene: Path) -> None:
    scenes = list(dict.fromkeys([scene, *recent_scenes()]))[:_MOST_RECENT]
    # A home that cannot be written must not fail a save.
    with suppress(OSError), replacing(state_folder(create=True) / "recent.json") as partial:
        partial.write_text(json.dumps(list(map(str, scenes)), indent=2), encoding="utf-8")
