"""The napari plugin. Widgets read controls, call the library and show the result."""
