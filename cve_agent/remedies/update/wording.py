"""What an update says of itself: its summary, its changelog entry and its commit message."""

import textwrap
from collections import Counter

from cve_agent.base.logs import printable
from cve_agent.base.wording import first_of
from cve_agent.package.spec.settings import ProfileName
from cve_agent.remedies.update.request import UpdateRequest
from cve_agent.result import UpdateReport

_WIDTH = 72


def summary(package: str, report: UpdateReport) -> str:
    text = f"Prepared an update of {package} from {report.old_version} to {report.new_version}."
    fates = Counter(patch.fate for patch in report.patches)
    text += f" Patches: {', '.join(f'{count} {fate}' for fate, count in fates.items())}." if fates else ""
    for state, opening in (("closed", "It closes"), ("unknown", "Nothing shows that it closes")):
        cves = [each.cve for each in report.closes if each.state == state]
        text += f" {opening} {first_of(cves, 8)}." if cves else ""
    return printable(text)


def next_step(report: UpdateReport) -> str:
    upload = f"Upload {', '.join(report.uploads)} to the lookaside cache; until then it cannot be built. "
    return (
        upload * bool(report.uploads) + "Review the update, and have it built: nothing has been compiled yet."
    )


def changelog_items(style: ProfileName, request: UpdateRequest, report: UpdateReport) -> list[str]:
    opening = f"{'Upgrade' if style == 'azure-linux' else 'Update'} to {report.new_version}"
    if style == "azure-linux" and request.cves:
        return [f"{opening} for {', '.join(request.cves)}", *_patch_items(report)]
    resolves = [f"Resolves: {', '.join(request.tickets)}"] * bool(
        request.tickets and style == "centos-stream"
    )
    return [opening, *_items("Fix", request.cves), *_patch_items(report), *resolves]


def commit_message(style: ProfileName, package: str, request: UpdateRequest, report: UpdateReport) -> str:
    """No line may start with `Upstream:`, as for a backport."""
    cves, version = ", ".join(request.cves), report.new_version
    if style == "azure-linux":
        subject = f"Upgrade {package} to {version}" + f" for {cves}" * bool(cves)
    else:
        subject = f"Update {package} to {version}" if style == "hummingbird" else f"Update to {version}"
    # rpmautospec logs the subject, and the next paragraph if that is a list with dashes.
    fixed = [f"- {item}" for item in _items("Fix", request.cves)] if style != "azure-linux" else []
    patches = [
        line
        for patch in report.patches
        if patch.fate != "kept"
        for line in textwrap.wrap(
            f"{patch.name} is {patch.fate}: {patch.reason}.",
            _WIDTH,
            initial_indent="* ",
            subsequent_indent="  ",
            break_on_hyphens=False,
            break_long_words=False,
        )
    ]
    word = "Ref" if style in ("hummingbird", "azure-linux") else "Resolves"
    trailers = [f"{word}: {ticket}" for ticket in request.tickets]
    trailers += [f"CVE: {cves}"] * bool(cves and style in ("hummingbird", "centos-stream"))
    paragraphs = [[subject], fixed, ["Patches:", *patches] if patches else [], trailers]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines) + "\n"


def _patch_items(report: UpdateReport) -> list[str]:
    verbs = (("dropped", "Drop"), ("refreshed", "Refresh"))
    return [
        item
        for fate, verb in verbs
        for item in _items(verb, [p.name for p in report.patches if p.fate == fate])
    ]


def _items(verb: str, names: list[str]) -> list[str]:
    lines = textwrap.wrap(", ".join(names), _WIDTH, break_on_hyphens=False, break_long_words=False)
    return [f"{verb} {line.rstrip(',')}" for line in lines]
