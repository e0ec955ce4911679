"""An upstream commit, and what its message and paths say about it."""

import re
from dataclasses import dataclass
from typing import Literal

from cve_agent.base.identifiers import CVE_ID, cve_ids
from cve_agent.package.shipping.names import suggested_role

Mention = Literal["claim", "remark"]

# A backport keeps these files, but a commit that changes nothing else is a test, update or release.
_ANCILLARY = re.compile(
    r"(?:^|/)(?:makefile(?:\.\w+)?|meson\.build|configure(?:\.ac|\.in)?|version|go\.(?:mod|sum)|cargo\.toml"
    r"|package(?:-lock)?\.json|advisories/.*)$|\.(?:txt|lock|po)$",
    re.IGNORECASE,
)
_RELEASE = re.compile(
    r"^(?:[\w.-]+[ -])?v?[0-9]+(?:\.[0-9]+)+\w*$"
    r"|^(?:\w+: )?(?:(?:prepar\w+|tag\w*) (?:for |the )?)?(?:releas\w+|version)\b.{0,40}[0-9]\.[0-9]"
    r"|\bbump\w* (?:the )?version\b",
    re.IGNORECASE,
)
_PAPERWORK = re.compile(
    r"^(?:tests?|docs?|news|changes|changelog|ci|fuzz)\b|^(?:document|mention|credit|note)\b"
    r"|^add\w* (?:\w+ ){0,3}(?:tests?|test ?cases?|reproducer|poc|advisory|note|entry|comment)\b",
    re.IGNORECASE,
)
SECOND_THOUGHTS = re.compile(
    r"\b(?:regress(?:ion|ed)(?! test)|incomplete(?:ly)? (?:fix|patch)|follow.?up|fix-?up|revert)"
    r"|\bfix\b.{0,40}\bincomplete",
    re.IGNORECASE,
)
_DISTANCING = re.compile(
    r"\b(?:similar|analogous|variant|unrelated|same (?:as|class|kind|pattern)|introduced|prepar\w+"
    r"|not (?:\w+ )?(?:affected|vulnerable|a fix|fix\w*|address\w*)|n't (?:fix|address)|partial(?:ly)?)\b",
    re.IGNORECASE,
)
# These end right before the id: "after CVE-...", "the fix for CVE-...".
_ABOUT_ANOTHER_COMMIT = re.compile(
    r"\b(?:after|since|related to|like|unlike|than|cf\.?|see(?: also)?:?"
    r"|the (?:\w+ )?(?:fix|patch)(?:es)? (?:for|of|to)) $",
    re.IGNORECASE,
)
_FIXES = re.compile(
    r"\b(?:fix(?:e[sd])?|address(?:e[sd])?|resolve[sd]?|close[sd]|mitigates?|assigned|known as|tracked as"
    r"|this is)\b(?:\W+\w+){0,4}\W*$",
    re.IGNORECASE,
)
_TRAILER = re.compile(r"\W*(?:(?:bug|cve|cve-id|security|advisory|vulnerability)s?:.*)?", re.IGNORECASE)
# Long enough for any real sentence; it bounds the work of the patterns above.
_CONTEXT = 200


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    authored: int
    committed: int
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()[:_CONTEXT]

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    @property
    def is_release(self) -> bool:
        return _RELEASE.search(self.subject) is not None

    @property
    def signature(self) -> tuple[int, str]:
        """What a cherry-pick keeps: the author's date, and the subject but for its labels."""
        bare = re.sub(r"\[[^]]*\]|\(#[0-9]+\)", "", CVE_ID.sub("", self.subject))
        return self.authored, " ".join(re.findall(r"\w+", bare.lower()))

    def mention(self, cve: str) -> Mention | None:
        """`claim` if the message says that this commit fixes the CVE; `remark` if it only names it."""
        # "Merge branch 'main' into CVE-..." brings in everything but the fix.
        subject = self.subject.partition(" into ")[0] if self.is_merge else self.subject
        lines = [subject, *map(str.strip, self.message.splitlines()[1:])]
        if self.is_merge and subject.startswith("Merge ") and len(lines) > 2:
            # Forges put the pull request's title on the third line.
            lines[0] = f"{subject}. {lines[2]}"
            subject = re.sub(r"^\[[^]]*\] *", "", lines[2])
        found = [
            _claims(lines, index, match)
            for index, line in enumerate(lines)
            for match in CVE_ID.finditer(line)
            if match[0].upper() == cve
        ]
        if not found:
            return None
        return "claim" if any(found) and not _PAPERWORK.search(subject) and not self.is_revert else "remark"

    @property
    def is_revert(self) -> bool:
        return self.subject.lower().startswith("revert") or "This reverts commit" in self.message

    def claims_only_others(self, cve: str) -> bool:
        claimed = [other for other in cve_ids(self.message)[:20] if self.mention(other) == "claim"]
        return bool(claimed) and cve not in claimed


def is_source(path: str) -> bool:
    """False for tests, documentation, news, and build and lock files. With no tree at hand, it is a guess."""
    return suggested_role(path) == "source" and not _ANCILLARY.search(path)


def _claims(lines: list[str], index: int, match: re.Match[str]) -> bool:
    line = lines[index]
    lead, rest = line[: match.start()][-_CONTEXT:], line[match.end() :][:_CONTEXT]
    previous = lines[index - 1][-_CONTEXT:] if index > 1 else ""
    # A line that merely wraps onto the id is no trailer.
    wrapped = bool(re.search(r"[a-z,]$", previous)) and not re.match(r"[\w-]+: ", previous)
    wrapped = wrapped and not re.match(r"[\w-]+: ", line)
    joined = f"{previous} {lead}" if wrapped else lead
    before, after = re.split(r"[.!?] ", joined)[-1], re.split(r"[.!?] ", rest)[0]
    sentence = f"{before} {after}"
    if SECOND_THOUGHTS.search(sentence) or _DISTANCING.search(sentence):
        return False
    if _ABOUT_ANOTHER_COMMIT.search(before) or (index and re.match(r"(?:'s)? (?:fix|patch)", after)):
        return False
    if index == 0 or _FIXES.search(CVE_ID.sub("", before)):
        return True
    if wrapped:
        return False
    alone = not re.search(r"\w", CVE_ID.sub("", rest))
    return bool(_TRAILER.fullmatch(CVE_ID.sub("", lead))) and (alone or ":" in lead or rest.startswith(":"))
