"""Published builds and their SBOMs."""
