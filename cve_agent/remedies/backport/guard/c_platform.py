"""Names that the system provides: those that the build probes for, and those of other operating systems."""

import re

from cve_agent.package.syntax.text import words
from cve_agent.remedies.backport.guard.c_chunks import is_c
from cve_agent.remedies.backport.guard.c_project import Project
from cve_agent.remedies.backport.guard.patched import Findings

_BUILD_FILE = re.compile(
    r"(^|/)(configure|CMakeLists\.txt|meson\.build|(GNUm|M)akefile[^/]*)$|\.(ac|m4|cmake|mk|in|y|l)$"
)
_DIRECTIVE = re.compile(rb"\s*#\s*(ifdef|ifndef|if|elif|else|endif)\b(.*)")
_OTHER_SYSTEMS = frozenset(
    b"_WIN32 _WIN64 WIN32 _MSC_VER __MINGW32__ __CYGWIN__ __APPLE__ __FreeBSD__ __OpenBSD__".split()
)


def is_build_file(path: str) -> bool:
    return bool(_BUILD_FILE.search(path)) and not is_c(path)


def is_for_other_system(project: Project, path: str, row: int) -> bool:
    return not _OTHER_SYSTEMS.isdisjoint(_required_macros(project.unit(path).text.bare, row))


def is_probed(project: Project, path: str, name: bytes, row: int, findings: Findings) -> bool:
    """Whether it is a `HAVE_` macro that Autoconf sets, or a function used only under its own such macro."""
    macro = name if name.startswith(b"HAVE_") else b"HAVE_" + name.upper()
    if macro != name and macro not in _required_macros(project.unit(path).text.bare, row):
        return False
    subject = re.escape(macro.removeprefix(b"HAVE_")).replace(b"_", b"[_/.]")
    probe = re.compile(rb"(?<![\w/])%s(?![\w.])" % subject, re.IGNORECASE)
    patched = project.patched
    scripts = patched.overlay.named("configure.ac")
    if any(probe.search(b"\n".join(patched.before.text(script).bare)) for script in scripts):
        return True
    if any(probe.search(b"\n".join(patched.overlay.text(script).bare)) for script in scripts):
        findings.caveats.append(
            f"the fix has configure.ac probe for `{macro.decode()}`, so the build must run autoreconf"
        )
        return True
    return False


def _required_macros(lines: list[bytes], row: int) -> set[bytes]:
    """The macros without which the preprocessor drops that line."""
    branches: list[list[bytes]] = []
    for line in lines[:row]:
        if b"#" in line and (found := _DIRECTIVE.match(line)):
            if not found[1].startswith(b"if"):
                del branches[-1:]
            condition = re.sub(rb"!\s*defined\s*\(?\s*\w+", b"", found[2])
            plain = found[1] in (b"if", b"ifdef", b"elif") and not re.search(rb"[|!<=\\]", condition)
            if found[1] != b"endif":
                branches.append(words(condition) if plain else [])
    return {name for names in branches for name in names}
