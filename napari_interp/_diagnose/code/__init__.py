"""Write an answer as Python that makes `y` from `x`, and run that before anyone sees it.

`ours.py` and `steps.py` write it in our own names, and `others.py` in those of other libraries. Each may
offer several spellings, of which `running.py` keeps the first that reproduces the answer on random values.
"""
