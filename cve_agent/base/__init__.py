"""The bottom layer: errors, HTTP, files, processes, identifiers and version ordering."""
