"""From a step to a layer, computed whole or one slice at a time."""
