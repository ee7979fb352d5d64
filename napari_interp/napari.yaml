name: napari-interp
display_name: napari-interp
contributions: {}
