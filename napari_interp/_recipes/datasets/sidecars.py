"""The files that describe a whole data set, and that its results need to be one too."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_interp._core.errors import first_few
from napari_interp._io.recognition import suffix_of
from napari_interp._recipes.datasets.cases import Case

Described = dict[str, Any]
Renamed = dict[str, str]
"""For each input below a sidecar, the name of its result. Both are counted from that file's folder."""
_OF_THE_OLD_VOXELS = ("spacing", "shape")


def _for_nnunet(stored: Described, renamed: Renamed) -> Described:
    """Mend a dataset.json of nnU-Net or the Decathlon, so that it lists the results and no others."""
    endings = {suffix_of(Path(name)) for name in renamed.values()}
    keeps_format = all(old == new for old, new in renamed.items())
    mended = {key: value for key, value in stored.items() if key not in _OF_THE_OLD_VOXELS}
    if "file_ending" in stored and len(endings) == 1:
        mended["file_ending"] = endings.pop()
    if not keeps_format:
        mended.pop("overwrite_image_reader_writer", None)
        mended = _with_names(mended, renamed)
    labels = sum(name.startswith("labelsTr/") for name in renamed)
    if labels and "numTraining" in stored:
        mended["numTraining"] = labels
    if labels and isinstance(mended.get("training"), list):
        made = set(renamed.values())
        mended["training"] = [one for one in mended["training"] if one["label"].removeprefix("./") in made]
    return mended


def _with_names(value: Any, renamed: Renamed) -> Any:
    if isinstance(value, dict):
        return {key: _with_names(item, renamed) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_names(item, renamed) for item in value]
    old = value.removeprefix("./") if isinstance(value, str) else None
    return value.removesuffix(old) + renamed[old] if old in renamed else value


def _for_bids(stored: Described, renamed: Renamed) -> Described:
    """BIDS calls a processed data set a derivative, which is not what the original's DOI names."""
    makers = [{"Name": "napari-interp"}, *stored.get("GeneratedBy", [])]
    mended = {key: value for key, value in stored.items() if key != "DatasetDOI"}
    return mended | {"DatasetType": "derivative", "GeneratedBy": makers}


_MENDERS: dict[str, Callable[[Described, Renamed], Described]] = {
    "dataset.json": _for_nnunet,
    "dataset_description.json": _for_bids,
}


def sidecars_beside(cases: list[Case]) -> list[Path]:
    """Return those in the folder from which listed cases are named."""
    return [path for name in _MENDERS if (path := cases[0].members[0].top / name).is_file()]


def carried(sidecars: list[Path], cases: list[Case]) -> tuple[dict[str, str], list[str]]:
    """Return the name and the text of each sidecar that goes with the results, and a note on the rest."""
    texts, left = {}, []
    for sidecar in sidecars:
        name, text = _mended(sidecar, cases) if sidecar.name in _MENDERS else ("", "")
        if text:
            texts[name] = text
        else:
            left.append(sidecar)
    return texts, [_note_on(left)] if left else []


def _mended(sidecar: Path, cases: list[Case]) -> tuple[str, str]:
    below = [one for case in cases for one in case.members if one.path.is_relative_to(sidecar.parent)]
    # One that is damaged, or of another form, is named among those that are not copied.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        names = [one.path.relative_to(sidecar.parent) for one in below]
        renamed = {
            name.as_posix(): name.with_name(one.output.name).as_posix() for name, one in zip(names, below)
        }
        folder = below[0].output.parents[len(names[0].parts) - 1]
        mended = _MENDERS[sidecar.name](json.loads(sidecar.read_bytes()), renamed)
        return (folder / sidecar.name).as_posix(), json.dumps(mended, indent=2) + "\n"
    return "", ""


def _note_on(left: list[Path]) -> str:
    counts = Counter(path.suffix for path in left)
    names = (
        path.name if counts[path.suffix] < 3 else f"{counts[path.suffix]} {path.suffix} files"
        for path in left
    )
    listed = first_few(list(dict.fromkeys(names)))
    return f"Not copied, since such files may name patients or describe the old voxels: {listed}."
