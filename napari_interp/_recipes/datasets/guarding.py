"""Keep a run from writing over what is not its own, and from sharing its folder with another run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from napari_interp._io.atomic import place_digest, remove_debris_in
from napari_interp._io.formats.text_header.folder_lock import try_lock
from napari_interp._recipes.datasets.cases import Case
from napari_interp._recipes.datasets.ledger import LEDGER, Entry, is_as_left, is_from_elsewhere, stored_for
from napari_interp._recipes.datasets.transforms import transform_names

REPORTS = ("report.html", "report.csv")


def _result_names(cases: list[Case]) -> list[str]:
    return [member.name for case in cases if not case.error for member in case.members]


def _identity(path: Path) -> tuple[int, int] | None:
    """What two names of one file share, whether through a link or by another spelling."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def check_inputs_are_safe(cases: list[Case], other_inputs: list[Path], out: Path, *, registers: bool) -> None:
    """Refuse to write over an input or into one."""
    paths = [*other_inputs, *(member.path for case in cases for member in case.inputs)]
    inputs = {_identity(path): path for path in paths}
    inputs.pop(None, None)
    names = _result_names(cases)
    transforms = [transform for name in names for transform in transform_names(name)] if registers else []
    for output in (out / name for name in (*names, *transforms, *REPORTS)):
        for place in (output, *Path(os.path.realpath(output)).parents):
            if source := inputs.get(_identity(place)):
                does = "replace" if place is output else "lie inside"
                raise ValueError(f"{output} would {does} the input {source}; give --out a folder of its own")
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file; give --out a folder")


def check_not_swapped(cases: list[Case], out: Path) -> None:
    """Refuse, even with --force, to write the results of results over the files that those were made from."""
    for case in cases:
        sources = Entry(case.members[0].top, case.members[0].source_name).read()["sources"]
        places = {source.get("place") for source in sources.values()}
        for member in case.members:
            if (out / member.name).exists() and place_digest(out / member.name) in places:
                raise ValueError(
                    f"{out / member.name} is the file from which a run made {member.path}, and would be "
                    "replaced; are the two folders swapped?"
                )


def check_no_strangers(cases: list[Case], out: Path) -> None:
    """Refuse to write over files that no run has made."""
    strangers = [name for name in _result_names(cases) if not Entry(out, name).exists]
    if not (out / LEDGER).is_dir():
        strangers += REPORTS
    for name in strangers:
        if os.path.lexists(out / name):
            raise FileExistsError(
                f"{out / name} exists, and no run made it; choose another folder, or add --force"
            )


def check_same_inputs(cases: list[Case], out: Path) -> None:
    """Refuse to write over the result of another scan or mask that merely has the same name."""
    for case in cases:
        stored = stored_for(out, [member.name for member in case.members])
        for member in case.members:
            if (out / member.name).exists() and is_from_elsewhere(stored, member.name, member.path):
                raise FileExistsError(
                    f"{out / member.name} is the result of another input than {member.path}; choose another "
                    "folder, or, to replace it, delete it or add --force"
                )


@contextmanager
def alone_in(out: Path) -> Iterator[None]:
    """Hold a results' folder for one run. The system frees the lock if the run is killed."""
    (out / LEDGER).mkdir(parents=True, exist_ok=True)
    # Writers of a header and its data lock the folder of results itself, so the run locks its ledger.
    with ExitStack() as held:
        if not try_lock(out / LEDGER, held):
            raise BlockingIOError(f"another run is writing to {out}; wait for it, or choose another folder")
        yield


def remove_debris(cases: list[Case], out: Path) -> None:
    """Remove the half-written files that a killed run left, also beside the results that will be skipped."""
    for folder in {out, out / LEDGER, *((out / name).parent for name in _result_names(cases))}:
        remove_debris_in(folder)


def place_for_report(out: Path, name: str, notes: list[str]) -> Path:
    """Where to write a report so that no edited one is lost. What is kept is added to `notes`."""
    path, number = out / name, 1
    while os.path.lexists(path) and not is_as_left(Entry(out, path.name).read(), out, path.name):
        if path.name == name and not Entry(out, name).exists:
            # Version 1 of the ledger does not cover the reports. Most are unedited, so they make way.
            kept = path.rename(_unused(path.with_stem("report-earlier")))
            notes.append(f"{name} may have been edited, so it is kept as {kept.name}.")
            break
        notes.append(f"{path.name} is not as the run left it, so it is kept, and is out of date.")
        number += 1
        path = (out / name).with_stem(f"report-{number}")
    return path


def _unused(path: Path) -> Path:
    while os.path.lexists(path):
        path = path.with_stem(f"{path.stem}_")
    return path
