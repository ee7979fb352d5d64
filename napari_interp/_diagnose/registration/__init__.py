"""Line two volumes up roughly by an affine matrix, whatever the gain or the clip between their values.

`rough.py` is the entry. `patches.py` proposes matrices, and `fitting.py` improves them on coarse copies of
the two volumes (`levels.py`), by the same steps as `register` takes. Nothing here knows of pipelines.
"""
