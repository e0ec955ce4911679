"""Finds links to commits and pull requests in text, by the shape of their URLs."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.base.http import safe_url
from cve_agent.base.schema import Record
from cve_agent.services.forges.branches import DEVELOPMENT_BRANCHES
from cve_agent.services.forges.interface import Target
from cve_agent.services.forges.repository import (
    FORGES,
    MAX_URL_LENGTH,
    identity,
    is_packaging,
    kinds_on,
    repository_at,
    split_url,
)
from cve_agent.services.forges.settings import ForgeKind, ForgeSettings

# A comma ends a URL only before another one; brackets and `|` belong to Jira and Markdown markup.
_URL = re.compile(
    r"(?:(?:https?|git|ssh|svn|ftp)://|(?<![\w./@-])(?=(?:[a-z0-9-]{1,63}\.){1,5}[a-z]{2,10}/))"
    r"(?:(?![,;]https?://)[^\s<>\"'`|()\[\]{}\\])+",
    re.IGNORECASE,
)
# Changes that cannot be fetched, by what follows the repository in their address.
_OTHER_CHANGE = re.compile(
    r"(?:/-)?/(?:commits?|rev|changeset|ci|v?info)/[0-9a-f]{7,64}\b"  # Bitbucket, Mercurial, Trac, Fossil
    r"|(?:/-)?/(?:pull|pull-requests|changeset)/[0-9]+\b"
    r"|(?:/-)?/(?:compare[/?]|commit/)|/(?:\+(?:log|diff)?|c)/[^?]+?\.\.\w"  # Ranges, and commits by name
    r"|(?:[?&;]|%3B)(?:(?:id2|hp)(?:=|%3D)[0-9a-f]{7}|a(?:=|%3D)(?:commit|patch))"
    r"|/c/.+/\+/[0-9]+|^/(?:r/)?(?:c|cl)/[0-9]+\b|/q/I[0-9a-f]{8}"  # Gerrit
    r"|^/r[0-9]+(?:-[0-9]+)?$|[?&;](?:rev|revision)=[0-9]+|^/(?:D[0-9]+|r[A-Z]+[0-9a-f]{7,40})$"
    r"|/patch/[0-9]+|\.(?:patch|diff)(?:\?|$)",
    re.IGNORECASE,
)
# Gerrit's short and old forms, which the path alone does not give away.
_GERRIT_CHANGE = re.compile(
    r"/#/c/[0-9]+|^(?:\w+://)?[\w.-]{0,100}(?:review|gerrit)[\w.:-]{0,100}/(?:r/)?[0-9]+\b"
)
_DEVELOPMENT = "|".join(DEVELOPMENT_BRANCHES)
_BRANCH = rf"(?:[\w./-]{{0,40}}[0-9][\w./-]{{0,40}}|{_DEVELOPMENT})"
_LINE = (
    rf"(?:(?:[a-z][a-z./_-]{{0,30}})?[0-9]{{1,4}}[._](?:[0-9]{{1,4}}|x)(?:[._-][a-z]{{1,9}})?|{_DEVELOPMENT})"
)
_TAGS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"[(\[]branch(?:es)?[:= ] ?([^()\[\]]{1,100})[)\]]",
        rf"\bbranch[:= ] ?({_BRANCH})(?![\w/-])",
        rf"(?<![\w./-])({_BRANCH}) branch\b",
        rf"[(\[]({_LINE})[)\]]",
        rf"(?<![\w./-])({_LINE}): *$",
    )
)

_NAME = rf"(?:{_BRANCH}|stable|maint)"
# Stricter than _TAGS: a remark inside a tag's brackets is not part of the tag.
_ONLY_A_TAG = re.compile(
    rf"[(\[]branch(?:es)?[:= ] ?{_NAME}(?:(?:, ?| and ){_NAME})*[)\]]|[(\[]{_LINE}[)\]]"
    r"|(?<![\w./-])(?:(?:on|for|in) (?:the )?)?"
    rf"(?:branch[:= ] ?{_BRANCH}(?![\w/-])|{_BRANCH} branch\b|{_LINE}(?=:))",
    re.IGNORECASE,
)


class Link(Record):
    url: str
    repository: str
    """The repository's web URL."""
    kind: Literal["commit", "pull"]
    ref: str
    """The commit id, perhaps abbreviated, or the pull request's number."""
    forge: ForgeKind | None
    """None when the link may not be fetched; `refusal` then says why."""
    refusal: str | None = None
    branch: str | None = None
    """The branch that the text gives for it; several are separated by commas."""

    @property
    def host(self) -> str:
        return self.repository.removeprefix("https://").partition("/")[0]

    @property
    def key(self) -> tuple[str, str, str]:
        """Equal for two links to one change."""
        return identity(self.repository), self.kind, self.ref


class Address(NamedTuple):
    """A URL and its place on a line."""

    start: int
    end: int
    text: str
    link: Link | None
    """None unless it has the shape of a link to a change."""


