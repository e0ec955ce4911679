"""Name-version-release strings and RPM's ordering of them."""

from dataclasses import dataclass
from typing import Self

from cve_agent.base.versions import compare_rpm

UNCOUNTED = "%autorelease"
"""Stands for a spec's Release where rpmautospec counts it and no git history gives the count."""


@dataclass(frozen=True)
class Nvr:
    name: str
    version: str
    release: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        parts = text.strip().removesuffix(".src.rpm").rsplit("-", 2)
        return cls(*parts) if len(parts) == 3 and all(parts) else None

    def __str__(self) -> str:
        return f"{self.name}-{self.version}-{self.release}"

    def __lt__(self, other: "Nvr") -> bool:
        order = compare_rpm(self.version, other.version) or compare_rpm(self.release, other.release)
        return order < 0
