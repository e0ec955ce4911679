"""The patches that Fedora's dist-git carries for a CVE, and the upstream commits that they name."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import PACKAGE_NAME, cve_ids
from cve_agent.base.schema import Record
from cve_agent.remedies.upstream.leads import Lead, Tie
from cve_agent.services.forges import patch_text
from cve_agent.services.forges.links import commit_link, find_links
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.transport import Transport
from cve_agent.services.forges.trust import Upstream

# Rawhide takes the new release instead, so the patch is more often on the branches after it.
_RELEASES = 3
_MAX_PATCHES = 10
_MAX_PAGES = 10
_BRANCH = "{branch}"
_PATCH_TAG = re.compile(r"(?i)patch[0-9]*\s*:\s*(\S+)")
_ORIGIN = re.compile(r"(?im)^(?:upstream(?:-commit|-status)?|origin):.*")


class _Branches(Record):
    branches: list[str]


class _Branch(Record):
    name: str


@dataclass(frozen=True)
class FedoraPatch:
    url: str
    comment: str
    """Its tag and the comment above it in the spec."""
    content: bytes


def fedora_name(package: str, metadata: Mapping[str, object] | None) -> str:
    """Fedora's name for the package, which lacks the version suffix that ours may have."""
    metadata = metadata or {}
    fedora = metadata.get("fedora")
    url = fedora.get("git_url") if isinstance(fedora, dict) else metadata.get("source")
    name = url.rstrip("/").rpartition("/")[2].removesuffix(".git") if isinstance(url, str) else ""
    return name if PACKAGE_NAME.fullmatch(name) else package


def fedora_patches(transport: Transport, base_url: str, name: str, cve: str) -> list[FedoraPatch]:
    """From the newest branch that has any. Raises Unsupported if no spec of that name could be read."""
    listed, raw = _branches(transport, base_url, quote(name))
    releases = sorted((b for b in listed if re.fullmatch("f[0-9]{2,3}", b)), key=lambda b: -int(b[1:]))
    specs = 0
    for branch in ("rawhide", *releases[:_RELEASES]):
        files = raw.replace(_BRANCH, branch)
        spec = _download(transport, f"{files}/{quote(name)}.spec").decode(errors="replace")
        specs += bool(spec)
        declared = list(_declared(spec, name, cve))[:_MAX_PATCHES]
        urls = [(f"{files}/{quote(file, safe='')}", comment) for file, comment in declared]
        if urls:
            return [FedoraPatch(url, comment, _download(transport, url)) for url, comment in urls]
    if not specs:
        raise Unsupported(f"could not look for Fedora's patches: {base_url} has no {name}.spec")
    return []


def _branches(transport: Transport, base_url: str, name: str) -> tuple[list[str], str]:
    """The package's branches, and the address of a branch's files, from Pagure or else Forgejo."""
    with _passing_404():
        listed = transport.read(f"{base_url}/api/0/rpms/{name}/git/branches", _Branches).branches
        return listed, f"{base_url}/rpms/{name}/raw/{_BRANCH}/f"
    with _passing_404():
        listed = []
        for page in range(1, _MAX_PAGES + 1):
            url = f"{base_url}/api/v1/repos/rpms/{name}/branches?limit=50&page={page}"
            if not (new := [b.name for b in transport.read(url, list[_Branch]) if b.name not in listed]):
                break
            listed += new
        return listed, f"{base_url}/rpms/{name}/raw/branch/{_BRANCH}"
    raise Unsupported(
        f"could not look for Fedora's patches: {base_url} answered HTTP 404 for {name};"
        " Fedora may lack the package, or have moved (discovery.fedora_url)"
    )


@contextmanager
def _passing_404() -> Iterator[None]:
    try:
        yield
    except CollectionError as error:
        if error.status != 404:
            raise


def leads_of(patch: FedoraPatch, cve: str, upstream: Upstream, settings: ForgeSettings) -> list[Lead]:
    text = patch.content.decode(errors="replace")
    tie: Tie = "fix" if cve_ids(patch.comment) == [cve] else "reference"
    stated = find_links("\n".join(_ORIGIN.findall(text)), settings)
    home = next((repository for repository in upstream.repositories if repository.forge), None)
    if home and home.forge and not stated:
        # The id on the first line is the packager's own when the patch was cherry-picked.
        commits = patch_text.picked_from(text) or patch_text.mailed_commits(patch.content)
        stated = [commit_link(home.url, home.forge, commit.lower()) for commit in commits]
    source = f"Fedora's {patch.url.rpartition('/')[2]}"
    nearby = find_links(patch.comment, settings)
    return [Lead(link, tie, source) for link in stated] + [Lead(link, "reference", source) for link in nearby]


def _declared(spec: str, name: str, cve: str) -> Iterator[tuple[str, str]]:
    """Reads only Patch tags, because a spec that cannot be evaluated may still name the patch."""
    version = re.search(r"(?im)^version *:[ \t]*(\S+)", spec)
    comment: list[str] = []
    covers_more = False
    for line in map(str.strip, spec.splitlines()):
        if line.startswith("#"):
            comment = [line] if covers_more else [*comment[-20:], line]
            covers_more = False
        elif tag := _PATCH_TAG.match(line):
            file = tag[1].rpartition("/")[2].replace("%{name}", name)
            file = file.replace("%{version}", version[1]) if version else file
            text = "\n".join([*comment, line])
            if cve in (cve_ids(file) or cve_ids(text)):
                # One comment may head a series, or only the first of unrelated patches.
                yield file, "" if covers_more and not cve_ids(file) else text
            covers_more = True
        else:
            comment = []


def _download(transport: Transport, url: str) -> bytes:
    body = b""
    with _passing_404():
        body = transport.download(url)
    if patch_text.is_html(body):
        raise CollectionError(f"{url} sent an HTML page, such as a bot check")
    return body
