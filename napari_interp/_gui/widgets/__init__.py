"""A module for each widget, and what several of them share."""
