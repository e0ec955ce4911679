"""The Prefect flows."""

from cve_agent.base import telemetry

telemetry.turn_off()
