"""Name-version-release strings and RPM's ordering of them."""

from dataclasses import dataclass
from typing import Self

from rpm_vercmp import vercmp


def compare_versions(left: str, right: str) -> int:
    """Negative, zero or positive, as RPM orders two versions or two releases."""
    # The library predates `^`, which sorts after the text before it and before any longer version.
    lefts, rights = left.split("^"), right.split("^")
    orders = (int(vercmp(a, b)) for a, b in zip(lefts, rights, strict=False))
    return next((order for order in orders if order), len(lefts) - len(rights))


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
        order = compare_versions(self.version, other.version) or compare_versions(self.release, other.release)
        return order < 0
