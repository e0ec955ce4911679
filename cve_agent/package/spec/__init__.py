"""Evaluates and edits RPM spec files without running anything in them."""
