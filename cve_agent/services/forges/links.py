"""Finds links to commits and pull requests in text, by the shape of their URLs."""

import re
from typing import Literal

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
    r"(?:https?://|(?<![\w./@-])(?=(?:[a-z0-9-]{1,63}\.){1,5}[a-z]{2,10}/))"
    r"(?:(?![,;]https?://)[^\s<>\"'`|()\[\]{}\\])+",
    re.IGNORECASE,
)
# Changes that cannot be fetched: Bitbucket, Mercurial, Trac, SourceForge, Fossil, Gerrit, and ranges.
_OTHER_CHANGE = re.compile(
    r"/(?:commits?|rev|changeset|ci|v?info)/[0-9a-f]{7,64}\b"
    r"|/(?:pull|pull-requests|changeset)/[0-9]+\b"
    r"|^/c/.+/\+/[0-9]+"
    r"|[?&;](?:id2|hp)=[0-9a-f]{7}",
    re.IGNORECASE,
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
        return self.repository.split("/")[2]


def find_links(text: str, settings: ForgeSettings) -> list[Link]:
    """Each link once, in order. Refused ones are included: dropping one could leave half a fix."""
    found: dict[tuple[str, str, str], Link] = {}
    for line in text.splitlines():
        for link in _links_in(line, settings):
            if is_packaging(link.repository, settings):
                continue
            key = (identity(link.repository), link.kind, link.ref)
            first = found.setdefault(key, link)
            if link.branch and link.branch not in (first.branch or "").split(", "):
                branches = ", ".join(filter(None, (first.branch, link.branch)))
                found[key] = first.model_copy(update={"branch": branches})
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


def _links_in(line: str, settings: ForgeSettings) -> list[Link]:
    links: list[Link] = []
    tags: list[str | None] = []
    position = 0
    for match in _URL.finditer(line):
        if link := _link(match[0][:MAX_URL_LENGTH].rstrip(".,;:!?*_"), settings):
            if links and link == links[-1]:  # `[url|url]`
                position = match.end()
                continue
            links.append(link)
            tags.append(_tag(line[position : match.start()]))
            position = match.end()
    if not links:
        return []
    tags.append(_tag(line[position:]))
    if tags[0] and not tags[-1]:
        # Tags lead: each holds until the next.
        for index in range(1, len(tags)):
            tags[index] = tags[index] or tags[index - 1]
    else:
        del tags[0]
    return [link.model_copy(update={"branch": tag}) for link, tag in zip(links, tags, strict=False)]


def _tag(text: str) -> str | None:
    match = next(filter(None, (pattern.search(text) for pattern in _TAGS)), None)
    return match[1].strip(" .") if match else None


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
    if not (target := _lookalike(location)):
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
    return Target(location[: max(match.start() - 1, 0)], "commit", match[0]) if match else None
