"""What the fourth pane can show: surfaces, napari's volume rendering, or napari's own view of the layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from napari.utils import Colormap

SURFACES, NAPARI_3D, SLICE = "surfaces", "napari's 3-D", "napari's slice"

BONE, SKIN = (0.95, 0.91, 0.8, 1.0), (0.93, 0.72, 0.6, 1.0)
_CLEAR_SKIN = (*SKIN[:3], 0.16)


@dataclass(frozen=True)
class Rendering:
    """A preset of napari's volume rendering."""

    method: str
    window_hu: tuple[float, float]
    """The range of a CT that the colours span. Another image keeps its own window."""
    colours: tuple[tuple[float, ...], ...] = ((0, 0, 0, 1), (1, 1, 1, 1))

    def keywords(self, window: tuple[float, float]) -> dict[str, Any]:
        return {
            "rendering": self.method,
            "contrast_limits": window,
            "iso_threshold": sum(window) / 2,
            "colormap": Colormap(self.colours, name=f"3-D {self.method}"),
            "interpolation3d": "linear",
            "rgb": False,
        }


@dataclass(frozen=True)
class PaneMode:
    """What is drawn of the masks and of the scan."""

    organs: bool = False
    tissues: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The colours of the scan's surfaces."""
    rendering: Rendering | None = None
    slices: bool = False
    """Whether the three planes show their pictures, and not only their edges."""


WITHOUT_A_MASK = PaneMode(tissues={"bone": BONE, "skin": _CLEAR_SKIN})
_FLESH = (0, 0, 0, 0), (0.6, 0.15, 0.1, 0.03), (0.9, 0.45, 0.3, 0.3), (1, 0.9, 0.75, 0.7), (1, 1, 0.95, 0.9)
MODES = {
    SURFACES: PaneMode(organs=True),
    "organs in the skin": PaneMode(organs=True, tissues={"skin": _CLEAR_SKIN}),
    "organs and slices": PaneMode(organs=True, slices=True),
    "bone": PaneMode(tissues={"bone": BONE}),
    "skin": PaneMode(tissues={"skin": SKIN}),
    "rendered bone": PaneMode(
        rendering=Rendering("iso", (-300, 640), ((0.55, 0.5, 0.42, 1), (1, 1, 0.92, 1)))
    ),
    "rendered tissue": PaneMode(rendering=Rendering("translucent", (0, 400), _FLESH)),
    "maximum intensity": PaneMode(rendering=Rendering("mip", (0, 1000))),
    "X-ray": PaneMode(rendering=Rendering("average", (-550, 130))),
    NAPARI_3D: PaneMode(),
    SLICE: PaneMode(),
}
