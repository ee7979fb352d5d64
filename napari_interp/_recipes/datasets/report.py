"""report.html, which needs no other file and runs no script, and report.csv."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from napari_interp._core.errors import first_few
from napari_interp._measure.columns import REPORTED_COLUMNS, TableColumn
from napari_interp._recipes.datasets.ledger import Entry
from napari_interp._recipes.datasets.pictures import SIDE_PIXELS
from napari_interp._recipes.datasets.rows import REGISTRATION_FIGURES, CaseRow, registration_rank
from napari_interp._recipes.pages import write_html
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.plane import letters

_FACTS = ("shape", "spacing", "orientation", "range")


def counted(rows: list[CaseRow]) -> str:
    """Sum up a run, as in "10 cases: 8 done, 1 skipped as complete, 1 failed", and say how many stand out."""
    words = {"done": "done", "skipped": "skipped as complete", "kept": "kept as edited", "failed": "failed"}
    counts = {said: sum(row.status == status for row in rows) for status, said in words.items()}
    listed = ", ".join(f"{count} {said}" for said, count in counts.items() if count)
    flagged = sum(bool(row.reasons) for row in rows)
    outliers = f" {flagged} {'stands' if flagged == 1 else 'stand'} out." if flagged else ""
    cases = "1 case" if len(rows) == 1 else f"{len(rows)} cases"
    return f"{cases}: {listed}.{outliers}"


def _figure(column: TableColumn, value: float) -> str:
    return format(value, column.sign + column.report_format) if math.isfinite(value) else ""


def _cells(row: CaseRow, *, registers: bool) -> dict[str, Any]:
    facts = {}
    for fact in _FACTS:
        facts[f"{fact}_before"] = row.before.get(fact, "")
        facts[f"{fact}_after"] = row.after.get(fact, "")
    words = {"flags": " ".join(row.reasons), "warnings": " ".join(row.warnings), "labels": row.labels}
    lists = {
        "scan": row.scans,
        "mask": row.masks,
        "mask_output": row.mask_outputs,
        "scan_output": row.scan_outputs,
    }
    files = {column: "; ".join(names) for column, names in lists.items()}
    cells = {"case": row.name, "status": row.status, "error": row.error, **words, **facts, **files}
    if not registers:
        return cells
    figures = {name: row.worst_registration.get(name) for name in REGISTRATION_FIGURES}
    return cells | figures | {"transform": "; ".join(row.transforms)}


def write_page(rows: list[CaseRow], recipe: SavedRecipe, title: str, notes: list[str], path: Path) -> None:
    """Write report.html a case at a time, so that its pictures are never all in memory."""
    write_html(
        "datasets/report.html.jinja",
        path,
        summary=counted(rows),
        notes=notes,
        title=title,
        steps=recipe.steps,
        rows=rows,
        registrations=sorted((one for row in rows for one in row.registrations), key=registration_rank),
        read_entry=lambda name: Entry(path.parent, name).read(),
        facts=_FACTS,
        columns=REPORTED_COLUMNS,
        figure=_figure,
        first_few=first_few,
        upright_planes=UPRIGHT,
        letters=letters,
        side_pixels=SIDE_PIXELS,
    )


def write_csv(rows: list[CaseRow], path: Path) -> None:
    registers = any(row.registrations for row in rows)
    write_table(pd.DataFrame([_cells(row, registers=registers) for row in rows], dtype=object), path)
