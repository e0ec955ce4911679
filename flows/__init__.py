"""The Prefect flows."""

from cve_agent import telemetry

telemetry.turn_off()
