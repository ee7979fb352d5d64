"""`napari-interp ascend`: the generator and the runner of the ConvBias example, without an NPU."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from napari_interp._cli.flags import add_command
from napari_interp._io.atomic import replacing
from napari_interp._io.errors import checked_path
from napari_interp.ascend._bin import little_endian
from napari_interp.ascend._conv_bias import check_result, generate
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


def add_commands(subparsers: Any) -> None:
    summary = "make and check data for the ConvBias example of Huawei's CATLASS, with no NPU"
    parser = add_command(
        subparsers, "ascend", summary, f"gen-data {_GENERATE_EXAMPLE}", f"conv-bias {_COMPARE_EXAMPLE}"
    )
    commands = parser.add_subparsers(dest="ascend_command", metavar="COMMAND", required=True)
    _add_gen_data(commands)
    _add_conv_bias(commands)


def _add_case(parser: argparse.ArgumentParser, arguments: str) -> None:
    parser.add_argument("arguments", nargs="+", metavar="ARGS", help=arguments)
    parser.add_argument("--data", default="data", metavar="DIR", help="the files' folder (default: data)")


def _add_gen_data(commands: Any) -> None:
    parser = add_command(commands, "gen-data", f"write {', '.join(FILES)}", _GENERATE_EXAMPLE)
    _add_case(parser, f"{GENERATOR_ARGUMENTS} ({' or '.join(HALF_TYPES)})")
    parser.add_argument("--seed", type=int, default=0, help="of the random values (default: 0)")
    parser.add_argument("--force", action="store_true", help="overwrite existing files")
    parser.set_defaults(run=_gen_data)


def _add_conv_bias(commands: Any) -> None:
    summary = "compare a result with golden.bin; exit with 1 if it is wrong"
    with_dump = f"{_COMPARE_EXAMPLE} --result out.bin"
    parser = add_command(commands, "conv-bias", summary, _COMPARE_EXAMPLE, with_dump)
    _add_case(parser, f"{RUNNER_ARGUMENTS}; the device is ignored")
    parser.add_argument("--dtype", choices=HALF_TYPES, default="float16", help="(default: float16)")
    result = "a device's output buffer, NDC1HWC0 in that dtype (default: convolve the files here)"
    parser.add_argument("--result", metavar="FILE", help=result)
    parser.set_defaults(run=_conv_bias)


def _warn(*texts: str | None) -> None:
    for text in filter(None, texts):
        print(f"warning: {text}", file=sys.stderr)


def _gen_data(args: argparse.Namespace) -> int:
    problem, folder = parse_generator(split_words(" ".join(args.arguments))), checked_path(args.data)
    _check_destination(folder, args.force)
    _warn(problem.l1_warning)
    arrays = generate(problem, args.seed)
    folder.mkdir(parents=True, exist_ok=True)
    # No file takes its place until all four are written.
    with ExitStack() as stack:
        for name, array in arrays.items():
            stack.enter_context(replacing(folder / name)).write_bytes(little_endian(array))
    print(f"Wrote {', '.join(FILES)} to {folder}.")
    print("The runner's arguments:", *problem.runner_arguments)
    return 0


def _check_destination(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; give --data a folder")
    if not force and (taken := [name for name in FILES if os.path.lexists(folder / name)]):
        raise FileExistsError(
            f"{folder} already holds {', '.join(taken)}; add --force to overwrite, or choose another --data"
        )


def _conv_bias(args: argparse.Namespace) -> int:
    problem = parse_runner(split_words(" ".join(args.arguments)), args.dtype)
    _warn(problem.l1_warning)
    dump = None if args.result is None else checked_path(args.result)
    outcome, warnings = check_result(problem, checked_path(args.data), dump)
    _warn(*warnings)
    print(outcome.report)
    return 1 if outcome.count else 0
