"""Runs `git` and `patch` with an allow-listed environment, so that no secret reaches a child."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cve_agent.base.errors import CollectionError, Unsupported, storing

stopping = threading.Event()
"""Set when this process is told to end. It interrupts every thread that waits for a program."""

_WATCH_SECONDS = 0.25
_INHERITED = ("PATH", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO")
_FIXED = {
    "LC_ALL": "C",
    "HOME": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "https",
}
_GIT_CONFIG = (
    "credential.helper=",
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "http.followRedirects=false",
    "submodule.recurse=false",
    "fetch.recurseSubmodules=false",
    "gc.auto=0",
    "maintenance.auto=false",
)


def run_program(
    argv: Sequence[str],
    *,
    cwd: Path,
    stdin: bytes = b"",
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
    watch: Callable[[], None] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Raises Unsupported if the program is missing, and subprocess.TimeoutExpired if it overruns.

    `watch` is called while the program runs, and stops it by raising.
    """
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # A file, because `communicate` does not go on feeding a pipe after its first timeout.
    with storing("temporary files"), tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**inherited, **_FIXED, **(env or {})},
                start_new_session=True,
            )
        except FileNotFoundError:
            raise Unsupported(f"the program {argv[0]} is not installed") from None
    with child:
        try:
            stdout, stderr = _wait(child, timeout, watch)
        finally:
            if child.returncode is None:
                # The whole group: git's helpers would go on downloading without it.
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode == -signal.SIGKILL:
        # A caller would read the status as the program's answer, such as "not an ancestor".
        raise CollectionError(f"{argv[0]} was killed, perhaps for lack of memory", retryable=True)
    return subprocess.CompletedProcess(argv, child.returncode, stdout, stderr)


def _wait(
    child: subprocess.Popen[bytes], timeout: float, watch: Callable[[], None] | None
) -> tuple[bytes, bytes]:
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        if stopping.is_set():
            raise KeyboardInterrupt
        try:
            return child.communicate(timeout=min(left, _WATCH_SECONDS))
        except subprocess.TimeoutExpired:
            if watch:
                watch()
    raise subprocess.TimeoutExpired(child.args, timeout)


def run_git(
    *arguments: str,
    cwd: Path,
    stdin: bytes = b"",
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
    watch: Callable[[], None] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Git with no user configuration, hooks, credentials or redirects, blind to repositories above `cwd`."""
    options = [word for setting in _GIT_CONFIG for word in ("-c", setting)]
    ceiling = {"GIT_CEILING_DIRECTORIES": str(cwd.resolve().parent)}
    return run_program(
        ["git", *options, *arguments],
        cwd=cwd,
        stdin=stdin,
        timeout=timeout,
        env={**ceiling, **(env or {})},
        watch=watch,
    )
