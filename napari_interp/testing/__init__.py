"""Assertions for the tests of a resize, grid sampler or conv3d kernel, which name the bug when they fail.

Wherever a `function` is asked for, it is `interpolate`, `grid_sample` or `conv3d` of `functional`.
"""

from napari_interp.testing._asserting import assert_matches
from napari_interp.testing._checking import check
from napari_interp.testing._identifying import identify

__all__ = ["assert_matches", "check", "identify"]
