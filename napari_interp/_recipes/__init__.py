"""What the widgets and the command line share: a record for each operation, and steps that call them."""
