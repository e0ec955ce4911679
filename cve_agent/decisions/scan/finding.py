"""How one vulnerability stands in one copy of a component. It is a part of the scan report's contract."""

from typing import Literal, NamedTuple

from pydantic import Field

from cve_agent.base.schema import Record

Status = Literal["affected", "patched", "not_affected", "unknown"]
Basis = Literal[
    "in_range",
    "fix_applies",
    "fix_present",
    "patched_functions",
    "cited_fix",
    "component_absent",
    "package_absent",
    "outside_range",
]


class Standing(NamedTuple):
    """What a rule decides."""

    status: Status
    basis: Basis | None
    evidence: tuple[str, ...]
    patches: tuple[str, ...] = ()
    """Those that carry the fix, whatever they are named."""


def unknown(*evidence: str) -> Standing:
    return Standing("unknown", None, evidence)


class Finding(Record):
    package: str
    cve: str = Field(description="The CVE id, or the advisory's own id where it has no live one.")
    aliases: list[str] = []
    title: str = ""
    component: str = Field(description="A package URL, with the copy's version if that is known.")
    directory: str | None = Field(default=None, description="Where the copy lies in the prepared source.")
    status: Status
    basis: Basis | None = Field(default=None, description="What the status rests on; none for `unknown`.")
    evidence: list[str]
    patches: list[str] = Field(default=[], description="The downstream patches that are for it.")
    fixes: list[str] = Field(default=[], description="The URLs that the advisory gives as the fix.")
    fixed_in: str | None = Field(default=None, description="The component's first release with the fix.")
