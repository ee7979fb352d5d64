"""Fit a pipeline with steps, from a rough matrix. All of it is fitted on one volume (`target.py`).

1. If the matrix keeps the axes apart, `climbing.py` fits one axis at a time (`moves.py`, `lines.py`).
   Otherwise `warps.py` fits the whole matrix. A sampler that only copies needs `nearest.py`.
2. `values.py` fits the gain, the offset and the clips.
3. `finishing.py` adds the last details, and shortens the numbers (`numbers.py`).
4. `readings.py` asks whether those numbers are constants, or statistics of the data such as a z-score's.
"""
