"""What is built, and from what: the spec, the source tree, its components and patches."""
