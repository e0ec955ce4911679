"""Changes a package in place: wholly or not at all, and never over an edit that was made meanwhile.

New files go in first, then the spec, then the other edits, and deletions come last. The spec's rename is the
commit point. A journal lets the next run finish or undo what a kill left.
"""

import logging
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from cve_agent.base.errors import AgentError
from cve_agent.base.files import folder_lock
from cve_agent.base.logs import printable
from cve_agent.remedies.backport.journal import Entry, Journal, content, digest, stage, staged, sync
from cve_agent.result import FileAction, InvestigationResult
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.packaging.interface import PackageChanged
from cve_agent.services.packaging.local import MAX_HASHED_BYTES

_log = logging.getLogger(__name__)
_ATTEMPTS = 3
# These cannot be caught, or the instruction or call that raised them would only raise them again.
_NOT_HELD = ("SIGKILL", "SIGSTOP", "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTTIN", "SIGTTOU")

_Stamps = dict[Path, tuple[int, ...] | None]
_T = TypeVar("_T")
Write = Callable[[Sequence[FileAction]], None]


def prepare_and_write(
    read: Callable[[], PackageCheckout], prepare: Callable[[PackageCheckout], InvestigationResult]
) -> InvestigationResult:
    """`prepare` is called again if the package changes under it. Only for the main thread."""

    def apply(result: InvestigationResult, write: Write) -> InvestigationResult:
        if result.file_actions:
            with signals_held():
                write(result.file_actions)
        return result

    with writing(read()) as journal:
        return change_in_place(journal, read, prepare, apply)


def warn_if_cut_short(checkout: PackageCheckout) -> None:
    if Journal(checkout).exists():
        _log.warning("a --write to this package has not ended; if it was killed, run it again")


@contextmanager
def writing(package: PackageCheckout) -> Iterator[Journal]:
    """This run's turn at the package, after what a kill left is settled."""
    journal = Journal(package)
    try:
        with ExitStack() as locks:
            locks.enter_context(folder_lock(package.directory))
            earlier = [journal]
            if shared := journal.shared_folder():
                locks.enter_context(folder_lock(shared))
                # Their runs held this lock, so they are dead. Writing first would lose their lines.
                earlier += journal.others()
            with signals_held():
                for each in filter(Journal.exists, earlier):
                    done = "finished" if each.settle() else "undid"
                    name = printable(each.directory.name)
                    _log.warning("%s an earlier --write that was cut short, in %s", done, name)
            yield journal
    except OSError as error:
        raise _failure(journal, error) from None


def change_in_place(
    journal: Journal,
    read: Callable[[], PackageCheckout],
    prepare: Callable[[PackageCheckout], InvestigationResult],
    apply: Callable[[InvestigationResult, Write], _T],
) -> _T:
    """`apply` gets the result and the means to write it, which it uses with signals held."""
    for _ in range(_ATTEMPTS):
        stamps = _stamps(journal)
        # File times are coarse, so what will be overwritten is also compared by content.
        originals = {
            path: content(path)
            for path, stamp in stamps.items()
            if path.suffix == ".spec"
            or path in journal.companions
            or (stamp and stamp[1] <= MAX_HASHED_BYTES)
        }
        try:
            return apply(prepare(read()), partial(_write_and_tell, journal, originals, stamps))
        except PackageChanged:
            _log.warning("the package was edited while the change was being prepared")
    raise PackageChanged(f"nothing was written: {journal.directory} keeps changing; run it again")


def _failure(journal: Journal, error: OSError) -> AgentError:
    state = "run it again to finish or undo the write" if journal.exists() else "nothing was written"
    return AgentError(f"{state}: {error.filename or journal.directory}: {error.strerror}")


def _write_and_tell(
    journal: Journal, originals: dict[Path, bytes | None], stamps: _Stamps, actions: Sequence[FileAction]
) -> None:
    try:
        _write(journal, actions, originals, stamps)
    except OSError as error:
        raise _failure(journal, error) from None
    _log.info("wrote %s", ", ".join(action.file_path for action in actions if action.action != "delete"))
    if deleted := [action.file_path for action in actions if action.action == "delete"]:
        _log.info("deleted %s", ", ".join(deleted))


def _write(
    journal: Journal, actions: Sequence[FileAction], originals: dict[Path, bytes | None], stamps: _Stamps
) -> None:
    places = {journal.root / action.file_path: action for action in actions}
    data = {path: action.data for path, action in places.items() if action.action != "delete"}
    created = [path for path in data if places[path].action == "create"]
    updated = sorted((path for path in data if path not in created), key=lambda path: path.suffix != ".spec")
    old = {
        path: originals[path] if path in originals else content(path)
        for path in places
        if path not in created
    }
    if None in old.values() or any(map(os.path.lexists, created)):
        raise PackageChanged
    try:
        journal.begin(
            [
                Entry(str(path.relative_to(journal.root)), digest(old.get(path)), digest(data.get(path)))
                for path in places
            ]
        )
        for path, new in data.items():
            stage(path, new)
        for path in created:
            if os.path.lexists(path):
                raise PackageChanged
            staged(path).replace(path)
        sync(*data)
        ours = {journal.path, *created, *map(staged, data)}
        if stamps != {path: stamp for path, stamp in _stamps(journal).items() if path not in ours}:
            raise PackageChanged
        with ExitStack() as undo:
            for path in updated:
                _replace(path, old[path], data[path], undo)
            undo.pop_all()
    except OSError:
        # Where even putting back fails, finishing may still work.
        if not journal.settle():
            raise
    except PackageChanged:
        journal.settle()
        raise
    else:
        journal.settle()  # This makes the deletions.


def _replace(path: Path, old: bytes | None, new: bytes, undo: ExitStack) -> None:
    """The old file stays open, so that what is written to it during the rename can still be put back."""
    with path.open("rb", buffering=0) as replaced:
        if replaced.readall() != old:
            raise PackageChanged
        staged(path).replace(path.resolve())
        replaced.seek(0)
        last = replaced.readall()
    undo.callback(_put_back, path, last, new)
    if last != old:
        raise PackageChanged
    sync(path)


def _put_back(path: Path, old: bytes, ours: bytes) -> None:
    stage(path, old)
    if content(path) == ours:
        staged(path).replace(path.resolve())
        sync(path)


def _stamps(journal: Journal) -> _Stamps:
    """Of the companion files and of the files at the directory's top, which are all that a spec can name."""
    stamps: _Stamps = {}
    for path in (*journal.directory.iterdir(), *journal.companions):
        status = path.stat() if path.is_file() else None
        stamps[path] = status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return stamps


@contextmanager
def signals_held() -> Iterator[None]:
    """With handlers, because a mask would only send the signal to another thread."""
    heard: list[int] = []
    numbers = signal.valid_signals() - {signal.Signals[name] for name in _NOT_HELD}
    handlers = {number: signal.getsignal(number) for number in numbers}
    held = {number: handler for number, handler in handlers.items() if handler not in (None, signal.SIG_IGN)}
    try:
        for number in held:
            signal.signal(number, lambda number, _: heard.append(number))
        yield
    finally:
        for number, handler in held.items():
            signal.signal(number, handler)
        for waiting in heard:
            signal.raise_signal(waiting)
