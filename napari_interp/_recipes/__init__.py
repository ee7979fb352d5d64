"""What the widgets and the command line share: options, and the calls that they stand for."""
