"""Colours. The maps are those of the sheet that the command line draws."""

from functools import cache
from typing import Any

from napari.utils import Colormap

from napari_interp._render.display import COLOURS

WARNING, ERROR = "#e8a33d", "#ff7b72"
PROBE_BLUE, PROBE_RED = "#4fc3f7", "#ff5252"
"""The Probe marks the place that it starts from in red, and the taps or the outputs in blue."""


@cache
def colormap(role: str) -> Any:
    if role == "share":
        return colormap("distance")
    if role == "mismatch":
        # Neither scan of a blend is orange or yellow.
        ramp = [(1, 0.45, 0, 0), (1, 0.45, 0, 0), (1, 0.6, 0, 0.6), (1, 1, 0, 0.8), (1, 1, 0, 0.8)]
        return Colormap(ramp, controls=(0, 0.2, 0.4, 0.8, 1), name="mismatch")
    if role == "overlay":
        # Clear in the middle, so that what has not changed shows the scan beneath.
        low, cool, _, warm, high = COLOURS["difference"]
        colours = [(*low, 1), (*cool, 0.7), (*cool, 0), (*warm, 0), (*warm, 0.7), (*high, 1)]
        return Colormap(colours, controls=(0, 0.25, 0.499, 0.501, 0.75, 1), name="diverging overlay")
    name = {"difference": "diverging", "count": "counts"}.get(role, "heat")
    return Colormap([(*colour, 1.0) for colour in COLOURS[role]], name=name)
