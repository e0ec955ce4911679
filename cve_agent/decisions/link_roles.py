"""Which of an analysis block's links are this CVE's fix, and whether they are surely all of it.

Only an exact label gives a link a role. Whatever else could point at a change leaves a gap.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Literal

from cve_agent.base.identifiers import CVE_ID, cve_ids
from cve_agent.decisions.claim import LinkRoles
from cve_agent.services.forges.links import Link, branch_tag, distinct, without_branch_tags
from cve_agent.services.forges.mentions import MASK, Mention, masked_mentions
from cve_agent.services.forges.settings import ForgeSettings

_Role = Literal["fix", "origin", "reference", "name"]
_LABELS: dict[_Role, tuple[str, ...]] = {
    "origin": ("Introduced by", "Introduced in", "Introduced with", "Introducing commit"),
    "reference": ("Reference", "References"),
    "name": ("Component", "Package", "Module", "Product", "Upstream affected component"),
}
_BULLET = re.compile(r"\s*(?:(?:[-*+#\u2022]+|[(\[]?[0-9]{1,3}[.)\]])\s+)?")
_PART = re.compile(r"(?:part\s*([0-9]{1,3})|([0-9]{1,3})(?=\s*(?:of|/)))(?:\s*(?:of|/)\s*([0-9]{1,3}))?")
_FILLER = re.compile(r"[0-9]+|[\s,#*_()\[\]]|(?<=[\w\s])-(?=[\w\s])")
# What may stand between links without saying anything.
_SEPARATORS = re.compile(r"(?:[\s,;:.&+|<>()\[\]`\"']|\band\b)*")


@dataclass(frozen=True)
class _Line:
    indent: int
    bulleted: bool
    text: str
    """What follows the bullet, and the label if that is exact. Mentions are masked and branch tags gone."""
    mentions: list[Mention]
    role: _Role | None
    branch: str | None
    """A heading's branch tag, which holds for its list."""
    parts: int = 0
    """How many parts the label says that the fix has, at least."""
    under: str | None = None
    """A heading above it that is no label, and may change what its own label means."""

    @cached_property
    def _wordless(self) -> int:
        """How many of the stretches of text around the mentions come before the first word."""
        return len(list(takewhile(_SEPARATORS.fullmatch, self.text.split(MASK))))

    @property
    def has_words(self) -> bool:
        return self.words_before(len(self.mentions))

    def words_before(self, index: int) -> bool:
        return self._wordless <= index

    def holds(self, line: "_Line", *, after_blank: bool) -> bool:
        """Whether `line` is an item of the list that this line heads."""
        if line.indent != self.indent:
            return line.indent > self.indent
        if not self.role or self.bulleted or self.mentions or self.has_words:
            return False
        return line.bulleted or not (after_blank or line.role or line.words_before(0))


def link_roles(
    block: str, cve: str, fix_labels: Sequence[str], forges: ForgeSettings, *, may_quote: bool = True
) -> LinkRoles:
    lines = list(_lines(block, cve, fix_labels, forges))
    fixes = distinct(link for line in lines if line.role == "fix" for link in _fix_links(line))
    named = {link.key for link in fixes}
    loose = [mention for line in lines if line.role != "fix" for mention in _unexplained(line, named)]
    others = distinct(each.link for each in loose if each.kind == "change" and each.link.key not in named)

    gaps = [f"the analysis also names {other}" for other in cve_ids(block) if other != cve.upper()]
    said = (_reservation(line, len(fixes), may_quote) for line in lines if fixes and line.role == "fix")
    reservations = tuple(dict.fromkeys(filter(None, said)))
    gaps += [link.refusal for link in fixes if link.refusal]
    gaps += [f"the analysis names {each.link.url} without saying exactly what it is" for each in loose]
    return LinkRoles(tuple(fixes), tuple(others), next(iter([*gaps, *reservations]), None), reservations)


