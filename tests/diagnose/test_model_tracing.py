"""Given PyTorch's tensors, `diagnose` names the first node of a model that diverges."""

import warnings
from itertools import product

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from napari_interp._cli.main import main
from napari_interp._diagnose.models.report import diagnose_model
from tests.diagnose.models import conv_model, grid_model, model_of, resize_model, saved

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
RULE = "coordinate_transformation_mode"


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.top, self.bottom, self.merge = (
            nn.Sequential(nn.Conv2d(takes, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
            for takes in (1, 4, 8)
        )
        self.back = nn.ConvTranspose2d(4, 4, 3, stride=2, padding=1, output_padding=1)
        self.up = nn.Upsample(scale_factor=2, mode="bilinear")
        self.head = nn.Conv2d(4, 2, 1)

    def forward(self, x):
        top = self.top(x)
        low = self.up(self.back(self.bottom(F.max_pool2d(top, 8))))
        low = F.interpolate(low, size=top.shape[2:], mode="bilinear")
        return self.head(self.merge(torch.cat([top, low], 1)))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The model's bytes, with each BatchNorm folded, and every module's output."""
    torch.manual_seed(0)
    net, x, path = UNet(), torch.randn(1, 1, 24, 40), tmp_path_factory.mktemp("unet") / "unet.onnx"
    for _ in range(20):
        net(x)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(net.eval(), (x,), path, dynamo=False, input_names=["x"], dynamic_axes={"x": [2, 3]})
    tensors = {"input": x.numpy()}
    for name, module in net.named_modules():
        module.register_forward_hook(
            lambda module, inputs, output, name=name: tensors.update(
                {name or "output": output.numpy().copy()}
            )
        )
    with torch.no_grad():
        net(x)
    return path.read_bytes(), tensors


def kept(tensors, way):
    if way == "nameless":
        return {f"t{place}": values for place, values in enumerate(tensors.values())}
    names = {
        "every": tensors,
        "blocks": ("input", "top", "bottom", "merge"),
        "convolutions": ("input", "top.0", "bottom.0", "merge.0"),
        "ends": ("input", "output"),
    }[way]
    return {name: tensors[name] for name in names}


def faulty(content, faults):
    model = onnx.ModelProto.FromString(content)
    for node in model.graph.node:
        for name, value in faults.get(node.name, {}).items():
            (attribute,) = [one for one in node.attribute if one.name == name]
            attribute.CopyFrom(helper.make_attribute(name, value))
    return model


def report_on(model, folder, **tensors):
    np.savez(folder / "tensors.npz", **{name: np.asarray(values) for name, values in tensors.items()})
    return diagnose_model(saved(model, folder), [folder / "tensors.npz"])


def test_rounding_and_a_folded_batch_norm_are_no_divergence(exported, tmp_path):
    content, tensors = exported
    report = report_on(faulty(content, {}), tmp_path, **tensors, stray=np.arange(5.0))
    assert report.matched and "No node diverges: the model's output equals" in report.text
    assert "folded BatchNorm: 'top.0', 'bottom.0', 'merge.0'." in report.text
    assert "Not matched: 'stray'." in report.text
    partly = report_on(faulty(content, {}), tmp_path, **kept(tensors, "convolutions"))
    assert partly.matched and "The rest is not checked" in partly.text


FAULTS = {
    "unhooked": ({"/Resize": {RULE: "align_corners"}}, f"{RULE} from 'align_corners' to 'half_pixel'"),
    "two": ({"/up/Resize": {RULE: "asymmetric"}, "/Resize": {RULE: "asymmetric"}}, "to 'half_pixel'"),
    "pads": ({"/back/ConvTranspose": {"pads": [0, 0, 2, 2]}}, "pads from [0, 0, 2, 2] to [1, 1, 1, 1]"),
}


@pytest.mark.parametrize(
    ("fault", "way"),
    [
        *product(["unhooked"], ["every", "nameless", "convolutions"]),
        ("two", "ends"),
        ("two", "every"),
        ("pads", "blocks"),
    ],
)
def test_the_first_faulty_node_is_named_whatever_was_saved(exported, fault, way, tmp_path):
    faults, advice = FAULTS[fault]
    content, tensors = exported
    report = report_on(faulty(content, faults), tmp_path, **kept(tensors, way))
    assert report.conclusion.startswith("The first node that diverges is") and not report.matched
    assert f"{next(iter(faults))!r}:" in report.conclusion and advice in report.text


def reweighted(content, name, change):
    model = faulty(content, {})
    (tensor,) = [one for one in model.graph.initializer if one.name == name]
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), name))
    return model


def test_wrong_weights_are_named_or_else_more_is_asked_for(exported, tmp_path):
    content, tensors = exported
    flipped = reweighted(content, "back.weight", lambda weight: weight[..., ::-1])
    assert "diverges is ConvTranspose '/back/" in report_on(flipped, tmp_path, **tensors).conclusion
    unsure = report_on(flipped, tmp_path, **kept(tensors, "blocks"))
    assert unsure.divergence.place is None and not unsure.matched
    assert "Save the outputs of more modules. The fault is in one of ConvTranspose" in unsure.text
    for name in ("back", "head"):
        text = report_on(reweighted(content, f"{name}.bias", lambda bias: bias + 1), tmp_path, **tensors).text
        assert f" '/{name}/Conv" in text.splitlines()[1] and "check its weight and bias" in text


def test_a_node_that_samples_nothing_is_named_too(exported, tmp_path):
    content, tensors = exported
    model = faulty(content, {})
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "LeakyRelu"
    assert report_on(model, tmp_path, **tensors).conclusion.endswith("is LeakyRelu '/top/top.2/Relu'")


def test_files_and_folders_on_the_command_line(exported, tmp_path, capsys, monkeypatch):
    content, tensors = exported
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hooks").mkdir()
    for name, values in tensors.items():
        np.save(f"hooks/{name}.npy", values)
    for faults, status in (({}, 0), ({"/up/Resize": {"mode": "nearest"}}, 1)):
        saved(faulty(content, faults), tmp_path)
        for files in (["hooks"], ["hooks/input.npy", "hooks/output.npy"]):
            assert main(["diagnose", "model.onnx", *files]) == status
            assert ("Change mode from 'nearest' to 'linear'" in capsys.readouterr().out) == bool(faults)
    np.savez("objects.npz", input=np.array([{}]))
    torch.save({}, "tensors.pt")
    for name, words in (
        ("objects.npz", "real numbers"),
        ("tensors.pt", "pickles are never loaded"),
        ("hooks/up.npy", "save that input too"),
    ):
        assert main(["diagnose", "model.onnx", name]) == 2
        assert words in capsys.readouterr().err


def test_the_runtime_is_blamed_where_the_attributes_are_right(tmp_path):
    model = resize_model((1, 1, 3, 26), sizes=[1, 1, 3, 64], nearest_mode="floor", **{RULE: "asymmetric"})
    x = torch.randn(1, 1, 3, 26)
    text = report_on(model, tmp_path, x=x, y=F.interpolate(x, (3, 64))).text
    assert "No attribute is wrong.\n  ONNX Runtime departs" in text


def test_a_grid_sampler_and_half_precision(tmp_path):
    x, grid = torch.randn(1, 2, 6, 7), torch.rand(1, 9, 4, 2) * 3 - 1.5
    y = F.grid_sample(x, grid, padding_mode="border", align_corners=True)
    text = report_on(grid_model((1, 2, 6, 7)), tmp_path, a=x, b=grid, c=y).text
    assert "Change padding_mode from 'zeros' to 'border' and align_corners from 0 to 1." in text
    half = resize_model((1, 2, 6, 7), dtype="float16", mode="linear", sizes=[1, 2, 13, 9])
    assert report_on(half, tmp_path, x=x, y=F.interpolate(x, (13, 9), mode="bilinear")).matched


def test_what_no_attribute_gives_is_found_by_the_search(tmp_path):
    x = torch.randn(1, 3, 9, 10)
    model = conv_model("Conv", x.shape, (2, 3, 3, 3), pads=[1] * 4)
    weight, bias = (torch.tensor(numpy_helper.to_array(one)) for one in model.graph.initializer)
    y = F.conv2d(F.pad(x, (1,) * 4, mode="circular"), weight, bias)
    assert "circular" in report_on(model, tmp_path, x=x, y=y).text
    y = F.interpolate(x, scale_factor=1.37, mode="bilinear")
    text = report_on(resize_model(x.shape, mode="linear", sizes=y.shape), tmp_path, x=x, y=y).text
    assert "Change scales to [1.0, 1.0, 1.37, 1.37] (in place of sizes)" in text


def test_an_operator_that_the_runtime_lacks(tmp_path):
    nodes = [
        helper.make_node("Secret", ["x"], ["secret"], domain="mine"),
        helper.make_node("Resize", ["secret", "", "scales"], ["y"], "up", mode="linear"),
    ]
    model = model_of(nodes, {"x": (1, 1, 4, 5)}, {"scales": np.float32([1, 1, 2, 2])})
    model.graph.value_info.append(helper.make_tensor_value_info("secret", 1, (1, 1, 4, 5)))
    x = torch.randn(1, 1, 4, 5)
    y = F.interpolate(x.sin(), scale_factor=2, mode="bilinear", align_corners=True)
    blind = report_on(model, tmp_path, x=x, y=y)
    assert not blind.matched and "save its output under the name 'secret'" in blind.text
    assert "to 'align_corners'" in report_on(model, tmp_path, x=x, secret=x.sin(), y=y).text
