"""`diagnose --expect`, and the calls that people type or paste for it."""

import numpy as np
import pytest

from napari_interp._cli.main import main
from napari_interp._diagnose.faults.expecting import typed_call
from tests.testing.cases import CASES, KERNELS, arguments

X = np.random.default_rng(0).standard_normal((1, 2, 6, 7, 9), np.float32)
Y = np.zeros((1, 2, 2, 11, 5), np.float32)
CONVOLVING = ["--weight", "weight.npy", "--bias", "bias.npy", "--expect"]
SYMMETRIC = ("symmetric", "reflection")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(bug, *flags, has_bug=True):
        case = next(case for case in CASES if case.bug == bug)
        args, kwargs = arguments(case)
        for name, array in zip(("x", "grid" if case.function == "grid_sample" else "weight", "bias"), args):
            np.save(name, array)
        np.save("y", KERNELS[case.function](*args, **kwargs, bug=bug if has_bug else None))
        return main(["diagnose", "x.npy", "y.npy", *flags]), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("bug", "flags", "cause"),
    [
        ("lerp_backwards", ["--expect", "interpolate"], "swapped_weights"),
        ("reflection_as_border", ["--grid", "grid.npy", "--expect", "padding_mode=reflection"], "padding"),
        (
            "halo_clamped",
            ["--weight", "weight.npy", "--bias", "bias.npy", "--expect", "conv3d(padding=1)"],
            "padding",
        ),
    ],
)
def test_the_cause_is_printed_and_the_residual_saved(run, bug, flags, cause):
    code, text = run(bug, *flags, "--residual", "r.npy")
    assert code == 1 and f"Cause: {cause}" in text and "Worst voxel" in text
    wrong, residual = np.load("y.npy"), np.load("r.npy")
    assert run(bug, *flags, has_bug=False)[0] == 0
    np.testing.assert_allclose(residual, wrong - np.load("y.npy"), atol=1e-5)


@pytest.mark.parametrize(
    ("bug", "flags", "names"),
    [
        ("edge_reads_zero", ["--expect", "padding_mode={}"], ("border", "replicate")),
        ("edge_reads_zero", ["--expect", "padding_mode={}"], ("mirror", "reflect")),
        ("zeros_as_border", ["--grid", "grid.npy", "--expect", "padding_mode={}"], ("mirror", "reflect")),
        ("halo_wraps", [*CONVOLVING, "padding=(1, 2, 1), stride=(1, 2, 1), padding_mode={}"], SYMMETRIC),
        ("halo_clamped", [*CONVOLVING, "padding=1, padding_mode={}"], ("mirror", "reflect")),
    ],
)
def test_each_name_of_an_edge_rule_gets_the_same_report(run, bug, flags, names):
    (code, text), (_, other) = (run(bug, *(flag.format(name) for flag in flags)) for name in names)
    assert code == 1 and "Cause: padding" in text
    assert text.replace(repr(names[0]), repr(names[1])) == other


def test_a_weight_without_an_expectation(run):
    code, text = run("halo_clamped", "--weight", "weight.npy", "--bias", "bias.npy")
    assert code == 0 and "padding_mode='replicate'" in text


@pytest.mark.parametrize(
    "text",
    [
        "interpolate(mode='nearest-exact', size=(2, 11, 5))",
        "mode=nearest-exact",
        '  y = F.interpolate(x, [2, 11, 5], mode="nearest-exact", align_corners=None)\r\n',
        "torch.nn.functional.interpolate(input=x.cpu(), mode=\u2018nearest-exact\u2019)",
        "\ufeffmode = nearest-exact,\u00a0align_corners=false,",
    ],
)
def test_ways_to_type_one_call(text):
    assert (
        typed_call(text, Y, X).text
        == "interpolate(input, size=(2, 11, 5), mode='nearest-exact', align_corners=False)"
    )


def test_a_fraction_is_exact():
    assert typed_call("scale_factor=1/3", Y, X).expected.shape == (1, 2, 2, 2, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("align_corners True", "write it as Python"),
        ("align_corners='False'", "give the value itself"),
        ("zoom(order=1)", "is of 'zoom'"),
        ("grid_sample()", "takes a grid"),
        ("F.interpolate(x, 5)", "nearest by default"),
        ("interpolate((2, 11, 5))", "by name"),
        ("size=x.shape[2:]", r"size=x.shape\[2:\]; give the value"),
        ("align_corners=flag", "align_corners=flag; give the value"),
        ("mode=open('marker', 'w')", "give the value itself"),
        ("corners=True", "unexpected keyword argument 'corners'"),
        ("mode=cubic", "choose one of"),
        ("(" * 1500, "write it as Python"),
        ("x" * 3000, "the limit is 2000"),
    ],
)
def test_a_call_that_cannot_be_read_is_refused_and_never_run(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError), match=message):
        typed_call(text, Y, X)
    assert not list(tmp_path.iterdir())
