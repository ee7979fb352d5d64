"""Find the pipeline that agrees best with the tool's output. Start reading at `finding.py`.

Plain guesses come first (`beam.py`). They start from the common conventions and are varied (`variants.py`)
within what tools offer (`catalogue.py`), have their numbers fitted (`fitting.py`, `factors.py`), and are put
in order (`ranking.py`). If none matches, steps are added (`steps/`). A convolution has no positions to fit,
and only its settings are searched (`convolutions.py`).
"""
