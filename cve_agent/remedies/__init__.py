"""Finding a fix, and fitting it to a package."""
