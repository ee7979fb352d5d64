"""Captions, sentences and colour bars, drawn beside the pictures in napari's grid.

napari's own captions keep to a corner of their cell, wherever the picture is, and cannot span a row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QColor, QFont, QFontMetrics, QLinearGradient, QPainter
from qtpy.QtWidgets import QApplication

_WRAPPED = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
_FONT_PIXELS = range(13, 5, -1)
_MOST_OF_A_CELL = 0.33
"""The largest share of a cell's height that its text may take."""
_GAP, _BAR_LENGTH = 2, 80
_TEXT, _SENTENCE, _BACKING = QColor("white"), QColor("#9fd0ff"), QColor(0, 0, 0, 190)


@dataclass(frozen=True)
class ColourBar:
    """Colours from the lowest value to the highest, and the text at each end."""

    colours: tuple[tuple[float, ...], ...]
    low: str
    high: str


@dataclass(frozen=True)
class Tile:
    """A cell of the grid, in the canvas's pixels."""

    cell: QRect
    picture: QRect
    """The layer's place, which reaches beyond the cell when the user has zoomed in."""
    caption: str
    bar: ColourBar | None


TileRow = tuple[str, Sequence[Tile]]
"""A sentence, and the tiles that it describes."""


class Lettering:
    """The font that suits these rows, and the room that their text needs above and below a picture."""

    def __init__(self, rows: Sequence[TileRow], width: int) -> None:
        self._rows, self._width = rows, width
        tiles = [tile for _, row in rows for tile in row]
        cell = tiles[0].cell
        self._font = QFont(QApplication.font())
        for pixels in _FONT_PIXELS:
            self._font.setPixelSize(pixels)
            captions = [self._text_box(tile.caption, cell.width()) for tile in tiles]
            sentences = [self._text_box(sentence, width) for sentence, _ in rows]
            self.above = sum(max(box.height() for box in boxes) + _GAP for boxes in (captions, sentences))
            self.below = QFontMetrics(self._font).height() + _GAP
            is_narrow = all(box.width() <= cell.width() for box in captions)
            is_narrow &= all(sum(self._ends(tile.bar)) <= 0.75 * cell.width() for tile in tiles if tile.bar)
            if is_narrow and self.above + self.below <= _MOST_OF_A_CELL * cell.height():
                break

    def _text_box(self, text: str, width: int) -> QRect:
        return QFontMetrics(self._font).boundingRect(0, 0, width, 0, _WRAPPED, text) if text else QRect()

    def _ends(self, bar: ColourBar) -> list[int]:
        """The widths of the numbers on either side of a bar."""
        return [QFontMetrics(self._font).horizontalAdvance(text) + 2 * _GAP for text in (bar.low, bar.high)]

    def texts(self) -> list[tuple[QRect, str, QColor]]:
        """Place each caption just above its picture, and each sentence above its row's captions."""
        placed = []
        for sentence, tiles in self._rows:
            heading, top = self._text_box(sentence, self._width), tiles[0].cell.bottom()
            for tile in tiles:
                box = self._text_box(tile.caption, tile.cell.width())
                box.moveCenter(tile.picture.center())
                box.moveBottom(tile.picture.top() - _GAP)
                box = _kept_in(box, tile.cell.adjusted(0, heading.height() + _GAP, 0, 0))
                placed.append((box, tile.caption, _TEXT))
                top = min(top, box.top())
            heading.moveBottom(top - _GAP)
            placed.append((heading, sentence, _SENTENCE))
        return placed

    def paint(self, painter: QPainter) -> None:
        painter.setFont(self._font)
        for box, text, colour in self.texts():
            painter.fillRect(box, _BACKING)
            painter.setPen(colour)
            painter.drawText(box, _WRAPPED | Qt.TextFlag.TextDontClip, text)
        for _, tiles in self._rows:
            for tile in tiles:
                if tile.bar:
                    self._paint_bar(painter, tile, tile.bar)

    def _paint_bar(self, painter: QPainter, tile: Tile, bar: ColourBar) -> None:
        low, high = self._ends(bar)
        box = QRect(0, 0, min(low + _BAR_LENGTH + high, round(0.92 * tile.cell.width())), self.below - _GAP)
        # napari's scale bar lies at the bottom left.
        box.moveRight(tile.picture.right())
        box.moveTop(tile.picture.bottom() + _GAP)
        box = _kept_in(box, tile.cell)
        strip = box.adjusted(low, box.height() // 4, -high, -(box.height() // 4))
        gradient = QLinearGradient(strip.left(), 0, strip.right(), 0)
        for place, colour in enumerate(bar.colours):
            gradient.setColorAt(place / (len(bar.colours) - 1), QColor.fromRgbF(*colour))
        painter.fillRect(box, _BACKING)
        painter.fillRect(strip, gradient)
        painter.setPen(_TEXT)
        painter.drawText(box, Qt.AlignmentFlag.AlignLeft, bar.low)
        painter.drawText(box, Qt.AlignmentFlag.AlignRight, bar.high)


def _kept_in(box: QRect, room: QRect) -> QRect:
    left = max(room.left(), min(box.left(), room.right() + 1 - box.width()))
    top = max(room.top(), min(box.top(), room.bottom() + 1 - box.height()))
    return QRect(left, top, box.width(), box.height())
