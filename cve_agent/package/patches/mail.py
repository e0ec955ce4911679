"""Reads a fix's mails as commits, each with headers, message and diff, and refuses a partial copy."""

import re
from collections import Counter
from typing import NamedTuple

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import FileDiff
from cve_agent.package.patches.diffstat import shortfall
from cve_agent.package.patches.mailbox import Mail, read_mails
from cve_agent.package.patches.parse import parse_patch

_DIFFSTAT = re.compile(rb"^---\n(?= [^\n|]{1,300}\| +(?:\d|Bin))", re.MULTILINE)
_TRACE_OF_DIFF = re.compile(rb"^(?:diff -|@@ -\d| \d+ files? changed)", re.MULTILINE)
_TAGS = re.compile(r"(?:\[[^]]{0,80}\] *)*+")
_REPLY = re.compile(r"(?:Re|Aw|Sv):", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w./])(\d{1,3})/(\d{1,3}) *\]")
_VERSION = re.compile(r"(?:\b|PATCH)v(\d{1,3})\b(?!\.)", re.IGNORECASE)


class Commit(NamedTuple):
    sha: str | None
    headers: bytes
    """The mail headers, with author, date and subject; empty for a bare diff."""
    message: bytes
    files: tuple[FileDiff, ...]


class Number(NamedTuple):
    """A mail's place in a series: [PATCH position/total]."""

    position: int
    total: int


class Mailbox(NamedTuple):
    commits: list[Commit]
    """In apply order."""
    numbers: set[Number]
    lacks: set[Number]
    """The rest of each series that it holds several mails of. A single mail is often saved on purpose."""


class _Subject(NamedTuple):
    tags: str
    title: str
    reply: bool
    number: Number | None


def read_mailbox(data: bytes) -> Mailbox:
    """Without cover letters and discussion. Raises Unsupported if a commit is not whole."""
    mails = [(mail, _subject(mail)) for mail in read_mails(data)]
    patches = [(mail, subject) for mail, subject in mails if _is_patch(mail, subject)] or mails[:1]
    _check_one_series([subject for _, subject in patches])
    numbers = {subject.number for _, subject in mails if subject.number}
    places = [subject.number for _, subject in patches if subject.number]
    if len(set(places)) == len(patches) and len({place.total for place in places}) == 1:
        # An archive has the mails in the order in which they arrived.
        patches.sort(key=lambda patch: patch[1].number or ())
    commits = []
    for position, (mail, _) in enumerate(patches, 1):
        try:
            commits.append(_whole_commit(mail))
        except Unsupported as error:
            where = f"commit {position} of {len(patches)}: " if len(patches) > 1 else ""
            raise Unsupported(f"{where}{error}") from None
    totals = [total for total, count in Counter(number.total for number in numbers).items() if count > 1]
    whole = {Number(position, total) for total in totals for position in range(1, total + 1)}
    return Mailbox(commits, numbers, whole - numbers)


def message_of(data: bytes) -> str:
    """The subjects and messages of a patch's commits; empty if it is no patch."""
    texts = []
    try:
        for mail in read_mails(data):
            if _is_patch(mail, subject := _subject(mail)):
                texts += [mail.subject.partition("]")[2].lstrip() if subject.tags else mail.subject]
                texts += [_commit(mail)[0].message.decode(errors="replace")]
    except Unsupported:
        return ""
    return "\n\n".join(filter(None, texts))


def _subject(mail: Mail) -> _Subject:
    text = mail.subject
    title = _TAGS.sub("", text, count=1)
    tags = text[: len(text) - len(title)]
    reply = bool(_REPLY.match(title))
    found = None if reply else _NUMBER.search(tags)
    number = Number(int(found[1]), int(found[2])) if found else None
    return _Subject(tags, title, reply, number if number and number.position <= number.total else None)


def _is_patch(mail: Mail, subject: _Subject) -> bool:
    """Whether it holds a diff, or should."""
    if subject.number and subject.number.position == 0:
        return b"\n@@ -" in mail.body.partition(b"\nInterdiff")[0]
    announced = mail.sha or subject.number or "PATCH" in subject.tags.upper() or not mail.body.strip()
    return bool(_TRACE_OF_DIFF.search(mail.body) or not mail.headers or (announced and not subject.reply))


def _check_one_series(subjects: list[_Subject]) -> None:
    """A whole thread may hold diffs that were only proposed, or were replaced."""
    reply = next((subject for subject in subjects if subject.reply), None)
    if reply and len(subjects) > 1:
        raise Unsupported(f"the reply {reply.title[:100]!r} holds a diff too; save only the mails of the fix")
    versions: dict[object, str] = {}
    for subject in subjects:
        version = found[1] if (found := _VERSION.search(subject.tags)) else "1"
        if any(
            versions.setdefault(key, version) != version for key in (subject.title, subject.number) if key
        ):
            raise Unsupported("it holds several versions of a patch; save only the mails of the last")


def _whole_commit(mail: Mail) -> Commit:
    commit, preamble = _commit(mail)
    lost = shortfall(preamble, commit.files)
    last = mail.body.rpartition(b"\n")[2]
    if not lost and last.startswith(b"+"):
        lost = "it ends in an added line that has no line end"
    if lost:
        raise Unsupported(f"it is cut short or was edited: {lost}")
    return commit


def _commit(mail: Mail) -> tuple[Commit, bytes]:
    """With the text before the diff, where the diffstat is."""
    # A diff that the message quotes comes before the diffstat, and is no part of the commit.
    diffstat = _DIFFSTAT.search(mail.body) if mail.headers else None
    patch = parse_patch(mail.body[diffstat.start() if diffstat else 0 :])
    message = mail.body[: diffstat.start()] if diffstat else (b"\n" + patch.preamble).partition(b"\n---\n")[0]
    if patch.hides_diff and b"@@ -" not in patch.preamble:
        raise Unsupported("it holds a hunk that belongs to no file header")
    return Commit(mail.sha, mail.headers, message.strip(b"\n"), patch.files), patch.preamble
