"""Prefect blocks: one per outside service, settings and secrets in, a client out."""

from cve_agent import telemetry

telemetry.turn_off()
