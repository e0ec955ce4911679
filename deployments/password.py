"""The password that `serve` makes, and how commands on the same account find it."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cve_agent.base.files import write_whole

PASSWORD_FILE = "password"


def new_password() -> str:
    """In Prefect's form, user:password."""
    return f"operator:{secrets.token_urlsafe(24)}"


def kept_password(home: Path) -> str:
    """Made once, so that a browser stays logged in across restarts."""
    path = home / PASSWORD_FILE
    if not (path.exists() and (password := _read(path))):
        password = new_password()
        write_whole(path, f"{password}\n".encode(), private=True)
    path.chmod(0o600)
    return password


@contextmanager
def claim(home: Path, port: int) -> Iterator[int]:
    """Yields a descriptor. While any process has it open, `port` counts as ours."""
    with _claim_file(home, port).open("wb") as file:
        os.fchmod(file.fileno(), 0o600)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def password_for(home: Path, port: int) -> str | None:
    """None unless our server is on that port now: once it has stopped, anyone may listen there."""
    try:
        with _claim_file(home, port).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return _read(home / PASSWORD_FILE)
    except FileNotFoundError:
        pass
    return None


def _claim_file(home: Path, port: int) -> Path:
    return home / f"port-{port}.lock"


def _read(path: Path) -> str:
    """Empty if the file is damaged."""
    text = path.read_text(errors="replace").strip()
    return text if text.isascii() and text.isprintable() else ""
