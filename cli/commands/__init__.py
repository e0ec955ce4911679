"""Each module is the command of that name, and exports it as `command`."""
