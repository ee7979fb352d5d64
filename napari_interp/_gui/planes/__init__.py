"""The three panes beside napari's canvas, and their controls."""
