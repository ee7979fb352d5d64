"""The parts of the Align widget."""
