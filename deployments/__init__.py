"""Prefect servers, limits and deployments."""

from cve_agent import telemetry

telemetry.turn_off()
