"""The outside services: one protocol each, one file per implementation."""
