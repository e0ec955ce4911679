"""What the agent keeps about a branch in git's configuration, which git renames and deletes with it.

dulwich would write the whole file anew, without its comments and with what it includes.
"""

import os
from collections.abc import Mapping

from cve_agent.services.branches.locks import lock_file
from cve_agent.services.branches.repository import Repository

# git drops the comment when a person edits the value.
_MARK = b" # by hummingbird-cve-agent\n"
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": None, "\0": None})


def note(repository: Repository, branch: str, name: str) -> str | None:
    value = repository.setting((b"branch", os.fsencode(branch)), name.encode())
    return None if value is None else value.decode(errors="replace")


def keep_notes(repository: Repository, branch: str, notes: Mapping[str, str]) -> None:
    """They replace the agent's earlier ones. A value that a person has set stays."""
    header = b'[branch "' + os.fsencode(branch.translate(_ESCAPES)) + b'"]'
    with lock_file(repository, (repository.shared_folder / "config").resolve()) as file:
        old = file.path.read_bytes() if file.path.exists() else b""
        lines: list[bytes] = []
        place, is_inside = None, False
        for line in old.removesuffix(b"\n").split(b"\n"):
            if line.lstrip().startswith(b"["):
                is_inside = line.strip() == header
            if not (is_inside and line.rstrip(b"\r").endswith(_MARK.rstrip())):
                lines.append(line + b"\n")
            if place is None and is_inside:
                place = len(lines)
        ours = [
            f'\t{name} = "{value.translate(_ESCAPES)}"'.encode(errors="replace") + _MARK
            for name, value in notes.items()
            if not _is_set(lines[place:] if place else [], name)
        ]
        if place is None:
            lines += [header + b"\n", *ours]
        else:
            lines[place:place] = ours
        file.replace(b"".join(lines))


def _is_set(lines: list[bytes], name: str) -> bool:
    for line in map(bytes.strip, lines):
        if line.startswith(b"["):
            break
        if line.partition(b"=")[0].strip().lower() == name.lower().encode():
            return True
    return False
