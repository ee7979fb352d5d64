"""`diagnose`: name the convention behind another tool's output, or examine an ONNX model."""

import argparse
from typing import Any

from napari_interp._cli import session
from napari_interp._cli.flags import add_command, add_path
from napari_interp._io.formats.npy import write_array
from napari_interp._recipes.options import flag_of
from napari_interp._recipes.tensors import DUMP_LAYOUTS, is_dump, read_grid, read_numbers, read_tensor
from napari_interp.ascend._bin import DTYPES

_DESCRIPTION = """Find how INPUT became OUTPUT.
With --expect, name the bug in an OUTPUT that should have been that call's.
Exits with 0 for a match and 1 for none.

A .npy file is (N, C, D, H, W), (N, C, H, W), or a lone volume, image or line. Any other volume file is read
in its stored order, and its geometry is not used. A .bin or .raw file is a little-endian dump.

If INPUT is an .onnx model, list its Resize, GridSample, Conv and ConvTranspose nodes, each with the PyTorch
call that it equals. If PyTorch's tensors follow it, name the first node that diverges. They are the model's
input, its output and any hooked modules' outputs, as .npz files, .npy files or folders of them."""

_EXAMPLES = (
    "input.npy onnx_output.npy",
    "input.npy output.npy --expect \"interpolate(mode='trilinear', align_corners=True)\"",
    "input.npy output.npy --grid grid.npy --expect padding_mode=border --residual residual.npy",
    'input.npy output.npy --weight w.npy --bias b.npy --expect "conv3d(stride=2, padding=1)"',
    "x.bin y.bin --input-shape 1 4 8 16 16 --output-shape 1 4 16 32 32 --dtype float16",
    "model.onnx --shape 1,1,96,96,96",
    "model.onnx tensors.npz",
    "model.onnx input.npy torch_output.npy",
)
_SHAPE = (
    "Sizes for a model's dynamic axes: 1,1,64,64, or INPUT=1,1,64,64, or AXIS=64 for an axis with a name. "
    "Repeat it for more inputs or axes."
)
_ONLY_FOR_ARRAYS = (
    "expect",
    "grid",
    "weight",
    "bias",
    "residual",
    "output_shape",
    "dtype",
    "output_dtype",
    "grid_dtype",
    "layout",
)
_EXPECT = (
    "The call of interpolate, grid_sample or conv3d that OUTPUT should equal, or just its options. "
    "The size is OUTPUT's unless it is given."
)


def add_commands(commands: Any) -> None:
    summary = "explain another tool's resize, warp or convolution, name its bug, or examine an ONNX model"
    parser = add_command(commands, "diagnose", summary, *_EXAMPLES, description=_DESCRIPTION)
    add_path(parser, "input", "INPUT", "what the other tool was given, or an .onnx model")
    add_path(
        parser,
        "outputs",
        "OUTPUT",
        "what it returned, or PyTorch's tensors for a model",
        nargs="*",
        default=[],
    )
    parser.add_argument("--shape", action="append", default=[], metavar="SIZES", help=_SHAPE)
    parser.add_argument("--expect", metavar="CALL", help=_EXPECT)
    add_path(
        parser, "--grid", "FILE", "The grid, flow or theta that it sampled at: .npy, or a dump of a grid."
    )
    add_path(parser, "--weight", "FILE", "The kernel that it convolved with: .npy.")
    add_path(parser, "--bias", "FILE", "The bias that goes with it: .npy.")
    residual = "Write OUTPUT minus the expected result, or the best candidate's, to this .npy file."
    add_path(parser, "--residual", "FILE", residual)
    session.add_force(parser)
    dumps = parser.add_argument_group("raw dumps")
    for name in ("input", "output"):
        described = f"N C D H W or D H W of {name.upper()}, whatever the layout."
        dumps.add_argument(f"--{name}-shape", type=int, nargs="+", metavar="N", help=described)
    dumps.add_argument("--dtype", choices=DTYPES, help="The type of the values.")
    dumps.add_argument("--output-dtype", choices=DTYPES, help="OUTPUT's type, if it is not --dtype.")
    dumps.add_argument("--grid-dtype", choices=DTYPES, help="The grid's type, if it is not --dtype.")
    dumps.add_argument("--layout", choices=DUMP_LAYOUTS, help="Of INPUT and OUTPUT. Default: NCDHW.")
    parser.set_defaults(run=_run)


