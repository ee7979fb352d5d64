"""Assertions for the tests of a resize, a grid sampler, a convolution or a gradient, which name the bug.

The `function` that a kernel should equal is one of `napari_interp.functional`, or PyTorch's of that name.
"""

from napari_interp.testing._asserting import assert_matches
from napari_interp.testing._checking import check
from napari_interp.testing._identifying import identify

__all__ = ["assert_matches", "check", "identify"]
