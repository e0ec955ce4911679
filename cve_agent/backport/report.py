"""The part of a result that describes a backport attempt."""

from cve_agent.schema import Record


class BackportReport(Record):
    commits: list[str] = []
    differences: list[str] = []