def find_links(text: str, settings: ForgeSettings) -> list[Link]:
    """Each link once, in order. Refused ones are included: dropping one could leave half a fix."""
    links = (address.link for line in text.splitlines() for address in addresses_in(line, settings))
    return distinct(link for link in links if link and not is_packaging(link.repository, settings))


def distinct(links: Iterable[Link]) -> list[Link]:
    """Each change once, with all the branches that were given for it."""
    found: dict[tuple[str, str, str], Link] = {}
    for link in links:
        first = found.setdefault(link.key, link)
        if link.branch and link.branch != first.branch:
            names = ", ".join(filter(None, (first.branch, link.branch))).split(", ")
            branches = ", ".join(dict.fromkeys(names))
            found[link.key] = first.model_copy(update={"branch": branches})
    return list(found.values())


def parse_link(url: str, settings: ForgeSettings) -> Link:
    link = _link(url.strip(), settings)
    if link is None:
        shown = safe_url(url) if split_url(url) and "://" in url else "the address"
        raise Unsupported(f"{shown} is not a link to a commit, pull request or merge request")
    return link


def commit_link(repository: str, forge: ForgeKind, commit: str) -> Link:
    url = FORGES[forge].page(repository, "commit", commit)
    return Link(url=url, repository=repository, kind="commit", ref=commit, forge=forge)


def refused(shown: str, repository: str, reason: str) -> Link:
    """Stands for something that may be part of a fix, and is no link that is understood."""
    refusal = f"{shown} cannot be fetched: {reason}"
    return Link(url=shown, repository=repository, kind="commit", ref=shown, forge=None, refusal=refusal)


def addresses_in(line: str, settings: ForgeSettings) -> list[Address]:
    """Every URL on the line. Links to changes carry their branch tags."""
    found: list[Address] = []
    for match in _URL.finditer(line):
        text = match[0].rstrip(".,;:!?*_")
        link = _link(text[:MAX_URL_LENGTH], settings)
        found.append(Address(match.start(), match.start() + len(text), text, link))
    links: list[Link] = []
    tags: list[str | None] = []
    position = 0
    for start, end, _, link in found:
        if link:
            if link not in links[-1:]:  # `[url|url]`
                links.append(link)
                tags.append(branch_tag(line[position:start]))
            position = end
    if not links:
        return found
    tags.append(branch_tag(line[position:]))
    if tags[0] and not tags[-1]:
        # Tags lead: each holds until the next.
        for index in range(1, len(tags)):
            tags[index] = tags[index] or tags[index - 1]
    else:
        del tags[0]
    tagged: dict[Link | None, Link] = {}
    for link, tag in zip(links, tags, strict=False):
        earlier = [tagged[link]] if link in tagged else []
        (tagged[link],) = distinct([*earlier, link.model_copy(update={"branch": tag})])
    return [address._replace(link=tagged.get(address.link)) for address in found]


def branch_tag(text: str) -> str | None:
    match = next(filter(None, (pattern.search(text) for pattern in _TAGS)), None)
    return match[1].strip(" .") if match else None


def without_branch_tags(text: str) -> str:
    return _ONLY_A_TAG.sub("", text)


def _link(url: str, settings: ForgeSettings) -> Link | None:
    if not (parts := split_url(url)):
        return None
    host, location = parts
    scheme = url.partition("://")[0].lower() if "://" in url else "https"
    allowed = kinds_on(host, settings)
    for kind in allowed if scheme == "https" else ():
        target = FORGES[kind].target(location)
        if target and (repository := repository_at(host, target.repository, kind)):
            page = FORGES[kind].page(repository.url, target.kind, target.ref)
            return Link(url=page, repository=repository.url, kind=target.kind, ref=target.ref, forge=kind)
    if change := _GERRIT_CHANGE.search(url):
        location += change[0] if change[0].startswith("/#") else ""
        location = location.lstrip("/")
    if not (target := Target("", "commit", location) if change else _lookalike(location)):
        return None
    if not allowed:
        reason = f"{host} is not an allowed forge (add it to forges.hosts if it is one)"
    elif scheme != "https":
        reason = "patches are fetched over HTTPS only"
    else:
        reason = f"it is not the address of one commit or pull request on {host}"
    shown = f"{scheme}://{host}/{location}"
    return Link(
        url=shown,
        repository=f"https://{host}/{target.repository}",
        kind=target.kind,
        ref=target.ref,
        forge=None,
        refusal=f"{shown} cannot be fetched: {reason}",
    )


def _lookalike(location: str) -> Target | None:
    if target := next(filter(None, (forge.target(location) for forge in FORGES.values())), None):
        return target
    match = _OTHER_CHANGE.search(f"/{location}")
    return (
        Target(location[: max(match.start() - 1, 0)], "commit", f"/{location}"[match.start() :])
        if match
        else None
    )
