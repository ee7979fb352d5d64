"""Line two volumes up roughly by an affine matrix, whatever the gain or the clip between their values.

`rough.py` is the entry. `patches.py` proposes matrices, and `fitting.py` improves them on coarse copies of
the two volumes (`levels.py`). Nothing here knows of pipelines or of the rest of a diagnosis.
"""
