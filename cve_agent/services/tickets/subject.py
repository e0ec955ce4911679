"""Which CVEs and which package a ticket is about."""

import re
from dataclasses import dataclass

from cve_agent.base.identifiers import CVE_ID, PACKAGE_NAME, cve_ids
from cve_agent.base.nvr import Nvr

# `[prefix] CVE-1 CVE-2 ... package: title [stream]`; people also leave the CVEs for later in the line.
_HEAD = re.compile(
    rf"(?:\[[^\]]*\]\s*)*(?P<cves>(?:{CVE_ID.pattern}[\s,:]*)*)(?:\.\.\.\s+)?(?:(?P<package>[^\s:]+)\s?:)?",
    re.IGNORECASE,
)
_STREAM = re.compile(r"\[[^\[\]]*\]$")
_COMPONENT_LABEL = "pscomponent:"
_MAX_SUMMARY = 1000


@dataclass(frozen=True)
class Subject:
    cves: list[str]
    package: str | None
    title: str
    """The description of the flaw, without ids, package or stream."""


def subject_of(summary: str, labels: list[str], fixed_in_build: str | None = None) -> Subject:
    summary = " ".join(summary[:_MAX_SUMMARY].split())
    head = _HEAD.match(summary)
    assert head, "every part of the pattern is optional"
    # An id further on, as in "incomplete fix for CVE-...", is this ticket's only if none leads.
    named = cve_ids(head["cves"]) or cve_ids(summary)
    labelled = [label.upper() for label in labels if CVE_ID.fullmatch(label)]
    built = Nvr.parse(fixed_in_build or "")
    components = [label.partition(":")[2] for label in labels if label.lower().startswith(_COMPONENT_LABEL)]
    # A word before a colon is surely the package only when it follows the ids.
    names = [head["package"], *components] if head["cves"] else [*components, head["package"]]
    candidates = [*names, built.name if built else None]
    package = next((name for name in candidates if name and PACKAGE_NAME.fullmatch(name)), None)
    title = _STREAM.sub("", summary[head.end() :]).strip()
    return Subject(list(dict.fromkeys(named + labelled)), package, re.sub(r"^[^\s:]+: ", "", title))
