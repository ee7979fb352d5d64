"""Three patient planes through a crosshair, drawn by our own engine as plain arrays."""
