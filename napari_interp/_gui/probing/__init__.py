"""What the Probe draws and says."""
