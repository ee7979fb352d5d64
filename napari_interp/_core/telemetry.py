"""Keep the libraries that we run from reporting on their use."""

import os


def decline_telemetry() -> None:
    """Call this before ONNX Runtime is first imported, which otherwise reports its use to Microsoft."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
