"""Volumes as napari layers: their place, their colours and where they came from."""
