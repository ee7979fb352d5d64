"""A recipe over a whole data set: finding its cases, running them, and the report."""
