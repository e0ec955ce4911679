"""Everything on a line of text that could point at a change, whether or not it can be fetched."""

import re
from dataclasses import dataclass
from typing import Literal

from cve_agent.services.forges.links import Link, addresses_in, refused
from cve_agent.services.forges.repository import MAX_URL_LENGTH, is_packaging, split_url
from cve_agent.services.forges.settings import ForgeSettings

MASK = "\0"
_ADVISORY = re.compile(
    r"(?:www\.)?(?:nvd\.nist\.gov/vuln/|cve\.org/|(?:cve|cwe)\.mitre\.org/|osv\.dev/|pkg\.go\.dev/vuln/"
    r"|github\.com/(?:[^/]+/[^/]+/security/)?advisories/GHSA-|rustsec\.org/advisories/"
    r"|access\.redhat\.com/(?:security|errata)/|security-tracker\.debian\.org/|ubuntu\.com/security/)",
    re.IGNORECASE,
)
_BUILDS = re.compile(r"(?:(?:koji|bodhi|packages)\.fedoraproject\.org|packages\.redhat\.com)/")
# Not the hash inside a version or a file name. A short word or number passes for an id only after "commit".
_COMMIT_ID = (
    r"(?<![\w.^~+-])(?:(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{7,64}|i?[0-9a-f]{15,64})(?![\w-]|\.\w)"
    r"|(?<=commit )[0-9a-f]{7,64}\b"
)
_NUMBER = r"(?:(?<![\w/.-])[\w.-]{1,100}/[\w.-]{1,100}|(?<![\w&]))[#!][0-9]+\b|\b(?:PR|MR|GH|CL)[ -]?[0-9]+\b"
# A number before a colon counts a label, as in `Fix #2:`.
_BARE = re.compile(rf"{MASK}|{_COMMIT_ID}|(?:{_NUMBER})(?! ?:)", re.IGNORECASE)


@dataclass(frozen=True)
class Mention:
    kind: Literal["change", "advisory", "packaging", "page", "path", "id"]
    """A `path` has no scheme, and may be a name like golang.org/x/net. An `id` has no repository."""
    link: Link
    """Refused, unless it is a change that can be fetched."""


def masked_mentions(line: str, settings: ForgeSettings) -> tuple[str, list[Mention]]:
    """The line with MASK in place of each mention, and the mentions in order."""
    line = line.replace(MASK, " ")
    addresses = addresses_in(line, settings)
    for address in reversed(addresses):
        line = line[: address.start] + MASK + line[address.end :]
    waiting = iter(addresses)
    mentions: list[Mention] = []

    def mask(match: re.Match[str]) -> str:
        if match[0] == MASK:
            address = next(waiting)
            mentions.append(_mention(address.text, address.link, settings))
        elif any(address.link and _is_text_of(address.link, match[0]) for address in addresses):
            return ""
        else:
            mentions.append(Mention("id", refused(match[0], "", "it names no repository")))
        return MASK

    return _BARE.sub(mask, line), mentions


def _is_text_of(link: Link, bare: str) -> bool:
    """As in `[1f2e3d4|URL]` or `#412 URL`."""
    if link.kind == "commit":
        return link.ref.startswith(bare.lower())
    return re.split(r"[^0-9]", bare)[-1] == link.ref


def _mention(url: str, link: Link | None, settings: ForgeSettings) -> Mention:
    if link:
        return Mention("packaging" if is_packaging(link.repository, settings) else "change", link)
    host, location = split_url(url[:MAX_URL_LENGTH]) or ("", "")
    address = f"{host}/{location}"
    shown = f"https://{address}" if host else "an address"
    link = refused(shown, f"https://{host}/", "it is not a link to a commit, pull request or merge request")
    if _ADVISORY.match(address):
        return Mention("advisory", link)
    if _BUILDS.match(address) or is_packaging(shown, settings):
        return Mention("packaging", link)
    return Mention("page" if "://" in url else "path", link)
