"""Files in and out: a module per format, and one table of them in `files`. Only this package knows LPS."""
