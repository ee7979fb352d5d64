"""The parts of the Measure widget: its table, its plot and their texts."""
