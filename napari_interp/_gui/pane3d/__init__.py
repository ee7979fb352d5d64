"""The fourth pane, which shows the volumes in 3-D on napari's own canvas."""
