"""Where prepared changes go to become merge requests."""
