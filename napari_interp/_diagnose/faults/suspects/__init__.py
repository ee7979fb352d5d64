"""The mistakes that are simulated. Each module lists its own, likeliest first."""
