"""Mistakes that no simulation lists are told from the kernel's own taps, in the user's own dimensions."""

import re
from functools import partial
from itertools import product

import numpy as np
import pytest

from napari_interp._diagnose.faults.calls import make_call
from napari_interp._diagnose.faults.findings import Findings
from napari_interp._diagnose.faults.functions import bound
from napari_interp._diagnose.faults.impulses.explaining import explained
from napari_interp._diagnose.faults.judging import judge_for
from napari_interp._diagnose.faults.lineup import suspects
from napari_interp._diagnose.faults.suspects.slips import slips
from napari_interp._diagnose.faults.trial import sample_output
from napari_interp.functional import conv2d, grid_sample, interpolate
from napari_interp.testing import _probing, assert_matches, check

RANDOM = np.random.default_rng(3)
X, SIZE = RANDOM.standard_normal((2, 2, 7, 9)), (11, 20)
GRID, WEIGHT = RANDOM.uniform(-1.2, 1.2, (2, 8, 10, 2)), RANDOM.standard_normal((3, 2, 3, 3))
IMAGES = {"axes": 2, "dtypes": ["float32"], "contiguous": True}
THREE_DIMENSIONS = r"\bD\b|CD|DH|\bz\b|tri[lc]|\beight|volume|plane|\((-?\d+, ){2}-?\d+\)|(\d+, ){4}\d"


def resize(x, size=SIZE, fraction=lambda t: t, corner=lambda j, i, v, u: (j, i, v * u), last=None, more=0):
    """A bilinear resize. `corner` gives a corner's row, column and weight from the right ones."""
    (h, w), total = x.shape[2:], 0
    rows = np.maximum((np.arange(size[0])[:, None] + 0.5) * h / size[0] - 0.5, 0)
    columns = np.maximum((np.arange(size[1]) + 0.5) * (w + more) / size[1] - 0.5, 0)
    v, u = rows % 1, fraction(columns % 1)
    for j, i in product((0, 1), repeat=2):
        j, i, weight = corner(j, i, v if j else 1 - v, u if i else 1 - u)
        at = np.minimum(rows.astype(int) + j, h - 1), np.minimum(columns.astype(int) + i, last or w - 1)
        total = total + weight * x[:, :, *at]
    return total.astype(x.dtype)


def correlate(x, weight=WEIGHT, start=0):
    height, width = x.shape[2] - 2, x.shape[3] - 2
    x = np.pad(x, [(0, 0)] * 3 + [(0, start)])[..., start:]
    windows = ((x[..., j : j + height, i : i + width], weight[..., j, i]) for j, i in np.ndindex(3, 3))
    return sum(np.einsum("nchw,oc->nohw", *pair) for pair in windows)


def changed(where, value):
    weight = WEIGHT.copy()
    weight[where] = value
    return partial(correlate, weight=weight)


RESIZE, SAMPLE, CORRELATE = (interpolate, X, SIZE), (grid_sample, X, GRID), (conv2d, X, WEIGHT)


def failure(output, *call):
    with pytest.raises(AssertionError) as caught:
        assert_matches(output, *call)
    return caught.value.findings


def probed(kernel, function, *args):
    def on_five_axes(run, source):
        return run(source[:, :, 0])[:, :, None]

    call, unknown = make_call(function, bound(function, args, {}), ()), Findings(False, "", ("unknown",))
    runs = (partial(on_five_axes, run) for run in (kernel, lambda x: function(x, *args[1:])))
    return explained(unknown, call, kernel(X)[:, :, None], *runs)


@pytest.mark.parametrize(
    ("kernel", "call", "cause", "words"),
    [
        (partial(resize, fraction=np.square), RESIZE, "kernel", "i + 0.3 gives 0.91 x[i] + 0.09 x[i+1]"),
        (partial(resize, corner=lambda j, i, v, u: (2 * j, i, v * u)), RESIZE, "kernel", "0.3 x[i+2]"),
        (partial(resize, more=-3), RESIZE, "scale", "W output i reads at 0.3 i - 0.35, and not at 0.45 i"),
        (partial(resize, more=-1), RESIZE, "align_corners", "reads at 0.4 i - 0.3"),
        (partial(resize, last=5), RESIZE, "padding", "along W are clamped to 5, and not to 8"),
        (
            partial(resize, corner=lambda j, i, v, u: (j, i, u * u if i and j else v * u)),
            RESIZE,
            "swapped_weights",
            "the corner that is upper along H and W has the weight tW * tW",
        ),
        (lambda x: resize(x.cumsum(1)), RESIZE, "channel_order", "channel 1 reads the input of item 0"),
        (lambda x: grid_sample(x, GRID * (1, 0.5)), SAMPLE, "scale", "along H it reads at 0.5 p + 1.5"),
        (lambda x: grid_sample(x, GRID.clip(-1, 1)), SAMPLE, "padding", "at both ends of H and W"),
        (partial(correlate, start=3), CORRELATE, "shift", "1 * i + 1 * k + 3"),
        (changed(np.s_[1, 0], 0), CORRELATE, "channel_tail", "it leaves out weight[1, 0]"),
        (changed(np.s_[1, 0], WEIGHT[0, 1]), CORRELATE, "channel_order", "[0, 1] where weight[1, 0] is due"),
        (changed(np.s_[2, 1, 0, 2], 7), CORRELATE, "kernel", "7 for weight[2, 1, 0, 2]"),
        (changed(np.s_[:], np.rint(WEIGHT * 16) / 16), CORRELATE, "precision", "steps of 0.0625"),
    ],
)
def test_impulses_show_how_the_taps_differ(kernel, call, cause, words):
    findings = probed(kernel, *call)
    assert findings.causes[0] == cause and words in findings.instead[0]


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (lambda x: np.tanh(resize(x)), "not linear"),
        (lambda x: resize(x) + RANDOM.normal(size=SIZE), "not repeatable"),
        (lambda x: resize(x) + 1, "do not account for its output"),
        (lambda x: resize(x) * np.random.default_rng(0).uniform(size=SIZE), ""),
        (partial(resize, fraction=lambda t: np.sin(40 * t) ** 2), ""),
    ],
)
def test_a_kernel_that_no_statement_fits_stays_unknown(kernel, words):
    findings = probed(kernel, *RESIZE)
    assert findings.causes == ("unknown",) and not findings.instead and words in findings.evidence


