"""The public names that this package defines."""


def own_names(module):
    """Leave out the names that `ndimage` passes on, which are SciPy's to document and to keep."""
    return [name for name in module.__all__ if not getattr(module, name).__module__.startswith("scipy")]
