"""report.html, which needs no other file and runs no script, and report.csv."""

import math
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from napari_interp._io.atomic import replacing
from napari_interp._recipes.datasets.ledger import Entry
from napari_interp._recipes.datasets.pictures import SIDE_PIXELS
from napari_interp._recipes.datasets.rows import Row
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.spreadsheet import write_table
from napari_interp._render.planes.crosshair import UPRIGHT
from napari_interp._render.planes.plane import letters

_FACTS = ("shape", "spacing", "orientation", "range")
_COLUMNS = {
    "volume_ml": ("mL before", "{:.2f}"),
    "volume_percent": ("Δ volume", "{:+z.1f}%"),
    "dice": ("Dice", "{:.3f}"),
    "shift_mm": ("shift, mm", "{:.2f}"),
    "mean_change": ("Δ mean", "{:+z.3g}"),
}
_HEAD = f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>napari-interp report</title><style>
body {{ font: 14px/1.4 system-ui, sans-serif; margin: 1.5em; color: #1c1e21; background: white }}
h1 {{ font-size: 1.5em; margin: 0 }} h2 {{ font-size: 1.1em; margin: 0 }} p {{ margin: .3em 0 }}
.case {{ display: flex; flex-wrap: wrap; gap: 6px 16px; margin: 10px 0; padding: 10px;
  border: 1px solid #d5d8dc; border-left: 6px solid #2e8b57; break-inside: avoid }}
.case.flagged {{ border-left-color: #d98200 }} .case.failed {{ border-left-color: #c62828 }}
.facts {{ flex: 1 1 420px; min-width: 0; overflow-wrap: anywhere }}
.error {{ color: #c62828; font-weight: 600 }} .flag, .marked {{ color: #9a5b00; font-weight: 600 }}
.quiet {{ color: #5f6770; font-size: .9em; font-weight: normal }}
.planes {{ display: flex; flex-wrap: wrap; gap: 2px; align-content: start }}
figure {{ position: relative; margin: 0; height: {SIDE_PIXELS}px; color: white; font-size: 11px }}
figure span {{ position: absolute; padding: 0 2px; background: #000a }}
.title {{ left: 0 }} .left {{ left: 0; top: 46% }} .top {{ left: 48% }}
table {{ border-collapse: collapse; margin: .3em 0 }} th, td {{ padding: 0 14px 0 0; text-align: left }}
th {{ color: #5f6770; font-weight: normal; white-space: nowrap }}
details :is(td, th) + * {{ text-align: right }}
details {{ flex-basis: 100%; overflow-x: auto }} summary {{ cursor: pointer; color: #1558b0 }}
i {{ display: inline-block; width: .8em; height: .8em; margin-right: .4em }}
</style></head><body>
"""


def counted(rows: list[Row]) -> str:
    """Such as "10 cases: 8 done, 1 skipped as complete, 1 failed. 2 stand out."."""
    words = {"done": "done", "skipped": "skipped as complete", "kept": "kept as edited", "failed": "failed"}
    counts = {said: sum(row.status == status for row in rows) for status, said in words.items()}
    listed = ", ".join(f"{count} {said}" for said, count in counts.items() if count)
    flagged = sum(bool(row.reasons) for row in rows)
    outliers = f" {flagged} {'stands' if flagged == 1 else 'stand'} out." if flagged else ""
    cases = "1 case" if len(rows) == 1 else f"{len(rows)} cases"
    return f"{cases}: {listed}.{outliers}"


def _tag(name: str, text: object, style: str = "") -> str:
    """All text goes through here, whoever wrote it."""
    return (
        f'<{name} class="{style}">{escape(str(text))}</{name}>'
        if style
        else f"<{name}>{escape(str(text))}</{name}>"
    )


def _table(rows: Iterable[Iterable[str]]) -> str:
    return "<table>" + "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows) + "</table>"


def _planes(pictures: dict[str, str]) -> str:
    figures = [
        f'<figure><img alt="{name} plane" src="data:image/jpeg;base64,{escape(pictures[name])}">'
        f"{_tag('span', name, 'title')}{_tag('span', letters(-plane.right), 'left')}"
        f"{_tag('span', letters(-plane.down), 'top')}</figure>"
        for name, plane in UPRIGHT.items()
        if name in pictures
    ]
    return f'<div class="planes">{"".join(figures)}</div>'


def _geometry(row: Row) -> str:
    lines = [[_tag("th", fact), _tag("td", row.before[fact]), _tag("td", row.after[fact])] for fact in _FACTS]
    return _table([[_tag("th", title) for title in ("", "before", "after")], *lines])


def _labels(labels: list[dict[str, Any]]) -> str:
    columns = {key: column for key, column in _COLUMNS.items() if key in labels[0]}
    lines = [[_tag("th", title) for title in ("label", *(title for title, _ in columns.values()), "")]]
    for label in labels:
        name = f'<td><i style="background: {escape(label["colour"])}"></i>{escape(label["name"])}</td>'
        figures = [
            form.format(label[key]) if math.isfinite(label[key]) else "" for key, (_, form) in columns.items()
        ]
        lines.append([name, *(_tag("td", figure) for figure in figures), _tag("td", label["mark"], "marked")])
    return f"<details>{_tag('summary', 'What changed, label by label')}{_table(lines)}</details>"


def _case(row: Row, out: Path) -> str:
    stored = {} if row.status == "failed" else Entry(out, row.name).read()
    status = "complete from an earlier run" if row.status == "skipped" else row.status
    sources = "; ".join(f"{role} {path}" for role, path in (("scan", row.scan), ("mask", row.mask)) if path)
    parts = [
        f"<h2>{escape(row.name)} {_tag('span', status, 'quiet')}</h2>",
        _tag("p", row.error, "error") if row.error else "",
        *(_tag("p", flag, "flag") for flag in row.reasons),
        _geometry(row) if row.before else "",
        _tag("p", row.labels) if row.labels else "",
        _tag("p", f"From {sources}", "quiet"),
    ]
    look = "failed" if row.status == "failed" else "flagged" if row.reasons else ""
    labels = _labels(stored["labels"]) if stored.get("labels") else ""
    planes = _planes(stored["pictures"]) if stored.get("pictures") else ""
    return (
        f'<section class="case {look}">{planes}<div class="facts">{"".join(parts)}</div>{labels}</section>\n'
    )


def _page(rows: list[Row], recipe: SavedRecipe, title: str, notes: list[str], out: Path) -> Iterator[str]:
    yield _HEAD + _tag("h1", counted(rows))
    yield from (_tag("p", note, "flag") for note in notes)
    yield (
        _tag("p", f"The steps of {title}:") + f"<ol>{''.join(_tag('li', step) for step in recipe.steps)}</ol>"
    )
    yield _tag(
        "p",
        "Failures come first, then the cases that stand out. The pictures are of the results, through the "
        "middle of the mask. Shape, spacing and orientation list the slowest axis first.",
        "quiet",
    )
    yield from (_case(row, out) for row in rows)
    yield "</body></html>\n"


def _cells(row: Row) -> dict[str, str]:
    facts = {
        f"{fact}_{when}": getattr(row, when).get(fact, "") for fact in _FACTS for when in ("before", "after")
    }
    words = {"flags": " ".join(row.reasons), "warnings": " ".join(row.warnings), "labels": row.labels}
    files = {"scan": row.scan, "mask": row.mask, "mask_output": row.mask_output}
    return {"case": row.name, "status": row.status, "error": row.error, **words, **facts, **files}


def write_page(rows: list[Row], recipe: SavedRecipe, title: str, notes: list[str], path: Path) -> None:
    """It is written a case at a time, so that its pictures are never all in memory."""
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_page(rows, recipe, title, notes, path.parent))


def write_csv(rows: list[Row], path: Path) -> None:
    write_table(pd.DataFrame(map(_cells, rows), dtype=object), path)
