"""Lay one scan on another: landmarks, the transforms fitted to them, inverses, and registration."""
