"""Why one voxel of a result has its value."""

from napari_interp._inspection.probe.explanation import Explanation, explain
from napari_interp._inspection.probe.inset import Patch, patch
from napari_interp._inspection.probe.line import Profile, profile

__all__ = ["Explanation", "Patch", "Profile", "explain", "patch", "profile"]
