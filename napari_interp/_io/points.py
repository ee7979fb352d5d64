"""Landmarks in 3D Slicer's two formats, .mrk.json and .fcsv."""

import csv
import json
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_interp._core.arguments import one_of
from napari_interp._core.arrays import Array
from napari_interp._io.atomic import replacing
from napari_interp._io.contents import LPS_SIGNS
from napari_interp._io.errors import PathLike, existing_path, reading

_LARGEST_BYTES = 2**26
_SIGNS_TO_RAS = {"RAS": np.ones(3), "0": np.ones(3), "LPS": LPS_SIGNS, "1": LPS_SIGNS}
_MM_PER_UNIT = {"mm": 1.0, "um": 0.001}
_STATUSES = ("defined", "undefined", "missing", "preview")
_UNPLACED = [math.nan] * 3
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_FCSV_STATUS_COLUMN, _FCSV_DEFINED = 14, "2"
"""The unnamed column in which Slicer 5 says whether a point has been placed, and its value if so."""
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)

_NamedPoint = tuple[list[float], str]


def read_points(path: PathLike) -> tuple[Array, list[str]]:
    """Read landmarks that 3D Slicer saved.

    Parameters
    ----------
    path : str or Path
        A markups file, `.mrk.json` or `.fcsv`, whose coordinates are RAS or LPS.

    Returns
    -------
    points : (n, 3) array
        The positions of the landmarks in RAS mm, in the order of the file.
    names : list of str
        The label of each landmark.

    Raises
    ------
    ValueError
        If the file is damaged, or does not say whether its coordinates are RAS or LPS.
    OSError
        If the file is missing or cannot be opened.

    Warns
    -----
    UserWarning
        When a point was listed but never placed. Such a point is left out, so match the rest by their names.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import napari_interp as ni
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "points.fcsv")
    ...     _ = path.write_text("# CoordinateSystem = LPS\\n1,10,20,30,0,0,0,1,1,1,0,nose")
    ...     ni.read_points(path)
    (array([[-10., -20.,  30.]]), ['nose'])
    """
    points, names = load_points(path)
    is_placed = ~np.isnan(points[:, 0])
    if not is_placed.all():
        unplaced = ", ".join(repr(name) for name, placed in zip(names, is_placed) if not placed)
        warnings.warn(f"{path}: these points were never placed, and are left out: {unplaced}", stacklevel=2)
    return points[is_placed], [name for name, placed in zip(names, is_placed) if placed]


def load_points(path: PathLike) -> tuple[Array, list[str]]:
    """Read as `read_points` does, but keep a point that was never placed, as NaN."""
    source = existing_path(path)
    with reading(source):
        reader = {".json": _json_points, ".fcsv": _fcsv_points}.get(source.suffix.lower())
        if reader is None:
            raise ValueError(
                "landmarks are read from 3D Slicer's .mrk.json and .fcsv; save them as one of those"
            )
        if source.stat().st_size > _LARGEST_BYTES:
            raise ValueError(f"it has over {_LARGEST_BYTES // 2**20} MiB, the limit for a file of landmarks")
        named = reader(source)
    return np.array([point for point, _ in named]).reshape(-1, 3), [name for _, name in named]


def _in_ras(position: Any, name: str, system: str, mm_per_unit: float = 1.0) -> list[float]:
    if system.upper() not in _SIGNS_TO_RAS:
        raise ValueError(f"its coordinate system is {system[:20]!r}; save it in RAS or LPS")
    try:
        numbers = np.array(position, np.float64)
    except (ValueError, TypeError):
        numbers = np.zeros(0)
    if numbers.shape != (3,) or not np.isfinite(numbers).all():
        raise ValueError(
            f"its point {name[:40]!r} is at {str(position)[:80]}; give three numbers with decimal points"
        )
    return (numbers * _SIGNS_TO_RAS[system.upper()] * mm_per_unit).tolist()


def _json_points(path: Path) -> list[_NamedPoint]:
    stored = json.loads(path.read_bytes())
    if not isinstance(stored, dict) or "markups" not in stored:
        raise ValueError("it has no 'markups', so it is not a markups file of 3D Slicer")
    named = []
    for markup in stored["markups"]:
        # A unit is a code, or a list that starts with one.
        unit = np.ravel(markup.get("coordinateUnits", "mm"))[0]
        if unit not in _MM_PER_UNIT:
            raise ValueError(f"its unit is {unit}; save it in mm")
        system = markup.get("coordinateSystem", "LPS")
        for point in markup.get("controlPoints", []):
            name, status = str(point.get("label", "")), point.get("positionStatus", "defined")
            one_of("a point's positionStatus", status, _STATUSES)
            if status == "defined":
                named.append((_in_ras(point.get("position"), name, system, _MM_PER_UNIT[unit]), name))
            else:
                named.append((_UNPLACED, name))
    return named


def _fcsv_points(path: Path) -> list[_NamedPoint]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file) if "".join(row).strip()]
    except UnicodeDecodeError:
        raise ValueError("its text is not UTF-8; save it as that, as 3D Slicer does") from None
    # A spreadsheet pads the lines of the header with commas.
    comments = [",".join(row).strip("#, ").partition("=") for row in rows if row[0].startswith("#")]
    header = {key.strip(): value.strip() for key, _, value in comments}
    if "CoordinateSystem" not in header:
        raise ValueError(
            "it does not say whether it is in RAS or LPS; add a first line '# CoordinateSystem = RAS'"
        )
    columns = [name.strip() for name in header.get("columns", _FCSV_COLUMNS).split(",")]
    if not {"x", "y", "z"} <= set(columns):
        raise ValueError("its columns do not name x, y and z; part them by commas, as 3D Slicer does")
    named = []
    for row in (row for row in rows if not row[0].startswith("#")):
        cells = dict(zip(columns, row))
        name, position = cells.get("label", ""), [cells.get(axis) for axis in "xyz"]
        status = "".join(row[_FCSV_STATUS_COLUMN : _FCSV_STATUS_COLUMN + 1])
        is_placed = position != ["", "", ""] and (status == _FCSV_DEFINED or not status.isdecimal())
        named.append((_in_ras(position, name, header["CoordinateSystem"]) if is_placed else _UNPLACED, name))
    return named


def write_points(points: Array, names: Sequence[str], path: PathLike) -> None:
    """Write (n, 3) positions in RAS mm as .mrk.json. A row of NaN is a point that has not been placed."""
    listed: list[dict[str, Any]] = []
    for point, name in zip(points, names):
        if np.isnan(point).any():
            listed.append({"label": name, "positionStatus": "undefined"})
        else:
            position = (point * LPS_SIGNS).tolist()
            listed.append({"label": name, "positionStatus": "defined", "position": position})
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": listed}
    with replacing(path) as partial:
        partial.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2), encoding="utf-8")
