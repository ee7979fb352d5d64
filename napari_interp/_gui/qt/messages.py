"""Text that shows its first two lines, with the rest a click away."""

import math
from typing import Any

from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QFontMetricsF
from qtpy.QtWidgets import QLabel, QToolButton

from napari_interp._gui.qt.layout import NO_LIMIT, text_label

_LINES = 2
_STYLE = "QToolButton { color: #6f9bff; border: none; padding: 0 0 0 2px; margin: 0 }"


class Remark(str):
    """A note that only informs. Any other note tells of something wrong, and makes its message amber."""


class _MoreButton(QToolButton):
    """Lies over the end of a label's second line while there is more, and shows or hides the rest."""

    def __init__(self, label: QLabel) -> None:
        super().__init__(label)
        self._fitted: tuple[Any, ...] = ()
        self.setStyleSheet(_STYLE)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setCheckable(True)
        self.hide()
        self.toggled.connect(self._fit)
        label.installEventFilter(self)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        # A label has no signal for a new text, but is painted after each.
        if event.type() in (QEvent.Type.Paint, QEvent.Type.Show):
            self._fit()
        elif event.type() == QEvent.Type.HideToParent:
            self.setChecked(False)
        return False

    def _fit(self, *_: Any) -> None:
        label, is_open = self.parent(), self.isChecked()
        line, edge = math.ceil(QFontMetricsF(label.font()).lineSpacing()), label.frameWidth()
        # Fitting has the label painted again, which must not start another fit.
        before, self._fitted = self._fitted, (label.text(), label.size(), is_open, line, edge)
        if before == self._fitted:
            return
        folded = _LINES * line + 2 * edge
        label.setContentsMargins(edge, edge, edge, edge + line if is_open else edge)
        label.setMaximumHeight(NO_LIMIT if is_open else folded)
        self.setText("less" if is_open else "… more")
        width = self.sizeHint().width()
        self.setGeometry(label.width() - width, label.height() - edge - line, width, line)
        self.setVisible(is_open or label.heightForWidth(label.width()) > folded + line / 2)


def message_label() -> Any:
    """Return a label of plain text that is two lines tall at most. Its value is always the whole text."""
    label = text_label()
    label.native.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.native.setIndent(0)
    _MoreButton(label.native)
    return label
