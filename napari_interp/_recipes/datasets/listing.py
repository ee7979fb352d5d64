"""A CSV file of cases, which settles what names cannot."""

import csv
import io
import os
from dataclasses import dataclass, replace
from pathlib import Path

from napari_interp._io.errors import existing_path, reading
from napari_interp._io.recognition import has_volume_suffix
from napari_interp._recipes.datasets import words
from napari_interp._recipes.datasets.cases import Case, Member

_FORM = "its first row must name the columns, such as case,scan,mask"
_FILE_WORDS = ("path", "file", "filename")
_LEAD = "lead"
_ROLE_TITLES = ("role", "kind", "type")


@dataclass(frozen=True)
class _Columns:
    titles: list[str]
    roles: dict[int, str]
    """The columns of files. Each holds "scan", "mask", or "" where its title does not say."""
    case: list[int]
    """The columns by which rows are joined."""
    role: int | None
    patient: int | None
    visit: int | None


def is_listing(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()


def listed_cases(path: Path, *, are_masks: bool = False) -> list[Case]:
    """Read the cases. Rows that name the same case are joined, and paths start at the file's own folder."""
    source = existing_path(path).absolute()
    folder = Path(os.path.normpath(source.parent))
    with reading(source):
        columns, rows = _table(source)
        cases: dict[object, list[Member]] = {}
        owners: dict[Path, object] = {}
        visits: dict[object, list[str]] = {}
        for line, cells in rows:
            case = (
                tuple(cells[place] for place in columns.case)
                if columns.case and cells[columns.case[0]]
                else line
            )
            visits.setdefault(case, _visit(columns, cells))
            for member in _members(columns, line, cells, folder):
                if member.path not in owners:
                    cases.setdefault(case, []).append(member)
                if owners.setdefault(member.path, case) != case:
                    raise ValueError(
                        f"line {line} names {member.path.name}, which another case has; list it once"
                    )
        if not cases:
            raise ValueError("it lists no file; give each case a row")
    top = folder if all(path.is_relative_to(folder) for path in owners) else _holding(list(owners))
    return [_case(members, top, are_masks, *visits[case]) for case, members in cases.items()]


def _visit(columns: _Columns, cells: list[str]) -> list[str]:
    """Return a row's patient and visit."""
    return ["" if place is None else cells[place] for place in (columns.patient, columns.visit)]


def _holding(paths: list[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def _case(members: list[Member], top: Path, are_masks: bool, patient: str, visit: str) -> Case:
    if are_masks:
        members = [replace(member, role="mask", is_settled=True) for member in members]
    ordered = sorted(members, key=lambda member: member.role == "mask")
    return Case(tuple(replace(member, top=top) for member in ordered), patient=patient, visit=visit)


def _table(source: Path) -> tuple[_Columns, list[tuple[int, list[str]]]]:
    """Return the columns, and each row that holds anything, with its line."""
    try:
        text = source.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not in UTF-8; in Excel, save it as 'CSV UTF-8'") from None
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=text.count), skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    rows = [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith(("#", "sep="))]
    first = next(
        (n for n, (_, cells) in enumerate(rows) if any(_is_file(c, source.parent) for c in cells)), 1
    )
    if not (rows and first):
        raise ValueError(_FORM)
    titles, rows = rows[first - 1][1], rows[first:]
    if longer := [line for line, cells in rows if any(cells[len(titles) :])]:
        raise ValueError(
            f"line {longer[0]} has more cells than there are titles; quote a name that has a comma"
        )
    rows = [(line, cells + [""] * len(titles)) for line, cells in rows]
    return _columns(titles, [cells for _, cells in rows], source.parent), rows


def _is_file(cell: str, folder: Path) -> bool:
    """Say whether a cell names a volume. A title such as labels may be the name of a folder too."""
    is_title = _role_of(cell) is not None and not any(mark in cell for mark in "./\\")
    return has_volume_suffix(Path(cell)) or bool(
        cell and not is_title and os.path.lexists(_path(cell, folder))
    )


def _path(cell: str, folder: Path) -> Path:
    return Path(os.path.normpath(folder / Path(cell.replace("\\", "/")).expanduser()))


def _role_of(title: str) -> str | None:
    """What a title says of the files in its column: "scan", "mask", "" for either, or None for nothing."""
    said = words.words_of(title)
    if any(words.is_mask_word(word) or words.is_among(word, words.RATER_WORDS) for word in said):
        return "mask"
    if any(
        words.is_generic(word) or words.scanner_of(word) is not None or word in ("channel", _LEAD)
        for word in said
    ):
        return "scan"
    return "" if any(word in _FILE_WORDS for word in said) else None


def _columns(titles: list[str], rows: list[list[str]], folder: Path) -> _Columns:
    role = next((place for place, title in enumerate(titles) if title.lower() in _ROLE_TITLES), None)
    roles = {}
    for place, title in enumerate(titles):
        cells = [row[place] for row in rows]
        said = _role_of(title)
        # A column such as scan_date, or a label that is a diagnosis, holds no file.
        holds_volumes = any(has_volume_suffix(Path(cell)) or cell.lower().endswith(".dcm") for cell in cells)
        holds_folders = any(cell and os.path.lexists(_path(cell, folder)) for cell in cells)
        is_plain = title.lower() in ("scan", "mask", _LEAD)
        # Paths that are all mistyped still start in a folder that is there.
        holds_paths = any(_starts_in_a_folder(cell, folder) for cell in cells)
        if holds_volumes or holds_paths or is_plain or (holds_folders and said is not None):
            roles[place] = said or ""
    if not roles:
        raise ValueError(f"no column holds files; {_FORM}")
    said_by = {place: set(words.words_of(title)) for place, title in enumerate(titles) if place not in roles}
    named = [place for place, own in said_by.items() if own and own <= words.CASE_WORDS | {"name"}]
    cases = [place for place in named if "case" in said_by[place]] or (named if len(roles) == 1 else [])
    visits = [place for place, own in said_by.items() if own & words.VISIT_WORDS]
    # A patient's rows may be two visits.
    joining = cases[:1] + visits if cases else []
    # A title such as id or case may count the rows, so one such as patient comes first.
    patients = [place for place in named if said_by[place] - {"case", "id", "name"}] or (
        named if visits else []
    )
    role = None if any(roles.values()) else role
    return _Columns(titles, roles, joining, role, next(iter(patients), None), next(iter(visits), None))


def _starts_in_a_folder(cell: str, folder: Path) -> bool:
    first, slash, _ = cell.replace("\\", "/").partition("/")
    return bool(first and slash) and os.path.lexists(folder / first)


def _members(columns: _Columns, line: int, cells: list[str], folder: Path) -> list[Member]:
    members = []
    for place, role in columns.roles.items():
        if not cells[place]:
            continue
        path, why = _path(cells[place], folder), f"it is in the column {columns.titles[place]}"
        if not os.path.lexists(path):
            raise ValueError(
                f"line {line} names {cells[place]}, which is missing; paths start at the CSV's folder"
            )
        if columns.role is not None:
            role, why = _role_of(cells[columns.role]) or "", f"line {line} says so"
            if not role:
                raise ValueError(f"line {line} has the role {cells[columns.role]!r}; give scan or mask")
        leads = columns.titles[place].lower() == _LEAD
        members.append(Member(path, folder, "mask" if role == "mask" else "scan", why, bool(role), leads))
    return members
