"""The public surface of the installed package, as plain data."""

import argparse
import inspect

import npe2

import napari_interp
from napari_interp import ascend, functional, ndimage, testing
from napari_interp._cli.main import make_parser
from tests.names import own_names


def signatures():
    """For each public name, its parameters as [name, kind, the default's repr or None]."""
    return {
        f"{module.__name__}.{name}": [
            [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
            for one in inspect.signature(getattr(module, name)).parameters.values()
        ]
        for module in (napari_interp, functional, ndimage, testing, ascend)
        for name in own_names(module)
    }


def commands(parser=None):
    """For each command, its flags with how many values each takes, and its positional arguments in order."""
    parser = parser or make_parser()
    flags, positional, below = {}, [], {}
    # argparse has no public way to list what a parser takes.
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for child in action.choices.values():
                below |= commands(child)
        elif action.option_strings:
            flags |= dict.fromkeys(action.option_strings, str(action.nargs))
        else:
            positional.append(str(action.nargs))
    return {parser.prog: {"flags": flags, "positional": positional}} | below


def plugin():
    offered = npe2.PluginManifest.from_distribution("napari-interp").contributions
    return {
        "widgets": [widget.display_name for widget in offered.widgets],
        "samples": [sample.key for sample in offered.sample_data],
    }


def surface():
    return {"signatures": signatures(), "commands": commands(), "plugin": plugin()}
