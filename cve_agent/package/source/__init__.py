"""The packaged source: pinned archives with %prep replayed on them."""
