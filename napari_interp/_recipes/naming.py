"""The words in which a result's layer is named for what was done, as in "ct, 1 mm, Gaussian 2 mm"."""

import re
from typing import Any

import numpy as np

from napari_interp._recipes.options import Settings

_LONGEST_NAME = 80
"""A layer's name can become a file's, so a long chain of steps must not lengthen it for ever."""


def result_name(source: str, done: str) -> str:
    """Add a step to a name. If that is too long, "…" stands for the earliest steps."""
    parts = [*re.split(r", (?![^(]*\))", source), done]
    while len(", ".join(parts)) > _LONGEST_NAME and len(parts) > 3:
        parts[1:3] = ["…"]
    return ", ".join(parts)


def sides(values: Any) -> str:
    """Return numbers as "64x128x128"."""
    return "x".join(f"{value:.10g}" for value in np.ravel(values))


def one_or_each(values: Any) -> str:
    """Return "2" if the axes have the same number, and otherwise "2x1x1"."""
    rounded = [float(f"{value:.4g}") for value in np.ravel(values)]
    return sides(rounded[0] if len(set(rounded)) == 1 else rounded)


def other_layer(layer: Any) -> str:
    """Return the name of a second layer. Its own steps are bracketed, or they would read as the result's."""
    return f"({layer.name})" if ", " in layer.name else layer.name


def region(settings: Settings, option: str) -> str:
    """Name the one or two labels that are used of the mask under `option`, or else that mask."""
    mask, values = settings[option], np.ravel(settings.get("label", ())).tolist()
    names = {label["value"]: label.get("name") for label in mask.description.get("labels", ())}
    if len(values) > 2:
        return f"{len(values)} labels"
    return " and ".join(names.get(value) or f"label {value}" for value in values) or other_layer(mask)
