"""The model's one look at an upstream repository. It reports what is there and judges nothing."""

import re
from typing import Literal

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.identifiers import CVE_ID, cve_ids
from cve_agent.base.schema import Record
from cve_agent.base.scratch import scratch_dir
from cve_agent.remedies.upstream.address import Resolver, checked_remote, resolve_host
from cve_agent.remedies.upstream.commit import Commit, is_source
from cve_agent.remedies.upstream.history import COMMIT_ID, History, LimitReached
from cve_agent.remedies.upstream.settings import DiscoverySettings
from cve_agent.services.forges.links import commit_link
from cve_agent.services.forges.settings import ForgeSettings

MAX_CANDIDATES = 10
_MAX_PATHS = 50
_MAX_ADVISORY_FILES = 20
_MAX_EXCERPTS = 5
_EXCERPT_CHARACTERS = 800
_ADVISORY_FILE = re.compile(r"(?i)advisor|secur|vuln|(?:^|/)(?:news|changes|changelog|release.?notes)[^/]*$")
_CITED_COMMIT = re.compile(r"(?i)commit[s:/ ]+(?:\?id=)?([0-9a-f]{7,40})\b|\b([0-9a-f]{40})\b")
_Source = Literal["supplied", "history", "advisory"]


class Candidate(Record):
    commit: str
    source: _Source
    resolved: bool
    """False if git could not fetch it; it is then no evidence."""
    url: str | None = None
    subject: str | None = None
    claims_fix: bool | None = None
    """Whether its message says that it fixes the CVE, rather than only naming it."""
    on_a_branch: bool | None = None
    """False for a commit that may exist only in a fork or a pull request."""
    changed_paths: list[str] = []
    changes_source: bool | None = None
    ancestor_of_base: bool | None = None
    applies_to_base: bool | None = None


class Excerpt(Record):
    path: str
    text: str


class ProbeResult(Record):
    repository: str
    candidates: list[Candidate] = []
    more_candidates: int = 0
    advisories: list[Excerpt] = []
    base_commit_resolved: bool | None = None
    """None if no base was given. Unless True, ancestry and applicability are unknown."""
    history_truncated: bool = False


class ProbeFailure(CollectionError):
    def __init__(self, cause: CollectionError, partial: ProbeResult) -> None:
        super().__init__(str(cause), retryable=cause.retryable)
        self.partial = partial


def probe(
    url: str,
    cve: str,
    *,
    fix_commit: str | None = None,
    base_commit: str | None = None,
    forges: ForgeSettings,
    settings: DiscoverySettings,
    resolve: Resolver = resolve_host,
) -> ProbeResult:
    """`base_commit` may be a tag's name. Raises Unsupported for a refused or missing repository."""
    cve, fix_commit = cve.strip().upper(), fix_commit.strip().lower() if fix_commit else None
    if not CVE_ID.fullmatch(cve) or (fix_commit and not COMMIT_ID.fullmatch(fix_commit)):
        raise Unsupported("the probe takes a CVE id, and a fix commit of 7 to 40 hexadecimal digits")
    remote = checked_remote(url, forges, resolve)
    result = ProbeResult(repository=remote.repository.url)
    with scratch_dir() as folder:
        history = History(folder, remote, settings)
        try:
            history.fetch()
            base = _base(history, base_commit.strip()) if base_commit else None
            excerpts = _excerpts(history, cve)
            wanted = _wanted(history, cve, fix_commit, excerpts)
            result = ProbeResult(
                repository=result.repository,
                more_candidates=len(wanted[MAX_CANDIDATES:]),
                advisories=excerpts,
                base_commit_resolved=base is not None if base_commit else None,
                history_truncated=history.truncated,
            )
            for sha, source in wanted[:MAX_CANDIDATES]:
                result.candidates.append(
                    _candidate(history, sha, source, cve, base, result.history_truncated)
                )
        except CollectionError as error:
            raise ProbeFailure(error, result) from None
    return result


def _base(history: History, name: str) -> Commit | None:
    return _fetched(history, history.tags().get(name, name.lower()))


def _fetched(history: History, sha: str) -> Commit | None:
    try:
        return history.fetch_commit(sha)
    except LimitReached:
        raise
    except Unsupported:  # Some servers answer an unknown id with 404.
        return None


def _excerpts(history: History, cve: str) -> list[Excerpt]:
    files = history.files()
    named = [path for path in files if cve in cve_ids(path)]
    general = [path for path in files if _ADVISORY_FILE.search(path) and not cve_ids(path)]
    # Nearest the root first, and in a folder of numbered advisories the newest.
    general = [
        path for path in reversed(general) if "." not in path.rpartition("/")[2] or not is_source(path)
    ]
    general.sort(key=lambda path: path.count("/"))
    wanted = (named + general)[:_MAX_ADVISORY_FILES]
    contents = history.read("refs/remotes/default", wanted)
    excerpts = []
    for path in wanted:
        text = contents.get(path, b"").decode(errors="replace")
        match = re.search(rf"(?i){cve}(?![0-9])", text)
        if text and (match or path in named):
            start = max(match.start() - _EXCERPT_CHARACTERS // 4, 0) if match else 0
            excerpts.append(Excerpt(path=path, text=text[start : start + _EXCERPT_CHARACTERS]))
    return excerpts[:_MAX_EXCERPTS]


def _wanted(
    history: History, cve: str, fix_commit: str | None, excerpts: list[Excerpt]
) -> list[tuple[str, _Source]]:
    naming = [commit for commit in history.search([cve]) if commit.mention(cve)]
    naming.sort(key=lambda commit: commit.mention(cve) != "claim")
    found: list[tuple[str, _Source]] = [(fix_commit, "supplied")] if fix_commit else []
    found += [(commit.sha, "history") for commit in naming]
    for excerpt in excerpts:
        found += [("".join(groups).lower(), "advisory") for groups in _CITED_COMMIT.findall(excerpt.text)]
    unique: dict[str, tuple[str, _Source]] = {}
    for sha, source in found:
        known = history.commit(sha) if len(sha) < 40 else None
        unique.setdefault(known.sha if known else sha, (sha, source))
    return list(unique.values())


def _candidate(
    history: History, sha: str, source: _Source, cve: str, base: Commit | None, truncated: bool
) -> Candidate:
    if not (commit := _fetched(history, sha)):
        return Candidate(commit=sha, source=source, resolved=False)
    repository, paths = history.repository, history.paths(commit)
    ancestor = history.is_ancestor(commit.sha, base.sha) if base else None
    return Candidate(
        commit=commit.sha,
        source=source,
        resolved=True,
        url=commit_link(repository.url, repository.forge, commit.sha).url if repository.forge else None,
        subject=commit.subject,
        claims_fix=commit.mention(cve) == "claim",
        # Where the history is cut off, a missing connection proves nothing.
        on_a_branch=bool(history.branches(commit.sha)) or (None if truncated else False),
        changed_paths=paths[:_MAX_PATHS],
        changes_source=any(map(is_source, paths)) if paths else None,
        ancestor_of_base=ancestor or (None if truncated else ancestor),
        applies_to_base=history.applies(commit, base) if base and paths else None,
    )
