"""`napari-interp ascend`: test data for five Ascend operators, and the checks of their results.

Each command imports its work late, so that the others need not wait for the modules that name a bug.
"""

import argparse
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

from napari_interp._cli.flags import add_command
from napari_interp._io.atomic import replacing
from napari_interp._io.errors import checked_path
from napari_interp.ascend._bin import DTYPES, GOLDEN_ITSELF, little_endian
from napari_interp.ascend._contract import (
    DEFAULT_PRODUCT,
    GRID_SAMPLER,
    GRID_SAMPLER_BACKWARD,
    UPSAMPLE,
    UPSAMPLE_BACKWARD,
)
from napari_interp.ascend._problem import (
    FILES,
    GENERATOR_ARGUMENTS,
    HALF_TYPES,
    RUNNER_ARGUMENTS,
    parse_generator,
    parse_runner,
    split_words,
)

_GENERATE_EXAMPLE = "32 64 1 32 48 128 1 1 1 1 1 1 1 1 1 0 0 0 float16"
_COMPARE_EXAMPLE = "32 1 4 32 48 16 128 1 1 1 1 1 1 1 1 1 0 0 0 0"
_SHAPES = "--input-shape 2 4 8 16 20 --output-size 12 20 35"


def add_commands(subparsers: Any) -> None:
    summary = (
        "make and check data for Huawei's ConvBias example, two samplers and their gradients, with no NPU"
    )
    parser = add_command(
        subparsers, "ascend", summary, f"gen-data {_GENERATE_EXAMPLE}", f"conv-bias {_COMPARE_EXAMPLE}"
    )
    commands = parser.add_subparsers(dest="ascend_command", metavar="COMMAND", required=True)
    _add_gen_data(commands)
    _add_conv_bias(commands)
    _add_grid_sampler(commands, "gen-grid-sampler", GRID_SAMPLER)
    _add_grid_sampler(commands, "gen-grid-sampler-backward", GRID_SAMPLER_BACKWARD)
    _add_upsample(commands, "gen-upsample", UPSAMPLE)
    _add_upsample(commands, "gen-upsample-backward", UPSAMPLE_BACKWARD)
    _add_compare(commands)


def _add_case(parser: argparse.ArgumentParser, arguments: str) -> None:
    parser.add_argument("arguments", nargs="+", metavar="ARGS", help=arguments)
    _add_folder(parser)


def _add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", default="data", metavar="DIR", help="the files' folder (default: data)")


def _add_writing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="of the random values (default: 0)")
    parser.add_argument("--force", action="store_true", help="overwrite existing files")


def _add_gen_data(commands: Any) -> None:
    parser = add_command(commands, "gen-data", f"write {', '.join(FILES)}", _GENERATE_EXAMPLE)
    _add_case(parser, f"{GENERATOR_ARGUMENTS} ({' or '.join(HALF_TYPES)})")
    _add_writing(parser)
    parser.set_defaults(run=_gen_data)


def _add_conv_bias(commands: Any) -> None:
    summary = "compare a result with golden.bin and name its bug; exit with 1 if it is wrong"
    with_dump = f"{_COMPARE_EXAMPLE} --result out.bin"
    parser = add_command(commands, "conv-bias", summary, _COMPARE_EXAMPLE, with_dump)
    _add_case(parser, f"{RUNNER_ARGUMENTS}; the device is ignored")
    parser.add_argument("--dtype", choices=HALF_TYPES, default="float16", help="(default: float16)")
    result = "a device's output buffer, NDC1HWC0 in that dtype (default: convolve the files here)"
    parser.add_argument("--result", metavar="FILE", help=result)
    parser.set_defaults(run=_conv_bias)


def _add_sampler(commands: Any, name: str, operator: str, example: str) -> argparse.ArgumentParser:
    summary = f"write inputs, golden results and case.json for {operator}"
    parser = add_command(commands, name, summary, f"{_SHAPES} {example}")
    shape = {"nargs": 5, "metavar": tuple("NCDHW")}
    size = {"nargs": 3, "metavar": tuple("DHW")}
    of_input = "of the forward operator's input, whatever the format"
    parser.add_argument("--input-shape", type=int, required=True, help=of_input, **shape)
    parser.add_argument("--output-size", type=int, required=True, help="in voxels", **size)
    parser.add_argument("--dtype", choices=DTYPES, default="float32", help="(default: float32)")
    parser.add_argument("--format", choices=("NCDHW", "NDHWC"), default="NCDHW", help="(default: NCDHW)")
    parser.add_argument("--align-corners", action="store_true", help="align the end voxels' centres")
    product = f"whose rules apply (default: {DEFAULT_PRODUCT})"
    parser.add_argument("--product", default=DEFAULT_PRODUCT, help=product)
    _add_folder(parser)
    _add_writing(parser)
    parser.set_defaults(run=_gen_sampler, operator=operator)
    return parser


