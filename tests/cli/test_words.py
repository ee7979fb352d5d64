"""Files may follow a flag that takes several values."""

import shlex
from pathlib import Path

import pytest

from napari_interp._cli.main import make_parser
from tests.cli.running import CT, load
from tests.kernels.inputs import same

PARSER = make_parser()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("resample --spacing 3 a b", {"spacing": "3.0"}),
        ("resample --spacing 3 1 1 a --force b --input-spacing 1 1 1", {"spacing": "3.0 1.0 1.0"}),
        ("resample --spacing 3 001 b", {"spacing": "3.0", "input": "001"}),
        ("resample --spacing=3 a b", {"spacing": "3.0"}),
        ("resample --force --spacing 3 -- -a b", {"spacing": "3.0", "input": "-a"}),
        ("crop --label 5 7 a b --around m", {"label": "5 7"}),
        ("crop --mask m n --box 0 1 0 2 0 3 a b", {"mask": "m n", "box": "0 1 0 2 0 3"}),
        ("warp --transform t u a b --shift -1e0 0 0", {"transform": "t u", "shift": "-1.0 0.0 0.0"}),
        ("warp --transform t a --rotate 0 0 5 b", {"transform": "t"}),
        ("warp --transform t a b --transform u v", {"transform": "t u v"}),
        ("compare --scale 2 a b", {"scale": "2.0"}),
        ("diagnose --input-shape 2 3 4 a b", {"input_shape": "2 3 4"}),
        ("measure --after c a", {"after": "c", "image": "None"}),
        ("measure --after c d a b", {"after": "c d", "image": "b"}),
        ("run --masks m n r.json a b --out o", {"masks": "m n", "recipe": "r.json", "cases": "a b"}),
        ("run r.json --masks m n a --out o", {"masks": "m n", "cases": "a"}),
        ("run r.json a --out o b --masks m n", {"masks": "m n", "cases": "a b"}),
    ],
)
def test_each_word_goes_where_it_was_meant(line, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("001").mkdir()
    args = vars(PARSER.parse_args(shlex.split(line)))
    for name, text in (
        {key: own for key, own in (("input", "a"), ("output", "b")) if key in args} | expected
    ).items():
        assert " ".join(map(str, args[name] if isinstance(args[name], list) else [args[name]])) == text


def test_it_runs_and_a_number_is_never_taken_for_a_missing_file(cli):
    cli("crop --around mask.nii.gz --label 200 3 ct.nii.gz out.nii")
    same(load("out.nii").data, CT[:, :5])
    cli.refuses("resample ct.nii.gz --spacing 1 1 1", saying=["required: OUT"])
