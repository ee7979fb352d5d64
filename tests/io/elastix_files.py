"""Parameter files as elastix writes them, with tilted grids and unequal numbers throughout."""

import numpy as np
from scipy.spatial.transform import Rotation

POINTS_LPS = np.array([[3.0, -4, 12], [-6, 9, 2]])
_GRID = (5, 6, 7)
_DIRECTION = Rotation.from_euler("xyz", (10, -20, 30), degrees=True).as_matrix()
_SPACING = np.array([25.0, 20, 15])
_CENTRE = {"CenterOfRotationPoint": [5, -7, 11]}
_SPLINE = {
    "Transform": "BSplineTransform",
    "TransformParameters": (3 * np.sin(np.arange(3 * np.prod(_GRID)) ** 1.5)).round(4),
    "GridSize": _GRID,
    "GridIndex": [0, 0, 0],
    "GridSpacing": _SPACING,
    "GridOrigin": (-_DIRECTION @ (_SPACING * (np.array(_GRID) - 1) / 2)).round(6),
    "GridDirection": _DIRECTION.T.ravel().round(12),
    "BSplineTransformSplineOrder": 3,
}
_EULER = {"Transform": "EulerTransform", "TransformParameters": [0.2, -0.3, 0.1, 1, 2, -3], **_CENTRE}
_AFFINE = {
    "Transform": "AffineTransform",
    "TransformParameters": [1.1, 0.1, -0.2, 0.05, 0.9, 0.15, 0, -0.1, 1.2, 2, -1, 3],
    **_CENTRE,
}
CHAINS = {
    "translation": [{"Transform": "TranslationTransform", "TransformParameters": [1, 2, -3]}],
    "euler": [_EULER],
    "euler zyx": [_EULER | {"ComputeZYX": "true"}],
    "similarity": [
        {
            "Transform": "SimilarityTransform",
            "TransformParameters": [0.1, -0.2, 0.05, 1, 2, -3, 1.2],
            **_CENTRE,
        }
    ],
    "affine": [_AFFINE],
    "spline": [_SPLINE],
    "recursive spline": [_SPLINE | {"Transform": "RecursiveBSplineTransform"}],
    "quadratic spline": [_SPLINE | {"BSplineTransformSplineOrder": 2}],
    "three composed": [_EULER, _AFFINE, _SPLINE],
    "affine added": [_EULER, _AFFINE | {"HowToCombineTransforms": "Add"}],
    "spline added": [_EULER, _SPLINE | {"HowToCombineTransforms": "Add"}],
}
"""Each runs from the first transform that elastix found to the last."""


def text_of(parameters, initial="NoInitialTransform", key="InitialTransformParameterFileName"):
    common = {
        "NumberOfParameters": len(parameters["TransformParameters"]),
        key: initial,
        "HowToCombineTransforms": "Compose",
        "FixedImageDimension": 3,
        "MovingImageDimension": 3,
        "UseDirectionCosines": "true",
    }
    lines = [
        f'({name} "{value}")' if isinstance(value, str) else f"({name} {' '.join(map(str, np.ravel(value)))})"
        for name, value in (common | parameters).items()
    ]
    return "\n".join(["// Written for a test", *lines, ""])


def write_chain(folder, chain, linked_through=""):
    """Returns the last file."""
    for place, parameters in enumerate(chain):
        initial = f"{linked_through}TransformParameters.{place - 1}.txt" if place else "NoInitialTransform"
        (path := folder / f"TransformParameters.{place}.txt").write_text(text_of(parameters, initial))
    return path
