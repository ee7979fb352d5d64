"""A module for each format of volume file, and what several of them share."""
