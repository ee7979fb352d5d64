"""Rows, columns, buttons and labels that suit a narrow dock."""

from collections.abc import Callable
from typing import Any

from magicgui import widgets
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QAbstractSlider, QAbstractSpinBox, QComboBox, QSizePolicy, QWidget

TIGHT = (0, 0, 0, 0)
_LABEL_PIXELS = 107


def row(*parts: Any, **options: Any) -> Any:
    found = widgets.Container(widgets=parts, layout="horizontal", labels=False, **options)
    found.margins = TIGHT
    return found


def column(*parts: Any, labels: bool = True, **options: Any) -> Any:
    found = widgets.Container(widgets=parts, labels=labels, **options)
    found.margins = TIGHT
    return found


def button(text: str, tooltip: str, action: Callable[[], Any]) -> Any:
    found = widgets.PushButton(text=text, tooltip=tooltip)
    found.clicked.connect(lambda: action())
    return found


def text_label() -> Any:
    """Plain text, so that a layer's or file's name is never read as markup."""
    label = widgets.Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def set_text(label: Any, text: str) -> None:
    label.value, label.visible = text, bool(text)


def align_labels(container: Any) -> None:
    """magicgui lines labels up within one container only."""
    for part in container:
        if isinstance(part, widgets.Container) and not hasattr(part, "value"):
            align_labels(part)
        if labelled := part._labeled_widget():
            labelled.label_width = _LABEL_PIXELS


def folded(title: str, content: Any) -> Any:
    """A heading that shows and hides rare options."""

    def toggle() -> None:
        content.visible = opening = content.native.isHidden()
        heading.text = f"{'▾' if opening else '▸'} {title}"

    heading = button(f"▸ {title}", f"Show or hide: {title.lower()}.", toggle)
    heading.native.setStyleSheet("text-align: left; background: transparent; font-weight: bold")
    content.visible = False
    return column(heading, content, labels=False)


class _WheelGuard(QObject):
    """Scrolling a form must not change the controls that pass under the pointer."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.hasFocus():
            event.ignore()
            return True
        return False


def tame(root: QWidget) -> None:
    """Let the controls shrink to a narrow dock, and leave the wheel to the scroll bar."""
    guard = _WheelGuard(root)
    for control in root.findChildren((QAbstractSpinBox, QComboBox, QAbstractSlider)):
        control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        control.installEventFilter(guard)
        if isinstance(control, QComboBox):
            control.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            control.setMinimumContentsLength(2)
