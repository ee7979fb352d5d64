"""Files in and out: a module per format, with their table in `recognition`. Only this package knows LPS."""
