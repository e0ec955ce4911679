"""Prefect's own programs search for garbage as seldom as ours does, which saves a quarter of their start."""

import atexit
import gc

gc.set_threshold(20_000, 5, 5)
atexit.register(gc.freeze)
