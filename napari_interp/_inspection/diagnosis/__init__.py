"""Name the convention behind another tool's resize or grid sampling."""

from napari_interp._inspection.diagnosis.investigation import diagnose, investigate
from napari_interp._inspection.diagnosis.report import Candidate, Report

__all__ = ["Candidate", "Report", "diagnose", "investigate"]
