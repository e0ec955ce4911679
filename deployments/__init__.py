"""Prefect servers, limits and deployments."""

from cve_agent.base import telemetry

telemetry.turn_off()
