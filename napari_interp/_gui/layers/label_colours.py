"""Colours for labels of any size. napari's table has a place for every value, so it refuses an atlas's."""

from functools import cached_property

import numpy as np
from napari.utils.colormaps import DirectLabelColormap

from napari_interp._core.arrays import Array, DType


class _SearchedTable:
    """It is indexed as napari's table is, and holds only the labels that have a colour."""

    def __init__(self, places: dict[int | None, int], dtype: DType) -> None:
        self._labels = np.array(sorted(label for label in places if label is not None))
        self._places = np.array([places[label] for label in self._labels], dtype)
        self._unknown = places[None]
        # napari first clips values to this length, or to half of it either way if a label is negative.
        self.shape = (2 * int(np.abs(self._labels).max()) + 4,)

    def __getitem__(self, values: Array) -> Array:
        at = np.searchsorted(self._labels, values).clip(max=len(self._labels) - 1)
        return np.where(self._labels[at] == values, self._places[at], self._unknown)


class WideLabelColours(DirectLabelColormap):
    """A colormap for labels of 32 bits or more."""

    @cached_property
    def _array_map(self) -> _SearchedTable:
        places = self._values_mapping_to_minimum_values_set()[0]
        return _SearchedTable(places, np.min_scalar_type(self._num_unique_colors + 2))
