"""The report of a folder's scores, which needs no other file and runs no script."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from napari_interp._measure.columns import SCORE_COLUMNS, TableColumn, column_named
from napari_interp._recipes.datasets.pictures import SIDE_PIXELS
from napari_interp._recipes.pages import write_html
from napari_interp._recipes.scoring.cases import ScoredCase
from napari_interp._recipes.scoring.summary import by_label, counted
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.mistakes import COLOURS
from napari_interp._render.planes.plane import letters


def _cell(column: TableColumn, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if math.isnan(value) else format(value, column.report_format)


def write_report(cases: list[ScoredCase], tolerance: float, notes: list[str], path: Path) -> None:
    write_html(
        "scoring/report.html.jinja",
        path,
        summary=counted(cases),
        notes=notes,
        tolerance=tolerance,
        cases=cases,
        labels=by_label(cases),
        column_named=partial(column_named, own=SCORE_COLUMNS),
        cell=_cell,
        colours=COLOURS,
        upright_planes=UPRIGHT,
        letters=letters,
        side_pixels=SIDE_PIXELS,
    )
