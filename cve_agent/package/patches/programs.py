"""Runs the program that rpm would run on a patch, in a folder that holds only the files at stake."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.base.process import run_git, run_program
from cve_agent.base.scratch import scratch_dir
from cve_agent.package.patches.attributes import may_convert
from cve_agent.package.patches.parse import parse_patch
from cve_agent.package.spec.plan import Engine

_COMMITTER = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "rpm-build"), ("EMAIL", "rpm-build@localhost"))
}
_MAX_MESSAGE = 300
_FILE_NAME = re.compile(rb"^[ \tX]*+(?:- )*+(?:--- |\+\+\+ |\*\*\* |Index:|diff --git )", re.MULTILINE)
_ED_COMMAND = re.compile(rb"^[ \tX]*+[\d,]*+(?:[acdi]|s/\.//)[ \t\r]*+$", re.MULTILINE)


class Rejected(Unsupported):
    """The program refused the patch; the message is its own."""


def gnu_patch() -> str:
    """On macOS and the BSDs, `patch` is another program."""
    return "gpatch" if shutil.which("gpatch") else "patch"


def is_plain_path(path: str) -> bool:
    """Whether the path stays below its folder and out of git's own files."""
    return "\0" not in path and not {"", ".", "..", ".git"} & set(path.lower().split("/"))


def run_engine(
    engine: Engine,
    files: Mapping[str, bytes],
    patches: Sequence[bytes],
    *,
    strip: int | None = 1,
    fuzz: int = 0,
    reverse: bool = False,
    attributes: Mapping[str, bytes] | None = None,
) -> dict[str, bytes]:
    """The regular files that the folder holds after the patches. Raises Rejected.

    `attributes` are the tree's files at `attribute_paths`. They are not returned.
    """
    rules = {path: data for path, data in (attributes or {}).items() if path not in files}
    converts = engine != "patch" and may_convert(attributes or {}, [*files.values(), *patches])
    with scratch_dir() as folder:
        try:
            _write(folder, {**rules, **files})
            if engine == "git_am" or converts:
                _check(run_git("init", "-q", "--template=", cwd=folder))
                _check(run_git("add", "--force", ".", cwd=folder))
                _check(run_git("commit", "-q", "--allow-empty", "-m", "Source", cwd=folder, env=_COMMITTER))
            options = [*([] if strip is None else [f"-p{strip}"]), *(["-R"] if reverse else [])]
            # As in rpm's macro. The index holds the converted text, which the patch must then match.
            options += ["--index"] if converts and engine == "git_apply" else []
            for patch in patches:
                _check(_apply(engine, folder, patch, options, fuzz))
            return {path: data for path, data in _read(folder).items() if path not in rules}
        except subprocess.TimeoutExpired:
            raise Rejected("the patch program did not finish") from None
        except OSError as error:
            raise Rejected(f"its files cannot be laid out: {error.strerror}") from None


def _apply(
    engine: Engine, folder: Path, patch: bytes, options: list[str], fuzz: int
) -> subprocess.CompletedProcess[bytes]:
    if engine == "git_am":
        return run_git("am", "-q", *options, cwd=folder, stdin=patch, env=_COMMITTER)
    if engine == "git_apply":
        return run_git("apply", *options, cwd=folder, stdin=patch)
    if _may_hold_ed_script(patch):
        raise Rejected("it holds what GNU patch would hand to ed as a script")
    form = "--context" if b"\n********" in patch and b"\n@@ -" not in patch else "--unified"
    flags = [form, "--silent", "--force", "--get=0", f"--fuzz={fuzz}", "--no-backup-if-mismatch"]
    return run_program([gnu_patch(), *flags, *options], cwd=folder, stdin=patch)


def _may_hold_ed_script(patch: bytes) -> bool:
    """Even with --unified, GNU patch starts ed for a command that follows a file name and no hunk."""
    with suppress(Unsupported):
        for diff in parse_patch(patch).files:
            if diff.hunks and not diff.obstacle:
                patch = patch.replace(diff.raw, b"", 1)
    name = _FILE_NAME.search(patch)
    return bool(name and _ED_COMMAND.search(patch, name.end()))


def _check(done: subprocess.CompletedProcess[bytes]) -> None:
    if done.returncode:
        raise Rejected(" ".join((done.stderr + done.stdout).decode(errors="replace").split())[:_MAX_MESSAGE])


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, data in files.items():
        if not is_plain_path(path):
            raise Rejected(f"the path {path!r} leaves the source tree")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)


def _read(folder: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for parent, directories, names in os.walk(folder):
        directories[:] = [name for name in directories if name != ".git"]
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink():
                files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files