def _fix_links(line: _Line) -> Iterator[Link]:
    for index, mention in enumerate(line.mentions):
        if mention.kind == "packaging":
            continue
        link = mention.link.model_copy(update={"branch": mention.link.branch or line.branch})
        if line.words_before(index) and not link.refusal:
            why = f"{link.url} is under a fix label, but the words before it may give it another role"
            link = link.model_copy(update={"forge": None, "refusal": why})
        yield link


def _unexplained(line: _Line, fixes: Container[tuple[str, str, str]]) -> Iterator[Mention]:
    for index, mention in enumerate(line.mentions):
        is_fix = mention.link.key in fixes
        role = None if line.words_before(index) else line.role
        if not (
            mention.kind in ("advisory", "packaging")
            or (role == "origin" and not is_fix)
            or (role == "reference" and is_fix)
            or (line.role == "name" and mention.kind == "path")
        ):
            yield mention


def _reservation(line: _Line, links: int, may_quote: bool) -> str | None:
    if not may_quote and (line.has_words or line.under):
        return "the analysis says more of the fix than its links, in a restricted comment"
    if line.has_words:
        words = " ".join(line.text.replace(MASK, " ").split())
        return f"the analysis says more of the fix than its links: {words[:100]}"
    if line.under:
        return f"the analysis gives the fix under the heading {line.under[:100]}"
    if line.parts > links:
        return "the analysis links fewer parts of the fix than it counts"
    if any(mention.kind == "packaging" for mention in line.mentions):
        return "the analysis gives a change to packaging as part of the fix"
    return None


def _lines(block: str, cve: str, fix_labels: Sequence[str], forges: ForgeSettings) -> Iterator[_Line]:
    """Each line, with the role of its own label or else of its list's heading."""
    labels: dict[_Role, Sequence[str]] = {**_LABELS, "fix": fix_labels}
    roles = {_plain(label, cve): role for role, names in labels.items() for label in names}
    roles.pop("", None)
    above: list[_Line] = []
    after_blank = about_another = False
    for text in block.expandtabs().splitlines():
        if not text.strip():
            after_blank = True
            continue
        line = _line(text, cve, roles, forges)
        while above and not above[-1].holds(line, after_blank=after_blank):
            above.pop()
        if (named := cve_ids(line.text)) and (CVE_ID.match(line.text) or line.text.endswith(":")):
            about_another = cve.upper() not in named
        if above:
            parent = above[-1]
            is_heading = parent.has_words and parent.text.endswith(":") and not cve_ids(parent.text)
            line = replace(
                line,
                role=line.role or parent.role,
                branch=line.branch or parent.branch,
                under=parent.text if is_heading else parent.under,
            )
        if line.role == "fix" and (about_another or (named and cve.upper() not in named)):
            line = replace(line, role=None)
        above.append(line)
        after_blank = False
        # The block's title names the component, which may be a Go module's path.
        yield replace(line, role="name") if not line.role and CVE_ID.match(line.text) else line


def _line(text: str, cve: str, roles: dict[str, _Role], forges: ForgeSettings) -> _Line:
    bullet = _BULLET.match(text)
    assert bullet, "every part of the pattern is optional"
    indent, text = len(text) - len(text.lstrip()), text[bullet.end() :].rstrip()
    masked, mentions = masked_mentions(text, forges)
    rest = without_branch_tags(masked)
    label, colon, value = rest.partition(":")
    role = roles.get(_plain(label, cve)) if colon else None
    counts = _PART.findall(label.casefold()) if role else []
    return _Line(
        indent=indent,
        bulleted=bool(bullet[0].strip()),
        text=value.lstrip("*_") if role else rest,
        mentions=mentions,
        role=role,
        branch=None if mentions else branch_tag(text),
        # Even "part 1" says that there is a second.
        parts=max((int(total) if total else max(int(part or 0), 2) for part, _, total in counts), default=0),
    )


def _plain(label: str, cve: str) -> str:
    """The label without what does not change its meaning."""
    text = re.sub(rf"(?:\b(?:for|of)\s+)?{re.escape(cve.casefold())}(?![0-9])", " ", label.casefold())
    return _FILLER.sub("", _PART.sub(" ", text))
