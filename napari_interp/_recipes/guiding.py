"""The one mask that a step such as a crop reads, where a case has several."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from napari_interp._core.arrays import Array
from napari_interp._core.errors import first_few
from napari_interp._io.recognition import stem_of
from napari_interp._recipes.datasets.words import words_of
from napari_interp._recipes.replay import Made
from napari_interp._recipes.saved import SavedRecipe
from napari_interp._recipes.steps import FromLayer
from napari_interp._spatial.geometry import Geometry
from napari_interp._spatial.volume import Volume

_ALIKE = 0.1
"""Two masks mark one thing if they share this much of the smaller."""
_REMEDY = 'name the files that are meant in the recipe, as in "masks": ["liver"]'


def meant_among(recipe: SavedRecipe, names: Sequence[str]) -> set[str]:
    """Return the masks that the steps read: those called as the recipe says, or else those with its words."""
    meant = set() if recipe.masks else set(names)
    for wanted in map(words_of, recipe.masks):
        exact = [name for name in names if words_of(stem_of(Path(name))) == wanted]
        meant.update(exact or (name for name in names if _has(words_of(name), wanted)))
    return meant


def _has(words: list[str], wanted: list[str]) -> bool:
    return any(words[start : start + len(wanted)] == wanted for start in range(len(words)))


def union_of(masks: Iterable[tuple[str, Volume]], recipe: SavedRecipe, grid: Geometry) -> Made:
    """Join named masks that lie on one grid, holding one at a time.

    They may overlap, so each label that the recipe asks for gets a volume of its own. The last has the rest.
    """
    labels = sorted({label for step in recipe.steps for label in step.settings.get("label") or ()})
    layers = np.zeros((len(labels) + 1, *grid.shape), bool)
    holders: list[list[str]] = [[] for _ in labels]
    for name, mask in masks:
        for data in np.asarray(mask.data).reshape(-1, *grid.shape):
            layers[-1] |= data != 0
            for label, layer, names in zip(labels, layers, holders):
                _add(data == label, layer, names, name, label)
    for label, names in zip(labels, holders):
        if not names:
            raise ValueError(f"none of its masks has the label {label}; leave the label out, and {_REMEDY}")
    union = Volume(_numbered(layers, labels), grid.affine, "labels")
    return Made(FromLayer("all masks", "labels", grid.affine.tolist(), grid.orientation), union)


def _add(chosen: Array, layer: Array, holders: list[str], name: str, label: int) -> None:
    """Add a mask's part of a label. Raters' outlines of one thing overlap, and those of two organs do not."""
    if not chosen.any():
        return
    if holders and name not in holders and (chosen & layer).sum() < _ALIKE * min(chosen.sum(), layer.sum()):
        raise ValueError(
            f"the label {label} marks different things in {first_few([*holders, name])}; {_REMEDY}"
        )
    holders.append(name)
    layer |= chosen


def _numbered(layers: Array, labels: Sequence[int]) -> Array:
    values = [*labels, max([0, *labels]) + 1]
    dtype = np.result_type(*map(np.min_scalar_type, values))
    numbered: Array = layers * np.array(values, dtype).reshape(-1, 1, 1, 1)
    return numbered if labels else numbered[0]
