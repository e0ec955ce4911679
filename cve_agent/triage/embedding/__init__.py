"""Turning text into vectors, and finding the nearest. Needs the `triage` extra."""
