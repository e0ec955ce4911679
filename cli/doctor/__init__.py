"""The checks of `doctor`. Each reads through the clients that a run uses, and writes to no service."""
