"""One operation under several conventions, side by side."""
