"""The block in which the analysis job reports on a ticket."""

import re
from dataclasses import dataclass

from cve_agent.base.identifiers import cve_ids
from cve_agent.base.nvr import UNCOUNTED, Nvr
from cve_agent.base.versions import numbers
from cve_agent.services.tickets.ticket import Comment

_FENCE = re.compile(r"\{(?:noformat|code)(?::[^{}]{0,200})?\}", re.IGNORECASE)
_LEANS_AFFECTED = re.compile(r"\W*(?:(?:likely|probably|still)\s+)?(?:affected|vulnerable)\b", re.IGNORECASE)
_VERSIONS = re.compile(r"[-*<>=\s]*(?:or |and )?[<>=\s]*v?[0-9]")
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
    def ranges(self) -> list[str]:
        return self._versions_under("affected")

    @property
    def fixed_in(self) -> list[str]:
        return re.findall(r"[0-9][^\s,;]*", " ".join(self._versions_under("fixed in")))

    @property
    def is_fixed_in_plain(self) -> bool:
        """Whether `Fixed in` holds versions and nothing else. Any other word may negate them."""
        words = re.findall(r"[^\s,;]+", " ".join(self._versions_under("fixed in")))
        return all(word in ("and", "or") or numbers(word.rstrip(".")) for word in words)

    @property
    def component_versions(self) -> list[str]:
        return self.values("component version") + self.values("bundled version")

    @property
    def is_about_bundled_code(self) -> bool:
        return bool(self.component_versions)

    @property
    def leans_affected(self) -> bool:
        """Looser than `asserts_affected`, so it can only raise doubt."""
        return any(map(_LEANS_AFFECTED.match, self.values("assessment")))

    def asserts_affected(self, pattern: str) -> bool:
        assessments = self.values("assessment")
        return bool(assessments) and all(re.match(pattern, text, re.IGNORECASE) for text in assessments)

    def covers(self, cve: str) -> bool:
        named = cve_ids(self.block)
        return not named or cve in named

    def staleness(self, built: Nvr) -> str | None:
        """Why the analysis may not describe this build, or None if it does."""
        stated = self._examined()
        nvrs = [value for value in stated if value.startswith(f"{built.name}-")]
        if not stated:
            return "the analysis does not say which build it examined"
        for value in (stated[0], *nvrs[:1]):
            release = value.rpartition("-")[2] if built.release == UNCOUNTED else built.release
            if (
                value.removeprefix(f"{built.name}-") != f"{built.version}-{release}"
                and value != built.version
            ):
                return f"the analysis examined {value[:200]}, and the latest build is {built}"
        return None

    def may_be_of(self, version: str) -> bool:
        """Whether the build that it examined may have had this version, in any release."""
        stated = self._examined()
        return not stated or any(version in re.split("[-:]", value) for value in stated)

    def _examined(self) -> list[str]:
        # The last field reads `<version> / <nvr>`; any of them may hold a bare version.
        stated = [value.rpartition("/")[2].strip() for name in _NVR_FIELDS for value in self.values(name)[:1]]
        return [value.removesuffix(".src.rpm") for value in stated if value]

    def _versions_under(self, name: str) -> list[str]:
        """Each value with its wrapped lines. A longer label, as `Affected (1.x)`, stays in its value."""
        found: list[list[str]] = []
        depth = None
        for line in filter(str.strip, self.block.expandtabs().splitlines()):
            indent, (key, colon, value) = len(line) - len(line.lstrip()), line.strip().partition(":")
            label = key.strip().casefold()
            if colon and label.startswith(name) and (label == name or re.search("[0-9]", value or "0")):
                found.append([value if label == name else line])
                depth = indent
            elif depth is not None and (indent > depth or (indent == depth and _VERSIONS.match(key))):
                found[-1].append(line)
            else:
                depth = None
        return [" ".join(" ".join(lines).split()) for lines in found]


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
