"""A script that has SimpleITK read one HDF5 transform file, and pickles its transforms to standard output.

It imports nothing of this package, so that it starts quickly.
"""

import os
import pickle
import sys
from typing import Any

import numpy as np
import SimpleITK as sitk

Listed = tuple[str, Any, Any]
"""The name of a transform, its parameters and its fixed parameters."""


def affine_parameters(transform: Any) -> Any:
    """Return the parameters of the AffineTransform about the origin that equals a linear transform."""
    # Asking where points go serves every parametrisation, and takes in the centre.
    moved = np.array([transform.TransformPoint(point) for point in np.eye(4)[:, :3].tolist()])
    return np.append((moved[:3] - moved[3]).T, moved[3])


def _listed(transform: Any) -> list[Listed]:
    """Return a transform as the entries of a composite."""
    kind = transform.GetTransformEnum()
    if kind == sitk.sitkComposite:
        composite = sitk.CompositeTransform(transform)
        parts = map(composite.GetNthTransform, range(composite.GetNumberOfTransforms()))
        # An empty composite is the identity.
        return [entry for part in parts for entry in _listed(part)] or _listed(sitk.AffineTransform(3))
    if transform.IsLinear():
        needed = 0 if kind == sitk.sitkUnknownTransform else sitk.Transform(3, kind).GetNumberOfParameters()
        if transform.GetNumberOfParameters() < needed:
            sys.exit("It has too few parameters, and ITK has taken the rest from whatever was in memory.")
        return [("AffineTransform_double_3_3", affine_parameters(transform), np.zeros(3))]
    fixed = np.array(transform.GetFixedParameters())
    if kind == sitk.sitkBSplineTransform:
        order = sitk.BSplineTransform(transform).GetOrder()
        return [(f"BSplineTransform_double_3_3_{order}", np.array(transform.GetParameters()), fixed)]
    # The only public trace of ITK's own class is in the text that describes the transform.
    name = next(word for word in str(transform).split() if word.endswith("Transform") and ":" not in word)
    if not name.endswith("DisplacementFieldTransform"):
        return [(f"{name}_double_3_3", np.zeros(0), fixed)]
    field = sitk.DisplacementFieldTransform(transform).GetDisplacementField()
    return [(f"{name}_double_3_3", sitk.GetArrayFromImage(field).ravel(), fixed)]


def _main(name: str) -> None:
    # Whatever ITK prints must not mix with the answer.
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # ReadTransform would fail on the kinds for which SimpleITK has no class, though ITK can apply them.
    sitk.Transform.Downcast = lambda transform: transform
    transform = sitk.ReadTransform(name)
    size = transform.GetDimension()
    entries = [(f"CompositeTransform_double_{size}_{size}", None, None)]
    with answer:
        pickle.dump(entries + (_listed(transform) if size == 3 else []), answer, protocol=5)


if __name__ == "__main__":
    _main(sys.argv[1])
