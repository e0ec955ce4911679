"""Runs `git` and `patch` with an allow-listed environment, so that no secret reaches a child."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from cve_agent.errors import Unsupported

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
) -> subprocess.CompletedProcess[bytes]:
    """Raises Unsupported if the program is missing, and subprocess.TimeoutExpired if it overruns."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        return subprocess.run(
            argv,
            cwd=cwd,
            input=stdin,
            env={**inherited, **_FIXED, **(env or {})},
            capture_output=True,
            timeout=timeout,
            check=False,
        )
    except FileNotFoundError:
        raise Unsupported(f"the program {argv[0]} is not installed") from None


def run_git(
    *arguments: str,
    cwd: Path,
    stdin: bytes = b"",
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Git with no user configuration, hooks, credentials or redirects, blind to repositories above `cwd`."""
    options = [word for setting in _GIT_CONFIG for word in ("-c", setting)]
    ceiling = {"GIT_CEILING_DIRECTORIES": str(cwd.resolve().parent)}
    return run_program(
        ["git", *options, *arguments], cwd=cwd, stdin=stdin, timeout=timeout, env={**ceiling, **(env or {})}
    )
