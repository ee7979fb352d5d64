"""Rows, columns, buttons and labels that suit a narrow dock."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from magicgui import widgets
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QAbstractSlider,
    QAbstractSpinBox,
    QButtonGroup,
    QComboBox,
    QScrollBar,
    QSizePolicy,
    QWidget,
)

PRESSED = "background: #3f62c9; color: white"
_LABEL_PIXELS = 115
SHORT_LABEL_PIXELS = 50
_LINE_PIXELS = 18
NO_LIMIT = 2**24 - 1
"""Qt's own largest height."""


class Column(widgets.Container):
    """Controls one above the other, with no margins and no labels of magicgui's."""

    def __init__(self, *parts: Any, **options: Any) -> None:
        super().__init__(widgets=parts, **{"labels": False, **options})
        self.margins = (0, 0, 0, 0)


def row(*parts: Any, **options: Any) -> Any:
    return Column(*parts, layout="horizontal", **options)


def labelled(control: Any, label_pixels: int = _LABEL_PIXELS) -> Any:
    """A row of a control and its label. magicgui's own labels line up within one container only."""
    if isinstance(control, widgets.CheckBox):
        return control
    label = widgets.Label(value=control.label, tooltip=control.tooltip)
    label.min_width = label.max_width = label_pixels
    return row(label, control)


def headed(control: Any) -> Any:
    """A control that needs the whole width, under its label."""
    both = Column(widgets.Label(value=control.label, tooltip=control.tooltip), control)
    both.native.layout().setSpacing(2)
    return both


def button(text: str, tooltip: str, action: Callable[[], Any]) -> Any:
    pressable = widgets.PushButton(text=text, tooltip=tooltip)
    pressable.clicked.connect(lambda: action())
    return pressable


def choose_one(buttons: Iterable[Any], owner: QObject) -> None:
    """Make the button that was pressed last stay down, and the others come up."""
    group = QButtonGroup(owner)
    for pressable in buttons:
        pressable.native.setCheckable(True)
        pressable.native.setStyleSheet(f"QPushButton:checked {{ {PRESSED} }}")
        group.addButton(pressable.native)


def press_only(buttons: Mapping[Any, Any], chosen: str) -> None:
    """Of buttons that `choose_one` has joined, put one down, or none if `chosen` is not among them."""
    group = next(iter(buttons.values())).native.group()
    group.setExclusive(False)
    for name, pressable in buttons.items():
        pressable.native.setChecked(name == chosen)
    group.setExclusive(True)


def heading(text: str) -> Any:
    label = text_label()
    label.value = text
    label.native.setStyleSheet("font-size: 14px; font-weight: bold; margin-top: 14px")
    return label


def text_label() -> Any:
    """Return a label of plain text, in which a layer's or file's name is never read as markup."""
    label = widgets.Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setWordWrap(True)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def two_columns(rows: Mapping[str, str]) -> str:
    """Return the markup of a table of short texts."""
    cells = "".join(f"<tr><td>{left}&nbsp;&nbsp;</td><td>{right}</td></tr>" for left, right in rows.items())
    return f"<table>{cells}</table>"


def steady_label(lines: int) -> Any:
    """Text that keeps its room, so that the buttons below it stay where they are."""
    label = text_label()
    label.native.setAlignment(Qt.AlignmentFlag.AlignTop)
    label.min_height = lines * _LINE_PIXELS
    return label


def set_text(label: Any, text: str) -> None:
    label.value, label.visible = text, bool(text)


def folded(title: str, content: Any) -> Any:
    """A heading that shows and hides rare options."""

    def toggle() -> None:
        opening = content.native.isHidden()
        content.visible = opening
        opener.text = f"{'▾' if opening else '▸'} {title}"

    opener = button(f"▸ {title}", f"Show or hide: {title.lower()}.", toggle)
    opener.native.setStyleSheet("text-align: left; background: transparent; font-weight: bold")
    content.visible = False
    return Column(opener, content)


class _WheelGuard(QObject):
    """Keeps the wheel from changing the controls that pass under the pointer as a form scrolls."""

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Wheel and not watched.hasFocus():
            event.ignore()
            return True
        return False


def fit_to_dock(root: QWidget) -> None:
    """Let the controls shrink to a narrow dock, and leave the wheel to the scroll bar."""
    guard = _WheelGuard(root)
    # PySide finds the children of only one class at a time.
    kinds = QAbstractSpinBox, QComboBox, QAbstractSlider
    for control in (control for kind in kinds for control in root.findChildren(kind)):
        if isinstance(control, QScrollBar):
            # A table or a list scrolls by handing the wheel to its own bar.
            continue
        control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        control.installEventFilter(guard)
        if isinstance(control, QComboBox):
            control.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            control.setMinimumContentsLength(2)
