"""Two images in one picture, so that it shows where they disagree."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._render.display import coloured
from napari_interp._render.planes.painting import ImageLook, blank, tinted

Fusion = Literal["blend", "checkerboard", "difference"]

TINTS = ((1.0, 0.0, 1.0), (0.0, 1.0, 0.0))
"""Magenta and green, which add up to grey where the two agree."""
_SQUARES = 6
"""A checkerboard has this many squares along the shorter side."""


def difference_reach(fixed: ImageLook) -> float:
    """The difference that gets the strongest colour: half the width of the window."""
    return (fixed.window[1] - fixed.window[0]) / 2


def fused(fusion: Fusion, looks: list[ImageLook], values: list[Array]) -> Array:
    """The picture of a fixed and a moving image's values, which are NaN where an image has none."""
    height, width = values[0].shape
    if fusion == "difference":
        reach = difference_reach(looks[0])
        with np.errstate(invalid="ignore", over="ignore"):
            return _alone(ImageLook((-reach, reach), _signed), values[1] - values[0])
    if fusion == "blend":
        tinted_looks = [replace(look, colours=partial(tinted, tint)) for look, tint in zip(looks, TINTS)]
        # The two tints share no colour, so their bytes add without a carry.
        return np.add(*map(_alone, tinted_looks, values))
    side = max(1, min(height, width) // _SQUARES)
    is_fixed = (np.arange(height)[:, None] // side + np.arange(width) // side) % 2 == 0
    return np.where(is_fixed[..., None], *map(_alone, looks, values))


def _alone(look: ImageLook, values: Array) -> Array:
    picture = blank(*values.shape[::-1])
    look.paint(picture, values, is_lowest=True)
    return picture


def _signed(shares: Array) -> Array:
    return np.column_stack([coloured(shares, (0, 1), "difference") / 255, np.ones_like(shares)])
