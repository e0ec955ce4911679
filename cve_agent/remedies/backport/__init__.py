"""Fits an upstream fix to a package and proves the result."""
