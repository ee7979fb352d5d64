"""From sampled values to colours. A picture is (height, width, 4) bytes: red, green, blue and one unused."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from napari_interp._core.arrays import Array

Colours = Callable[[Array], Array]
"""A function that gives (n, 4) RGBA, from 0 to 1, for n values."""
MaskStyle = Literal["outline", "thick outline", "filled", "both"]

_LEVELS = 1024
"""The shades of a window. They are more than a screen has, so that a steep gamma shows no bands."""
_DIM = 0.17


def blank(width: int, height: int) -> Array:
    return np.zeros((height, width, 4), np.uint8)


def tinted(tint: tuple[float, float, float], shares: Array) -> Array:
    """RGBA that runs from black to a colour."""
    return np.column_stack([np.outer(shares, tint), np.ones_like(shares)])


def _as_words(pixels: Array) -> Array:
    """One number for each pixel's four bytes, which are then moved together."""
    return pixels.view(np.uint32)[..., 0]


def _blend(picture: Array, colours: Array, blending: str) -> Array:
    """Blend RGBA colours, from 0 to 255, into a picture. The names of the blendings are napari's."""
    beneath = picture.astype(np.float32)
    colours = colours.astype(np.float32)
    alpha = colours[..., 3:] / 255
    if blending == "additive":
        return np.minimum(beneath + alpha * colours, 255) + 0.5
    if blending == "minimum":
        colours, alpha = np.minimum(beneath, colours), np.sign(alpha)
    elif blending == "multiplicative":
        colours = beneath * colours / 255
    return beneath + alpha * (colours - beneath) + 0.5


def tint(picture: Array, chosen: Array, colour: str, opacity: float) -> None:
    """Blend a colour, given as "#rrggbb", into the chosen pixels."""
    rgba = np.array([*bytes.fromhex(colour[1:]), 255 * opacity])
    picture[chosen] = _blend(picture[chosen], rgba, "translucent")


@dataclass(frozen=True, eq=False)
class ImageLook:
    """How an image's values become colours. `colours` takes shares of the window, from 0 to 1."""

    window: tuple[float, float]
    colours: Colours
    gamma: float = 1.0
    opacity: float = 1.0
    blending: str = "translucent"

    @cached_property
    def _table(self) -> Array:
        """RGBA bytes for each level, after a clear one for pixels that have no value."""
        rgba = np.array(self.colours(np.linspace(0, 1, _LEVELS) ** self.gamma), np.float64)
        rgba[:, 3] = 1 if self.blending == "opaque" else rgba[:, 3] * self.opacity
        return np.rint(255 * np.vstack([np.zeros(4), rgba])).astype(np.uint8)

    def _levels(self, values: Array) -> Array:
        low, high = self.window
        with np.errstate(over="ignore", invalid="ignore"):
            levels = values - low
            levels *= (_LEVELS - 1) / (high - low)
        levels += 1.5
        np.clip(levels, 1, _LEVELS, out=levels)
        return np.fmax(levels, 0, out=levels).astype(np.intp)

    def paint(self, picture: Array, values: Array, *, is_lowest: bool) -> None:
        """Paint values of (height, width), or of (channels, height, width) for an RGB image."""
        # On black, these two would leave nothing.
        blending = "opaque" if is_lowest and self.blending in ("minimum", "multiplicative") else self.blending
        levels = self._levels(values)
        if values.ndim == 3:
            colours = np.moveaxis(self._table[[*levels[:3], levels[0]], np.arange(4)[:, None, None]], 0, -1)
            if len(values) == 4:
                colours[..., 3] = colours[..., 3] * (levels[3] / _LEVELS)
            picture[...] = _blend(picture, colours, blending)
        elif is_lowest:
            on_black = _blend(np.zeros_like(self._table), self._table, blending).astype(np.uint8)
            _as_words(on_black).take(levels, out=_as_words(picture), mode="clip")
        elif blending.startswith(("opaque", "translucent")) and self._table[1:, 3].min() == 255:
            np.copyto(_as_words(picture), _as_words(self._table)[levels], where=levels > 0)
        else:
            colours = _as_words(self._table)[levels][..., None].view(np.uint8)
            picture[...] = _blend(picture, colours, blending)


@dataclass(frozen=True, eq=False)
class MaskLook:
    """How labels become colours. `colours` takes their values."""

    colours: Colours
    opacity: float = 1.0

    def whitened(self) -> "MaskLook":
        """Return a look in which every label that is shown is a dim white."""
        return MaskLook(lambda values: np.maximum(self.colours(values), (1, 1, 1, 0)), _DIM)

    def paint(self, picture: Array, labels: Array, style: MaskStyle, line_pixels: int) -> None:
        if style in ("filled", "both"):
            opacity = self.opacity if style == "filled" else self.opacity / 2
            self._colour(picture, labels, labels != 0, opacity)
        if style != "filled":
            edges = _outlines(labels, 3 * line_pixels if style == "thick outline" else line_pixels)
            # An opacity that suits a filled organ would leave a thin line too faint to follow.
            self._colour(picture, labels, edges, min(1.0, 3 * self.opacity))

    def _colour(self, picture: Array, labels: Array, chosen: Array, opacity: float) -> None:
        places = np.flatnonzero(chosen)
        if len(places):
            values, which = np.unique(labels.ravel()[places], return_inverse=True)
            rgba = 255 * np.array(self.colours(values)) * (1, 1, 1, opacity)
            pixels = picture.reshape(-1, 4)
            pixels[places] = _blend(pixels[places], rgba[which], "translucent")


def _outlines(labels: Array, width: int) -> Array:
    """The pixels of each label that lie near another. An outline is thus never outside its label."""
    edges = np.zeros(labels.shape, bool)
    for apart in range(1, width + 1):
        for values, marks in ((labels, edges), (labels.T, edges.T)):
            differs = values[apart:] != values[:-apart]
            marks[apart:] |= differs
            marks[:-apart] |= differs
    return edges & (labels != 0)
