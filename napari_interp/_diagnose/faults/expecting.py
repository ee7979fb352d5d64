"""Read the call that a user typed or pasted as what an output should be. It is parsed, and never run."""

import ast
import inspect
import re
from contextlib import suppress
from typing import Any

from napari_interp._core.arrays import Array
from napari_interp._diagnose.faults.calls import Call, make_call
from napari_interp._diagnose.faults.functions import ARRAYS, FORWARD, FUNCTIONS, bound
from napari_interp._diagnose.given import as_tensor

_MOST_CHARACTERS = 2000
_EXAMPLE = "such as interpolate(mode='trilinear', align_corners=True), or just align_corners=True"
_PLAIN = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u00a0": " ", "\u2212": "-", "\ufeff": ""}
)
"""The plain characters for those that a word processor or a web page puts into pasted code."""
_CONSTANTS = {"true": True, "false": False, "none": None}
_TEXT_OPTIONS = ("mode", "padding_mode", "padding", "coordinates", "rounding", "method", "backend")
_PYTORCH_MODULES = ("F", "torch.nn.functional", "nn.functional")
_NEEDS = {
    "interpolate": "no grid and no weight",
    "grid_sample": "a grid",
    "conv2d": "a weight of four axes and no grid",
    "conv3d": "a weight of five axes and no grid",
    "conv_transpose3d": "a weight of five axes and no grid",
}


def _number(node: ast.expr) -> Any:
    """Take a number, a fraction, a truth value or None, or a sequence of those."""
    if isinstance(node, ast.Name) and node.id.lower() in _CONSTANTS:
        return _CONSTANTS[node.id.lower()]
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_number, node.elts))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return _number(node.left) / _number(node.right)
    if not isinstance(value := ast.literal_eval(node), int | float | None):
        raise TypeError
    return value


def _value(name: str, node: ast.expr) -> Any:
    """Take an option's value. A word may have lost its quotes to a shell."""
    text = node.value if isinstance(node, ast.Constant) else ast.unparse(node).replace(" - ", "-")
    if name in _TEXT_OPTIONS and isinstance(text, str) and re.fullmatch(r"[A-Za-z][\w-]*", text):
        return text
    try:
        return _number(node)
    except (ValueError, TypeError, ZeroDivisionError):
        raise ValueError(f"the expected call has {name}={ast.unparse(node)}; give the value itself") from None


def _parsed(text: str) -> ast.Call:
    """Give a call, or a bare name or bare keywords as one. The function of bare keywords is called "_"."""
    # A pasted line may assign the call's result, which looks like a keyword until its value is seen.
    pasted = re.sub(r"^\w+\s*=\s*(?=[\w.]*(?:interpolate|grid_sample|conv\w+)\()", "", text)
    for source in (pasted, f"_({text})"):
        with suppress(SyntaxError, ValueError):
            node = ast.parse(source, mode="eval").body
            if isinstance(node, ast.Name | ast.Attribute):
                return ast.Call(node, [], [])
            if isinstance(node, ast.Call):
                return node
    raise ValueError(f"the expected call is {text!r}; write it as Python, {_EXAMPLE}")


def _function_name(node: ast.Call, arrays: dict[str, Any]) -> str:
    """Name the function that takes these arrays, and check that the typed call is of no other."""
    suited = "grid_sample" if "grid" in arrays else "interpolate"
    if "weight" in arrays and "grid" not in arrays:
        suited = "conv2d" if arrays["weight"].ndim == 4 else "conv3d"
    name = ast.unparse(node.func).rpartition(".")[2]
    if name in FUNCTIONS and name not in FORWARD:
        raise ValueError(f"the expected call is of {name}; test a backward pass with testing.assert_matches")
    if name not in ("_", *FORWARD):
        raise ValueError(f"the expected call is of {name!r}; give one of {', '.join(FORWARD)}, {_EXAMPLE}")
    is_transposed = name == "conv_transpose3d" or any(one.arg == "output_padding" for one in node.keywords)
    if is_transposed and suited == "conv3d":
        suited = "conv_transpose3d"
    if name not in ("_", suited):
        raise ValueError(
            f"the expected call is of {name}, which takes {_NEEDS[name]}; give the arrays that it needs"
        )
    return suited


def typed_call(text: str, output: Array, source: Array, **others: Array | None) -> Call:
    """Check the call that `text` describes. `others` are its grid, weight and bias, of which any may be None.

    The call may name its arrays, as pasted code does. A resize with no size has the output's.
    """
    if len(text) > _MOST_CHARACTERS:
        raise ValueError(f"the expected call has {len(text)} characters, and the limit is {_MOST_CHARACTERS}")
    arrays = {"input": source} | {name: array for name, array in others.items() if array is not None}
    node = _parsed(text.translate(_PLAIN).strip())
    name = _function_name(node, arrays)
    parameters = list(inspect.signature(FUNCTIONS[name]).parameters)
    lacks_input = node.args and isinstance(node.args[0], ast.Constant | ast.Tuple)
    if lacks_input or len(node.args) > len(parameters):
        raise ValueError(f"the expected call is {text!r}; give its options by name, {_EXAMPLE}")
    typed = dict(zip(parameters, node.args))
    typed |= {keyword.arg or "**": keyword.value for keyword in node.keywords}
    if "bias" in typed and "bias" not in arrays and ast.unparse(typed["bias"]) != "None":
        raise ValueError("the expected call has a bias; give that array too")
    options = {key: _value(key, value) for key, value in typed.items() if key not in ARRAYS}
    if name == "interpolate":
        if "mode" not in options and ast.unparse(node.func).rpartition(".")[0] in _PYTORCH_MODULES:
            raise ValueError("PyTorch's interpolate is nearest by default, and ours is linear; give the mode")
        if options.get("size") is None and options.get("scale_factor") is None:
            options["size"] = output.shape[2:]
    arguments = bound(FUNCTIONS[name], (), arrays | options)
    return make_call(FUNCTIONS[name], arguments, as_tensor("output", output).shape[2:])
