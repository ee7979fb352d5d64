"""Slicer's landmark files, as it saves them and as people then edit them."""

import json

import numpy as np
import pytest

import napari_interp as ni
from napari_interp._io.points import load_points, write_points
from tests.kernels.inputs import close

RAS, NAMES = [[1.5, -2, 30], [-4, 5, 6.25]], ["nose, tip", "Ohr ä"]
HEADER = "# Markups fiducial file version = 4.11\n# CoordinateSystem = {}\n"
COLUMNS = "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"
IN_RAS = 'a,1.5,-2,30,0,0,0,1,1,1,0,"nose, tip",,\nb,-4,5,6.25,0,0,0,1,1,1,0,Ohr ä,,\n'
IN_LPS = 'a,-1.5,2,30,0,0,0,1,1,1,0,"nose, tip",,,2,0\nb,4,-5,6.25,0,0,0,1,1,1,0,Ohr ä,,,2,0\n'


def markups(positions, **fields):
    points = [{"label": name, "position": position} for name, position in zip(NAMES, positions)]
    return json.dumps({"markups": [{"type": "Fiducial", "controlPoints": points, **fields}]})


FILES = {
    "ras.fcsv": HEADER.format("RAS") + COLUMNS + IN_RAS,
    "old.fcsv": HEADER.format("0") + IN_RAS + "\n\n",
    "lps.FCSV": HEADER.format("LPS") + COLUMNS + IN_LPS,
    "spreadsheet.fcsv": HEADER.format("1").replace("\n", ",,,,,\n") + COLUMNS + IN_LPS + ",,,,,\n",
    "columns.fcsv": HEADER.format("RAS") + '# columns = label,z,y,x\n"nose, tip",30,-2,1.5\nOhr ä,6.25,5,-4',
    "ras.mrk.json": markups(RAS, coordinateSystem="RAS"),
    "default.mrk.json": markups([[-1.5, 2, 30], [4, -5, 6.25]]),
    "microns.json": markups(
        (np.array(RAS) * 1000).tolist(), coordinateSystem="RAS", coordinateUnits=["um", "UCUM", "micrometer"]
    ),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_every_spelling_gives_the_same_points(name, encoding, newline, tmp_path):
    (tmp_path / name).write_text(FILES[name], encoding, newline=newline)
    points, names = ni.read_points(tmp_path / name)
    close(points, RAS)
    assert names == NAMES


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.fcsv", IN_RAS, "whether it is in RAS or LPS"),
        ("a.fcsv", HEADER.format("2") + IN_RAS, "coordinate system is '2'"),
        ("a.fcsv", HEADER.format("RAS") + IN_RAS.replace(",", ";"), "give three numbers"),
        ("a.fcsv", HEADER.format("RAS") + IN_RAS.replace("1.5", '"1,5"'), "decimal points"),
        ("a.fcsv", HEADER.format("RAS") + IN_RAS.replace("1.5", "nan"), "give three numbers"),
        ("a.json", markups([[1, 2], [3, 4]]), "give three numbers"),
        ("a.json", markups(RAS, coordinateUnits="in"), "its unit is in"),
        ("a.json", markups(RAS)[:-9], "damaged"),
        ("a.json", "[]", "not a markups file"),
        ("a.csv", IN_RAS, "3D Slicer's .mrk.json and .fcsv"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        ni.read_points(tmp_path / name)


def test_a_point_that_was_never_placed_is_left_out_with_a_warning(tmp_path):
    write_points(np.array([[np.nan] * 3, RAS[1]]), NAMES, tmp_path / "a.mrk.json")
    (tmp_path / "a.fcsv").write_text(HEADER.format("LPS") + IN_LPS.replace(",2,0\n", ",0,0\n", 1), "utf-8")
    for path in (tmp_path / "a.mrk.json", tmp_path / "a.fcsv"):
        with pytest.warns(UserWarning, match="never placed.*'nose, tip'"):
            points, names = ni.read_points(path)
        assert (points.tolist(), names) == (RAS[1:], NAMES[1:])
        assert load_points(path)[1] == NAMES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_names_in_another_encoding_are_not_garbled(encoding, tmp_path):
    text = "# CoordinateSystem = RAS\n1,10,20,30,0,0,0,1,1,1,0,crête"
    (path := tmp_path / "a.fcsv").write_text(text, "utf-8-sig")
    assert ni.read_points(path)[1] == ["crête"]
    path.write_text(text, encoding)
    with pytest.raises(ValueError, match="not UTF-8"):
        ni.read_points(path)
