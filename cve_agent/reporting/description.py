"""A merge request's description, for a reviewer to read in a minute.

Every line starts with the agent's own text and outside text is inline code, so GitLab runs none of it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from cve_agent.base.logs import printable
from cve_agent.package.spec.settings import ProfileName
from cve_agent.reporting.update_text import update_sections
from cve_agent.result import BackportReport, InvestigationResult, PatchReport, UpdateReport

_MAX_DIFFERENCES = 4
_MAX_CAVEATS = 30
_MAX_CHARACTERS = 1000
_SHORT_ID = 12
_URL = re.compile(r"(https?://[^\s<>`\"]*[^\s<>`\".,:;!?)'])")
# GitLab looks for these in the raw text, code included, and closes the issue or ticket on merging.
_CLOSING = re.compile(
    r"\b((?:clos|fix|resolv|implement)[a-z]{0,3}:?) (?=(?:issues? )?(?:\S*#\d|(?!CVE-)\w+-\d|https?://))",
    re.I,
)


def describe(
    results: Sequence[InvestigationResult],
    profile: ProfileName,
    siblings: Sequence[str],
    left_out: Sequence[str],
) -> str:
    is_hummingbird = profile == "hummingbird"
    builds = "Konflux builds the package" if is_hummingbird else "The package builds"
    update = _update_of(results)
    verification = [
        f"- [x] The edited spec applies {'each patch that stays' if update else 'the patches'} at zero fuzz"
        + ", after the package's own" * (not update),
        *(f"- [ ] {_code(name)} is in the lookaside cache" for name in (update.uploads if update else ())),
        f"- [ ] {builds}; nothing has been compiled yet",
        f"- [ ] A person has reviewed the {'update' if update else 'backport'}",
    ]
    trailers = [*(f"Ref: {result.ticket}" for result in results), f"CVE: {', '.join(cves_of(results))}"]
    paragraphs = [
        _under("## Scope", [_scope(results)]),
        _conflicts(siblings),
        _under("**Not in this merge request:**", [f"- {_linked(line)}" for line in left_out]),
        *(_update_parts(update) if update else [_under("## Fix", list(_fixes(results)))]),
        _under("## Caveats", _caveats(results)),
        _under("## Verification", verification),
        trailers if is_hummingbird else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def cves_of(results: Iterable[InvestigationResult]) -> list[str]:
    return list(dict.fromkeys(cve for result in results for cve in result.cves))


def _under(heading: str, lines: list[str]) -> list[str]:
    return [heading, *lines] if lines else []


def _report(result: InvestigationResult) -> BackportReport:
    assert result.backport
    return result.backport


def _update_of(results: Sequence[InvestigationResult]) -> UpdateReport | None:
    """Each ticket's report has only its own CVE."""
    closes = dict.fromkeys(each for result in results if result.update for each in result.update.closes)
    return results[0].update and results[0].update.model_copy(update={"closes": list(closes)})


def _update_parts(update: UpdateReport) -> Iterator[list[str]]:
    if update.uploads:
        names = ", ".join(map(_code, update.uploads))
        yield [f"**Not ready: upload {names} to the lookaside cache first.** The checksums are below."]
    for heading, lines in update_sections(update).items():
        shown = _at_most(_MAX_CAVEATS, list(map(_linked, lines)), "in the tickets' results")
        yield _under(f"## {heading}", [f"- {line}" for line in shown])


def _scope(results: Sequence[InvestigationResult]) -> str:
    first, report, cves = results[0], results[0].report, cves_of(results)
    assert report
    what = f"fix for {cves[0]}" if len(cves) == 1 else f"fixes for {len(cves)} CVEs"
    text = f"Backports the upstream {what} to {_code(first.package or '')}"
    if update := first.update:
        old, new = _code(update.old_version), _code(update.new_version)
        text = f"Updates {_code(first.package or '')} from {old} to {new}"
    text += f" in {_code(first.stream)}" if first.stream else ""
    text += f", last built as {_code(first.built_nvr)}." if first.built_nvr else "."
    if report.old_release and report.new_release and report.old_release != report.new_release:
        text += f" Release {_code(report.old_release)} becomes {_code(report.new_release)}."
    return text


