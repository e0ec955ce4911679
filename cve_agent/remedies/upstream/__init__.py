"""Looks for a CVE's fix in upstream's history and in public records."""
