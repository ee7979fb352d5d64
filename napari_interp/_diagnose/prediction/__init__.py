"""Work out the output that a pipeline would give. Start reading at `values.py`."""
