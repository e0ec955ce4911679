"""What the build does with each file, read from build files and the spec. Nothing is run."""
