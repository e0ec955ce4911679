"""Moves a package to a later release, and accounts for each of its patches."""
