"""Finishing a backport by hand: the work tree that a person gets, and what comes back from it."""
