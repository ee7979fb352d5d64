"""The benchmark behind `napari-interp bench`."""
