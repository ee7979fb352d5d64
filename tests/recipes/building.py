"""Steps by the name of their command."""

from napari_interp._recipes.operations import OPERATIONS
from napari_interp._recipes.operations.compare import COMPARISONS
from napari_interp._recipes.steps import Step


def step(command, source, settings):
    record = COMPARISONS[settings["operation"]] if command == "compare" else OPERATIONS[command]
    return Step(record, source, settings)
