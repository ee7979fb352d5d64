"""Every save dialog. Qt asks about the name that was typed, which is not always the file that is written."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFileDialog, QMessageBox

_SUFFIX = re.compile(r"\.[a-z]\w*$", re.IGNORECASE)
"""A file's suffix, which the end of "scan at 0.8 mm" or of "case 1.2" is not."""
_SUFFIXES = re.compile(r"(?:\.[a-z]\w*)+$", re.IGNORECASE)


def may_replace(parent: Any, files: Iterable[Path], otherwise: str = "") -> bool:
    """Ask about those of the files that exist, if any do. `otherwise` says what No will do."""
    taken = [file for file in files if file.exists()]
    if not taken:
        return True
    names = ", ".join(file.name for file in taken)
    question = f"Replace {names} in {taken[0].parent}?\n{otherwise}".strip()
    yes, no = QMessageBox.StandardButton.Yes, QMessageBox.StandardButton.No
    return QMessageBox.warning(parent, "Replace?", question, yes | no, no) == yes


def ask_where_to_save(
    parent: Any,
    title: str,
    proposed: str,
    kinds: str = "",
    written: Callable[[Path], Iterable[Path]] = lambda path: [path],
) -> Path | None:
    """A path that may be written, or None if the user gives up.

    A name with no suffix gets that of the proposed name. `kinds` is a filter such as "*.png *.tif", and is
    that suffix if left out. `written` gives the files that saving to a path writes.
    """
    suffix = "".join(_SUFFIXES.findall(proposed))
    while typed := QFileDialog.getSaveFileName(parent, title, proposed, kinds or f"*{suffix}")[0]:
        path = Path(typed if _SUFFIX.search(typed) else typed + suffix)
        if may_replace(parent, (file for file in written(path) if file != Path(typed))):
            return path
        proposed = typed
    return None
