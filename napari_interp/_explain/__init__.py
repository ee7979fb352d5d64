"""Show what sampling did: Compare modes, the Probe and deformations, as plain data."""
