"""The commits that a request stands for: upstream's, less what the user leaves out, or a person's version."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from cve_agent.base.errors import InputError
from cve_agent.base.files import digest_of
from cve_agent.base.logs import printable
from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.patches.mailbox import Mail
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.upstream import UpstreamCommit, path_of, upstream_commits
from cve_agent.services.forges.fix import Adaptation, Fix


def requested_commits(request: Request) -> list[UpstreamCommit]:
    """Raises Unsupported for what is not a usable patch, and InputError for a mistaken pattern."""
    commits = _without(upstream_commits(request.fixes), request.leave_out)
    if request.adaptation:
        commits = [_adapted(commits, request.adaptation)]
    if len(request.cves) > 1:
        # A patch that names only one of them would put a later proof for the others in doubt.
        trailer = f"CVE: {' '.join(request.cves)}".encode()
        commits = [_with_paragraphs(commit, [trailer]) for commit in commits]
    return commits


def identity_of(fixes: Sequence[Fix]) -> str:
    return digest_of([commit.identity for commit in upstream_commits(fixes)])


def left_out_paths(request: Request) -> list[str]:
    diffs = (diff for commit in upstream_commits(request.fixes) for diff in commit.files)
    return list(dict.fromkeys(path_of(diff) for diff in diffs if _matches(diff, request.leave_out)))


def _matches(diff: FileDiff, patterns: Sequence[str]) -> bool:
    """As in .gitignore, a pattern may name a folder, and one without a slash a name at any depth."""
    paths = [PurePosixPath(path) for path in (diff.old_path, diff.new_path) if path]
    places = [place for path in paths for place in (path, *path.parents[:-1])]
    for pattern in (each.strip().rstrip("/") for each in patterns):
        whole = pattern.removeprefix("./").lstrip("/")
        if any(fnmatchcase(str(place) if "/" in pattern else place.name, whole) for place in places):
            return True
    return False


def _without(commits: list[UpstreamCommit], patterns: Sequence[str]) -> list[UpstreamCommit]:
    diffs = [diff for commit in commits for diff in commit.files]
    for pattern in patterns:
        if not any(_matches(diff, [pattern]) for diff in diffs):
            paths = ", ".join(list(dict.fromkeys(map(path_of, diffs)))[:20])
            raise InputError(f"--leave-out {pattern} matches no file of the fix, which changes {paths}")
    kept: list[UpstreamCommit] = []
    emptied: list[str] = []
    for commit in commits:
        files = tuple(diff for diff in commit.files if not _matches(diff, patterns))
        paths = ", ".join(path_of(diff) for diff in commit.files if _matches(diff, patterns))
        if paths and not files:
            emptied.append(f"left out on the user's word, and with it all of {commit.reference}: {paths}")
        else:
            remarks = (f"left out on the user's word: {paths}",) if paths else ()
            kept.append(replace(commit, files=files, remarks=remarks))
    if not kept:
        raise InputError("--leave-out leaves nothing of the fix")
    return [replace(kept[0], remarks=(*kept[0].remarks, *emptied)), *kept[1:]]


def _adapted(commits: Sequence[UpstreamCommit], adaptation: Adaptation) -> UpstreamCommit:
    """One commit under the first one's author, since a work tree does not say which edit is for which."""
    first, *others = commits
    (edited,) = upstream_commits([Fix(adaptation.diff, "the work tree")])
    changed = {diff.new_path for diff in edited.files}
    remarks = [
        *(f"it also holds {commit.reference}" for commit in others),
        *(remark for commit in commits for remark in commit.remarks),
        *adaptation.differences,
    ]
    whole = replace(
        first,
        files=edited.files,
        # Upstream's other files still show which look-alikes it left alone.
        read_file=lambda path: None if path in changed else commits[-1].other_file(path),
        history=None,
        components=(),
        remarks=tuple(remarks),
        adapted_by=adaptation.by,
    )
    authors = dict.fromkeys(filter(None, map(_author, others)))
    credits = b"\n".join(b"Co-authored-by: " + author for author in authors if author != _author(first))
    return _with_paragraphs(whole, [*(part for commit in others for part in _told(commit)), credits])


def _told(commit: UpstreamCommit) -> list[bytes]:
    subject = Mail(None, commit.mail.headers, b"").subject
    return [printable(subject).encode(), commit.mail.message]


def _author(commit: UpstreamCommit) -> bytes:
    return (b"\n" + commit.mail.headers).partition(b"\nFrom: ")[2].partition(b"\n")[0].strip()


def _with_paragraphs(commit: UpstreamCommit, paragraphs: Sequence[bytes]) -> UpstreamCommit:
    message = b"\n\n".join(filter(None, (commit.mail.message, *paragraphs)))
    return replace(commit, mail=commit.mail._replace(message=message))
