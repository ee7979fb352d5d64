"""A report of indented lines, in a dock too narrow for them."""

from typing import Any

from magicgui import widgets
from qtpy.QtGui import QTextBlockFormat
from qtpy.QtWidgets import QSizePolicy

_PIXELS_PER_SPACE = 4


def report_box(tooltip: str) -> Any:
    box = widgets.TextEdit(tooltip=tooltip, visible=False)
    box.read_only = True
    box.native.setMinimumHeight(220)
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
    policy.setVerticalStretch(255)
    box.native.setSizePolicy(policy)
    return box


def set_report(box: Any, text: str) -> None:
    """A line that wraps keeps its indent. It is plain text, never markup."""
    box.native.clear()
    cursor = box.native.textCursor()
    for place, line in enumerate(text.splitlines()):
        indent, look = len(line) - len(line.lstrip()), QTextBlockFormat()
        look.setLeftMargin(_PIXELS_PER_SPACE * indent)
        look.setTopMargin(2 if indent else 6)
        (cursor.insertBlock if place else cursor.setBlockFormat)(look)
        cursor.insertText(line.lstrip())
    box.native.setTextCursor(type(cursor)(box.native.document()))
    box.visible = bool(text)
