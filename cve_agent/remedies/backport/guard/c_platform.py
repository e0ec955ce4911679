"""Names that the build provides: those that it probes for, and switches that a developer sets by hand."""

import re

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.text import Text
from cve_agent.remedies.backport.guard.c_branches import assumed_at
from cve_agent.remedies.backport.guard.c_chunks import is_c
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.patched import Findings

_BUILD_FILE = re.compile(
    r"(^|/)(configure|CMakeLists\.txt|meson\.build|(GNUm|M)akefile[^/]*)$|\.(ac|m4|cmake|mk|in|y|l)$"
)
_OTHER = re.compile(rb"(?!\w*NO_)(\w*_)?(WINDOWS|WIN32|MSWIN|DARWIN)(_\w*)?")
_SWITCH = re.compile(rb"(\w+_)?(DEBUG|TRACE|FUZZING)(_\w+)?")


def is_for_other_system(text: Text, row: int) -> bool:
    """Projects also have macros of their own for a system, such as `USE_WINDOWS_SSPI`."""
    return bool(conditionals_of(text).excluding(row)) or any(map(_OTHER.fullmatch, assumed_at(text, row)))


def is_debug_switch(name: bytes) -> bool:
    return bool(_SWITCH.fullmatch(name))


def is_build_file(path: str) -> bool:
    return bool(_BUILD_FILE.search(path)) and not is_c(path)


def is_probed(project: Project, path: str, name: bytes, row: int, findings: Findings) -> bool:
    """Whether it is a macro that Autoconf sets, or a function used only under its own `HAVE_` macro."""
    patched = project.patched
    if name.isupper() and any(patched.rows(path, name) for path in filter(is_build_file, patched.added)):
        findings.caveats.append(
            f"the fix has the build define `{name.decode()}`, so it must be configured anew"
        )
        return True
    macro = name if name.startswith(b"HAVE_") else b"HAVE_" + name.upper()
    if macro != name and macro not in assumed_at(project.unit(path).text, row):
        return False
    subject = re.escape(macro.removeprefix(b"HAVE_").removeprefix(b"DECL_")).replace(b"_", b"[_/.]")
    probe = re.compile(rb"(?<![\w/])%s(?![\w.])" % subject, re.IGNORECASE)
    scripts = patched.overlay.named("configure.ac")
    if any(probe.search(b"\n".join(patched.before.text(script).bare)) for script in scripts):
        return True
    if any(probe.search(b"\n".join(patched.overlay.text(script).bare)) for script in scripts):
        findings.caveats.append(
            f"the fix has configure.ac probe for `{macro.decode()}`, so the build must run autoreconf"
        )
        return True
    return False