def _add_grid_sampler(commands: Any, name: str, operator: str) -> None:
    parser = _add_sampler(commands, name, operator, "--padding-mode 1 --dtype float16")
    kernels = "0 bilinear (default), 1 nearest"
    paddings = "0 zeros (default), 1 border, 2 reflection"
    parser.add_argument("--interpolation-mode", type=int, default=0, metavar="N", help=kernels)
    parser.add_argument("--padding-mode", type=int, default=0, metavar="N", help=paddings)


def _add_upsample(commands: Any, name: str, operator: str) -> None:
    parser = _add_sampler(commands, name, operator, "--align-corners")
    scales = "used if all three are positive (default: 0 0 0)"
    parser.add_argument("--scales", type=float, nargs=3, default=(0, 0, 0), metavar=tuple("DHW"), help=scales)


def _add_compare(commands: Any) -> None:
    summary = "check a sampler's result or its gradients, and name the bug; exit with 1 if one is wrong"
    both = "--result input_grad.bin --grid-result grid_grad.bin"
    parser = add_command(commands, "compare", summary, "--result out.bin", both)
    _add_folder(parser)
    result = "a device's output buffer, which for a backward operator is the input's gradient"
    parser.add_argument("--result", metavar="FILE", help=result)
    of_grid = f"the grid's gradient from {GRID_SAMPLER_BACKWARD}, with or without --result"
    parser.add_argument("--grid-result", metavar="FILE", help=of_grid)
    parser.set_defaults(run=_compare)


def _warn(*texts: str | None) -> None:
    for text in filter(None, texts):
        print(f"warning: {text}", file=sys.stderr)


def _gen_data(args: argparse.Namespace) -> int:
    from napari_interp.ascend._conv_bias import generate

    problem = parse_generator(split_words(" ".join(args.arguments)))
    folder = checked_path(args.data)
    _check_destination(folder, FILES, args.force)
    _warn(problem.l1_warning)
    _write(folder, {name: little_endian(array) for name, array in generate(problem, args.seed).items()})
    print("The runner's arguments:", *problem.runner_arguments)
    return 0


def _gen_sampler(args: argparse.Namespace) -> int:
    from napari_interp.ascend._sampling_case import CASE, SamplingCase

    given = {field.name: getattr(args, field.name) for field in fields(SamplingCase) if field.name in args}
    case, folder = SamplingCase(**given), checked_path(args.data)
    _check_destination(folder, [*case.files, CASE], args.force)
    _write(folder, case.generate(args.seed))
    return 0


def _write(folder: Path, contents: Mapping[str, bytes | memoryview]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # No file takes its place until all are written.
    with ExitStack() as stack:
        for name, content in contents.items():
            stack.enter_context(replacing(folder / name)).write_bytes(content)
    print(f"Wrote {', '.join(contents)} to {folder}.")


def _check_destination(folder: Path, names: Iterable[str], force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; give --data a folder")
    if not force and (taken := [name for name in names if os.path.lexists(folder / name)]):
        raise FileExistsError(
            f"{folder} already holds {', '.join(taken)}; add --force to overwrite, or choose another --data"
        )


def _compare(args: argparse.Namespace) -> int:
    from napari_interp.ascend._sampling_case import GOLDEN, GOLDEN_GRID, read_case

    given = {GOLDEN: args.result, GOLDEN_GRID: args.grid_result}
    if not (dumps := {name: checked_path(path) for name, path in given.items() if path}):
        raise ValueError("there is nothing to compare; give your kernel's output as --result FILE")
    folder = checked_path(args.data)
    case = read_case(folder)
    if args.grid_result and GOLDEN_GRID not in case.goldens:
        raise ValueError(
            f"{folder} is a case of {case.operator}, with no grid's gradient; give only --result"
        )
    findings = case.examine(folder, dumps)
    if findings.matched:
        print("Compare success.", *findings.notes, sep="\n")
        if any(path.resolve() == (folder / name).resolve() for name, path in dumps.items()):
            print(GOLDEN_ITSELF)
    else:
        print(f"Compare failed. Error count: {findings.wrong}\n{findings.text}")
    if len(dumps) < len(case.goldens):
        tensor, flag = ("grid", "--grid-result") if args.result else ("input", "--result")
        print(f"The {tensor}'s gradient was not compared; give it as {flag} FILE.")
    return 0 if findings.matched else 1


def _conv_bias(args: argparse.Namespace) -> int:
    from napari_interp.ascend._conv_bias import check_result

    problem = parse_runner(split_words(" ".join(args.arguments)), args.dtype)
    _warn(problem.l1_warning)
    dump = None if args.result is None else checked_path(args.result)
    outcome, warnings = check_result(problem, checked_path(args.data), dump)
    _warn(*warnings)
    print(outcome.report)
    return 1 if outcome.count else 0
