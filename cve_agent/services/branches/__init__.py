"""Commits on new branches of a git repository on this machine. Nothing is pushed, and no program runs."""
