"""Explain a kernel that no simulation fits, from the taps and weights that it shows on impulses.

Start reading at `explaining.explained`. `responses.py` calls the kernel. The other files each look for a
general `Statement` of how its taps differ from the right ones, and give one only if it holds.
"""
