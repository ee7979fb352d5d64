"""What `diagnose` says of each node of a model, against PyTorch, ONNX Runtime and onnx's own evaluator."""

import ast
import re
import sys
from itertools import product

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import napari_interp as ni
from napari_interp._cli.main import main
from napari_interp._diagnose.models.report import diagnose_model
from napari_interp._diagnose.models.shapes import KINDS
from napari_interp._diagnose.models.showing import showing_of
from tests.diagnose.models import conv_model, grid_model, model_of, resize_model, run, saved

RULE = "coordinate_transformation_mode"
IMAGE, VOLUME = (1, 3, 7, 10), (2, 2, 4, 5, 7)
RESIZES = [
    *(
        (IMAGE, {"mode": mode, RULE: rule, **target})
        for mode, rule, target in product(
            ("nearest", "linear"),
            ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"),
            ({"sizes": [1, 3, 16, 1]}, {"scales": [1, 1, 1.75, 0.75]}),
        )
    ),
    *(
        (VOLUME, {"nearest_mode": way, "sizes": [2, 2, 8, 3, 16]})
        for way in ("floor", "ceil", "round_prefer_ceil")
    ),
    (IMAGE, {"mode": "cubic", "scales": [1, 1, 1.75, 0.75]}),
    (IMAGE, {"mode": "cubic", RULE: "asymmetric", "sizes": [1, 3, 16, 4]}),
    (VOLUME, {"mode": "linear", "scales": [1, 1, 1, 2, 1.5]}),
    (VOLUME, {"mode": "cubic", "scales": [1, 1, 2, 2, 2]}),
    ((1, 2, 9), {"mode": "linear", RULE: "align_corners", "sizes": [1, 2, 4]}),
    ((1, 6, 7, 3), {"mode": "linear", "scales": [1, 2, 2, 1]}),
    ((6, 7), {"mode": "linear", "scales": [2, 2]}),
    (IMAGE, {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1, "axes": [3, 2], "sizes": [13, 9]}),
    (IMAGE, {"mode": "linear", "antialias": 1, "sizes": [1, 3, 3, 4]}),
    (IMAGE, {"mode": "linear", "antialias": 1, "exclude_outside": 1, "sizes": [1, 3, 3, 4]}),
    (
        IMAGE,
        {"mode": "linear", "axes": [-2, -1], "sizes": [20, 13], "keep_aspect_ratio_policy": "not_larger"},
    ),
    (IMAGE, {"mode": "linear", "axes": [2, 3], "sizes": [9, 9], "keep_aspect_ratio_policy": "not_smaller"}),
    (
        IMAGE,
        {
            "mode": "linear",
            RULE: "tf_crop_and_resize",
            "axes": [2, 3],
            "sizes": [5, 6],
            "roi": [0.25, -0.25, 0.75, 1],
            "extrapolation_value": 9.0,
        },
    ),
]
CONVOLUTIONS = [
    ("Conv", (1, 4, 9), (6, 2, 3), {"group": 2, "dilations": [2], "pads": [2, 2]}),
    ("Conv", IMAGE, (2, 3, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ("Conv", IMAGE, (2, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 0]}),
    ("Conv", IMAGE, (2, 3, 2, 4), {"auto_pad": "SAME_UPPER"}),
    ("Conv", IMAGE, (2, 3, 2, 4), {"auto_pad": "SAME_LOWER"}),
    ("Conv", IMAGE, (2, 3, 3, 3), {"pads": [1, 0, 0, 0]}),
    ("Conv", VOLUME, (3, 2, 1, 3, 2), {"auto_pad": "VALID", "strides": [1, 2, 3]}),
    (
        "ConvTranspose",
        VOLUME,
        (2, 3, 2, 3, 3),
        {"strides": [2, 2, 2], "pads": [0, 1, 1] * 2, "output_padding": [0, 1, 0]},
    ),
    ("ConvTranspose", IMAGE, (3, 2, 3, 3), {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ("ConvTranspose", IMAGE, (3, 2, 3, 3), {"strides": [2, 2], "output_shape": [14, 20]}),
    ("ConvTranspose", IMAGE, (3, 2, 3, 3), {"strides": [2, 2], "pads": [0, 0, 2, 1]}),
    ("ConvTranspose", (1, 4, 9), (4, 3, 3), {"group": 2, "strides": [3], "dilations": [2]}),
]


def verdict_of(model, folder):
    (verdict,) = diagnose_model(saved(model, folder)).verdicts
    return verdict


def text_of(model, folder, *tensors, shapes=()):
    return diagnose_model(saved(model, folder), tensors, shapes).text


def feeds_for(model):
    random, feeds = np.random.default_rng(0), {}
    for value in model.graph.input:
        shape = [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        feeds[value.name] = random.uniform(-1.5, 1.5, shape).astype(np.float32)
    return feeds


def changed(model, words):
    """Follow the report's advice, as it is printed."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    node = model.graph.node[0]
    for name, value in re.findall(r"(\w+)(?: from (?:\[.*?\]|\S+))? to (\[.*?\]|'\w+'|[-\d.]+)", words):
        if name in ("sizes", "scales"):
            values = np.array(ast.literal_eval(value), np.int64 if name == "sizes" else np.float32)
            model.graph.initializer.append(numpy_helper.from_array(values, "new"))
            node.input[2:] = ["", "new"] if name == "sizes" else ["new"]
        else:
            remove(node, name)
            node.attribute.append(helper.make_attribute(name, ast.literal_eval(value)))
    for name in re.findall(r"\w+", words.partition("in place of")[2]):
        remove(node, name)
    return model


def remove(node, name):
    for attribute in list(node.attribute):
        if attribute.name == name:
            node.attribute.remove(attribute)


def assert_report_is_true(model, folder, evaluate):
    torch = pytest.importorskip("torch")
    verdict, feeds = verdict_of(model, folder), feeds_for(model)
    arrays = feeds | {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
    scope = {"torch": torch, **{name: torch.tensor(values) for name, values in arrays.items()}}
    expected, text = evaluate(model, feeds), "\n".join(verdict.lines())
    inputs = [arrays[name] for name in model.graph.node[0].input[: len(verdict.node.shapes)]]
    np.testing.assert_allclose(KINDS[verdict.node.op].specified(verdict.node, inputs), expected, atol=2e-5)
    for call in re.findall(r"(?:Equals |two steps:\s+)(.*)", text):
        np.testing.assert_allclose(eval(call, scope), expected, atol=2e-5)
    advice = re.findall(r"hange (.*), and it equals this.*:\s+(.*)", text)
    assert bool(advice) == (verdict.equal is None) == ("No PyTorch call" in text)
    for words, call in advice:
        result = eval(call, scope).numpy()
        np.testing.assert_allclose(result, evaluate(changed(model, words), feeds), atol=2e-5)
        assert result.shape != expected.shape or not np.allclose(result, expected, atol=1e-3)
    return verdict


def by_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)[0]


def by_runtime(model, feeds):
    return run(model, **feeds)


@pytest.mark.parametrize(("shape", "attributes"), RESIZES)
def test_what_is_said_of_a_resize_is_true(shape, attributes, tmp_path):
    assert_report_is_true(resize_model(shape, **attributes), tmp_path, by_reference)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("op", "shape", "weight", "attributes"), CONVOLUTIONS)
def test_what_is_said_of_a_convolution_is_true(op, shape, weight, attributes, tmp_path):
    verdict = assert_report_is_true(conv_model(op, shape, weight, **attributes), tmp_path, by_runtime)
    assert verdict.runtime == "follows"


@pytest.mark.parametrize(
    ("shape", "opset", "attributes", "runtime"),
    [
        (IMAGE, 16, {}, "follows"),
        ((1, 1, 5, 6), 16, {"mode": "bicubic", "padding_mode": "reflection", "align_corners": 1}, "follows"),
        ((1, 1, 3, 4, 5), 20, {"mode": "nearest", "padding_mode": "border"}, "follows"),
        ((1, 1, 3, 4, 5), 20, {"mode": "cubic"}, "cannot run"),
    ],
)
def test_what_is_said_of_a_grid_sampler_is_true(shape, opset, attributes, runtime, tmp_path):
    model = grid_model(shape, opset, **attributes)
    assert assert_report_is_true(model, tmp_path, by_reference).runtime == runtime


def test_other_attributes_with_the_same_weights_equal_pytorch(tmp_path):
    doubled = verdict_of(resize_model(IMAGE, scales=[1, 1, 2, 2]), tmp_path)
    assert doubled.equal.call == "torch.nn.functional.interpolate(x, scale_factor=2.0, mode='nearest')"
    other = verdict_of(resize_model(IMAGE, sizes=[1, 3, 7, 13]), tmp_path)
    assert other.equal is None and len(other.imitations[0].changes) == 1


def test_the_runtime_departs_where_it_rounds_a_position(tmp_path):
    model = resize_model((1, 1, 3, 26), sizes=[1, 1, 3, 64], nearest_mode="floor", **{RULE: "asymmetric"})
    ramp = np.broadcast_to(np.arange(26, dtype=np.float32), (1, 1, 3, 26)).copy()
    assert np.flatnonzero(run(model, x=ramp)[0, 0, 0] != np.arange(64) * 26 // 64).tolist() == [32]
    text = text_of(model, tmp_path)
    assert "Equals torch" in text and re.search("departs from the specification.*index 32 of axis 3", text)


def test_a_huge_node_is_tried_on_thin_volumes(tmp_path):
    attributes = {"sizes": [8, 512, 4000, 4000, 64], "nearest_mode": "floor", RULE: "asymmetric"}
    text = text_of(resize_model((8, 512, 2000, 2000, 26), **attributes), tmp_path)
    assert "size=(4000, 4000, 64)" in text and "index 32 of axis 4" in text
    huge = conv_model("Conv", (8, 2, 3000, 3001, 3002), (2, 2, 3, 3, 3), strides=[2, 2, 2])
    assert verdict_of(huge, tmp_path).is_sound


def test_a_call_that_rounds_a_tie_otherwise_only_nearly_equals(tmp_path):
    torch = pytest.importorskip("torch")
    picked = torch.nn.functional.interpolate(torch.arange(14.0)[None, None], 46, mode="nearest")
    (tie,) = np.flatnonzero(picked.ravel().numpy() != np.arange(46) * 14 // 46)
    model = resize_model((1, 1, 14), sizes=[1, 1, 46], nearest_mode="floor", **{RULE: "asymmetric"})
    assert re.search(f"Nearly equals .*\n.* next voxel at index {tie} of axis 2", text_of(model, tmp_path))


def test_cubic_sampling_beyond_the_border_is_not_as_specified(tmp_path):
    model = grid_model((1, 1, 5, 6), mode="cubic", padding_mode="border")
    assert not np.allclose(by_reference(model, feeds_for(model)), run(model, **feeds_for(model)), atol=1e-3)
    verdict = verdict_of(model, tmp_path)
    assert (verdict.in_pytorch, verdict.runtime) == ("nearly", "departs")


@pytest.mark.parametrize("opset", [9, 10])
def test_an_old_linear_resize_needs_a_newer_opset(opset, tmp_path):
    text = text_of(resize_model(IMAGE, opset, mode="linear", scales=[1, 1, 2, 2]), tmp_path)
    assert f"Change the opset to 11 or later, and {RULE} from 'asymmetric' to 'half_pixel'" in text
    assert verdict_of(resize_model(IMAGE, opset, scales=[1, 1, 2, 3]), tmp_path).is_sound


@pytest.mark.parametrize(
    ("dtype", "opset"), [("float16", 13), ("uint8", 11), ("float32", onnx.defs.onnx_opset_version())]
)
def test_types_and_opsets(dtype, opset, tmp_path):
    model = resize_model(IMAGE, opset, dtype, mode="linear", sizes=[1, 3, 9, 17])
    assert verdict_of(model, tmp_path).is_sound


def test_compare_modes_shows_what_a_node_computes(tmp_path):
    def shown(model, operation, volume):
        report = diagnose_model(saved(model, tmp_path))
        showing = showing_of(report.model, report.verdicts[0].node, at_own_shape=True)
        source = ni.Volume(volume.reshape(showing.shape), np.eye(4))
        return ni.compare(operation, source, view=showing.view, **showing.settings), showing.note

    x = np.random.default_rng(0).random((1, 1, 7, 10), np.float32)
    model = resize_model(
        x.shape, mode="cubic", cubic_coeff_a=-0.5, scales=[1, 1, 1.5, 0.75], **{RULE: "asymmetric"}
    )
    layers, note = shown(model, ni.resize, x)
    assert note == "The node's own picture is 'coordinates=asymmetric'."
    np.testing.assert_allclose(layers["coordinates=asymmetric"].data, run(model, x=x)[0], atol=1e-5)
    model = conv_model("ConvTranspose", x.shape, (1, 1, 3, 3), strides=[2, 2], pads=[1, 1, 0, 0])
    of_ones = run(model, x=np.ones_like(x)) - run(model, x=np.zeros_like(x))
    layers, _ = shown(model, ni.convolve, of_ones)
    np.testing.assert_allclose(layers["zeros"].data, of_ones[0], atol=1e-5)
    model = conv_model("ConvTranspose", x.shape, (1, 1, 3, 3), strides=[2, 2], pads=[0, 0, 1, 1])
    of_ones = run(model, x=np.ones_like(x)) - run(model, x=np.zeros_like(x))
    layers, note = shown(model, ni.convolve, np.zeros((15, 21)))
    assert note.endswith("The node keeps the first 14 x 20 of those voxels.")
    np.testing.assert_allclose(layers["zeros"].data[:, :14, :20], of_ones[0], atol=1e-5)


def computed_sizes():
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Slice", ["shape", "zero", "two"], ["leading"]),
        helper.make_node("Slice", ["shape", "two", "four"], ["sides"]),
        helper.make_node("Constant", [], ["three"], value_ints=[3]),
        helper.make_node("Div", ["sides", "three"], ["thirds"]),
        helper.make_node("Concat", ["leading", "thirds"], ["sizes"], axis=0),
        helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear"),
    ]
    return model_of(nodes, {"x": ["batch", 2, "height", None]}, {"zero": [0], "two": [2], "four": [4]})


@pytest.mark.parametrize(
    "flags", ["--shape 1,2,20,31", "--shape x=1,2,20,31 --shape batch=1", "--input-shape 1 2 20 31", "x.npy"]
)
def test_sizes_reach_a_resize_through_shape_slice_and_concat(flags, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.zeros((1, 2, 20, 31)))
    assert main(["diagnose", str(saved(computed_sizes(), tmp_path)), *flags.split()]) == 0
    assert "Resize that makes 'y': (1, 2, 20, 31) to (1, 2, 6, 10)\n  Equals" in capsys.readouterr().out


def error_of(capsys, *words):
    assert main(["diagnose", *map(str, words)]) == 2
    printed = capsys.readouterr()
    assert not printed.out and len(printed.err.splitlines()) == 1
    return printed.err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (
            "",
            "'x' has a dynamic shape, with no size for axis 0 ('batch'), axis 2 ('height'), axis 3; "
            "give one, as in --shape x=1,2,64,64",
        ),
        ("--shape batch=1 --shape height=9", "no size for axis 3;"),
        ("--shape 1,3,9,9", "so it cannot be (1, 3, 9, 9)"),
        ("--shape 1,2,2,9", "a positive one for each axis"),
        ("--shape z=9", "none of the model's inputs and axes"),
        ("--shape 1,2,-9,9", "is not like 1,1,64,64"),
        ("--expect mode=nearest", "--expect is not for a model"),
    ],
)
def test_a_missing_or_wrong_shape_is_a_plain_error(flags, words, tmp_path, capsys):
    assert words in error_of(capsys, saved(computed_sizes(), tmp_path), *flags.split())


def test_scales_that_are_an_input_must_be_given(tmp_path, capsys):
    model = model_of([helper.make_node("Resize", ["x", "", "scales"], ["y"])], {"x": IMAGE, "scales": [4]})
    assert "comes from the model's input 'scales'" in error_of(capsys, saved(model, tmp_path))
    np.savez(tmp_path / "given.npz", scales=[1, 1, 2, 3])
    assert "to (1, 3, 14, 30)" in text_of(model, tmp_path, tmp_path / "given.npz")


def test_a_damaged_model_is_a_plain_error(tmp_path, capsys):
    model, path = conv_model("Conv", IMAGE, (2, 3, 3, 3)), tmp_path / "model.onnx"
    whole = model.SerializeToString()
    for content in (b"", b"not a model", whole[:2], whole[: len(whole) // 2], whole[:-17]):
        path.write_bytes(content)
        assert "model.onnx" in error_of(capsys, path)
    model.graph.initializer[0].raw_data = b"1234"
    assert "its weight 'weight' is damaged" in error_of(capsys, saved(model, tmp_path))
    del model.graph.initializer[0]
    assert "reads 'weight', which no earlier node makes" in error_of(capsys, saved(model, tmp_path))
    for wrong in (
        resize_model(IMAGE, mode="lanczos", scales=[1, 1, 2, 2]),
        resize_model(IMAGE, scales=[2, 2]),
    ):
        assert "Resize 'up', with inputs of shapes" in error_of(capsys, saved(wrong, tmp_path))
    assert "takes 5 channels" in error_of(capsys, saved(conv_model("Conv", IMAGE, (2, 5, 3, 3)), tmp_path))


def test_external_weights_load_only_from_beside_the_model(tmp_path, capsys):
    path = tmp_path / "inner" / "model.onnx"
    path.parent.mkdir()
    model = conv_model("Conv", IMAGE, (2, 3, 3, 3))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert diagnose_model(path).matched
    (path.parent / "weights").rename(tmp_path / "weights")
    assert "cannot be read from 'weights'" in error_of(capsys, path)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../weights"
    path.write_bytes(model.SerializeToString())
    assert "cannot be read from '../weights'" in error_of(capsys, path)


def test_functions_are_examined_and_subgraphs_are_named(tmp_path):
    inner = helper.make_node("Resize", ["x", "", "scales"], ["big"], "in a function")
    function = helper.make_function(
        "mine", "Up", ["x", "scales"], ["big"], [inner], [helper.make_opsetid("", 20)]
    )
    hidden = helper.make_node("Resize", ["x", "", "scales"], ["made"], "in a branch")
    branch = helper.make_graph([hidden], "branch", [], [helper.make_tensor_value_info("made", 1, None)])
    nodes = [
        helper.make_node("If", ["yes"], ["chosen"], "if", then_branch=branch, else_branch=branch),
        helper.make_node("Up", ["chosen", "scales"], ["big"], domain="mine"),
        helper.make_node("Secret", ["big"], ["secret"], domain="mine"),
        helper.make_node("Resize", ["secret", "", "scales"], ["y"], "after it"),
    ]
    weights = {"scales": np.float32([1, 1, 2, 2]), "yes": True}
    report = diagnose_model(saved(model_of(nodes, {"x": IMAGE}, weights, functions=[function]), tmp_path))
    assert re.search(r"'in a function.*: \(1, 3, 14, 20\) to \(1, 3, 28, 40\)", report.text)
    assert "Not examined: Resize 'in a branch' lies within If 'if'." in report.text
    assert "Not examined: Resize 'after it' has a shape" in report.text and not report.matched


def test_a_model_with_no_such_node_says_so(tmp_path, capsys):
    path = saved(model_of([helper.make_node("Relu", ["x"], ["y"])], {"x": IMAGE}), tmp_path)
    assert main(["diagnose", str(path)]) == 0
    assert "has no Resize, GridSample, Conv or ConvTranspose node" in capsys.readouterr().out


def test_a_name_stays_text(tmp_path, capsys):
    model = resize_model(
        IMAGE, name="a\n\x1b[2J')", mode="linear", scales=[1, 1, 2, 2], **{RULE: "asymmetric"}
    )
    assert main(["diagnose", str(saved(model, tmp_path))]) == 1
    assert repr("a\n\x1b[2J')") + ":" in capsys.readouterr().out


def test_without_the_packages_the_error_names_the_extra(tmp_path, capsys, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("napari_interp._diagnose.models")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "the extra [onnx]" in error_of(capsys, tmp_path / "model.onnx")
