"""The block in which the analysis job reports on a ticket."""

import re
from dataclasses import dataclass

from cve_agent.base.identifiers import cve_ids
from cve_agent.base.nvr import Nvr
from cve_agent.services.tickets.ticket import Comment

_FENCE = re.compile(r"\{(?:noformat|code)(?::[^{}]{0,200})?\}", re.IGNORECASE)
_NVR_FIELDS = ("hummingbird srpm version", "hummingbird nvr", "nvr", "hummingbird repo (latest)")


@dataclass(frozen=True)
class Analysis:
    block: str
    comment: Comment

    def values(self, name: str) -> list[str]:
        """The value of each `name: value` line."""
        pairs = (line.partition(":") for line in self.block.splitlines())
        return [value.strip() for key, colon, value in pairs if colon and key.strip().casefold() == name]

    @property
    def fixed_in(self) -> list[str]:
        return re.findall(r"[0-9][^\s,;]*", next(iter(self.values("fixed in")), ""))

    @property
    def is_about_bundled_code(self) -> bool:
        return bool(self.values("component version") or self.values("bundled version"))

    def asserts_affected(self, pattern: str) -> bool:
        assessments = self.values("assessment")
        return bool(assessments) and all(re.match(pattern, text, re.IGNORECASE) for text in assessments)

    def covers(self, cve: str) -> bool:
        named = cve_ids(self.block)
        return not named or cve in named

    def staleness(self, built: Nvr) -> str | None:
        """Why the analysis may not describe this build, or None if it does."""
        # The last field reads `<version> / <nvr>`; any of them may hold a bare version.
        stated = [value.rpartition("/")[2].strip() for name in _NVR_FIELDS for value in self.values(name)[:1]]
        stated = [value.removesuffix(".src.rpm") for value in stated if value]
        nvrs = [value for value in stated if value.startswith(f"{built.name}-")]
        if not stated:
            return "the analysis does not say which build it examined"
        for value in (stated[0], *nvrs[:1]):
            if value not in (str(built), built.version, f"{built.version}-{built.release}"):
                return f"the analysis examined {value[:200]}, and the latest build is {built}"
        return None


def find_analysis(comments: list[Comment]) -> Analysis | None:
    """The last block by a trusted author; failing that, the last look-alike by anyone."""
    found = [
        Analysis(block.strip("\r\n"), comment)
        for comment in comments
        for block in _FENCE.split(comment.body)[1:-1:2]
        if _is_analysis(block.casefold())
    ]
    return next(reversed([analysis for analysis in found if analysis.comment.trusted] or found), None)


def _is_analysis(block: str) -> bool:
    return (
        "hummingbird srpm version" in block
        or "affected version range" in block
        or all(word in block for word in ("assessment:", "next steps:", "cve-"))
    )
