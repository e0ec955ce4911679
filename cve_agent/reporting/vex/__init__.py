"""VEX documents: what the results mean for a vulnerability scanner."""
