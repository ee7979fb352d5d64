"""Mode comparison, probe and diagnosis. Plain data out, no Qt."""
