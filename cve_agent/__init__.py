"""The library. It never imports Prefect."""
