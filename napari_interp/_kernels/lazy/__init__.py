"""Operators on dask arrays, for volumes that are larger than memory."""

from napari_interp._kernels.lazy.forking import prepare_for_forks

prepare_for_forks()
