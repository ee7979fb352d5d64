"""Scenes: all that a viewer holds, in one file. Recovery data is a scene that is kept up to date."""
