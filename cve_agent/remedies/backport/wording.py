"""What a change says of itself: its commit message, its changelog entry and the comments on its patches."""

import textwrap
from collections.abc import Iterator, Sequence

from cve_agent.base.logs import printable
from cve_agent.package.spec.settings import ProfileName
from cve_agent.remedies.backport.attempt import origins
from cve_agent.remedies.backport.outcome import Request
from cve_agent.result import PatchReport

_MAX_CVES_IN_SUBJECT = 3
_WIDTH = 70


def commit_message(
    style: ProfileName, package: str, requests: Sequence[Request], patches: Sequence[PatchReport]
) -> str:
    """No line may start with `Upstream:`: the CI of Hummingbird's repository would skip its checks."""
    cves, tickets = _cves(requests), _tickets(requests)
    named, many = ", ".join(cves), len(cves) > _MAX_CVES_IN_SUBJECT
    fixes = [f"Upstream fix: {each}" for each in _references(patches)]
    if style == "hummingbird":
        which = f"{len(cves)} CVE" if many else named
        opening = [[f"Backport {which} fix{'es' * (len(cves) > 1)} to {package}"]]
        commits = dict.fromkeys(origin for request in requests for origin in origins(request))
        trailers = [*(f"Backport: {c}" for c in commits), *(f"Ref: {t}" for t in tickets), f"CVE: {named}"]
    elif style == "azure-linux":
        opening = [[f"Patch {package} for {named}"]]
        trailers = [*fixes, *(f"Ref: {ticket}" for ticket in tickets)]
    else:
        # rpmautospec logs the subject, and the next paragraph only if that is a list with dashes.
        listed = textwrap.wrap(
            named, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )
        opening = [[f"Fix {len(cves)} CVEs"], listed] if many else [[f"Fix {named}"]]
        trailers = [f"CVE: {named}"] * (style == "centos-stream") + fixes
        trailers += [f"Resolves: {ticket}" for ticket in tickets]
    paragraphs = [*opening, *_differences(patches), trailers]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"


def changelog_items(style: ProfileName, requests: Sequence[Request]) -> list[str]:
    cves, tickets = _cves(requests), _tickets(requests)
    if style == "azure-linux":
        return [f"Patch for {', '.join(cves)}"]
    items = [
        f"Fix {line.rstrip(',')}" for line in textwrap.wrap(", ".join(cves), _WIDTH, break_on_hyphens=False)
    ]
    return items + [f"Resolves: {', '.join(tickets)}"] * bool(tickets and style == "centos-stream")


def patch_comment(request: Request, patches: Sequence[PatchReport]) -> list[str]:
    """Fedora's guidelines ask for a patch's upstream status above its tag."""
    known = [patch for patch in patches if "://" in patch.origin or patch.commit]
    manner = "Adapted from" if any(patch.differences for patch in patches) else "From"
    links = [each if "://" in each else f"Upstream {each}" for each in _references(known)]
    return [f"{manner} upstream, for {', '.join(request.cves)}", *links]


def _cves(requests: Sequence[Request]) -> list[str]:
    return list(dict.fromkeys(cve for request in requests for cve in request.cves))


def _tickets(requests: Sequence[Request]) -> list[str]:
    return list(dict.fromkeys(request.ticket for request in requests if request.ticket))


def _references(patches: Sequence[PatchReport]) -> list[str]:
    """A local file's name tells a reviewer nothing, so its commit's id is preferred."""
    return list(
        dict.fromkeys(
            f"commit {patch.commit}" if patch.commit and "://" not in patch.origin else patch.origin
            for patch in patches
        )
    )


def _differences(patches: Sequence[PatchReport]) -> Iterator[list[str]]:
    """A paragraph for each file. Its header says which of its commits each line is about."""
    for name in dict.fromkeys(patch.name for patch in patches if patch.differences):
        lines = dict.fromkeys(line for patch in patches if patch.name == name for line in patch.differences)
        yield [f"Differences from upstream in {name}:", *(f"* {line}" for line in lines)]
