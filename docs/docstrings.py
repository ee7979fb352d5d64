"""A griffe extension that makes the site show parameters as the source has them.

Left alone, griffe takes the first of a list of choices for the default, and drops the words after that list.
"""

import inspect
import re

import griffe

PARAMETER = re.compile(r"(?m)^(\w+(?:, \w+)*) : (.+)$")


class ParametersAsWritten(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_) -> None:
        if not obj.docstring or "\nParameters\n" not in obj.docstring.value:
            return
        entries = PARAMETER.findall(obj.docstring.value)
        types = {name: text for names, text in entries for name in names.split(", ")}
        for section in obj.docstring.parsed:
            if section.kind is griffe.DocstringSectionKind.parameters:
                for parameter in section.value:
                    parameter.annotation = types.get(parameter.name)
                    parameter.value = None  # The signature above the table has the defaults.

        # A default that is a private constant is shown by its value.
        for parameter in obj.parameters:
            if isinstance(parameter.default, griffe.ExprName):
                signature = inspect.signature(griffe.dynamic_import(obj.path))
                parameter.default = repr(signature.parameters[parameter.name].default)
