"""A workspace's tickets/ folder as the tracker, with out/ for what is written."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.files import write_whole
from cve_agent.base.identifiers import TICKET_KEY
from cve_agent.services.tickets.embargo import EmbargoRule
from cve_agent.services.tickets.interface import Passage, QueueEntry, Standing
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.subject import subject_of
from cve_agent.services.tickets.ticket import (
    CLOSED_STATUSES,
    Attachment,
    Comment,
    Embargoed,
    FieldChange,
    OwnVerdict,
    Ticket,
    attachment_name,
    has_scope_label,
)
from cve_agent.services.tickets.ticket_file import TicketFile, embargoed_cves_in, read_ticket_file

log = logging.getLogger(__name__)
_SUFFIXES = (".yaml", ".yml")


class FolderReader:
    def __init__(self, root: Path, settings: JiraSettings, embargoed: Iterable[str]) -> None:
        if not (root / "tickets").is_dir():
            raise InputError(f"{root} is not a workspace: it has no tickets/ folder")
        self.embargo = EmbargoRule(settings, embargoed)
        self._root = root
        self._settings = settings
        self._index: dict[str, list[Path]] = {}

    def queue(self) -> list[QueueEntry]:
        self._index = self._scan()
        for name in self._index:
            if not TICKET_KEY.fullmatch(name):
                log.warning("%s is left out: name it after its key, like HUM-1.yaml", self._index[name][0])
        keys = sorted(filter(TICKET_KEY.fullmatch, self._index), key=_number_order)
        return [self._entry(key) for key in keys]

    @cached_property
    def embargoed_cves(self) -> frozenset[str]:
        files = [(key, path) for key, paths in self._scan().items() for path in paths]
        return frozenset(cve for key, path in files for cve in embargoed_cves_in(path, key, self.embargo))

    def ticket(self, key: str) -> Ticket:
        file = read_ticket_file(source := self._path(key), key, self.embargo)
        authors = self._settings.analysis_authors
        comments = [
            # The folder is its owner's, so a comment that names no author is the owner's word.
            Comment(**comment.model_dump(), trusted=comment.author is None or comment.author in authors)
            for comment in file.comments
        ]
        if all(comment.created for comment in comments):
            comments.sort(key=lambda comment: comment.created or datetime.now(UTC))
        written = [
            Comment(body=path.read_text("utf-8", "replace"), created=_modified(path), own=True)
            for path in _comment_files(self._root, key)
        ]
        result = _attachment_file(self._root, attachment_name(key))
        return Ticket(
            **file.model_dump(exclude={"key", "comments", "labels"}),
            key=key,
            verdict=_verdict(file, source),
            labels=file.labels or [],
            closed=_is_closed(file),
            in_scope=self._is_in_scope(file),
            comments=comments + written,
            attachments=[Attachment(filename=result.name, created=_modified(result), own=True)]
            if result.exists()
            else [],
        )

    def changelog(self, key: str) -> list[FieldChange]:
        changes = [FieldChange(**item.model_dump()) for item in self._read(key).changelog]
        return sorted(changes, key=lambda change: change.created)

    def _scan(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        for path in (self._root / "tickets").iterdir():
            if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."):
                index.setdefault(path.stem.upper(), []).append(path)
        return index

    def _read(self, key: str) -> TicketFile:
        return read_ticket_file(self._path(key), key, self.embargo)

    def _path(self, key: str) -> Path:
        paths = self._index.get(key) or self._scan().get(key, [])
        if not paths:
            raise CollectionError(f"{self._root / 'tickets' / key}.yaml does not exist")
        if len(paths) > 1:
            raise CollectionError(f"{key} has two files: {paths[0].name} and {paths[1].name}")
        return paths[0]

    def _is_in_scope(self, file: TicketFile) -> bool:
        return file.labels is None or has_scope_label(self._settings, file.labels)

    def _entry(self, key: str) -> QueueEntry:
        try:
            file = self._read(key)
        except Embargoed:
            return QueueEntry(key, "embargoed")
        except CollectionError:
            # Its own run reads it again and reports the fault, while the sweep goes on.
            return QueueEntry(key, "eligible")
        standing: Standing = "eligible"
        if _is_closed(file) or not self._is_in_scope(file):
            standing = "out_of_scope"
        elif _attachment_file(self._root, attachment_name(key)).exists():
            standing = "analyzed"
        subject = subject_of(file.summary, file.labels or [], file.fixed_in_build, file.keys)
        return QueueEntry(
            key, standing, tuple(subject.cves), subject.package, subject.stream, subject.title, file.created
        )


class FolderWriter:
    def __init__(self, root: Path) -> None:
        self._root = root

    def post_comment(self, key: str, passages: list[Passage]) -> None:
        text = "\n\n".join("\n".join([passage.heading, *passage.lines]) for passage in passages)
        number = len(_comment_files(self._root, key)) + 1
        write_out(self._root / "out/comments" / f"{key}-comment-{number}.txt", f"{text}\n".encode())

    def attach(self, key: str, filename: str, content: bytes) -> None:
        write_out(_attachment_file(self._root, filename), content)


def write_out(path: Path, content: bytes) -> None:
    try:
        write_whole(path, content)
    except OSError as error:
        raise CollectionError(f"{path} cannot be written: {error.strerror}") from None


def _verdict(file: TicketFile, path: Path) -> OwnVerdict | None:
    """Without a reason, `affected: false` only says that nobody has found the package affected."""
    if file.affected or not file.reason:
        return None
    owner = f"the owner of {path.name}"
    with suppress(KeyError, OSError):
        owner = f"{path.owner()}, {owner}"
    return OwnVerdict(
        reason=file.reason,
        justification=file.justification,
        reviewer=file.reviewer,
        owner=owner,
        saved=_modified(path),
    )


def _comment_files(root: Path, key: str) -> list[Path]:
    files: list[Path] = []
    while (path := root / "out/comments" / f"{key}-comment-{len(files) + 1}.txt").exists():
        files.append(path)
    return files


def _attachment_file(root: Path, filename: str) -> Path:
    return root / "out/attachments" / filename


def _modified(path: Path) -> datetime:
    return datetime.fromtimestamp(path.stat().st_mtime, UTC)


def _number_order(key: str) -> tuple[str, int]:
    project, _, number = key.rpartition("-")
    return project, int(number)


def _is_closed(file: TicketFile) -> bool:
    return (file.status or "").casefold() in CLOSED_STATUSES
