"""Scores the agent against tickets that people have resolved."""
