"""Splits a fix into its commits, and each commit into mail headers, message and diff."""

import codecs
import re
from itertools import pairwise
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.patches.parse import parse_patch

_MBOX_LINE = re.compile(rb"^From ([0-9a-f]{40}|[0-9a-f]{64}) Mon Sep 17 00:00:00 2001\r?\n", re.MULTILINE)
_HEADERS = re.compile(rb"(?:From [^\n]*\n)?(?:[A-Za-z][A-Za-z0-9-]*:[^\n]*\n(?:[ \t][^\n]*\n)*+)++")
_DIFFSTAT = re.compile(rb"^---\n(?= [^\n|]{1,300}\| +(?:\d|Bin))", re.MULTILINE)
_SUBJECT = re.compile(rb"^Subject: (?:\[[^]\n]{0,80}\] *)?(.*(?:\n[ \t].*)*)", re.MULTILINE)
_CRLF_HEADER = re.compile(rb"^(?:diff --git|\+\+\+) [^\n]*\r\n", re.MULTILINE)


class Commit(NamedTuple):
    sha: str | None
    headers: bytes
    """The mail headers, with author, date and subject; empty for a bare diff."""
    message: bytes
    files: tuple[FileDiff, ...]


def read_commits(data: bytes) -> list[Commit]:
    """Raises Unsupported if any of them holds no diff."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unsupported("it is saved as UTF-16; save it as UTF-8")
    if _CRLF_HEADER.search(data):
        data = data.replace(b"\r\n", b"\n")
    starts = [0, *(found.start() for found in _MBOX_LINE.finditer(data))][1:] or [0]
    if b"\n@@ -" in data[: starts[0]]:
        starts.insert(0, 0)
    commits = []
    for number, (start, end) in enumerate(pairwise([*starts, len(data)]), 1):
        try:
            commits.append(_commit(data[start:end]))
        except Unsupported as error:
            raise Unsupported(
                f"commit {number} of {len(starts)}: {error}" if starts[1:] else str(error)
            ) from None
    return commits


def _commit(data: bytes) -> Commit:
    headers = found[0] if (found := _HEADERS.match(data)) else b""
    if not (re.search(rb"^From: ", headers, re.MULTILINE) and b"\nSubject: " in b"\n" + headers):
        headers = b""
    # A diff that the message quotes comes before the diffstat, and is no part of the commit.
    diffstat = _DIFFSTAT.search(data) if headers else None
    patch = parse_patch(data[diffstat.start() if diffstat else 0 :])
    message = data[: diffstat.start()] if diffstat else patch.preamble.partition(b"\n---\n")[0]
    if patch.hides_diff and b"@@ -" not in patch.preamble:
        raise Unsupported("it holds a hunk that belongs to no file header")
    sha = _MBOX_LINE.match(data)
    return Commit(
        sha[1].decode() if sha else None, headers, message[len(headers) :].strip(b"\n"), patch.files
    )


def message_of(data: bytes) -> str:
    """The subjects and messages of a patch's commits; empty if it is no patch."""
    try:
        commits = read_commits(data)
    except Unsupported:
        return ""
    texts = []
    for commit in commits:
        found = _SUBJECT.search(commit.headers)
        texts += [found[1].replace(b"\n", b"")] if found else []
        texts.append(commit.message)
    return b"\n\n".join(texts).decode(errors="replace")
