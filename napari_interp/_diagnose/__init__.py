"""Find what another tool did to a tensor, or what it got wrong.

With an expected call, start reading at `faults/examination.py`. Without one, a diagnosis guesses what the
tool did, works out what each guess would give, and compares that with what the tool gave. Start at
`investigation.investigate`, which does the following.

1. It checks the arrays (`given.py`). The input, the output's size and any grid make a `Setup`
   (`tool_setup.py`). A guess is a `Pipeline` (`pipeline.py`), whose axes or sampler follow a `Convention`
   (`convention.py`). A *plain* guess is one call of a resize or a grid sampler, with no steps around it.
2. It picks a few thousand telling voxels of the output, on which a guess is cheap to score
   (`judging/scoring.py`). To score one, it predicts those voxels (`prediction/`), and asks whether each
   difference (`judging/evidence.py`) is small enough to be rounding (`judging/tolerance.py`).
3. It searches (`search/`): among plain guesses, and then among those with steps, which start from a rough
   matrix (`registration/`). The best is compared with every voxel. If that proves it wrong, the voxels that
   did so are scored on too, and the search goes on.
4. If nothing matches, it looks for a fault (`blaming.py`).
5. It describes each guess as a `Candidate` and writes the verdict (`report/`), with code (`code/`).

A convolution takes the shorter way of `filtering.py`. A function that can be called is probed first
(`identifying.py`). An ONNX model is examined by `models/`, which has a guide of its own.

Throughout, a *length* is the number of input voxels along an axis, a *count* is the number of output voxels,
a *factor* is a resize's scale factor, and a *row* is an index along one axis.
"""

from napari_interp._diagnose.investigation import diagnose, investigate
from napari_interp._diagnose.report.candidate import Candidate
from napari_interp._diagnose.report.verdict import Diagnosis

__all__ = ["Candidate", "Diagnosis", "diagnose", "investigate"]
