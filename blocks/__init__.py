"""Prefect blocks: one per outside service, settings and secrets in, a client out."""

from cve_agent.base import telemetry

telemetry.turn_off()
