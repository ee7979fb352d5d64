"""Controls, and the form that an operation's record lays them out in."""