def _conflicts(siblings: Sequence[str]) -> list[str]:
    text = (
        f"**Also open for this package: {', '.join(siblings)}.** A merge request for any of them edits the"
        " same lines of the spec, so it conflicts with this one. Merge one and prepare the others again, or"
        " combine them with `sweep --group`."
    )
    return [text] if siblings else []


def _fixes(results: Sequence[InvestigationResult]) -> Iterator[str]:
    """Tickets with the same commits share an entry."""
    sharing: dict[str, list[InvestigationResult]] = {}
    for result in results:
        sharing.setdefault(_report(result).model_dump_json(include={"commits", "patches"}), []).append(result)
    told: list[PatchReport] = []
    for members in sharing.values():
        report = _report(members[0])
        subject = f"**{', '.join(cves_of(members))}** ({', '.join(each.ticket or '' for each in members)})"
        commits = [_commit(patch, is_told=patch in told) for patch in report.patches]
        told += report.patches
        patched = {patch.origin for patch in report.patches}
        commits += (
            [f"{_linked(origin)} adds no patch of its own"]
            for origin in report.commits
            if origin not in patched
        )
        if len(commits) == 1:
            yield f"- {subject}: {commits[0][0]}"
            yield from (f"  - {line}" for line in commits[0][1:])
        else:
            yield f"- {subject}:"
            for first, *details in commits:
                yield from (f"  - {first}", *(f"    - {line}" for line in details))
        yield from dict.fromkeys(_reasoning(each) for each in members if each.decided_by == "model")


def _commit(patch: PatchReport, *, is_told: bool) -> list[str]:
    """A line about it, then one for each difference."""
    label = patch.commit and _code(patch.commit[:_SHORT_ID])
    if _URL.fullmatch(patch.origin):
        source = f"[{label}]({_escaped(patch.origin)})" if label else _linked(patch.origin)
    else:
        source = f"{label} from {_code(patch.origin)}" if label else f"{_code(patch.origin)} (no commit id)"
    text = f"{source} in {_code(patch.name)}"
    if is_told:
        return [f"{text}, as above"]
    if patch.adapted_by:
        text += f", **adapted by hand** by {_code(patch.adapted_by)}"
    else:
        text += ", which differs from upstream" if patch.differences else ", unchanged"
    lines = [_linked(line) for line in dict.fromkeys(patch.differences)]
    return [text, *_at_most(_MAX_DIFFERENCES, lines, "in the patch's header")]


def _reasoning(result: InvestigationResult) -> str:
    """Its links stay text, because nothing has vetted them."""
    finding = _code(result.summary)
    return f"  - **The model decided** that it is affected, with {result.confidence} confidence: {finding}"


def _caveats(results: Sequence[InvestigationResult]) -> list[str]:
    having: dict[str, list[InvestigationResult]] = {}
    for result in results:
        for caveat in result.warnings:
            having.setdefault(caveat, []).append(result)
    lines, every = [], cves_of(results)
    for caveat, members in having.items():
        cves = cves_of(members)
        lines.append(("" if len(cves) == len(every) else f"{', '.join(cves)}: ") + _linked(caveat))
    return [f"- {line}" for line in _at_most(_MAX_CAVEATS, lines, "in the tickets' results")]


def _at_most(limit: int, lines: list[str], where: str) -> list[str]:
    return (
        lines if len(lines) <= limit else [*lines[: limit - 1], f"and {len(lines) - limit + 1} more {where}"]
    )


def _linked(text: str) -> str:
    """Inline code, but for its URLs, which show where they lead."""
    parts = _URL.split(_one_line(text))
    shown = (f"<{_escaped(part)}>" if number % 2 else _code(part) for number, part in enumerate(parts))
    return " ".join(filter(None, shown))


def _code(text: str) -> str:
    text = _CLOSING.sub("\\1\N{NO-BREAK SPACE}", _one_line(text)).replace("`", "'")
    return f"`{text}`" if text.strip(".") else ""


def _one_line(text: str) -> str:
    line = " ".join(printable(text[:_MAX_CHARACTERS]).split())
    # Half a URL would be a wrong link.
    return line if len(text) <= _MAX_CHARACTERS else f"{line.rpartition(' ')[0]} ..."


def _escaped(url: str) -> str:
    return quote(url, safe=":/?=&#%;+,~", errors="replace")
