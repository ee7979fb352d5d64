"""The CT phantom and the other volumes to try things on."""
