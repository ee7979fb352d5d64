"""Write a report as one HTML page, from a template. Every value is escaped, whoever wrote it."""

from pathlib import Path
from typing import Any

from napari_interp._io.atomic import replacing


def write_html(template: str, path: Path, **values: Any) -> None:
    """Fill a template, named from this folder, a piece at a time. Its pictures need not all be in memory."""
    # The viewer imports this module too, and may never write a report.
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template(template).generate(**values)
    with replacing(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)
