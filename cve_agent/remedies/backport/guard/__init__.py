"""Declines a fix whose added code needs something that the packaged release lacks."""
