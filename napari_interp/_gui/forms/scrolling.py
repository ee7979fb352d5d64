"""A scrolling form that is no taller than its controls, so that what follows it stays close to them."""

from typing import Any

from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy

from napari_interp._gui.qt.events import single_shot
from napari_interp._gui.qt.layout import NO_LIMIT


class FormScroll(QScrollArea):
    """Scrolls a widget's body. While its part `fills` is showing, that takes all the spare height."""

    def __init__(self, body: Any, fills: Any = None) -> None:
        super().__init__()
        self._fills = fills
        # Qt forgets a change of size that is asked for in the middle of laying out, so ours waits.
        self._soon = single_shot(self, self._limit_height)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        if fills is not None:
            body.layout().setStretchFactor(fills, 1)
        body.layout().addStretch(0)
        self.setWidget(body)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        """Follow the size of the body, whose events Qt sends to its scroll area."""
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize) and watched is self.widget():
            self._soon.start(0)
        return super().eventFilter(watched, event)

    def _limit_height(self) -> None:
        body = self.widget()
        is_filled = self._fills is not None and self._fills.isVisibleTo(body)
        self.setMaximumHeight(NO_LIMIT if is_filled else self._whole_height(body))

    def _whole_height(self, body: Any) -> int:
        """The height at which there is nothing to scroll. napari's style puts a border around the body."""
        # Beside a scroll bar the text may take another line, and that line would keep the bar there.
        width = self.viewport().width()
        needed = body.heightForWidth(width) if body.hasHeightForWidth() else body.sizeHint().height()
        return needed + self.height() - self.contentsRect().height()
