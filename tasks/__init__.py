"""Prefect tasks, with their retry, cache and limit policies."""

from cve_agent.base import telemetry

telemetry.turn_off()
