"""Reads, writes and applies patches, as bytes."""
