"""What a patch changes, and which CVEs it says it fixes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile

from cve_agent.base.errors import Unsupported
from cve_agent.base.identifiers import CVE_ID, cve_ids
from cve_agent.decisions.investigation.claims.statements import cves_called_fixed, mentions
from cve_agent.decisions.investigation.ledger import MIN_QUOTE_CHARS
from cve_agent.package.patches.diff import Hunk, strip_path
from cve_agent.package.patches.mail import read_commits
from cve_agent.package.roles import role_of
from cve_agent.package.spec.plan import Spec

# In a file's name, these mark something other than the fix itself.
_NOT_THE_FIX = re.compile(
    r"(?<![a-z])(?:pre|prereq\w*|prep\w*|tests?|mitigat\w+|workaround|partial)(?![a-z])", re.IGNORECASE
)
_UNDOES = re.compile(r"(?<![a-z])(?:revert\w*|undo|back.?out)(?![a-z])", re.IGNORECASE)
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


def _messages(patch: bytes) -> list[str]:
    messages = []
    for commit in read_commits(patch):
        found = _SUBJECT.search(commit.headers)
        subject = found[1].replace(b"\n", b"") + b"\n\n" if found else b""
        messages.append((subject + commit.message).decode(errors="replace"))
    return messages


def cves_patched_by(patch: bytes, cves: frozenset[str], *, labels: Iterable[str] = ()) -> frozenset[str]:
    """Those that a label or a message claims to fix, and that none merely remarks on."""
    said = {item for message in [*labels, *_messages(patch)] for item in mentions(message, cves).items()}
    return frozenset(cve for cve in cves if (cve, "claim") in said and (cve, "remark") not in said)


@dataclass(frozen=True)
class NamingPatch:
    """A declared patch whose name, message or comment in the spec names one of the ticket's CVEs."""

    file: str
    labels: list[str]
    fixes: frozenset[str]
    """The CVEs that it claims to fix, if %prep applies it on every architecture."""
    objection: str | None
    """Why it shows that a part of the fix is missing."""


def naming_patches(spec: Spec, files: Mapping[str, bytes], cves: frozenset[str]) -> Iterator[NamingPatch]:
    lines = spec.content.decode(errors="replace").split("\n")
    applied = {step.file for build in spec.builds for step in build.stack}
    declared = [source for build in spec.builds for source in build.sources if source.file in applied]
    declared += [patch for build in spec.builds for patch in build.patches]
    for file, line in {each.file: each.line for each in declared}.items():
        comment = list(takewhile(lambda text: text.startswith("#"), reversed(lines[: line - 1])))[::-1]
        data, name = files.get(file, b""), file.replace("_", "-")
        try:
            messages, changes_code = _messages(data), bool(changed_code(data))
        except Unsupported:
            messages, changes_code = [], False
        remark = " ".join(text.lstrip("# ").strip() for text in comment)
        if not cves.intersection(cve_ids("\n".join([name, remark, *messages]))):
            continue
        uses = [[step.reverse for step in build.stack if step.file == file] for build in spec.builds]
        objection = None
        if any(use != [False] for use in uses):
            objection = f"{file} names the CVE, but %prep does not apply it on every architecture"
        elif _UNDOES.search(" ".join([name, remark, *(text.partition("\n")[0] for text in messages)])):
            objection = f"{file} names the CVE and reverts a change"
        is_fix = changes_code and not objection and not _NOT_THE_FIX.search(f"{name} {remark}")
        # A comment is free text, and so has to say more than a file's name.
        bare = not re.search(r"\w", re.sub(r"https?://\S+", "", CVE_ID.sub("", remark)))
        labels = [name, remark] if bare or cves_called_fixed(comment, cves) else [name]
        fixes = cves_patched_by(data, cves, labels=labels) if is_fix else frozenset()
        cited_as = [file, lines[line - 1], *(text for text in comment if fixes.intersection(cve_ids(text)))]
        yield NamingPatch(file, cited_as, fixes, objection)
