"""The queue as a person works through it: what each open ticket needs."""
