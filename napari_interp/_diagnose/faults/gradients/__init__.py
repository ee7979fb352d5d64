"""Name the fault of a backward pass, or of a transposed convolution.

Each gradient is a call of its own (`calls.py`), whose tolerance is in `bounds.py`. Its core holds the core of
the forward pass, so that any mistake of a forward pass is a mistake of its gradient too (`mistakes.py`).

| Gradient | Core |
|---|---|
| Of the input; a transposed convolution | `Spreader`, which follows the forward taps back (`links.py`) |
| Of a grid | `GridSlopes` |
| Of a weight or a bias | `WeightSums`, `BiasSums` |
"""

from napari_interp._diagnose.faults.gradients.slopes import GridSlopes
from napari_interp._diagnose.faults.gradients.spreader import Spreader
from napari_interp._diagnose.faults.gradients.sums import BiasSums, WeightSums

__all__ = ["BiasSums", "GradientCore", "GridSlopes", "Spreader", "WeightSums"]

GradientCore = Spreader | GridSlopes | WeightSums | BiasSums