def _check_dump_flags(args: argparse.Namespace) -> None:
    """Refuse a flag that would be ignored, since it shows that a file is not what the user thinks."""
    both = [args.input, args.output]
    files_of_flags = {
        "input_shape": [args.input],
        "output_shape": [args.output],
        "output_dtype": [args.output],
        "grid_dtype": [args.grid],
        "dtype": [*both, args.grid],
        "layout": both,
    }
    for flag, paths in files_of_flags.items():
        if getattr(args, flag) and not any(path and is_dump(path) for path in paths):
            raise ValueError(f"{flag_of(flag)} is only for a raw .bin or .raw file; leave it out")


def _check_residual(args: argparse.Namespace) -> None:
    inputs = args.input, args.output, args.grid, args.weight, args.bias
    if args.residual.resolve() in [path.resolve() for path in inputs if path]:
        raise ValueError(
            f"{args.residual} is one of the files to compare; choose another name for the residual"
        )
    session.check_new_file(args.residual, ".npy", "the residual is a plain array", args.force)


def _answer(source: Any, output: Any, others: dict[str, Any], expected: str | None, progress: Any) -> Any:
    # The other commands should not wait for these imports.
    from napari_interp._diagnose import investigate
    from napari_interp._diagnose.faults.examination import examine
    from napari_interp._diagnose.faults.expecting import typed_call

    if expected is None:
        return investigate(source, output, **others, progress=progress)
    return examine(output, typed_call(expected, output, source, **others), progress)


def _run_on_model(args: argparse.Namespace) -> int:
    for flag in _ONLY_FOR_ARRAYS:
        if getattr(args, flag):
            raise ValueError(f"{flag_of(flag)} is not for a model; leave it out")
    from napari_interp._diagnose.models.report import diagnose_model

    shapes = [",".join(map(str, args.input_shape))] if args.input_shape else []
    with session.progress_bar("diagnosing") as progress:
        report = diagnose_model(args.input, args.outputs, shapes + args.shape, progress=progress)
    print(report.text)
    return 0 if report.matched else 1


def _run(args: argparse.Namespace) -> int:
    if args.input.suffix.lower() == ".onnx":
        return _run_on_model(args)
    if len(args.outputs) != 1 or args.shape:
        raise ValueError(
            "give INPUT and one OUTPUT, with no --shape, or else a model whose name ends in .onnx"
        )
    args.output = args.outputs[0]
    _check_dump_flags(args)
    if args.residual:
        _check_residual(args)
    layout = args.layout or "NCDHW"
    source = read_tensor(args.input, shape=args.input_shape, dtype=args.dtype, layout=layout)
    output = read_tensor(
        args.output, shape=args.output_shape, dtype=args.output_dtype or args.dtype, layout=layout
    )
    grid = read_grid(args.grid, output, dtype=args.grid_dtype or args.dtype) if args.grid else None
    weight, bias = (read_numbers(path) if path else None for path in (args.weight, args.bias))
    others = {"grid": grid, "weight": weight, "bias": bias}
    with session.progress_bar("diagnosing") as progress:
        found = _answer(source, output, others, args.expect, progress)
    print(found.text)
    if args.residual:
        if found.residual is None:
            raise ValueError(
                f"OUTPUT has the wrong shape, so there is no residual to write to {args.residual}"
            )
        write_array(found.residual, args.residual)
    return 0 if found.matched else 1
