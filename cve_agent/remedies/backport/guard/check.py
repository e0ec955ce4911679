"""Runs the check that suits each changed file's language."""

import re
from collections.abc import Sequence

from cve_agent.package.shipping.roles import Role
from cve_agent.package.syntax.languages import language_of, suffix_of
from cve_agent.remedies.backport.guard.c_callers import check_callers
from cve_agent.remedies.backport.guard.c_chunks import is_c
from cve_agent.remedies.backport.guard.c_duplicates import check_duplicates
from cve_agent.remedies.backport.guard.c_names import NameCheck
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.languages import BY_GRAMMAR
from cve_agent.remedies.backport.guard.patched import Findings, Patched
from cve_agent.remedies.backport.guard.scoped_names import check_scoped_names
from cve_agent.remedies.backport.series import CommitFit

_SCRIPTS = (".sh", ".bash", ".pl", ".pm", ".rb", ".php", ".lua", ".tcl")
_VARIABLE = rb"\$[{(]?([A-Za-z_]\w+)"
_CALL = rb"(?<![\w$])([a-z]\w*_\w+)(?=\()|^\s*([a-z]\w*_\w+)(?=\s+[^\s=]|\s*$)"
_ENVIRONMENT = re.compile(
    rb"HOME|PATH|PWD|TMPDIR|USER|IFS|LANG|LC_\w+|ENV|ARGV|RANDOM|MAKE|DESTDIR|\w*FLAGS|CC|CXX|this"
    rb"|(ac_cv|enable|with)_\w+|enableval|withval"
)


def check_fix_names(commits: Sequence[CommitFit], role: Role) -> Findings:
    """What the fix's files of that role need and the packaged source lacks."""
    patched = Patched(commits)
    project = Project(patched)
    findings = Findings()
    files = (file for commit in commits for file in commit.files if file.role == role and not file.left_out)
    for path in dict.fromkeys(change.path for file in files for change in file.changes):
        if not patched.overlay.read(path) and not is_c(path):
            continue
        if is_c(path):
            NameCheck(project, path, findings).run()
            check_callers(project, path, findings)
            check_duplicates(project, path, findings)
        elif language := language_of(path):
            check_scoped_names(patched, path, BY_GRAMMAR[language.grammar], findings)
        elif patched.added[path]:
            _check_without_grammar(patched, path, findings)
    findings.problems = list(dict.fromkeys(findings.problems))
    findings.caveats = list(dict.fromkeys(findings.caveats))
    return findings


def _check_without_grammar(patched: Patched, path: str, findings: Findings) -> None:
    """`$variables` and calls must at least occur somewhere in the source."""
    text = patched.overlay.text(path)
    added = b"\n".join(text.bare[row] for row in sorted(patched.added[path]))
    is_script = suffix_of(path) in _SCRIPTS or text.lines[0].startswith(b"#!")
    pattern = _VARIABLE + b"|" + _CALL if is_script else _VARIABLE
    for name in dict.fromkeys(
        found[found.lastindex or 0] for found in re.finditer(pattern, added, re.MULTILINE)
    ):
        defining = (
            rb"\b%s\s*(?:[:?+]?=|\(\)\s*\{)|\b(?:my|our|local|for|foreach|read|sub|def|function|set|option)\b[^=\n]{0,200}\b%s\b"
            % (name, name)
        )
        fix_lines = (
            patched.overlay.text(other).bare[row] for other, rows in patched.added.items() for row in rows
        )
        if not (
            _ENVIRONMENT.fullmatch(name)
            or any(re.search(defining, line) for line in fix_lines)
            or patched.anywhere(name, bool)
        ):
            findings.lacks(path, name, "which this release lacks")
    findings.caveats.append(f"there is no grammar for {path}, so its names were checked only as words")
