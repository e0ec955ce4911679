"""Turns links to upstream commits and pull requests into patches."""
