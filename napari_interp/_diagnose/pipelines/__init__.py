"""Find a pipeline where no single convention fits. Start reading at `finding.py`.

1. `rough.py` finds roughly where the outputs read, as a matrix. `patches.py` proposes matrices, and
   `registration.py` improves them on coarse copies of the two volumes (`levels.py`).
2. If that matrix keeps the axes apart, `resizes.py` fits one axis at a time (`climbing.py`, `moves.py`,
   `lines.py`). Otherwise `warps.py` fits the whole matrix. A sampler that only copies needs `nearest.py`.
3. `values.py` fits the gain, the offset and the clips.
4. `finishing.py` adds the last details, and shortens the numbers (`numbers.py`).
5. `readings.py` asks whether those numbers are constants, or statistics of the data such as a z-score's.

All of it is fitted on one volume of the output (`target.py`), and then compared with every voxel.
"""
