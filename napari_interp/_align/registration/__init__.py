"""Find the transform that lays one scan on another, from their voxels alone.

- `registering.py` is the entry, `stages.py` has the order of the work, and `report.py` holds the result.
- `preparing.py` checks a scan and leaves out its padding. `scans.py` and `levels.py` hold its resolutions.
- `placing.py` lays the scans roughly together. For that, `linear.py` takes the guesses of `starts.py` uphill
  by `climbing.py`, on the measures of `measures.py`.
- `cells.py` finds the pull of the local correlation. `polishing.py` gives that to a matrix. `deformable.py`
  gives it to a field (`deformation.py`), which resists as `bending.py` says.
- `judging.py` gives the verdict, and `mismatch.py` shows what remains.
"""
