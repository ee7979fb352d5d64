"""Find a pipeline where no single convention fits.

It first finds roughly where the outputs read, as a matrix: `patches.py` proposes some, and `registration.py`
improves them on coarse copies (`levels.py`). `finding.py` then makes the best one exact. If it keeps the axes
apart, each axis is fitted alone (`lines.py`, `moves.py`), and otherwise the whole matrix is (`warps.py`).
`numbers.py` fits and shortens the numbers of either, and `nearest.py` places a sampler that only copies.
"""
