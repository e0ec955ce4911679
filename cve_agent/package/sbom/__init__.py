"""Searches an SPDX document and tells shipped components from source-only ones."""
