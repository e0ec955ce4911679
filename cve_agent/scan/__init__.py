"""`scan`: takes each package of a tree past the advisories. The rules are in `decisions/scan/`."""
