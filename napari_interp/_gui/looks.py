"""Colours. The maps are those of the sheet that the command line draws."""

from functools import cache
from typing import Any

from napari.utils import Colormap

from napari_interp._inspection.display import COLOURS

WARNING, ERROR = "#e8a33d", "#ff7b72"


@cache
def colormap(role: str) -> Any:
    if role == "share":
        return colormap("distance")
    return Colormap(
        [(*colour, 1.0) for colour in COLOURS[role]], name="diverging" if role == "difference" else "heat"
    )
