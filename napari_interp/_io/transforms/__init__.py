"""Registration results: affines, B-splines and displacement fields."""
