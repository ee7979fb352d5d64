"""Name the fault of an output that should have been a known call's.

Start reading at `examination.examine`, which does the following.

1. It computes the call (`calls.py`) and marks the voxels that are out of tolerance (`judging.py`).
2. It describes the call as a core, which is a `Sampler` or a `Convolver` (`sampler.py`, `convolver.py`).
   Unlike the engine, a core computes scattered voxels, and any of its habits can be changed, such as how it
   finds a position or treats an edge. A `Suspect` is such a change, with its cause (`suspects/`).
3. It tries each suspect on a sample of the output, and then pairs of them (`lineup.py`, `trial.py`).
4. It describes where the wrong voxels lie (`regions.py`).
5. It names the causes that a suspect reproduces or the region proves (`causes.py`), in a `Findings`.

A backward pass is a call for each of its gradients, whose cores and mistakes are in `gradients/`.
If that explains nothing and the kernel can be called, `check` goes on to probe it (`impulses/`).
"""
