"""What a patch changes, and which CVEs it says it fixes."""

import re

from cve_agent.backport.roles import role_of
from cve_agent.investigation.claims.statements import mentions
from cve_agent.investigation.ledger import MIN_QUOTE_CHARS
from cve_agent.patches.diff import Hunk, strip_path
from cve_agent.patches.mail import read_commits

_SUBJECT = re.compile(rb"^Subject: (?:\[[^]\n]{0,80}\] *)?(.*(?:\n[ \t].*)*)", re.MULTILINE)


def changed_code(patch: bytes) -> dict[str, set[bytes]]:
    """Each changed file, tests and documents apart, with the lines that mark its flawed state.

    Raises Unsupported if it is no patch.
    """
    changed: dict[str, set[bytes]] = {}
    for file in (file for commit in read_commits(patch) for file in commit.files):
        name = file.old_path or file.new_path or ""
        if role_of(path := strip_path(name, 1) or name) == "source":
            changed.setdefault(path, set()).update(*map(_flawed_lines, file.hunks))
    return changed


def _flawed_lines(hunk: Hunk) -> set[bytes]:
    removed = [line[1:] for line in hunk.lines if line.startswith(b"-")]
    return {line.strip() for line in removed or hunk.old if len(line.strip()) >= MIN_QUOTE_CHARS}


def cves_patched_by(patch: bytes, cves: frozenset[str], *, name: str = "") -> frozenset[str]:
    """Those that its name or a message claims to fix, and that none merely remarks on."""
    messages = [name.replace("_", "-")]
    for commit in read_commits(patch):
        subject = (
            found[1].replace(b"\n", b"") + b"\n\n" if (found := _SUBJECT.search(commit.headers)) else b""
        )
        messages.append((subject + commit.message).decode(errors="replace"))
    said = {item for message in messages for item in mentions(message, cves).items()}
    return frozenset(cve for cve in cves if (cve, "claim") in said and (cve, "remark") not in said)