@pytest.mark.parametrize(
    ("kernel", "call", "cause", "words"),
    [
        (
            partial(resize, corner=lambda j, i, v, u: (j, 0, v * u)),
            RESIZE,
            "kernel",
            "the upper corner along W reads the lower voxel",
        ),
        (
            partial(resize, corner=lambda j, i, v, u: (j, i * j, v * u)),
            RESIZE,
            "swapped_weights",
            "the corner that is upper along W but lower along H reads the lower voxel along W",
        ),
        (
            partial(resize, corner=lambda j, i, v, u: (j, i, u if i and j else v * u)),
            RESIZE,
            "swapped_weights",
            "the corner that is upper along H and W lacks the factor along H",
        ),
        (changed(np.s_[..., 2], 0), CORRELATE, "kernel", "each tap at 2 along W is left out"),
        (changed(np.s_[..., 0, 1], 2 * WEIGHT[..., 0, 1]), CORRELATE, "kernel", "(0, 1) is counted twice"),
        (lambda x: np.abs(correlate(x)), CORRELATE, "gain", "negative results were multiplied by -1"),
        (lambda x: correlate(x[[0, 0]]), CORRELATE, "channel_order", "read the first item's input"),
    ],
)
def test_one_output_shows_a_slip_in_a_corner_or_a_tap(kernel, call, cause, words):
    findings = failure(kernel(X), *call)
    assert findings.causes == (cause,) and words in findings.instead[0]
    assert len(findings.worst.position) == 2 and not re.search(THREE_DIMENSIONS, findings.text)


def test_errors_that_recur_with_the_fraction_are_no_seam():
    findings = failure(resize(X, (11, 36), lambda t: np.where(t > 0.8, 1, t)), interpolate, X, (11, 36))
    assert findings.region.period == 4 and findings.causes == ("unknown",)


def test_check_probes_a_kernel_and_shows_the_weights_that_it_used():
    report = check(lambda x, size: resize(x, size, np.square), interpolate, axes=2, contiguous=True)
    assert report.causes == ("kernel",) and "0.91 x[i]" in report.text
    assert not re.search(THREE_DIMENSIONS, re.sub(r"np.array.*", "", report.text))
    worst = report.failures[0].findings.worst
    v, u = np.mod(worst.position, 1)
    assert [tap.due for tap in worst.used] == pytest.approx(np.outer([1 - v, v], [1 - u, u]).ravel())
    used = np.outer([1 - v, v], [1 - u**2, u**2]).ravel()
    assert [tap.weight for tap in worst.used] == pytest.approx(used, abs=1e-6)


def test_a_kernel_that_adds_to_its_last_output_is_not_said_to_have_a_gain():
    outputs = {}

    def kernel(x, size):
        key = x.shape, size
        outputs[key] = outputs.get(key, 0) + resize(x, size)
        return outputs[key]

    report = check(kernel, interpolate, axes=2, dtypes=["float32"])
    assert report.causes == ("unknown",) and "not repeatable" in report.text


@pytest.mark.parametrize("raises", [False, True])
def test_probing_stops_when_its_time_is_spent_or_the_kernel_raises(monkeypatch, raises):
    def kernel(x, size):
        if not x.any():
            raise ValueError("the input is blank")
        return resize(x, size, np.square)

    monkeypatch.setattr(_probing, "_SECONDS", 30 if raises else 0)
    assert check(kernel, interpolate, **IMAGES).causes == ("unknown",)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (interpolate, (X, SIZE)),
        (interpolate, (X[:, :, 0], 20)),
        (grid_sample, (X, GRID)),
        (conv2d, (X, WEIGHT, np.arange(3.0), (1, 2), (2, 1), (2, 1))),
    ],
)
def test_no_mistake_is_worded_with_an_axis_that_the_call_lacks(function, args):
    call = make_call(function, bound(function, args, {}), ())
    output = call.in_5d(np.sin(call.expected))
    allowance = judge_for(call, output).allowance
    trial = sample_output(output, output != 0, 256, allowance.precision, allowance.slack)
    mistakes = [*suspects(call.simulation, trial, output), *slips(call.simulation, trial)]
    lacking = THREE_DIMENSIONS + (r"|\bH\b|CH|HW" if args[0].ndim == 3 else "")
    assert len(mistakes) > 50 and not [one.words for one in mistakes if re.search(lacking, one.words)]
    assert all(one.causes[0] != "unknown" for one in mistakes)
